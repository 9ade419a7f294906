import { basename, dirname, relative, sep } from 'node:path';
import { REGISTRY_FILE } from '../keys/registry.ts';
import { isInside } from '../project/workspace.ts';
import type { FileChange } from '../rewrite/compose.ts';
import { homeOf, KEY_FILES } from '../support/support.ts';
import { compare } from '../text/collections.ts';
import { hunksOf, unifiedDiff } from '../text/diff.ts';
import { realPath } from './commit.ts';
import type { ChangedFile } from './report.ts';
import type { Session } from './session.ts';

const READING_ORDER: readonly ChangedFile['part'][] = ['code', 'test', 'keys', 'locks'];

function partOf({ analysis }: Session, { path }: FileChange): ChangedFile['part'] {
  if (path.endsWith('_test.go')) return 'test';
  if (homeOf(analysis.program, dirname(path))?.dir !== dirname(path)) return 'code';
  return [REGISTRY_FILE, ...KEY_FILES].includes(basename(path)) ? 'keys' : 'locks';
}

/** The user's code, then their tests, then the generated package. */
function inReadingOrder(session: Session, changes: readonly FileChange[]): FileChange[] {
  const rank = (change: FileChange): number => READING_ORDER.indexOf(partOf(session, change));
  return changes.toSorted((a, b) => rank(a) - rank(b) || compare(a.path, b.path));
}

export function changedFiles(session: Session, changes: readonly FileChange[]): ChangedFile[] {
  return inReadingOrder(session, changes).map((change) => {
    const { path, before, after } = change;
    const lines = hunksOf(before ?? '', after ?? '', 0).flatMap((hunk) => hunk.lines);
    return {
      file: session.show(path),
      created: before === undefined,
      deleted: after === undefined,
      part: partOf(session, change),
      added: lines.filter(({ mark }) => mark === '+').length,
      removed: lines.filter(({ mark }) => mark === '-').length,
    };
  });
}

/**
 * Plain `git apply` refuses paths that climb out of its folder, so the patch starts as far up as it
 * must. With `fromCwd` it starts in the working folder and climbs, for readers who are not told its root.
 */
export function patchOf(
  session: Session,
  changes: readonly FileChange[],
  fromCwd = false,
): { patch: string; patchRoot: string } {
  const real = inReadingOrder(session, changes).map((change) => ({ ...change, path: realPath(change.path) }));
  let root = session.cwd;
  while (!fromCwd && !real.every(({ path }) => isInside(root, path))) root = dirname(root);
  const patch = real
    .map(({ path, before, after }) => unifiedDiff(relative(root, path).replaceAll(sep, '/'), before, after))
    .join('');
  return { patch, patchRoot: session.show(root) || '.' };
}
