import * as fs from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { isInside } from '../project/workspace.ts';
import { messageOf, UserError } from '../text/errors.ts';
import { sha256 } from '../text/hash.ts';

/*
 * While files are written, a journal in each module's root keeps other runs out and lists the
 * files. If the run is killed after it has staged them all, the next `argus fix` finishes the job.
 */

const NAME = '.argus-fix.journal';
const STAGED_MARK = 'staged\n';

interface Record {
  readonly pid: number;
  /** Paths relative to the journal, each with the hash of the text that it replaces. */
  readonly files: readonly (readonly [string, string])[];
}

export function stagedPath(path: string): string {
  return join(dirname(path), `.${basename(path)}.argus-tmp`);
}

function hashOf(text: string | undefined): string {
  return text === undefined ? '' : sha256(text).toString('hex');
}

function isRunning(pid: number): boolean {
  try {
    return pid !== process.pid && process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

export class Journal {
  private readonly paths: string[] = [];

  constructor(
    roots: readonly string[],
    private readonly writes: readonly { readonly path: string; readonly before: string | undefined }[],
  ) {
    for (const root of roots) {
      const files = writes
        .filter(({ path }) => isInside(root, path))
        .map(({ path, before }) => [relative(root, path), hashOf(before)] as const);
      const path = join(root, NAME);
      try {
        const fd = fs.openSync(path, 'wx');
        this.paths.push(path);
        try {
          fs.writeFileSync(fd, `${JSON.stringify({ pid: process.pid, files } satisfies Record)}\n`);
        } finally {
          fs.closeSync(fd);
        }
      } catch (error) {
        for (const own of this.paths) fs.rmSync(own);
        const isBusy = (error as NodeJS.ErrnoException).code === 'EEXIST';
        throw new UserError(
          `cannot write in ${root}: ${isBusy ? 'another argus is writing there' : messageOf(error)}. No file was changed.`,
        );
      }
    }
  }

  markStaged(): void {
    for (const path of this.paths) fs.appendFileSync(path, STAGED_MARK);
  }

  close(): void {
    for (const { path } of this.writes) if (fs.existsSync(stagedPath(path))) fs.rmSync(stagedPath(path));
    for (const path of this.paths) fs.rmSync(path, { force: true });
  }

  /** Puts a staged file in its place. */
  static install(path: string): void {
    const staged = stagedPath(path);
    if ((fs.statSync(path, { throwIfNoEntry: false })?.nlink ?? 1) === 1) {
      fs.renameSync(staged, path);
      return;
    }
    // A rename would part the file from its hard links.
    const bytes = fs.readFileSync(staged);
    fs.writeFileSync(path, bytes, { flag: 'r+' });
    fs.truncateSync(path, bytes.length);
    fs.rmSync(staged);
  }

  /** Finishes or clears away the work of a run that was killed. Returns whether there was any. */
  static recover(root: string): boolean {
    const path = join(root, NAME);
    if (!fs.existsSync(path)) return false;
    const [header = '', mark] = fs.readFileSync(path, 'utf8').split(/(?<=\n)/);
    const { pid, files }: Record = header.endsWith('}\n') ? JSON.parse(header) : { pid: process.pid, files: [] };
    if (isRunning(pid))
      throw new UserError(`another argus is writing in ${root}. If there is none, delete ${NAME} there.`);

    const pending = files
      .map(([name, hash]) => ({ file: resolve(root, name), hash }))
      .filter(({ file }) => isInside(root, file) && fs.existsSync(stagedPath(file)));
    const isUntouched = pending.every(
      ({ file, hash }) => hash === hashOf(fs.existsSync(file) ? fs.readFileSync(file, 'utf8') : undefined),
    );
    for (const { file } of pending) {
      if (mark === STAGED_MARK && isUntouched) Journal.install(file);
      else fs.rmSync(stagedPath(file));
    }
    fs.rmSync(path);
    return true;
  }
}
