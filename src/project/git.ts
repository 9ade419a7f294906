import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { groupBy } from '../text/collections.ts';
import { UserError } from '../text/errors.ts';
import type { Overlay } from './workspace.ts';

function git(cwd: string, args: readonly string[], input = ''): { ok: boolean; out: string; complaint: string } {
  const run = spawnSync('git', args, { cwd, input, encoding: 'utf8', maxBuffer: Number.POSITIVE_INFINITY });
  return { ok: run.status === 0, out: run.stdout ?? '', complaint: run.error?.message ?? run.stderr.trim() };
}

export function repositoryRoot(dir: string): string | undefined {
  if (existsSync(join(dir, '.git'))) return dir;
  return dirname(dir) === dir ? undefined : repositoryRoot(dirname(dir));
}

/** Those of the paths that git ignores. Git itself answers, since a tracked file is never ignored. */
export function ignoredByGit(paths: readonly string[]): Set<string> {
  const byRepository = groupBy(paths, (path) => repositoryRoot(dirname(path)));
  return new Set(
    [...byRepository].flatMap(([root, inside]) =>
      root === undefined ? [] : git(root, ['check-ignore', '-z', '--stdin'], inside.join('\0')).out.split('\0'),
    ),
  );
}

/** An overlay that turns the working tree's Go files back into those at the merge base with `ref`. */
export function overlayAt(cwd: string, ref: string): Overlay {
  const root = repositoryRoot(cwd);
  if (root === undefined) throw new UserError('--since needs a git repository');
  const ask = (...args: string[]): string => {
    const { ok, out, complaint } = git(root, args);
    if (!ok) throw new UserError(`--since ${ref}: ${complaint || 'it has no history in common with HEAD; fetch more'}`);
    return out;
  };
  const base = ask('merge-base', '--end-of-options', ref, 'HEAD').trim();
  const sources = ['--', '*.go', '*go.mod', '*go.work'];
  const overlay = new Map<string, string | null>();
  for (const path of ask('ls-files', '-z', '--others', '--exclude-standard', ...sources)
    .split('\0')
    .filter(Boolean)) {
    overlay.set(join(root, path), null);
  }
  const fields = ask('diff', '-z', '--name-status', '--no-renames', '--no-relative', base, ...sources).split('\0');
  for (let i = 0; i + 1 < fields.length; i += 2) {
    const path = fields[i + 1] as string;
    overlay.set(join(root, path), fields[i] === 'A' ? null : ask('cat-file', 'blob', `${base}:${path}`));
  }
  return overlay;
}
