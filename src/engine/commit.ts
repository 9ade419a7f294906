import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { messageOf, UserError } from '../text/errors.ts';
import { closeJournals, openJournals } from './journal.ts';
import { install, put, realPath, stage, type Write } from './staging.ts';

export { realPath, type Write };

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

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** Writes that overlap share one listener for each signal. */
let writers = 0;
let received: NodeJS.Signals | undefined;

function noteSignal(signal: NodeJS.Signals): void {
  if (process.listenerCount(signal) === 1) received = signal;
}

/** Runs synchronous work that a signal cannot cut short. A signal that nobody else handles takes effect afterwards. */
async function uninterrupted(work: () => void): Promise<void> {
  if (writers++ === 0) for (const signal of SIGNALS) process.prependListener(signal, noteSignal);
  try {
    work();
  } finally {
    await new Promise((resolve) => setImmediate(() => setImmediate(resolve)));
    if (--writers === 0) {
      for (const signal of SIGNALS) process.off(signal, noteSignal);
      if (received) process.kill(process.pid, received);
      received = undefined;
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
    openJournals(roots, writes);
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
      for (current of writes) {
        if (current.after === undefined) fs.rmSync(current.path);
        else install(current.path);
        done.push(current);
      }
    } catch (error) {
      const failure = `cannot write ${show((current as Write).path)}: ${messageOf(error)}`;
      try {
        for (const { path, before } of done.toReversed()) put(path, before);
      } catch (second) {
        throw new UserError(
          `${failure}. Nor could the files before it be put back: ${messageOf(second)}. The next argus fix finishes or undoes the write.`,
        );
      }
      closeJournals(roots, writes);
      for (const dir of created) fs.rmSync(dir, { recursive: true, force: true });
      throw new UserError(`${failure}. No file was changed.`);
    }
    closeJournals(roots, writes);
  });
}
