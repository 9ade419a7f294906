import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { groupBy } from '../text/collections.ts';
import { reading } from './workspace.ts';

export interface Answer {
  /** Null if git could not be started. */
  readonly status: number | null;
  readonly out: Buffer;
  readonly complaint: string;
}

export function git(cwd: string, args: readonly string[], input = ''): Answer {
  const run = spawnSync('git', args, { cwd, input, maxBuffer: Number.POSITIVE_INFINITY });
  const complaint = run.stderr?.toString().trim() || (run.error?.message ?? '');
  return { status: run.status, out: run.stdout ?? Buffer.alloc(0), complaint };
}

export function repositoryRoot(dir: string): string | undefined {
  if (existsSync(join(dir, '.git'))) return dir;
  return dirname(dir) === dir ? undefined : repositoryRoot(dirname(dir));
}

/** Whether a folder is a `git worktree` inside a repository. Unlike a submodule's, its git folder names a common one. */
export function isNestedWorktree(dir: string): boolean {
  const marker = join(dir, '.git');
  if (!existsSync(marker) || !statSync(marker).isFile() || repositoryRoot(dirname(dir)) === undefined) return false;
  const gitDir = /^gitdir: (.*)/.exec(reading(marker, () => readFileSync(marker, 'utf8')))?.[1];
  return gitDir !== undefined && existsSync(resolve(dir, gitDir, 'commondir'));
}

/**
 * Those of the paths that git ignores. Git itself answers, since a tracked file is never ignored.
 * Where it cannot, `onTrouble` hears why, and the paths count as not ignored.
 */
export function ignoredByGit(paths: readonly string[], onTrouble?: (complaint: string) => void): Set<string> {
  const byRepository = groupBy(paths, (path) => repositoryRoot(dirname(path)));
  return new Set(
    [...byRepository].flatMap(([root, inside]) => {
      if (root === undefined) return [];
      const { status, out, complaint } = git(root, ['check-ignore', '-z', '--stdin'], inside.join('\0'));
      if (status !== 0 && status !== 1) onTrouble?.(complaint);
      return out.toString().split('\0');
    }),
  );
}
