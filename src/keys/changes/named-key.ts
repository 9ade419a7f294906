import { type Context, type Imported, refuse } from '../../rewrite/fix.ts';
import { support } from '../../rewrite/symbols.ts';
import type { Entry } from '../entries.ts';
import type { KeyUse } from '../uses.ts';

/** The Go expression that stands for a number. An edit that writes `text` must list `argus` among its uses. */
export interface NamedKey {
  readonly text: string;
  readonly type: 'int64' | 'int32';
  readonly argus: Imported;
}

/** The generated package, with these entries in its registry. */
export function withEntries(argus: Imported, entries: readonly Entry[]): Imported {
  return { ...argus, support: argus.support && { ...argus.support, entries } };
}

/** Names one of a use's keys, which must be a literal. Every fix of a run gets the same name for it. */
export function namedKey({ program, keys }: Context, use: KeyUse, index: number): NamedKey {
  const value = use.keys[index]?.value;
  const bits = use.keys.length === 1 ? 64 : 32;
  if (value === undefined || BigInt.asIntN(bits, value) !== value)
    refuse(
      use.at,
      `the number does not fit a signed key of ${bits} bits, or is cast to a type that is not one`,
      'Write the value that PostgreSQL receives, or name it with a constant.',
    );
  const argus = support(program, use.at);
  const { entries, spell } = keys.spelling(use, index);
  return { text: spell(argus.name), type: `int${bits}`, argus: withEntries(argus, entries) };
}
