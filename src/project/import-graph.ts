import { cached } from '../text/collections.ts';
import type { Module, Modules } from './modules.ts';

/** Imports among the packages whose source is at hand, by folder. It may hold a few too many. */
export class ImportGraph {
  readonly imports: Map<string, Set<string>>;
  readonly importers: Map<string, Set<string>>;
  private readonly readers = new Map<Module, { pattern: string; dirs: Map<string, string | undefined> }>();

  /** A graph that starts from `base` leaves that one as it is. */
  constructor(
    private readonly modules: Modules,
    private readonly base?: ImportGraph,
  ) {
    this.imports = new Map(base?.imports);
    this.importers = new Map(base?.importers);
  }

  private link(side: 'imports' | 'importers', from: string, to: string): void {
    const linked = this[side].get(from);
    if (linked?.has(to)) return;
    if (linked && linked !== this.base?.[side].get(from)) linked.add(to);
    else this[side].set(from, new Set(linked).add(to));
  }

  private readerOf(module: Module): { pattern: string; dirs: Map<string, string | undefined> } {
    return cached(this.readers, module, () => {
      const paths = [...this.modules.visibleFrom(module), ...module.siblings].flatMap(
        ({ path }) => path?.replace(/\W/g, '\\$&') ?? [],
      );
      return { pattern: `(?:${paths.join('|')})(?:/[^"\\s]*)?`, dirs: new Map() };
    });
  }

  /** A pattern for the import paths that matter in a folder. */
  patternFor(dir: string): string | undefined {
    const module = this.modules.containing(dir);
    return module && this.readerOf(module).pattern;
  }

  note(dir: string, importPaths: readonly string[]): void {
    const module = this.modules.containing(dir);
    if (!module) return;
    const { dirs } = this.readerOf(module);
    for (const importPath of importPaths) {
      // A copy, so that the cache does not keep the head of the file alive.
      if (!dirs.has(importPath)) dirs.set(Buffer.from(importPath).toString(), this.modules.dirOf(importPath, module));
      const imported = dirs.get(importPath);
      if (imported === undefined) continue;
      this.link('imports', dir, imported);
      this.link('importers', imported, dir);
    }
  }
}
