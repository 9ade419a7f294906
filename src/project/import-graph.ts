import { cached, groupBy } from '../text/collections.ts';
import type { Module, Modules, Work } from './modules.ts';

/** Imports among the packages whose source is at hand, by folder. It may hold a few too many. */
export class ImportGraph {
  readonly imports: Map<string, Set<string>>;
  readonly importers: Map<string, Set<string>>;
  private readonly patterns = new Map<Module | Work, string>();
  private readonly dirs = new Map<Module, Map<string, string | undefined>>();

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

  /** A pattern for the import paths that matter in a folder. It may match others too. */
  patternFor(dir: string): string | undefined {
    const module = this.modules.containing(dir);
    if (!module) return undefined;
    return cached(this.patterns, module, () => {
      const { work, path, replaced } = module;
      const shared = work ? cached(this.patterns, work, () => startsOf([...work.roots.keys()])) : startsOf([path]);
      return `(?:${replaced.size === 0 ? shared : `${shared}|${startsOf([...replaced.keys()])}`})[^"\\s]*`;
    });
  }

  note(dir: string, importPaths: readonly string[]): void {
    const module = this.modules.containing(dir);
    if (!module) return;
    const dirs = cached(this.dirs, module, () => new Map());
    for (const importPath of importPaths) {
      if (!dirs.has(importPath)) {
        // A copy, so that the cache does not keep the head of the file alive.
        const copy = Buffer.from(importPath).toString();
        dirs.set(copy, this.modules.dirOf(copy, module));
      }
      const imported = dirs.get(importPath);
      if (imported === undefined) continue;
      this.link('imports', dir, imported);
      this.link('importers', imported, dir);
    }
  }
}

/** A pattern for how some module paths start. Those on one host give their common start, which keeps it short. */
function startsOf(paths: readonly string[]): string {
  const byHost = groupBy(paths.toSorted(), (path) => path.split('/')[0]);
  const starts = [...byHost.values()].map(([first = '', ...rest]) => {
    const last = rest.at(-1) ?? first;
    const length = first.split('').findIndex((char, i) => char !== last[i]);
    return length < 0 ? first : first.slice(0, length);
  });
  return starts.map((start) => start.replace(/\W/g, '\\$&')).join('|');
}
