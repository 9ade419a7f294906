import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { isDefined, unique, uniqueBy } from '../text/collections.ts';
import type { Configs } from './config.ts';
import { type Folder, foldersOf, isGoSource, isHidden, isWalkedFrom, type Target, walk } from './discover.ts';
import { ignoredByGit } from './git.ts';
import { ImportGraph } from './import-graph.ts';
import { type Module, Modules } from './modules.ts';
import { type Progress, Sifter } from './sifter.ts';
import { childPath, type Overlay, type Workspace } from './workspace.ts';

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
   * Files that speak of a lock, embed a file that does, or import the generated package. They come
   * from the whole of each module that has one under the named paths, so that naming fewer paths
   * never changes a verdict.
   */
  readonly withLocks: readonly string[];
  /** Files that would be among `withLocks` if git did not ignore them. */
  readonly ignoredByGit: readonly string[];
  /** Files, from the same modules, that may set the size of a pool, or draw one pool from another. */
  readonly sizingPools: readonly string[];
  /** Files that hold the word "concurrently", if only in a comment, or that embed files which may. */
  readonly sayingConcurrently: readonly string[];
  /** Folders that could not be listed, and that are neither excluded nor ignored by git. */
  readonly unlisted: readonly { readonly path: string; readonly reason: string }[];
  /** Whether a file is one that the user asked about. */
  isReported(path: string): boolean;
  /**
   * The names of a folder's Go files, tests included, less those that the scan has shown to be neither
   * among `withLocks` nor `sizingPools`. It spares reading a module a second time.
   */
  notableIn(dir: string): string[];
  /** The same scan with some more files rewritten, added or removed. Only those are searched again. */
  under(overlay: Overlay): Scan;
}

export interface ScanRequest {
  readonly targets: readonly Target[];
  excludes(path: string): boolean;
  readonly onProgress?: Progress;
  /** Called when the first file turns out to speak of a lock. */
  readonly onLock?: () => void;
  /** Hears what the user should know about the scan, short of an error. */
  readonly onNote?: (note: string) => void;
}

/** Those of the folders that hold a path or are it, from the nearest outwards. */
function foldersAround(path: string, dirs: ReadonlySet<string>): string[] {
  const above = dirname(path) === path ? [] : foldersAround(dirname(path), dirs);
  return dirs.has(path) ? [path, ...above] : above;
}

/** Go builds a package that is imported even from a folder that `./...` leaves out, such as `_gen` or a link. */
async function siftImported(workspace: Workspace, configs: Configs, sifter: Sifter, roots: Set<string>): Promise<void> {
  for (;;) {
    const dirs = [...sifter.graph.importers.keys()].filter(
      (dir) => !sifter.hasSeen(dir) && foldersAround(dir, roots).length > 0,
    );
    if (dirs.length === 0) return;
    for (const dir of dirs) await configs.load(dir);
    await sifter.sift(dirs.map((dir) => ({ dir, ...workspace.tryList(dir) })));
  }
}

/** The roots of the modules that have or use some files, and the folders of those files that are in no module. */
function homesOf(modules: Modules, paths: readonly string[]): string[] {
  const dirs = unique(paths.map(dirname));
  const own = unique(dirs.map((dir) => modules.containing(dir)).filter(isDefined));
  const users = modules.workingWith(own).map(({ root }) => root);
  return [...users, ...dirs.filter((dir) => !modules.containing(dir))];
}

