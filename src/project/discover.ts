import { existsSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { messageOf, UserError } from '../text/errors.ts';
import { ignoredByGit, isNestedWorktree } from './git.ts';
import { isIgnoredByGoMod } from './go-mod.ts';
import { childPath, isInside, type Workspace } from './workspace.ts';

export interface Target {
  readonly path: string;
  readonly isFile: boolean;
}

export interface Folder {
  readonly dir: string;
  /** Names of files. */
  readonly files: readonly string[];
  /** Why it could not be listed. */
  readonly problem?: string;
}

export function isHidden(name: string): boolean {
  return name[0] === '.' || name[0] === '_';
}

export function isGoSource(name: string): boolean {
  return name.endsWith('.go') && !name.endsWith('_test.go') && !isHidden(name);
}

function withoutDots(path: string): string {
  return path.replace(/(^|[/\\])\.\.\.$/, '$1');
}

export function targetExists(path: string): boolean {
  return existsSync(withoutDots(path));
}

/** Files, folders and `folder/...` as the user typed them. */
export function resolveTargets(cwd: string, paths: readonly string[]): Target[] {
  return paths.map((given) => {
    const path = resolve(cwd, withoutDots(given));
    try {
      const isFile = !statSync(path).isDirectory();
      // A link to a file belongs to the package where the link stands.
      return { path: isFile ? join(realpathSync(dirname(path)), basename(path)) : realpathSync(path), isFile };
    } catch (error) {
      const isAbsent = (error as NodeJS.ErrnoException).code === 'ENOENT';
      throw new UserError(`${given}: ${isAbsent ? 'no such file or folder' : messageOf(error)}`);
    }
  });
}

/** Whether a walk from `root` goes from a folder into one of its subfolders. */
function enters(workspace: Workspace, root: string, parent: string, name: string): boolean {
  // A folder named vendor can be a package itself. Only what lies below it is vendored.
  if (isHidden(name) || name === 'testdata' || (parent !== root && basename(parent) === 'vendor')) return false;
  const dir = childPath(parent, name);
  // Go would build what is in there. Asking git first spares a long walk.
  if (name === 'node_modules' && ignoredByGit([dir]).has(dir)) return false;
  const module = workspace.findUp(parent, 'go.mod');
  if (module === undefined || !isIgnoredByGoMod(workspace, module, dir)) return true;
  return isInside(module, root) && isIgnoredByGoMod(workspace, module, root);
}

/** The folders under `root` that `go list ./...` looks at, and those of other modules unless asked to stop there. */
export function walk(workspace: Workspace, root: string, within: 'tree' | 'module' = 'tree'): Folder[] {
  const folders: Folder[] = [];
  const visit = (dir: string): void => {
    const { files, dirs, problem } = workspace.tryList(dir);
    if (dir !== root && within === 'module' && files.includes('go.mod')) return;
    if (dir !== root && files.includes('.git') && isNestedWorktree(dir)) return;
    folders.push({ dir, files, problem });
    for (const name of dirs) if (enters(workspace, root, dir, name)) visit(childPath(dir, name));
  };
  visit(root);
  return folders;
}

/** Whether a walk from `root` comes to `dir`. */
export function isWalkedFrom(workspace: Workspace, root: string, dir: string): boolean {
  if (dir === root || !isInside(root, dir)) return dir === root;
  const parent = dirname(dir);
  return (
    isWalkedFrom(workspace, root, parent) && enters(workspace, root, parent, basename(dir)) && !isNestedWorktree(dir)
  );
}

export function foldersOf(workspace: Workspace, targets: readonly Target[]): Folder[] {
  return targets.flatMap(({ path, isFile }) =>
    isFile ? [{ dir: dirname(path), files: [basename(path)] }] : walk(workspace, path),
  );
}

export function pathsIn(folders: readonly Folder[], wanted: (name: string) => boolean): string[] {
  return folders.flatMap(({ dir, files }) => files.filter(wanted).map((name) => childPath(dir, name)));
}
