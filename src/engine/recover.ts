import * as fs from 'node:fs';
import { join } from 'node:path';
import { applyPatch, structuredPatch } from 'diff';
import { reading } from '../project/workspace.ts';
import { messageOf, UserError } from '../text/errors.ts';
import { closeJournals, hasJournal, JOURNAL, type Journal, readJournal } from './journal.ts';
import { put, stagedPath, type Write } from './staging.ts';

/**
 * What has become of one file of a write that was killed.
 *
 * - `pending`, `written`: it is as the killed run left it, before or after its turn
 * - `torn`: it has hard links, and was killed while being rewritten in place
 * - `without`: someone has reverted or edited it, and it lacks the change
 * - `with`: someone has edited it, and it has the change
 * - `unclear`: someone has edited the very lines that the write changed
 */
type State = 'pending' | 'torn' | 'written' | 'without' | 'with' | 'unclear';

function stateOf({ path, before, after }: Write): State {
  const text = fs.existsSync(path) ? reading(path, () => fs.readFileSync(path, 'utf8')) : undefined;
  const isStaged = after === undefined || fs.existsSync(stagedPath(path));
  if (text === after) return 'written';
  if (text === before) return isStaged ? 'pending' : 'without';
  if (isStaged) {
    const uncut = Buffer.from(before ?? '');
    uncut.write(after ?? '');
    return text === uncut.toString() ? 'torn' : 'without';
  }
  if (text === undefined) return 'without';
  if (before === undefined) return 'with';
  const canChange = (from: string, to: string): boolean =>
    applyPatch(text, structuredPatch('', '', from, to)) !== false;
  const [has, lacks] = [canChange(after as string, before), canChange(before, after as string)];
  if (has === lacks) return 'unclear';
  return has ? 'with' : 'without';
}

function isRunning(pid: number): boolean {
  try {
    return pid !== process.pid && process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

/** The journals of one write, by their folders, and whether they are all there. */
async function journalsFrom(
  root: string,
  show: (path: string) => string,
): Promise<{ journals: Map<string, Journal>; isWhole: boolean }> {
  const first = await readJournal(root, show);
  const journals = new Map([[root, first]]);
  let isWhole = true;
  for (const { others } of journals.values()) {
    for (const other of others.filter((each) => !journals.has(each))) {
      const journal = hasJournal(other) ? await readJournal(other, show) : undefined;
      if (journal?.pid === first.pid) journals.set(other, journal);
      else isWhole = false;
    }
  }
  return { journals, isWhole };
}

/** Finishes the write of a run that was killed, or else undoes it, and says which. It never overwrites a person's edit. */
export async function recover(root: string, show: (path: string) => string): Promise<string> {
  const { journals, isWhole } = await journalsFrom(root, show);
  const journalPath = show(join(root, JOURNAL));
  if ([...journals.values()].some(({ pid }) => isRunning(pid)))
    throw new UserError(`another argus is writing in ${root}. If there is none, delete ${journalPath}.`);

  const files = [...journals.values()]
    .flatMap(({ writes }) => writes)
    .sort((a, b) => a.order - b.order)
    .map((write) => ({ ...write, state: stateOf(write) }));
  const being = (...states: State[]): typeof files => files.filter(({ state }) => states.includes(state));
  const names = (...states: State[]): string =>
    being(...states)
      .map(({ path }) => show(path))
      .join(', ');
  const settle = (outcome: string, texts: readonly (readonly [path: string, text: string | undefined])[]): string => {
    try {
      for (const [path, text] of texts) put(path, text);
      closeJournals([...journals.keys()], files);
    } catch (error) {
      throw new UserError(`cannot settle the write that ${journalPath} records: ${messageOf(error)}`);
    }
    return `an earlier write was cut short; ${outcome}`;
  };

  if (being('pending', 'without').length === files.length) return settle('no file holds any part of it', []);
  if (being('written', 'with').length === files.length) return settle('every file had been written', []);
  if (isWhole && being('without', 'unclear').length === 0) {
    const rest = being('pending', 'torn').map(({ path, after }) => [path, after] as const);
    return settle(`it has now been finished, in ${names('pending', 'torn')}`, rest);
  }
  if (being('with', 'unclear').length === 0) {
    const cause = isWhole ? `${names('without')} changed since` : 'one of its journals is gone';
    const done = being('written', 'torn').map(({ path, before }) => [path, before] as const);
    return settle(`${cause}, so it has been undone, in ${names('written', 'torn')}`, done.toReversed());
  }
  throw new UserError(
    `an earlier write was cut short, and cannot be finished or undone without losing your edits to ${names('with', 'unclear', 'without')}. ` +
      `It reached ${names('written', 'with', 'torn', 'unclear')}. Revert those and run argus again, or mend the code by hand and delete ${journalPath}.`,
  );
}
