import { cached } from '../text/collections.ts';
import type { Module, Modules } from './modules.ts';

/** Imports come first, so a file is read only as far as its first other declaration. */
const HEAD_BYTES = 1024;
const PAST_IMPORTS = /(?:^|\n)package [\s\S]*?\n(?:func|type|var|const) [^\n]*[{(]\r?\n/;

/** Imports among the packages whose source is at hand, by folder. It is read without parsing, and may hold a few too many. */
export class ImportGraph {
  readonly imports = new Map<string, Set<string>>();
  readonly importers = new Map<string, Set<string>>();
  private readonly readers = new Map<Module, { quoted: RegExp; dirs: Map<string, string | undefined> }>();

  constructor(private readonly modules: Modules) {}

  /** Notes the imports of a file in `dir`, given its first bytes. */
  note(dir: string, bytes: Buffer): void {
    const module = this.modules.containing(dir);
    if (!module) return;
    const { quoted, dirs } = cached(this.readers, module, () => {
      const paths = [...this.modules.visibleFrom(module), ...module.siblings].flatMap(
        ({ path }) => path?.replace(/\W/g, '\\$&') ?? [],
      );
      return { quoted: new RegExp(`"((?:${paths.join('|')})(?:/[^"\\s]*)?)"`, 'g'), dirs: new Map() };
    });
    let head = '';
    for (let size = HEAD_BYTES; head.length < bytes.length && !PAST_IMPORTS.test(head); size *= 4)
      head = bytes.toString('latin1', 0, size);
    for (let match = quoted.exec(head); match; match = quoted.exec(head)) {
      const importPath = match[1] as string;
      // A copy, so that the cache does not keep the head of the file alive.
      if (!dirs.has(importPath)) dirs.set(Buffer.from(importPath).toString(), this.modules.dirOf(importPath, module));
      const imported = dirs.get(importPath);
      if (imported === undefined) continue;
      cached(this.imports, dir, () => new Set()).add(imported);
      cached(this.importers, imported, () => new Set()).add(dir);
    }
  }
}
