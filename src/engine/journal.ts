import * as fs from 'node:fs';
import { dirname, join, relative, resolve, sep } from 'node:path';
import { isInside, reading } from '../project/workspace.ts';
import { groupBy } from '../text/collections.ts';
import { messageOf, UserError } from '../text/errors.ts';
import { realPath, stagedPath, type Write } from './staging.ts';

/*
 * While files are written, a journal in each module's root keeps other runs out. It holds the old
 * and the new text of that module's files, so that the next run can finish or undo a write that
 * was killed.
 */

export const JOURNAL = '.argus-fix.journal';

/** On the disk it is JSON, with paths relative to its folder. */
export interface Journal {
  readonly pid: number;
  /** The folders of the write's other journals. The first journal names all the others, and they name the first. */
  readonly others: readonly string[];
  /** `order` is a file's place in the whole write. */
  readonly writes: readonly (Write & { readonly order: number })[];
}

export function hasJournal(root: string): boolean {
  return fs.existsSync(join(root, JOURNAL));
}

export function openJournals(roots: readonly string[], writes: readonly Write[]): void {
  const known = new Set(roots);
  const rootOf = (dir: string): string => (known.has(dir) || dirname(dir) === dir ? dir : rootOf(dirname(dir)));
  const byRoot = groupBy(writes.entries(), ([, { path }]) => rootOf(dirname(path)));
  const opened: string[] = [];
  for (const [i, root] of roots.entries()) {
    const journal: Journal = {
      pid: process.pid,
      others: (i === 0 ? roots.slice(1) : roots.slice(0, 1)).map((other) => relative(root, other)),
      writes: (byRoot.get(root) ?? []).map(([order, { path, before, after }]) => ({
        order,
        path: relative(root, path),
        before,
        after,
      })),
    };
    try {
      const fd = fs.openSync(join(root, JOURNAL), 'wx');
      opened.push(root);
      try {
        fs.writeFileSync(fd, `${JSON.stringify(journal)}\n`);
        fs.fsyncSync(fd);
      } finally {
        fs.closeSync(fd);
      }
    } catch (error) {
      closeJournals(opened, []);
      const isBusy = (error as NodeJS.ErrnoException).code === 'EEXIST';
      throw new UserError(
        `cannot write in ${root}: ${isBusy ? 'another argus is writing there' : messageOf(error)}. No file was changed.`,
      );
    }
  }
}

/** Removes what is still staged, and then the journals. */
export function closeJournals(roots: readonly string[], writes: readonly Write[]): void {
  for (const { path } of writes) if (fs.existsSync(stagedPath(path))) fs.rmSync(stagedPath(path));
  for (const root of roots.toReversed()) fs.rmSync(join(root, JOURNAL), { force: true });
}

/** A journal with absolute paths. One that could lead a write out of its module's own files is refused. */
export async function readJournal(root: string, show: (path: string) => string): Promise<Journal> {
  const v = await import('valibot');
  const path = join(root, JOURNAL);
  const isOwn = (file: string): boolean =>
    isInside(root, realPath(file)) && !relative(root, realPath(file)).split(sep).includes('.git');
  const absolute = v.pipe(
    v.string(),
    v.transform((name) => resolve(root, name)),
  );
  const write = v.object({
    order: v.number(),
    path: v.pipe(absolute, v.check(isOwn)),
    before: v.optional(v.string()),
    after: v.optional(v.string()),
  });
  const pid = v.pipe(v.number(), v.integer(), v.minValue(1));
  const schema = v.pipe(
    v.string(),
    v.parseJson(),
    v.object({ pid, others: v.array(absolute), writes: v.array(write) }),
  );
  const { success, output } = v.safeParse(
    schema,
    reading(path, () => fs.readFileSync(path, 'utf8')),
  );
  if (success) return output as Journal;
  throw new UserError(
    `${show(path)} is left from a write that was cut short, and cannot be understood. See that the code builds, delete that file, and run argus again.`,
  );
}
