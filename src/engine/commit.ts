import * as fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { messageOf, UserError } from '../text/errors.ts';
import { Journal, stagedPath } from './journal.ts';

export interface Write {
  readonly path: string;
  /** Undefined for a file that must not exist yet. */
  readonly before: string | undefined;
  /** Undefined deletes the file. */
  readonly after: string | undefined;
}

/** Where a path's bytes are, or would be, once links are followed. */
export function realPath(path: string): string {
  return fs.existsSync(path) ? fs.realpathSync(path) : join(realPath(dirname(path)), basename(path));
}

/** Why a file must not be written now. */
export function whyUnwritable({ path, before }: Write): string | undefined {
  try {
    if (before === undefined)
      return fs.lstatSync(path, { throwIfNoEntry: false }) && 'a file has appeared at this path';
    if (fs.readFileSync(path, 'utf8') !== before) return 'the file has changed since it was read; run argus again';
    // The superuser may write anything, but a read-only mode still says "do not edit".
    if ((fs.statSync(path).mode & 0o222) === 0) return 'the file is read-only';
    fs.accessSync(path, fs.constants.W_OK);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

/** Writes the new text beside its file, under a name that the go command ignores. */
function stage(path: string, text: string): void {
  const old = fs.statSync(path, { throwIfNoEntry: false });
  const staged = stagedPath(path);
  fs.rmSync(staged, { force: true });
  const fd = fs.openSync(staged, 'wx', old?.mode);
  try {
    fs.writeFileSync(fd, text);
    if (old && process.getuid?.() === 0) fs.fchownSync(fd, old.uid, old.gid);
    if (old) fs.fchmodSync(fd, old.mode);
    fs.fsyncSync(fd);
  } finally {
    fs.closeSync(fd);
  }
}

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** Runs synchronous work that a signal cannot cut short. The signal takes effect afterwards. */
async function uninterrupted(work: () => void): Promise<void> {
  let received: NodeJS.Signals | undefined;
  const note = (signal: NodeJS.Signals): void => {
    received = signal;
  };
  const isHandled = SIGNALS.some((signal) => process.listenerCount(signal) > 0);
  for (const signal of SIGNALS) process.on(signal, note);
  try {
    work();
  } finally {
    await new Promise((resolve) => setImmediate(() => setImmediate(resolve)));
    for (const signal of SIGNALS) process.off(signal, note);
    if (received && !isHandled) process.kill(process.pid, received);
  }
}

function undo(done: readonly Write[]): void {
  for (const { path, before } of done.toReversed()) {
    if (before === undefined) fs.rmSync(path);
    else {
      stage(path, before);
      Journal.install(path);
    }
  }
}

/**
 * Writes all of the files or none. All are staged first, so a full disk stops it before any is
 * touched. `roots` are the folders whose journals keep other runs out.
 */
export function commit(
  given: readonly Write[],
  roots: readonly string[],
  show: (path: string) => string,
): Promise<void> {
  const writes = given.map((write) => ({ ...write, path: realPath(write.path) }));
  return uninterrupted(() => {
    const journal = new Journal(roots, writes);
    const created: string[] = [];
    const done: Write[] = [];
    let current: Write | undefined;
    try {
      for (current of writes) {
        if (current.after === undefined) continue;
        const made = fs.mkdirSync(dirname(current.path), { recursive: true });
        if (made !== undefined) created.push(made);
        stage(current.path, current.after);
      }
      for (current of writes) {
        const why = whyUnwritable(current);
        if (why) throw new Error(why);
      }
      journal.markStaged();
      for (current of writes) {
        if (current.after === undefined) fs.rmSync(current.path);
        else Journal.install(current.path);
        done.push(current);
      }
    } catch (error) {
      undo(done);
      for (const dir of created) fs.rmSync(dir, { recursive: true, force: true });
      throw new UserError(`cannot write ${show((current as Write).path)}: ${messageOf(error)}. No file was changed.`);
    } finally {
      journal.close();
    }
  });
}
