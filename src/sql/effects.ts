import { recent } from './cache.ts';
import { HOLE, type Word } from './placeholders.ts';
import { statementsIn } from './script.ts';
import { argumentsAt, isDoBody, lastNameAt, nameOf, wordsInString, wordsOf } from './words.ts';

/*
 * In PostgreSQL's grammar, the first keywords of a statement say what kind it is. Effects are
 * therefore read from the scanner's tokens, which also works for a text whose holes keep it from
 * parsing, such as "SET " + assignment.
 */

export type TransactionStep = 'begin' | 'commit' | 'rollback' | 'savepoint' | 'release' | 'rollback-to';
export type Isolation = 'read uncommitted' | 'read committed' | 'repeatable read' | 'serializable' | 'unknown';

/** What a SQL text does to the session and the transaction that it runs in. */
export interface SqlEffects {
  /** The first thing in it that outlives the transaction, in words for a message: "SET search_path". */
  readonly sessionState?: string;
  /** Its transaction control, in order. */
  readonly transaction: readonly TransactionStep[];
  /** The isolation level that it sets, for the transaction or as the session's default. */
  readonly isolation?: Isolation;
  /** Whether it runs CONCURRENTLY, and so waits for older transactions. A materialised view's refresh does not. */
  readonly concurrently: boolean;
  /** The names of the functions and procedures that it may call, without their schemas. */
  readonly calls: readonly string[];
  /** The names of the tables that it writes, without their schemas. */
  readonly writes: readonly string[];
  /** False if it may do more: it does not scan, or a statement or a table's name in it is only known at run time. */
  readonly isComplete: boolean;
}

const STEPS: readonly [RegExp, TransactionStep][] = [
  [/^(?:begin|start transaction)\b/, 'begin'],
  [/^(?:(?:commit|end)\b(?! prepared)|prepare transaction\b)/, 'commit'],
  [/^rollback (?:work |transaction )?to\b/, 'rollback-to'],
  [/^(?:rollback|abort)\b(?! prepared)/, 'rollback'],
  [/^savepoint\b/, 'savepoint'],
  [/^release\b/, 'release'],
];

const SESSION_STATE: readonly [RegExp, string][] = [
  [/^set session characteristics\b/, 'SET SESSION CHARACTERISTICS'],
  [/^set (?!local\b|transaction\b|constraints\b|transaction_(?:isolation|read_only|deferrable)\b)/, 'SET'],
  [/^reset\b/, 'RESET'],
  [/^discard\b/, 'DISCARD'],
  [/^prepare (?!transaction\b)/, 'PREPARE'],
  [/^listen\b/, 'LISTEN'],
  [/^load\b/, 'LOAD'],
  [/^declare .* cursor with hold\b/, 'a cursor WITH HOLD'],
  [/^create (?:or replace )?(?:global |local )?temp(?:orary)? (?!.* on commit drop\b)/, 'a temporary table'],
  [/^create (?:\S+ ){1,6}pg_temp \./, 'a temporary table'],
  [/^(?:select|with) .*(?<!insert |merge )\binto (?:global |local )?temp(?:orary)? (?!from\b)/, 'a temporary table'],
];

const LEVEL = /^'?(read uncommitted|read committed|repeatable read|serializable)\b/;

/** A statement's keywords and names in lower case. The text of a string is left out, so it cannot pass for a keyword. */
function outlineOf(words: readonly Word[]): string {
  return words
    .map(({ kind, text }) => (kind === 'SCONST' || text.startsWith('"') ? '_' : text.toLowerCase()))
    .join(' ');
}

function callsOf(words: readonly Word[], name: string): Word[][][] {
  return words.flatMap((word, i) =>
    words[i + 1]?.text === '(' && nameOf(word) === name ? [argumentsAt(words, i + 2)] : [],
  );
}

function sessionStateOf(words: readonly Word[], outline: string): string | undefined {
  const found = SESSION_STATE.find(([pattern]) => pattern.test(outline))?.[1];
  if (found === 'SET') {
    const setting = /^set (?:session (?!authorization))?((?:time zone|session authorization|\w+)(?: \. \w+)*)/.exec(
      outline,
    );
    return `SET ${setting?.[1]?.replaceAll(' . ', '.') ?? ''}`.trim();
  }
  const lasts = ([, , isLocal]: Word[][]): boolean => !/^'?(?:true|t|on|yes|1)'?$/i.test(isLocal?.[0]?.text ?? '');
  return found ?? (callsOf(words, 'set_config').some(lasts) ? 'set_config(…, false)' : undefined);
}