export async function scan(workspace: Workspace, configs: Configs, request: ScanRequest): Promise<Scan> {
  const { targets } = request;
  const namedFiles = new Set(targets.filter(({ isFile }) => isFile).map(({ path }) => path));
  const namedDirs = new Set(targets.filter(({ isFile }) => !isFile).map(({ path }) => path));
  const isReported = (path: string): boolean => {
    const config = configs.at(dirname(path));
    const isNamed = namedFiles.has(path) || foldersAround(path, namedDirs).length > 0;
    return isNamed && config.enabled && !config.excludes(path) && !request.excludes(path);
  };

  const modules = new Modules(workspace);
  const sifter = new Sifter(workspace, configs, modules, request.onLock);
  for (const { path, isFile } of targets) await configs.load(isFile ? dirname(path) : path);
  const folders = foldersOf(workspace, targets);
  await sifter.sift(folders, request.onProgress);
  await siftImported(workspace, configs, sifter, namedDirs);
  const { fileCount } = sifter;
  const named = sifter.withLocks.toSorted();

  const homes = homesOf(modules, named).filter((dir) => foldersAround(dir, namedDirs).length === 0);
  for (const dir of homes) await configs.load(dir);
  await sifter.sift(
    homes.flatMap((dir) =>
      workspace.has(dir, 'go.mod') ? walk(workspace, dir, 'module') : [{ dir, ...workspace.list(dir) }],
    ),
  );
  const roots = new Set([...namedDirs, ...homes]);
  await siftImported(workspace, configs, sifter, roots);

  // Git takes no path that leads through a link to a folder.
  const realDir = (path: string): string =>
    existsSync(dirname(path)) ? childPath(realpathSync.native(dirname(path)), basename(path)) : path;
  const hits = sifter.withLocks.toSorted();
  const unlisted = [...sifter.unlisted].filter(([dir]) => isReported(childPath(dir, 'any.go')));
  const doubtful = [...hits.filter((path) => realDir(path) === path), ...unlisted.map(([dir]) => dir)];
  const ignored = ignoredByGit(doubtful.length > 0 ? [...doubtful, ...namedDirs] : [], (complaint) =>
    request.onNote?.(`git cannot say which files it ignores, so all are checked: ${complaint}`),
  );
  const isPassedOver = (path: string): boolean =>
    ignored.has(path) && !namedFiles.has(path) && !foldersAround(path, namedDirs).some((dir) => ignored.has(dir));

  // A file that has several paths counts once: under the one that was named, or else its own.
  const realPath = (path: string): string =>
    workspace.list(dirname(path)).links.includes(basename(path)) && existsSync(path)
      ? realpathSync.native(path)
      : realDir(path);
  const ranked = hits
    .filter((path) => !isPassedOver(path))
    .map((path) => ({ path, real: realPath(path) }))
    .map(({ path, real }) => ({ path, real, rank: namedFiles.has(path) ? 0 : 1 + Number(real !== path) }))
    .sort((a, b) => a.rank - b.rank);

  const moduleDirs = [
    ...namedDirs,
    ...named.map(dirname),
    ...folders.filter(({ files }) => files.includes('go.mod')).map(({ dir }) => dir),
  ];
  const isScanned = (path: string): boolean => {
    const dir = dirname(path);
    const isWalked =
      sifter.hasSeen(dir) || foldersAround(dir, roots).some((root) => isWalkedFrom(workspace, root, dir));
    return isGoSource(basename(path)) && isWalked && !isPassedOver(path);
  };
  return {
    workspace,
    configs,
    modules,
    scanned: unique(moduleDirs.map((dir) => modules.containing(dir)).filter(isDefined)),
    folders,
    fileCount,
    sizingPools: sifter.sizingPools.toSorted(),
    sayingConcurrently: sifter.sayingConcurrently.toSorted(),
    graph: sifter.graph,
    withLocks: uniqueBy(ranked, ({ real }) => real)
      .map(({ path }) => path)
      .sort(),
    ignoredByGit: hits.filter(isPassedOver),
    unlisted: unlisted.filter(([dir]) => !isPassedOver(dir)).map(([path, reason]) => ({ path, reason })),
    isReported,
    notableIn(this: Scan, dir) {
      const plain = sifter.plainIn(dir);
      const isPlain = (name: string): boolean => plain.has(name) && !this.workspace.overlay.has(childPath(dir, name));
      return this.workspace.list(dir).files.filter((name) => name.endsWith('.go') && !isHidden(name) && !isPlain(name));
    },
    under(this: Scan, overlay) {
      const overlaid = this.workspace.with(overlay);
      const untouched = (paths: readonly string[]): string[] => paths.filter((path) => !overlay.has(path));
      const sifted = {
        withLocks: untouched(this.withLocks),
        sizingPools: untouched(this.sizingPools),
        sayingConcurrently: untouched(this.sayingConcurrently),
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
