import { realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import { UserError } from '../text/errors.ts';
import { childPath, isInside, type Workspace } from './workspace.ts';

export interface Target {
  readonly path: string;
  readonly isFile: boolean;
}

export interface Folder {
  readonly dir: string;
  /** Names of files. */
  readonly files: readonly string[];
}

const SKIPPED_DIRS = new Set(['vendor', 'testdata', 'node_modules']);

function isHidden(name: string): boolean {
  return name[0] === '.' || name[0] === '_';
}

export function isGoSource(name: string): boolean {
  return name.endsWith('.go') && !name.endsWith('_test.go') && !isHidden(name);
}

/** Files, folders and `folder/...` as the user typed them. */
export function resolveTargets(cwd: string, paths: readonly string[]): Target[] {
  return paths.map((given) => {
    const path = resolve(cwd, given.replace(/(^|[/\\])\.\.\.$/, '$1'));
    try {
      const isFile = !statSync(path).isDirectory();
      // A link to a file belongs to the package where the link stands.
      return { path: isFile ? join(realpathSync(dirname(path)), basename(path)) : realpathSync(path), isFile };
    } catch {
      throw new UserError(`${given}: no such file or folder`);
    }
  });
}

/** The folders under `root` that the go command would build, stopping at other modules if asked. */
export function walk(workspace: Workspace, root: string, within: 'tree' | 'module' = 'tree'): Folder[] {
  const folders: Folder[] = [];
  const visit = (dir: string): void => {
    const { files, dirs } = workspace.list(dir);
    if (within === 'module' && dir !== root && files.includes('go.mod')) return;
    folders.push({ dir, files });
    for (const name of dirs) if (!isHidden(name) && !SKIPPED_DIRS.has(name)) visit(childPath(dir, name));
  };
  visit(root);
  return folders;
}

/** Whether a walk from `root` comes to `dir`. */
export function isWalkedFrom(root: string, dir: string): boolean {
  const names = relative(root, dir).split(sep);
  return isInside(root, dir) && !names.some((name) => isHidden(name) || SKIPPED_DIRS.has(name));
}

export function foldersOf(workspace: Workspace, targets: readonly Target[]): Folder[] {
  return targets.flatMap(({ path, isFile }) =>
    isFile ? [{ dir: dirname(path), files: [basename(path)] }] : walk(workspace, path),
  );
}

export function pathsIn(folders: readonly Folder[], wanted: (name: string) => boolean): string[] {
  return folders.flatMap(({ dir, files }) => files.filter(wanted).map((name) => childPath(dir, name)));
}
