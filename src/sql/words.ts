import { floorIndex } from '../text/collections.ts';
import { scanSql, type Token } from './parser.ts';
import { mergePlaceholders, type Word } from './placeholders.ts';

/** The words of a text, with offsets that `place` may move. Undefined if the text does not scan. */
export function wordsOf(sql: string, place = (offset: number): number => offset): Word[] | undefined {
  const tokens = scanSql(sql);
  const placed = (token: Token): Token => ({ ...token, start: place(token.start), end: place(token.end) });
  return tokens && mergePlaceholders(tokens.map(placed));
}

/** The words of the code in a string constant, such as the body of a function, at their offsets in the outer text. */
export function wordsInString({ text, start }: Word): Word[] | undefined {
  const tag = /^\$[^$]*\$/.exec(text)?.[0];
  if (tag) return wordsOf(text.slice(tag.length, -tag.length), (offset) => start + tag.length + offset);

  // Each escape is two characters that stand for one, and moves all that follows it.
  const opening = text.indexOf("'") + 1;
  const escapes: number[] = [];
  const body = text.slice(opening, -1).replace(/^e/i.test(text) ? /''|\\./gs : /''/g, (pair, at: number) => {
    escapes.push(at - escapes.length);
    return { n: '\n', r: '\r', t: '\t' }[pair.charAt(1)] ?? pair.charAt(1);
  });
  return wordsOf(body, (offset) => start + opening + offset + floorIndex(escapes, offset - 1, (at) => at) + 1);
}

/** The name that a word stands for: a quoted one as it is, any other in lower case. */
export function nameOf({ text }: Word): string {
  return text.startsWith('"') ? text.slice(1, -1).replaceAll('""', '"') : text.toLowerCase();
}

/** The last part of the qualified name that starts at `index`. */
export function lastNameAt(words: readonly Word[], index: number): string | undefined {
  const word = words[index];
  return words[index + 1]?.text === '.' ? lastNameAt(words, index + 2) : word && nameOf(word);
}

/** Whether the word at `index` is the code of a DO block. */
export function isDoBody(words: readonly Word[], index: number): boolean {
  return words[index]?.kind === 'SCONST' && [1, 3].some((back) => words[index - back]?.text.toUpperCase() === 'DO');
}

/** The arguments of the call whose opening parenthesis is just before `from`. */
export function argumentsAt(words: readonly Word[], from: number): Word[][] {
  const found: Word[][] = [[]];
  for (let i = from, depth = 0; i < words.length; i++) {
    const word = words[i] as Word;
    if (word.text === '(' || word.text === '[') depth++;
    if ((word.text === ')' || word.text === ']') && --depth < 0) break;
    if (word.text === ',' && depth === 0) found.push([]);
    else found.at(-1)?.push(word);
  }
  return found.filter((argument) => argument.length > 0);
}