function isolationOf(words: readonly Word[], outline: string): Isolation | undefined {
  const names = words.map(nameOf);
  const isSetting = (name = ''): boolean => /^'?(?:default_)?transaction_isolation'?$/.test(name);
  const configured = callsOf(words, 'set_config').find(([name]) => isSetting(name?.[0]?.text.toLowerCase()))?.[1];
  const at = /^(?:begin|start|set) /.test(outline)
    ? names.findIndex((name) => name === 'isolation' || isSetting(name))
    : -1;
  const level = at >= 0 ? names.slice(at + 2) : configured?.map(nameOf);
  if (level) return (LEVEL.exec(level.join(' '))?.[1] as Isolation | undefined) ?? 'unknown';
  const takesLevel = /^(?:begin|start transaction|set transaction|set session characteristics) /.test(outline);
  return takesLevel && outline.includes(HOLE) ? 'unknown' : undefined;
}

/** The names that are followed by a parenthesis. */
export function calledIn(words: readonly Word[]): string[] {
  return words.filter(({ text }, i) => words[i + 1]?.text === '(' && /^["\p{L}_\ue000]/u.test(text)).map(nameOf);
}

/** The tables after INSERT INTO, UPDATE, DELETE FROM, MERGE INTO, COPY and TRUNCATE. */
export function writtenIn(words: readonly Word[]): string[] {
  const keywords = words.map(({ text }) => text.toLowerCase());
  const tableAt = (index: number): string[] => {
    if (/^(?:into|from|only|table)$/.test(keywords[index] ?? '')) return tableAt(index + 1);
    let end = index + 1;
    while (keywords[end] === '.') end += 2;
    const name = lastNameAt(words, index);
    return name === undefined ? [] : [name, ...(keywords[end] === ',' ? tableAt(end + 1) : [])];
  };
  return keywords.flatMap((keyword, i) =>
    /^(?:insert|update|delete|merge|copy|truncate)$/.test(keyword) &&
    !/^(?:for|key|do|on|or|before|after|of|grant|revoke|,)$/.test(keywords[i - 1] ?? '')
      ? tableAt(i + 1)
      : [],
  );
}

/** The statements in a block of PL/pgSQL, without the keywords that structure it. */
function statementsOfBlock(words: readonly Word[]): Word[][] {
  const statements: Word[][] = [[]];
  for (const word of words) {
    if (/^(?:;|begin|end|then|else|loop|declare)$/i.test(word.text)) statements.push([]);
    else statements.at(-1)?.push(word);
  }
  return statements;
}

/** Reads any SQL text, in which HOLE stands for what is only known at run time. The SQL parser must be loaded. */
export const sqlEffectsOf = recent((sql: string): SqlEffects => {
  const outer = [...statementsIn(sql)].map(({ start, end }) => wordsOf(sql.slice(start, end)));
  const blocks = outer.flatMap((words = []) => words.filter((_, i) => isDoBody(words, i)).map(wordsInString));
  const statements = [...outer, ...blocks.flatMap((words = []) => statementsOfBlock(words))].map((words = []) => ({
    words,
    outline: outlineOf(words),
  }));
  // The BEGIN ATOMIC body of a new function is not run yet.
  const run = statements.filter(
    ({ outline }) => !/^create (?:or replace )?(?:function|procedure|trigger) /.test(outline),
  );
  const calls = run.flatMap(({ words }) => calledIn(words));
  const writes = run.flatMap(({ words }) => writtenIn(words));
  return {
    sessionState: statements.map(({ words, outline }) => sessionStateOf(words, outline)).find(Boolean),
    transaction: run.flatMap(({ outline }): TransactionStep[] => {
      const step = STEPS.find(([pattern]) => pattern.test(outline))?.[1];
      return step ? (/ and chain\b/.test(outline) ? [step, 'begin'] : [step]) : [];
    }),
    isolation: run.map(({ words, outline }) => isolationOf(words, outline)).findLast(Boolean),
    concurrently: run.some(({ outline }) => /^(?:create|drop|reindex|alter) .*\bconcurrently\b/.test(outline)),
    calls,
    writes,
    isComplete:
      [...outer, ...blocks].every(Boolean) &&
      !run.some(({ words, outline }) => words[0]?.text.includes(HOLE) || outline.startsWith('execute ')) &&
      ![...calls, ...writes].some((name) => name.includes(HOLE)),
  };
});
