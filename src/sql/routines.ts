import { LIMITS } from '../text/limits.ts';
import { calledIn, writtenIn } from './effects.ts';
import { LOCK_MENTION } from './functions.ts';
import type { Word } from './placeholders.ts';
import { statementsIn } from './script.ts';
import { type LockCall, lockCallsIn } from './statement.ts';
import { isDoBody, lastNameAt, wordsInString, wordsOf } from './words.ts';

/** The lock calls of a script. Offsets are those of the script. */
export interface ScriptLocks {
  /** `routine` is the function or procedure that a call stands in, without its schema. */
  readonly calls: readonly (LockCall & { readonly routine?: string })[];
  /** The statements that speak of a lock and cannot be read. */
  readonly failures: readonly { readonly at: number; readonly reason: string }[];
}

/** Calling a routine, or writing a table with a trigger, sets off more calls and writes. */
export interface Link {
  readonly kind: 'routine' | 'table';
  readonly name: string;
  readonly calls: readonly string[];
  readonly writes: readonly string[];
}

/** The index of the name after CREATE FUNCTION and the like, or -1. */
function createdAt(words: readonly Word[], kinds: RegExp): number {
  const lead = words.slice(0, 5).map(({ text }) => text.toLowerCase());
  const at = lead.findIndex((word) => !/^(?:create|or|replace|constraint)$/.test(word));
  return lead[0] === 'create' && kinds.test(lead[at] ?? '') ? at + 1 : -1;
}

function routineOf(words: readonly Word[]): string | undefined {
  const at = createdAt(words, /^(?:function|procedure)$/);
  return at < 0 ? undefined : lastNameAt(words, at);
}

/** Whether a string is code: the body of a routine or a DO block, what EXECUTE runs, or a query in dollar quotes. */
function isCode(words: readonly Word[], index: number): boolean {
  const keyword = (at: number): string => words[at]?.text.toLowerCase() ?? '';
  if (words[index]?.kind !== 'SCONST') return false;
  if (isDoBody(words, index) || /^(?:as|execute)$/.test(keyword(index - 1))) return true;
  if (keyword(index - 3) === 'execute' && keyword(index - 2) === 'format') return true;
  return keyword(index).startsWith('$') && !/^(?:comment|insert|update)$/.test(keyword(0));
}

/** A statement's words, and those of the code in its strings. A part that does not scan is undefined. */
function partsOf(
  words: readonly Word[] | undefined,
  isWanted: (text: string) => boolean,
): (readonly Word[] | undefined)[] {
  const strings = words?.filter(({ text }, i) => isCode(words, i) && isWanted(text)) ?? [];
  return [words, ...strings.flatMap((string) => partsOf(wordsInString(string), isWanted))];
}

function speaksOfLock(text: string): boolean {
  return text.search(LOCK_MENTION) >= 0;
}

/** Reads a `.sql` file. Only the statements that speak of a lock go to PostgreSQL's scanner, one at a time. */
export function locksInScript(script: string): ScriptLocks {
  const calls: ScriptLocks['calls'][number][] = [];
  const failures: ScriptLocks['failures'][number][] = [];
  for (const { start, end } of statementsIn(script)) {
    const sql = script.slice(start, end);
    if (!speaksOfLock(sql)) continue;
    const at = start + sql.search(LOCK_MENTION);
    if (sql.length > LIMITS.sqlChars) {
      failures.push({ at, reason: `the statement is longer than the limit of ${LIMITS.sqlChars} characters` });
      continue;
    }
    const parts = partsOf(
      wordsOf(sql, (offset) => start + offset),
      speaksOfLock,
    );
    if (parts.includes(undefined))
      failures.push({
        at,
        reason: 'PostgreSQL cannot scan the statement; look for a quote or comment that is not closed',
      });
    const routine = routineOf(parts[0] ?? []);
    const found = parts.flatMap((words = []) => lockCallsIn(words)).sort((a, b) => a.at - b.at);
    for (const call of found) calls.push({ ...call, routine });
  }
  return { calls, failures };
}

function triggersIn(words: readonly Word[]): Link[] {
  const keywords = words.map(({ text }) => text.toLowerCase());
  return keywords.flatMap((keyword, at): Link[] => {
    if (keyword !== 'create' || createdAt(words.slice(at, at + 5), /^trigger$/) < 0) return [];
    const name = lastNameAt(words, keywords.indexOf('on', at) + 1);
    const routine = lastNameAt(words, keywords.indexOf('execute', at) + 2);
    return name && routine ? [{ kind: 'table', name, calls: [routine], writes: [] }] : [];
  });
}

/** The routines and triggers that a script creates. */
export function linksInScript(script: string): Link[] {
  return [...statementsIn(script)].flatMap(({ start, end }): Link[] => {
    const sql = script.slice(start, end);
    if (sql.length > LIMITS.sqlChars || !/function|procedure/i.test(sql)) return [];
    const parts = partsOf(wordsOf(sql), () => true).filter((words) => words !== undefined);
    const name = routineOf(parts[0] ?? []);
    const triggers = parts.flatMap(triggersIn);
    if (name === undefined) return triggers;
    return [...triggers, { kind: 'routine', name, calls: parts.flatMap(calledIn), writes: parts.flatMap(writtenIn) }];
  });
}
