import { offsetInString, STRING_TYPES, stringValue } from '../go/literals.ts';
import type { Node } from '../go/node.ts';
import { isLocal } from '../go/scope.ts';
import {
  argumentsOf,
  asParameter,
  calledName,
  calleeOf,
  callTaking,
  enclosingFunction,
  enclosingStatement,
  ownNodes,
  unparen,
} from '../go/syntax.ts';
import { HOLE } from '../sql/placeholders.ts';
import type { Range } from '../text/edits.ts';
import { LIMITS } from '../text/limits.ts';
import { originsOf } from './origins.ts';
import { qualifiedName } from './packages.ts';
import type { Program } from './program.ts';
import { externalName, functionCalled, referentOf, typeDenoted } from './types.ts';
import { onlyValueOf, type Write, writesTo } from './writes.ts';

/** A stretch of a string: part of a literal from `skip` on, or a hole that `node` fills at run time. */
export interface Piece {
  readonly text: string;
  readonly node: Node;
  readonly skip?: number;
}

/** A string as far as it is known before run time, with the source of each part. */
export class Text {
  readonly value: string;

  constructor(readonly pieces: readonly Piece[]) {
    this.value = pieces.map(({ text }) => text).join('');
  }

  get isConstant(): boolean {
    return this.pieces.every(({ skip }) => skip !== undefined);
  }

  /** The piece that holds an offset, and the offset within it. */
  pieceAt(offset: number): { piece: Piece; within: number } | undefined {
    let within = offset;
    for (const piece of this.pieces) {
      if (within < piece.text.length) return { piece, within };
      within -= piece.text.length;
    }
    return undefined;
  }

  /** Where a range is written, if one literal holds all of it. */
  sourceOf({ start, end }: Range): (Range & { literal: Node }) | undefined {
    const { piece, within = 0 } = this.pieceAt(start) ?? {};
    if (piece?.skip === undefined || within + end - start > piece.text.length) return undefined;
    const from = piece.skip + within;
    return {
      literal: piece.node,
      start: offsetInString(piece.node, from),
      end: offsetInString(piece.node, from + end - start),
    };
  }
}

export class TooLarge extends Error {}

