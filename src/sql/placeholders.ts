import type { Token } from './parser.ts';

/** Stands in SQL text for something that Go supplies at run time. It scans as an identifier. */
export const HOLE = '\ue000';

/** A token, or a placeholder in any driver's style merged into one. */
export interface Word extends Token {
  /** The Go argument that it binds: its position from 0, or its name. */
  readonly binds?: number | string;
}

export function mergePlaceholders(tokens: readonly Token[]): Word[] {
  const words: Word[] = [];
  let position = 0;
  for (let i = 0; i < tokens.length; i++) {
    const token = tokens[i] as Token;
    const next = tokens[i + 1]?.start === token.end ? tokens[i + 1] : undefined;
    const merged = (mark: Token, binds: number | string): Word => {
      i++;
      return { ...mark, end: (next as Token).end, text: mark.text + next?.text, binds };
    };
    const isNamed = next !== undefined && /^[a-z_]/i.test(next.text);
    if (token.kind === 'PARAM') words.push({ ...token, binds: Number(token.text.slice(1)) - 1 });
    else if (/^[@:]$/.test(token.text) && isNamed) words.push(merged(token, next.text));
    else if (/^[-+*/<>=|]*\?$/.test(token.text)) {
      // PostgreSQL scans `=?` as one operator.
      if (token.text !== '?') words.push({ ...token, end: token.end - 1, text: token.text.slice(0, -1) });
      const mark = { ...token, start: token.end - 1, text: '?' };
      if (next?.kind === 'ICONST') words.push(merged(mark, Number(next.text)));
      else words.push(isNamed ? merged(mark, next.text) : { ...mark, binds: position++ });
    } else words.push(token);
  }
  return words;
}

/** The words as PostgreSQL would receive them from the driver. */
export function asServerSql(words: readonly Word[]): string {
  return words.map((word) => (word.binds === undefined ? word.text : '$1')).join(' ');
}
