import { realpathSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { isDefined, unique, uniqueBy } from '../text/collections.ts';
import type { Configs } from './config.ts';
import { type Folder, foldersOf, isGoSource, isWalkedFrom, type Target, walk } from './discover.ts';
import { ignoredByGit } from './git.ts';
import { ImportGraph } from './import-graph.ts';
import { type Module, Modules } from './modules.ts';
import { type Progress, Sifter } from './sifter.ts';
import { isInside, type Overlay, type Workspace } from './workspace.ts';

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
  readonly onProgress?: Progress;
}

export async function scan(workspace: Workspace, configs: Configs, request: ScanRequest): Promise<Scan> {
  const { targets } = request;
  const modules = new Modules(workspace);
  const sifter = new Sifter(workspace, configs, modules);
  const { seen, sizingPools, graph } = sifter;
  for (const { path, isFile } of targets) await configs.load(isFile ? dirname(path) : path);
  const folders = foldersOf(workspace, targets);
  const named = await sifter.sift(folders, request.onProgress);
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
    around.push(...(await sifter.sift(isModule ? walk(workspace, dir, 'module') : [{ dir, ...workspace.list(dir) }])));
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
  const roots = unique([...namedDirs, ...homes]);
  const isScanned = (path: string): boolean =>
    isGoSource(basename(path)) &&
    (!ignored.has(path) || askedFor(path)) &&
    (seen.has(path) || roots.some((root) => isWalkedFrom(root, dirname(path))));
  return {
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
    under(this: Scan, overlay) {
      const overlaid = this.workspace.with(overlay);
      const untouched = (paths: readonly string[]): string[] => paths.filter((path) => !overlay.has(path));
      const sifted = {
        withLocks: untouched(this.withLocks),
        sizingPools: untouched(this.sizingPools),
        graph: new ImportGraph(modules, this.graph),
      };
      for (const [path, text] of overlay)
        if (text !== null && isScanned(path)) sifter.siftOverlaid(overlaid, path, sifted);
      sifted.withLocks.sort();
      sifted.sizingPools.sort();
      return { ...this, ...sifted, workspace: overlaid };
    },
  };
}