/** More spellings than this at one call are not told apart. */
const MAX_VARIANTS = 16;
const PASSES_TEXT = /^strings\.TrimSpace$/;
const PRINTS_NUMBER = /^(?:strconv\.(?:Itoa|FormatInt|FormatUint)|fmt\.Sprint)$/;
const VERB = /%(?:%|[-+# 0]*\d*(?:\.\d+)?(?:\[(\d+)\])?[a-zA-Z])/g;

type Variants = Piece[][];

function isText(node: Node): true | undefined {
  return node.is(...STRING_TYPES, 'binary_expression') || undefined;
}

/** The larger string expression that an expression is built into. */
export function stringCarrying(program: Program, node: Node): Node | undefined {
  if (node.parent?.is('binary_expression') && node.parent.operator === '+') return node.parent;
  const call = callTaking(node);
  if (!call) return undefined;
  const name = qualifiedName(program, calleeOf(call)) ?? '';
  return name === 'fmt.Sprintf' || PASSES_TEXT.test(name) || passesText(program, call) || inlinesKeys(program, call)
    ? call
    : undefined;
}

/** The generated package's InlineKeys, which writes lock keys in place of $1 and $2. */
function inlinesKeys(program: Program, call: Node): boolean {
  return calledName(call) === 'InlineKeys' && functionCalled(program, call)?.file.isSupport === true;
}

/** A conversion to a string type, or sqlx's `Rebind`, which only respells placeholders. */
function passesText(program: Program, call: Node): boolean {
  const callee = calleeOf(call);
  if (argumentsOf(call).length !== 1 || functionCalled(program, call)) return false;
  const type = callee.is('identifier') || referentOf(program, callee) ? typeDenoted(program, callee) : undefined;
  return callee.get('field')?.text === 'Rebind' || type?.kind === 'named' || externalName(type) === 'string';
}

/** Each string that an expression can be. Throws TooLarge past the limits. Only SQL is worth following `afar`, through fields. */
export function textsOf(program: Program, expression: Node, afar = true): Text[] {
  let steps = 0;
  const open = new Set<Node>();
  const hole = (node: Node): Variants => [[{ text: HOLE, node }]];
  const lengthOf = (pieces: readonly Piece[]): number => pieces.reduce((sum, { text }) => sum + text.length, 0);

  const join = (left: Variants, right: Variants): Variants => {
    const joined = left.flatMap((a) => right.map((b) => a.concat(b))).slice(0, MAX_VARIANTS);
    if (joined.some((pieces) => lengthOf(pieces) > LIMITS.sqlChars)) throw new TooLarge();
    return joined;
  };

  const sprintf = (format: Piece[], args: readonly Node[], verbs = VERB): Variants => {
    let result: Variants = [[]];
    let next = 0;
    for (const piece of format) {
      let done = 0;
      const upTo = (end: number): Variants => [
        [
          {
            ...piece,
            text: piece.text.slice(done, end),
            skip: piece.skip === undefined ? undefined : piece.skip + done,
          },
        ],
      ];
      for (const { 0: verb, 1: position, index } of piece.text.matchAll(verbs)) {
        result = join(result, upTo(verb === '%%' ? index + 1 : index));
        done = index + verb.length;
        if (verb === '%%') continue;
        if (position) next = Number(position) - 1;
        const argument = args[next++];
        result = join(
          result,
          !argument ? hole(piece.node) : /^%(?:\[\d+\])?[sv]$/.test(verb) ? fold(argument) : hole(argument),
        );
      }
      result = join(result, upTo(piece.text.length));
    }
    return result;
  };

  const foldCall = (call: Node): Variants => {
    const [first, ...rest] = argumentsOf(call);
    const name = qualifiedName(program, calleeOf(call)) ?? '';
    if (first && name === 'fmt.Sprintf') return fold(first).flatMap((format) => sprintf(format, rest));
    if (first && inlinesKeys(program, call)) return fold(first).flatMap((format) => sprintf(format, rest, /\$(\d+)/g));
    if (first && PRINTS_NUMBER.test(name)) return hole(first);
    if (first && (PASSES_TEXT.test(name) || passesText(program, call))) return fold(first);
    const fn = functionCalled(program, call);
    const returned = fn
      ? ownNodes(fn, 'return_statement').flatMap(({ children }) => children[0]?.children[0] ?? [])
      : [];
    return speakingOfLocks(returned.flatMap(fold)) ?? hole(call);
  };

  /** Values that come from afar are followed only for a lock's sake; otherwise they stay holes. */
  const speakingOfLocks = (variants: Variants): Variants | undefined =>
    variants.some((pieces) => pieces.some(({ text }) => /advisory_/i.test(text))) ? variants : undefined;

  /** The assignments in the same function that can be the last before `use`. */
  const foldAssigned = (writes: readonly Write[], use: Node): Variants => {
    let variants: Variants = [];
    for (const { at, how, value } of writes) {
      const statement = enclosingStatement(at);
      if (!statement || at.start > use.start || (value && use.within(value.node))) continue;
      const isCertain =
        use.within(statement.parent as Node) && (statement === at.parent?.parent || use.within(statement));
      const assigned = value && value.result === 0 && how !== 'unseen' ? fold(value.node) : hole(at);
      const after = how === 'append' ? join(variants.length > 0 ? variants : [[]], assigned) : assigned;
      variants = (isCertain ? after : [...variants, ...after]).slice(0, MAX_VARIANTS);
    }
    return variants;
  };

  const foldName = (node: Node): Variants => {
    const declared = referentOf(program, node);
    if (declared && asParameter(declared)) return hole(node);
    const value = declared && onlyValueOf(program, declared);
    if (value) {
      const variants = fold(value);
      return variants.length === 1 && variants[0]?.length === 1 && variants[0][0]?.skip === undefined
        ? hole(node)
        : variants;
    }
    if (declared && isLocal(declared)) {
      const writes = writesTo(program, declared);
      const isStraight = writes.every(
        ({ at, how }) => how !== 'element' && enclosingFunction(at) === enclosingFunction(declared),
      );
      const variants = isStraight ? foldAssigned(writes, node) : [];
      if (variants.length > 0) return variants;
    }
    if (!afar || node !== unparen(expression)) return hole(node);
    return speakingOfLocks(originsOf(program, node, isText).sources.flatMap(fold)) ?? hole(node);
  };

  const fold = (written: Node): Variants => {
    const node = unparen(written);
    if (++steps > LIMITS.foldSteps || open.size > LIMITS.depth) throw new TooLarge();
    if (node.is(...STRING_TYPES)) return join([[]], [[{ text: stringValue(node), node, skip: 0 }]]);
    if (open.has(node)) return hole(node);
    open.add(node);
    try {
      if (node.is('binary_expression') && node.operator === '+') {
        return join(fold(node.get('left') as Node), fold(node.get('right') as Node));
      }
      if (node.is('call_expression')) return foldCall(node);
      return node.is('identifier', 'selector_expression', 'index_expression') ? foldName(node) : hole(node);
    } finally {
      open.delete(node);
    }
  };

  /** A hole that finishes a lock function's name, as in `pg_advisory_%s`, is filled with each value that can reach it. */
  const completeNames = (pieces: Piece[]): Variants => {
    const at = pieces.findIndex(
      ({ skip }, i) => skip === undefined && /\bpg_(?:try_)?(?:advisory_\w*)?$/i.test(pieces[i - 1]?.text ?? ''),
    );
    const values =
      at < 0
        ? []
        : originsOf(program, (pieces[at] as Piece).node, isText)
            .sources.filter(isText)
            .flatMap(fold);
    return values.length > 0 ? join(join([pieces.slice(0, at)], values), [pieces.slice(at + 1)]) : [pieces];
  };

  return fold(expression)
    .flatMap(completeNames)
    .map((pieces) => new Text(pieces.filter(({ text }) => text !== '')));
}

/** The value of a string expression that is the same on every run. */
export function constantString(program: Program, expression: Node): string | undefined {
  try {
    const [text, ...others] = textsOf(program, expression, false);
    return text?.isConstant && others.length === 0 ? text.value : undefined;
  } catch (error) {
    if (error instanceof TooLarge) return undefined;
    throw error;
  }
}
