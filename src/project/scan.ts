import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { cached, isDefined, unique, uniqueBy } from '../text/collections.ts';
import { CONFIG_FILE, type Config, type Configs } from './config.ts';
import { type Folder, foldersOf, isGoSource, pathsIn, type Target, walk } from './discover.ts';
import { ignoredByGit } from './git.ts';
import { ImportGraph } from './import-graph.ts';
import { type Module, Modules } from './modules.ts';
import { Searcher } from './search.ts';
import { childPath, isInside, type Overlay, type Workspace } from './workspace.ts';

const BUILT_IN_HELPERS = ['WithAdvisoryLock', 'ExecuteLockedTx', 'TryAdvisoryLock'];

/** The search's first needles; all the others are signs of a lock. */
const POOL_SIZING = ['SetMaxOpenConns', 'pool_max_conns', '/v4/pgxpool', '/v5/pgxpool'];
const LOCK_WORDS = ['pg_advisory', 'try_advisory', 'advisory_lock', 'advisory_xact'];
const LOCK_BITS = -1 << POOL_SIZING.length;

/** The functions that take a lock's name, in a folder. */
export function helperNames(configs: Configs, dir: string): string[] {
  return [...BUILT_IN_HELPERS, ...configs.at(dir).helpers];
}

/** The files that are worth parsing. */
export interface Scan {
  readonly workspace: Workspace;
  readonly configs: Configs;
  readonly modules: Modules;
  readonly graph: ImportGraph;
  /** The modules that the named paths touch. */
  readonly scanned: readonly Module[];
  /** The folders under the named paths. */
  readonly folders: readonly Folder[];
  readonly fileCount: number;
  /**
   * Files that speak of a lock. They come from the whole of each module that has one under the
   * named paths, so that naming fewer paths never changes a verdict.
   */
  readonly withLocks: readonly string[];
  /** Files, from the same modules, that may set the size of a pool. */
  readonly sizingPools: readonly string[];
  /** Whether a file is one that the user asked about. */
  isReported(path: string): boolean;
  /** The same scan with some files rewritten, added or removed. Only those are searched again. */
  under(overlay: Overlay): Scan;
}

export interface ScanRequest {
  readonly targets: readonly Target[];
  excludes(path: string): boolean;
  onProgress?(done: number, total: number): void;
}

export async function scan(workspace: Workspace, configs: Configs, request: ScanRequest): Promise<Scan> {
  const { targets } = request;
  const modules = new Modules(workspace);
  const graph = new ImportGraph(modules);
  const seen = new Set<string>();
  const sizingPools: string[] = [];
  const searchers = new Map<Config, Searcher>();

  const searcherFor = (dir: string): Searcher =>
    cached(
      searchers,
      configs.at(dir),
      () => new Searcher([...POOL_SIZING, ...LOCK_WORDS, ...helperNames(configs, dir)]),
    );

  const search = async (folders: readonly Folder[], onProgress?: ScanRequest['onProgress']): Promise<string[]> => {
    const hits: string[] = [];
    const total = onProgress ? pathsIn(folders, isGoSource).length : 0;
    for (const { dir, files } of folders) {
      if (files.includes(CONFIG_FILE)) await configs.load(dir);
      const searcher = searcherFor(dir);
      for (const name of files) {
        const path = childPath(dir, name);
        if (!isGoSource(name) || seen.has(path)) continue;
        seen.add(path);
        let found = 0;
        workspace.skim(path, (piece, offset) => {
          // Go source has no NUL byte. UTF-16 does, and it would hide a lock from the search.
          found |= offset === 0 && (piece[2] === 0 || piece[3] === 0) ? LOCK_BITS : searcher.search(piece);
          if (offset === 0) graph.note(dir, piece);
        });
        if (found & LOCK_BITS) hits.push(path);
        if (found & ~LOCK_BITS) sizingPools.push(path);
      }
      onProgress?.(seen.size, total);
    }
    return hits;
  };

  for (const { path, isFile } of targets) await configs.load(isFile ? dirname(path) : path);
  const folders = foldersOf(workspace, targets);
  const named = await search(folders, request.onProgress);
  const fileCount = seen.size;
  const namedFiles = new Set(targets.filter(({ isFile }) => isFile).map(({ path }) => path));
  const namedDirs = targets.filter(({ isFile }) => !isFile).map(({ path }) => path);

  const around: string[] = [];
  const homes = unique(named.map(dirname)).flatMap((dir) => {
    const module = modules.containing(dir);
    return module ? modules.usersOf(module, []).map(({ root }) => root) : [dir];
  });
  for (const dir of unique(homes)) {
    if (namedDirs.some((target) => isInside(target, dir))) continue;
    await configs.load(dir);
    const isModule = workspace.has(dir, 'go.mod');
    around.push(...(await search(isModule ? walk(workspace, dir, 'module') : [{ dir, ...workspace.list(dir) }])));
  }

  const hits = [...named, ...around];
  const ignored = hits.length > 0 ? ignoredByGit([...hits, ...namedDirs]) : new Set();
  const askedFor = (path: string): boolean =>
    namedFiles.has(path) || namedDirs.some((dir) => ignored.has(dir) && isInside(dir, path));
  const isLink = (path: string): boolean => workspace.list(dirname(path)).links.includes(basename(path));
  const kept = hits.filter((path) => !ignored.has(path) || askedFor(path));
  const ranked = kept.sort(
    (a, b) => Number(!namedFiles.has(a)) - Number(!namedFiles.has(b)) || Number(isLink(a)) - Number(isLink(b)),
  );

  const moduleDirs = [
    ...namedDirs,
    ...named.map(dirname),
    ...folders.filter(({ files }) => files.includes('go.mod')).map(({ dir }) => dir),
  ];
  const result: Scan = {
    workspace,
    configs,
    modules,
    scanned: unique(moduleDirs.map((dir) => modules.containing(dir)).filter(isDefined)),
    folders,
    fileCount,
    sizingPools,
    graph,
    withLocks: uniqueBy(ranked, (path) => (isLink(path) ? realpathSync(path) : path)).sort(),
    isReported: (path) => {
      const config = configs.at(dirname(path));
      const isNamed = namedFiles.has(path) || namedDirs.some((dir) => isInside(dir, path));
      return isNamed && config.enabled && !config.excludes(path) && !request.excludes(path);
    },
    under: (overlay) => {
      const overlaid = workspace.with(overlay);
      const isWalked = (path: string): boolean => isGoSource(basename(path)) && (seen.has(path) || !existsSync(path));
      const found = [...overlay.keys()].filter(
        (path) => isWalked(path) && searcherFor(dirname(path)).search(overlaid.bytes(path)) & LOCK_BITS,
      );
      const withLocks = [...result.withLocks.filter((path) => !overlay.has(path)), ...found].sort();
      return { ...result, workspace: overlaid, withLocks };
    },
  };
  return result;
}
