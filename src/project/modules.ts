import { join, relative, resolve, sep } from 'node:path';
import { cached, isDefined, unique } from '../text/collections.ts';
import type { Workspace } from './workspace.ts';

export interface Module {
  readonly root: string;
  readonly path: string;
  /** The version on the `go` line, such as `1.22.0`. Without that line Go assumes 1.16. */
  readonly goVersion: string;
  /** Required versions, by module path. */
  readonly requires: ReadonlyMap<string, string>;
  /** Folders of the modules that local `replace` lines and `go.work` make importable. */
  readonly siblings: readonly { readonly root: string; readonly path?: string }[];
}

/** The lines of a go.mod or go.work as words, each line of a block led by the block's verb. */
function directives(text: string): string[][] {
  let verb: string[] = [];
  return text.split('\n').flatMap((line) => {
    const words = (line.match(/\/\/.*|"[^"]*"|`[^`]*`|[()]|=>|(?:(?!\/\/)[^\s()])+/g) ?? [])
      .filter((word) => !word.startsWith('//'))
      .map((word) => word.replace(/^["`]|["`]$/g, ''));
    if (words.at(-1) === '(') verb = words.slice(0, 1);
    else if (words[0] === ')') verb = [];
    else if (words.length > 0) return [[...verb, ...words]];
    return [];
  });
}

function localModules(lines: readonly string[][], dir: string): Module['siblings'] {
  return lines.flatMap(([verb, first = '', ...rest]) => {
    const target = rest[rest.indexOf('=>') + 1] ?? '';
    if (verb === 'use') return [{ root: resolve(dir, first) }];
    return verb === 'replace' && /^[./]/.test(target) ? [{ root: resolve(dir, target), path: first }] : [];
  });
}

export class Modules {
  private readonly byRoot = new Map<string, Module | undefined>();
  private readonly byDir = new Map<string, Module | undefined>();

  constructor(private readonly workspace: Workspace) {}

  containing(dir: string): Module | undefined {
    return cached(this.byDir, dir, () => {
      const root = this.workspace.findUp(dir, 'go.mod');
      return root === undefined ? undefined : this.at(root);
    });
  }

  private at(root: string): Module | undefined {
    return cached(this.byRoot, root, () => {
      if (!this.workspace.has(root, 'go.mod')) return undefined;
      const lines = directives(this.workspace.read(join(root, 'go.mod')));
      const path = lines.find(([verb]) => verb === 'module')?.[1];
      if (path === undefined) return undefined;
      const work = this.workspace.findUp(root, 'go.work');
      const used = work === undefined ? [] : localModules(directives(this.workspace.read(join(work, 'go.work'))), work);
      const required = lines.filter(([verb]) => verb === 'require');
      return {
        root,
        path,
        goVersion: lines.find(([verb]) => verb === 'go')?.[1] ?? '1.16',
        requires: new Map(required.map(([, name = '', version = '']) => [name, version])),
        siblings: [...(used.some((use) => use.root === root) ? used : []), ...localModules(lines, root)],
      };
    });
  }

  /** The modules whose source `module` builds with, itself first. */
  visibleFrom(module: Module): Module[] {
    return unique([module, ...module.siblings.map(({ root }) => this.at(root)).filter(isDefined)]);
  }

  /** The modules that build with the source of `module`: itself, those of its go.work, and those among `others`. */
  usersOf(module: Module, others: readonly Module[]): Module[] {
    return unique([...this.visibleFrom(module), ...others]).filter((user) => this.visibleFrom(user).includes(module));
  }

  /** The folder of an imported package, if its source is at hand. */
  dirOf(importPath: string, from: Module): string | undefined {
    const [owner] = [from, ...from.siblings]
      .map(({ root, path }) => ({ root, path: path ?? this.at(root)?.path }))
      .filter(({ path }) => importPath === path || importPath.startsWith(`${path}/`))
      .sort((a, b) => (b.path as string).length - (a.path as string).length);
    return owner && join(owner.root, importPath.slice((owner.path as string).length));
  }
}

function isOlder(release: string, other: string): boolean {
  const numbers = (version: string): number[] => (/\d+(?:\.\d+)*/.exec(version)?.[0] ?? '').split('.').map(Number);
  const own = numbers(release);
  const differences = numbers(other).map((part, i) => (own[i] ?? 0) - part);
  return (differences.find((difference) => difference !== 0) ?? 0) < 0;
}

/** Whether go.mod asks for a release of a dependency older than `version`. */
export function requiresOlder(module: Module, dependency: string, version: string): boolean {
  return isOlder(module.requires.get(dependency) ?? version, version);
}

/** Whether a module's code may use what a release of Go, such as `1.22`, added. */
export function goAtLeast(module: Module, version: string): boolean {
  return !isOlder(module.goVersion, version);
}

export function importPathOf(module: Module, dir: string): string {
  return [module.path, ...relative(module.root, dir).split(sep)].filter(Boolean).join('/');
}
