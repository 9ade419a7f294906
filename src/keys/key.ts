import { quote } from '../go/literals.ts';
import type { Node } from '../go/node.ts';
import { compact } from '../go/syntax.ts';
import type { Query } from '../locks/queries.ts';
import {
  afterConversions,
  integerOf,
  isIntegerLiteral,
  usesLibraryConstant,
  withoutConversions,
} from '../resolve/integers.ts';
import { type Program, remembered } from '../resolve/program.ts';
import { constantString } from '../resolve/strings.ts';
import { referentOf } from '../resolve/types.ts';
import { onlyValueOf } from '../resolve/writes.ts';
import type { SqlKey } from '../sql/literal.ts';
import { HOLE, type Word } from '../sql/placeholders.ts';
import { cached } from '../text/collections.ts';
import type { Range } from '../text/edits.ts';
import { type KeyName, registeredKey } from './registry.ts';

/** One argument of a lock function. */
export interface Key {
  /** Its SQL, with `?` for each value that Go supplies. */
  readonly shape: string;
  /** Those values. One that cannot be traced is left out. */
  readonly inputs: readonly Node[];
  /** Equal for two keys of one function that are sure to be the same. */
  readonly identity: string;
  /** Whether the identity holds across functions. */
  readonly isConstant: boolean;
  readonly value?: bigint;
  /** Where an integer literal stands: in the SQL, or as a Go expression. */
  readonly literal?: { readonly inSql: Range; readonly inGo?: undefined } | { readonly inGo: Node };
  /** The constant or variable that names it. */
  readonly declared?: Node;
  readonly registered?: KeyName;
}

/** An expression, and what it stands for through variables that hold one value only. */
export function aliasChain(program: Program, input: Node): Node[] {
  const chain = new Set([input]);
  for (const node of chain) {
    const declared = referentOf(program, withoutConversions(program, node));
    const value = declared && onlyValueOf(program, declared);
    if (value) chain.add(value);
  }
  return [...chain];
}

export function keyFromGo(program: Program, input: Node): Key {
  return cached(keysByInput(program, program), input, () => readKey(program, input));
}

const keysByInput = remembered<Map<Node, Key>, Program>(new Map(), () => new Map());

function readKey(program: Program, input: Node): Key {
  const aliases = aliasChain(program, input);
  const chain = aliases.map((node) => withoutConversions(program, node));
  const [written, last] = [chain[0], chain.at(-1)] as [Node, Node];
  const registered = registeredKey(program, last);
  const value =
    registered?.value === undefined
      ? integerOf(program, input)
      : aliases.reduceRight((inner, node) => afterConversions(program, node, inner), registered.value);
  const text = value === undefined ? constantString(program, last) : undefined;
  // Fingerprints hold identities, and their format spells math.MaxInt32 by name.
  const number = usesLibraryConstant(program, input) ? undefined : value?.toString();
  const constant = number ?? (text === undefined ? undefined : quote(text));
  const names = chain.flatMap((node) => referentOf(program, node) ?? []);
  return {
    shape: '?',
    inputs: [input],
    identity: constant ?? compact(last),
    isConstant: constant !== undefined,
    value,
    literal: isIntegerLiteral(written) ? { inGo: input } : undefined,
    declared: value === undefined ? undefined : names.at(-1),
    registered: registered?.name,
  };
}

function namedArgument(args: readonly Node[], name: string): Node | undefined {
  const quoted = quote(name);
  const entry = args
    .flatMap((argument) => argument.find('keyed_element', 'argument_list'))
    .find(({ children }) => children[0]?.text === quoted);
  return entry?.children[1];
}

/** The Go values in a word: what a placeholder binds, or what fills its holes. */
function inputsOf({ args, text }: Query, word: Word): (Node | undefined)[] {
  if (typeof word.binds === 'string') return [namedArgument(args, word.binds)];
  if (word.binds !== undefined) return [args.at(-1)?.is('variadic_argument') ? undefined : args[word.binds]];
  return [...word.text.matchAll(new RegExp(HOLE, 'g'))].map(
    ({ index }) => text.pieceAt(word.start + index)?.piece.node,
  );
}

/** A key's SQL in one letter case and without spaces, with HOLE for each placeholder. */
function spell(words: readonly Word[]): string {
  return words
    .map((word) => (word.binds !== undefined ? HOLE : word.kind === 'SCONST' ? word.text : word.text.toLowerCase()))
    .join('');
}

/** Whether a key's SQL names no column or variable. The name of a function or of a type is neither. */
function namesNothing(words: readonly Word[]): boolean {
  const isCast = (word: Word | undefined): boolean => /^(?:::|as)$/i.test(word?.text ?? '');
  return words.every((word, i) => {
    const isName = word.kind !== 'SCONST' && /^["\p{L}_]/u.test(word.text);
    return !isName || /^[(.]$/.test(words[i + 1]?.text ?? '') || isCast(word) || isCast(words[i - 1]);
  });
}

/** A key as SQL alone gives it, with no Go code to supply values. */
export function keyFromSql({ words, literal }: SqlKey): Key {
  if (literal) {
    const { value, written } = literal;
    const isConstant = value !== undefined;
    return { shape: '?', inputs: [], identity: `${value ?? written}`, isConstant, value, literal: { inSql: literal } };
  }
  const spelled = spell(words);
  const identity = spelled.replaceAll(HOLE, '?');
  return { shape: identity, inputs: [], identity, isConstant: !spelled.includes(HOLE) && namesNothing(words) };
}

export function keyOf(program: Program, query: Query, key: SqlKey): Key {
  if (key.literal) return keyFromSql(key);
  const { words } = key;
  const found = words.flatMap((word) => inputsOf(query, word));
  const spelled = spell(words);
  const [only] = found;
  if (only && spelled === HOLE) return keyFromGo(program, only);

  const parts = found.map((input) => input && keyFromGo(program, input));
  const untraced = query.args.map(compact).join();
  let next = 0;
  return {
    shape: spelled.replaceAll(HOLE, '?'),
    inputs: found.flatMap((input) => input ?? []),
    identity: spelled.replaceAll(HOLE, () => parts[next++]?.identity.replace(/^"(.*)"$/, "'$1'") ?? untraced),
    isConstant: parts.every((part) => part?.isConstant) && namesNothing(words),
  };
}

export function identityOf(keys: readonly Key[]): string {
  return keys.map(({ identity }) => identity).join(', ');
}

/** False only if two lists of keys, perhaps of different functions, are sure to name different locks. */
export function mayBeSame(a: readonly Key[], b: readonly Key[]): boolean {
  return (
    a.length === b.length && a.every((key, i) => !key.isConstant || !b[i]?.isConstant || key.identity === b[i].identity)
  );
}
