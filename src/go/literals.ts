import type { NodeType } from './grammar.ts';
import type { Node } from './node.ts';

export const STRING_TYPES: readonly NodeType[] = ['interpreted_string_literal', 'raw_string_literal'];

const ESCAPES = /(?:\\x[\da-fA-F]{2}|\\[0-7]{3})+|\\u[\da-fA-F]{4}|\\U[\da-fA-F]{8}|\\./g;
const SIMPLE_ESCAPES: Record<string, string> = { a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };

function unescaped(sequence: string): string {
  const kind = sequence[1] as string;
  if (sequence.length === 2) return SIMPLE_ESCAPES[kind] ?? kind;
  if (kind === 'u' || kind === 'U')
    return String.fromCodePoint(Math.min(Number.parseInt(sequence.slice(2), 16), 0x10ffff));
  const codes = sequence.split('\\').slice(1);
  return Buffer.from(codes.map((code) => Number(code.startsWith('x') ? `0${code}` : `0o${code}`))).toString();
}

/** What is not written as it reads: escapes, or the carriage returns that Go drops from raw strings. */
function respelled(literal: Node): [RegExp, (sequence: string) => string] {
  return literal.is('raw_string_literal') ? [/\r/g, () => ''] : [ESCAPES, unescaped];
}

export function stringValue(literal: Node): string {
  return literal.text.slice(1, -1).replace(...respelled(literal));
}

/** The file offset of the character at `index` of a string literal's value. */
export function offsetInString(literal: Node, index: number): number {
  const [pattern, decode] = respelled(literal);
  let shift = 0;
  for (const match of literal.text.slice(1, -1).matchAll(pattern)) {
    if (match.index - shift >= index) break;
    shift += match[0].length - decode(match[0]).length;
  }
  return literal.start + 1 + index + shift;
}

export function integerValue(literal: Node): bigint {
  return BigInt(literal.text.replaceAll('_', '').replace(/^0(?=[0-7]+$)/, '0o'));
}

/** `value` as a Go string literal. Anything invisible is escaped. */
export function quote(value: string): string {
  const escaped = value.replace(/["\\\p{C}\p{Zl}\p{Zp}]/gu, (char) => {
    const simple = Object.keys(SIMPLE_ESCAPES).find((letter) => SIMPLE_ESCAPES[letter] === char);
    if (simple || char === '"' || char === '\\') return `\\${simple ?? char}`;
    const code = (char.isWellFormed() ? (char.codePointAt(0) as number) : 0xfffd).toString(16);
    return code.length > 4 ? `\\U${code.padStart(8, '0')}` : `\\u${code.padStart(4, '0')}`;
  });
  return `"${escaped}"`;
}
