import type { Range } from '../text/edits.ts';

/*
 * Splits a script into statements as psql does. PostgreSQL's own scanner cannot do that: a script
 * also holds psql's commands and the rows of COPY, which are not SQL, and may be far larger than
 * the scanner's memory.
 */

const LEXEME =
  /--[^\r\n]*|\/\*|[eE]'|['"]|\$(?:[A-Za-z_\u0080-\uffff][\w\u0080-\uffff]*)?\$|[\w\u0080-\uffff][\w$\u0080-\uffff]*|[();\\]/g;
const CREATES_ROUTINE = /^create (?:or replace )?(?:function|procedure)\b/;
const SENDS_STATEMENT = /^\\g\b/;
const COPIES_ROWS_IN = /^\\copy\b.*\bfrom\s+stdin\b/i;

/** The offset after the next match of a pattern, or the end of the text. */
function after(text: string, from: number, pattern: RegExp): number {
  pattern.lastIndex = from;
  return pattern.test(text) ? pattern.lastIndex : text.length;
}

function afterComment(text: string, from: number): number {
  let at = from;
  for (let depth = 1; depth > 0 && at < text.length; depth += text[at - 1] === '*' ? 1 : -1) {
    at = after(text, at, /\/\*|\*\//g);
  }
  return at;
}

function afterQuoted(text: string, from: number, opening: string): number {
  if (!/^e'/i.test(opening)) {
    const closing = text.indexOf(opening, from);
    return closing < 0 ? text.length : closing + opening.length;
  }
  const marks = /\\.|''|'/gs;
  marks.lastIndex = from;
  for (let mark = marks.exec(text); mark; mark = marks.exec(text)) if (mark[0] === "'") return marks.lastIndex;
  return text.length;
}

/** The rows of a COPY start on the next line, and end with a line that holds only `\.`. */
function afterRows(text: string, from: number): number {
  return after(text, from, /\n\\\.\r?(?:\n|$)/g);
}

/** Reads one statement from `start`. `next` is where the following one starts. */
function statementAt(text: string, start: number): { end: number; next: number } {
  const lead: string[] = [];
  let [parentheses, blocks, previous, readsRows] = [0, 0, '', false];
  for (let at = start; ; ) {
    LEXEME.lastIndex = at;
    const match = LEXEME.exec(text);
    if (!match) return { end: text.length, next: text.length };
    const [lexeme] = match;
    at = LEXEME.lastIndex;
    if (lexeme === '\\') {
      const command = text.slice(match.index, after(text, at, /(?=\n)|\\\\/g));
      const next = match.index + command.length;
      if (command.startsWith('\\;')) return { end: match.index, next: at + 1 };
      const hasRows = COPIES_ROWS_IN.test(command) || (readsRows && SENDS_STATEMENT.test(command));
      return { end: match.index, next: hasRows ? afterRows(text, next) : next };
    }
    if (lexeme === ';' && parentheses <= 0 && blocks <= 0)
      return { end: at, next: readsRows ? afterRows(text, at) : at };
    if (lexeme === '/*') at = afterComment(text, at);
    else if (/^(?:e?'|"|\$)/i.test(lexeme)) at = afterQuoted(text, at, lexeme);
    else if (lexeme === '(' || lexeme === ')') parentheses += lexeme === '(' ? 1 : -1;
    else if (parentheses === 0 && !lexeme.startsWith('--')) {
      const word = lexeme.toLowerCase();
      if (lead.length < 4) lead.push(word);
      readsRows ||= lead[0] === 'copy' && previous === 'from' && word === 'stdin';
      previous = word;
      // The body of BEGIN ATOMIC is not quoted, and its semicolons do not end the statement.
      if (word === 'begin' ? CREATES_ROUTINE.test(lead.join(' ')) : word === 'case' && blocks > 0) blocks++;
      else if (word === 'end' && blocks > 0) blocks--;
    }
  }
}

/** The stretches of a script that psql sends to the server as SQL. */
export function* statementsIn(script: string): Generator<Range> {
  for (let start = script.startsWith('\ufeff') ? 1 : 0; start < script.length; ) {
    const { end, next } = statementAt(script, start);
    if (end > start) yield { start, end };
    start = next;
  }
}

/** A script's text. Editors on Windows save UTF-16, which shows in a byte-order mark or in the zero byte of a first letter. */
export function decodeScript(bytes: Buffer): string {
  const [first, second] = bytes;
  const isBigEndian = first === 0 || (first === 0xfe && second === 0xff);
  if (!isBigEndian && second !== 0 && !(first === 0xff && second === 0xfe)) return bytes.toString();
  const units = Buffer.from(bytes.subarray(0, bytes.length & ~1));
  return (isBigEndian ? units.swap16() : units).toString('utf16le');
}
