import type { Range } from '../text/edits.ts';

/** A top-level declaration, found by its tokens alone, so that only those that matter are parsed. */
export interface Outlined extends Range {
  readonly keyword: string;
  /** Every name that it declares, and perhaps a few that it only uses. */
  readonly names: readonly string[];
}

const KEYWORDS = new Set(['package', 'import', 'const', 'var', 'type', 'func']);
const WORDS_AND_MARKS = /[\w\u0080-\ufefe\uff00-\uffff]+|\S/g;
const MARKS = /["'`/(){}[\]]/g;
const IS_WORD = /^[A-Za-z_\u0080-\uffff]/;
/** After one of these a line break does not end the declaration. */
const CONTINUES = /^[=,*&|+\-.<^%!/]$/;

/** The end of the comment or literal that starts at `at`, or `at` if none does. */
export function skipQuoted(text: string, at: number): number {
  const endOf = (closer: string, from: number, keep: number): number => {
    const found = text.indexOf(closer, from);
    return found < 0 ? text.length : found + keep;
  };
  const mark = text[at];
  if (mark === '`') return endOf('`', at + 1, 1);
  if (mark === '/') {
    if (text[at + 1] === '/') return endOf('\n', at, 0);
    return text[at + 1] === '*' ? endOf('*/', at + 2, 2) : at;
  }
  if (mark !== '"' && mark !== "'") return at;
  for (let i = at + 1; i < text.length; i++) {
    const char = text[i];
    if (char === '\\') i++;
    else if (char === mark) return i + 1;
    else if (char === '\n') return i;
  }
  return text.length;
}

/** The offset after the bracket that closes the one at `at`. */
export function skipBrackets(text: string, at: number): number {
  let depth = 0;
  MARKS.lastIndex = at;
  while (MARKS.test(text)) {
    const index = MARKS.lastIndex - 1;
    const mark = text[index];
    if (mark === '(' || mark === '{' || mark === '[') depth++;
    else if (mark !== ')' && mark !== '}' && mark !== ']')
      MARKS.lastIndex = Math.max(skipQuoted(text, index), index + 1);
    else if (--depth === 0) return index + 1;
  }
  return text.length;
}

export function outline(text: string): Outlined[] {
  const found: Outlined[] = [];
  let current: { keyword: string; names: string[]; start: number; end: number } | undefined;
  let previous = ';';
  let inGroup = false;
  for (let at = 0; ; ) {
    WORDS_AND_MARKS.lastIndex = at;
    const match = WORDS_AND_MARKS.exec(text);
    if (!match) return found;
    const { 0: token, index: start } = match;
    at = Math.max(skipQuoted(text, start), start + token.length);
    if (token === '/' && at > start + 1) continue;

    const mayStart = (): boolean =>
      previous === ';' || (!CONTINUES.test(previous) && text.slice(current?.end, start).includes('\n'));
    // A word that is still being typed after a function is no part of that function.
    const isStray = current?.keyword === 'func' && previous === '{' && text[start - 1] === '\n' && IS_WORD.test(token);
    if (!current || isStray || (!inGroup && KEYWORDS.has(token) && mayStart())) {
      current = { keyword: token, names: [], start, end: at };
      found.push(current);
    } else if (token === '(' && !inGroup && previous === current.keyword && previous !== 'func') inGroup = true;
    else if (token === ')') inGroup = false;
    else if (token === '(' || token === '{' || token === '[') at = skipBrackets(text, start);
    else if (IS_WORD.test(token) && (current.keyword !== 'func' || current.names.length === 0)) {
      current.names.push(token);
    }
    current.end = at;
    previous = token;
  }
}
