import { cached } from '../text/collections.ts';
import { isGoSource, walk } from './discover.ts';
import type { Module, Modules } from './modules.ts';
import { Searcher } from './search.ts';
import { childPath, type Workspace } from './workspace.ts';

/** What one more read of a module's files tells, without parsing them. Packages are named by folder. */
export interface Survey {
  /** Imports among packages whose source is at hand; it may hold a few too many. */
  readonly imports: ReadonlyMap<string, ReadonlySet<string>>;
  readonly importers: ReadonlyMap<string, ReadonlySet<string>>;
  /** Files that may set the size of a pool. */
  readonly sizingPools: readonly string[];
}

const POOL_SIZING = new Searcher(['SetMaxOpenConns', 'pool_max_conns', 'pgxpool.Config', '.ParseConfig']);

export function surveyModule(workspace: Workspace, modules: Modules, module: Module): Survey {
  const imports = new Map<string, Set<string>>();
  const importers = new Map<string, Set<string>>();
  const sizingPools: string[] = [];
  const paths = [...modules.visibleFrom(module), ...module.siblings].flatMap(({ path }) => path ?? []);
  const prefixes = [...new Set(paths)].map((path) => Buffer.from(`"${path}`));
  const dirs = new Map<string, string | undefined>();

  for (const { dir, files } of walk(workspace, module.root, 'module')) {
    for (const path of files.filter(isGoSource).map((name) => childPath(dir, name))) {
      const bytes = workspace.peek(path);
      if (POOL_SIZING.search(bytes) !== 0) sizingPools.push(path);
      for (const prefix of prefixes) {
        for (let at = bytes.indexOf(prefix); at >= 0; at = bytes.indexOf(prefix, at + 1)) {
          const importPath = bytes.toString('utf8', at + 1, bytes.indexOf('"', at + 1));
          const imported = cached(dirs, importPath, () => modules.dirOf(importPath, module));
          if (imported === undefined) continue;
          cached(imports, dir, () => new Set()).add(imported);
          cached(importers, imported, () => new Set()).add(dir);
        }
      }
    }
  }
  return { imports, importers, sizingPools };
}
