import type { Program } from '../../resolve/program.ts';
import { constantString } from '../../resolve/strings.ts';
import { sqlString } from '../../sql/literal.ts';
import type { Key } from '../key.ts';

const TEXT = String.raw`(?:\?|'(?:[^'\\?]|'')*')(?:::text)?`;
const JOINED = String.raw`${TEXT}(?:\|\|${TEXT})*`;

/** Only these shapes are copied into the operator's query, so that it runs none of the user's SQL and cannot fail. */
const HASHED_TEXT = new RegExp(
  String.raw`^(?:hashtext\(${JOINED}\)|hashtextextended\(${JOINED},\d{1,18}\))(?:::(?:bigint|int8))?$`,
);

function sqlOf(program: Program, { value, shape, inputs }: Key): string | undefined {
  if (value !== undefined) return `${value}`;
  const texts = inputs.map((input) => constantString(program, input));
  const marks = shape.split('?').length - 1;
  if (!HASHED_TEXT.test(shape) || marks !== texts.length || texts.some((text) => text?.includes('\0') ?? true))
    return undefined;
  return shape.replaceAll('?', () => sqlString(texts.shift() as string));
}

/** The SQL that computes keys which are the same on every run, as `hashtext('x')` is. */
export function sqlOfKeys(program: Program, keys: readonly Key[]): string | undefined {
  const parts = keys.map((key) => sqlOf(program, key));
  return parts.includes(undefined) ? undefined : parts.join(', ');
}
