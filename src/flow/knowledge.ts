import type { Node } from '../go/node.ts';
import { isLocal } from '../go/scope.ts';
import { argumentsOf, calledName, calleeOf, FUNCTION_TYPES, receiverOf, unparen } from '../go/syntax.ts';
import { importOf, qualifiedName } from '../resolve/packages.ts';
import type { Program } from '../resolve/program.ts';
import { functionCalled, referentOf } from '../resolve/types.ts';
import { onlyValueOf } from '../resolve/writes.ts';
import { type Closure, idOf, type Located, placeOf, soleResult, termOf } from './frames.ts';
import type { Test } from './graph.ts';

/* What is known of a program's values on one path. */

/**
 * How a statement went. Every result of the call carries it, and so does all that a library derives
 * from those: as an error it is nil unless it failed, and as a bool it is the answer.
 */
export type Reply = 'yes' | 'no' | 'failed';

/** `true` also stands for "not nil", and `false` for nil. */
export type Value = boolean | Reply | Closure;

/** Values by place, by call (see `resultSlot`), and by comparison. What has no entry is unknown. */
export type Knowledge = ReadonlyMap<string, Value>;

export function isReply(value: Value | undefined): value is Reply {
  return typeof value === 'string';
}

export function isClosure(value: Value | undefined): value is Closure {
  return typeof value === 'object';
}

/** Where a call's result is kept until the end of its step. */
export function resultSlot(call: Node, position: number): string {
  return `#${idOf(call)} ${position}`;
}

export function learn(known: Knowledge, key: string | undefined, value: Value | undefined): Knowledge {
  return key === undefined || value === undefined || known.get(key) === value ? known : new Map(known).set(key, value);
}

export function without(known: Knowledge, isStale: (key: string) => boolean): Knowledge {
  for (const key of known.keys()) if (isStale(key)) return new Map([...known].filter(([other]) => !isStale(other)));
  return known;
}

/** Forgets all that depends on a place, and gives it a new value. */
export function assign(known: Knowledge, place: string | undefined, value: Value | undefined): Knowledge {
  if (place === undefined) return known;
  const dependsOnIt = (key: string): boolean =>
    key.split(place).some((rest, i) => i > 0 && !/^[\p{L}\p{N}_]/u.test(rest));
  return learn(without(known, dependsOnIt), place, value);
}

const MAKES_ERROR = /^(?:errors\.New|fmt\.Errorf|github\.com\/pkg\/errors\.(?:New|Errorf))$/;
const PASSES_ON = /^(?:github\.com\/pkg\/errors\.(?:Wrapf?|WithStack|WithMessagef?)|sync\.OnceFunc)$/;

function isSet(value: Value | undefined): boolean | undefined {
  return isReply(value) ? value === 'failed' : value === undefined ? undefined : value !== false;
}

/** The key under which it is known that the context in `ctx.Err()` or `ctx.Done()` has ended. */
export function endedKey(program: Program, { node, frame }: Located): string | undefined {
  const receiver = node.is('call_expression') && /^(?:Err|Done)$/.test(calledName(node)) ? receiverOf(node) : undefined;
  const place =
    receiver && !referentOf(program, calleeOf(node)) ? placeOf(program, { node: receiver, frame }) : undefined;
  return place && `${place} has ended`;
}

/** For a call of a function that only returns an expression: that expression. */
function inlined(program: Program, call: Located): Located | undefined {
  return functionCalled(program, call.node)?.list('body').length === 1 ? soleResult(program, call) : undefined;
}

function valueOfCall(program: Program, call: Located, known: Knowledge): Value | undefined {
  const { node, frame } = call;
  const result = known.get(resultSlot(node, 0)) ?? known.get(endedKey(program, call) ?? '');
  if (result !== undefined) return result;
  const name = qualifiedName(program, calleeOf(node)) ?? '';
  const given = (): (Value | undefined)[] =>
    argumentsOf(node).map((each) => knownValue(program, { node: each, frame }, known));
  if (MAKES_ERROR.test(name)) return true;
  if (PASSES_ON.test(name)) return given()[0];
  if (/^errors\.(?:Is|As)$/.test(name)) return isSet(given()[0]) === false ? false : undefined;
  if (name === 'errors.Join') return anyOf(given().map(isSet));
  const inner = inlined(program, call);
  return inner && knownValue(program, inner, known);
}

function anyOf(truths: readonly (boolean | undefined)[]): boolean | undefined {
  return truths.includes(true) || (truths.includes(undefined) ? undefined : false);
}

function negated(truth: boolean | undefined): boolean | undefined {
  return truth === undefined ? undefined : !truth;
}

function valueOfName(program: Program, located: Located, known: Knowledge): Value | undefined {
  const { node, frame } = located;
  const stored = known.get(placeOf(program, located) ?? '');
  if (stored !== undefined) return stored;
  const operand =
    node.is('selector_expression') && !importOf(program, node.child('operand')) ? node.child('operand') : undefined;
  const whole = operand && knownValue(program, { node: operand, frame }, known);
  // The answer may be scanned into a struct of one field, or into a sql.NullBool.
  if (isReply(whole)) return node.child('field').text === 'Valid' ? whole !== 'failed' : whole;
  const declared = referentOf(program, node);
  if (declared?.parent?.is(...FUNCTION_TYPES))
    return { fn: declared.parent, receiver: operand && { node: operand, frame } };
  // A library's sentinel errors, such as sql.ErrNoRows, are named so by Go's convention.
  if (!declared)
    return /\.(?:Err\p{Lu}\w*|Canceled|DeadlineExceeded)$/u.test(qualifiedName(program, node) ?? '') || undefined;
  const only = operand || isLocal(declared) ? undefined : onlyValueOf(program, declared);
  return only && !only.is('identifier') ? knownValue(program, { node: only, frame }, new Map()) : undefined;
}

/** An expression's value, as far as it is known. Its calls have run already. */
export function knownValue(program: Program, { node: written, frame }: Located, known: Knowledge): Value | undefined {
  const node = unparen(written);
  if (node.is('true', 'false', 'nil')) return node.is('true');
  if (node.is('func_literal')) return { fn: node, outer: frame };
  if (node.is('composite_literal') || (node.is('unary_expression') && node.operator === '&')) return true;
  if (node.is('call_expression')) return valueOfCall(program, { node, frame }, known);
  if (node.is('identifier', 'selector_expression')) return valueOfName(program, { node, frame }, known);
  return /^(?:!|[=!]=|&&|\|\|)$/.test(node.operator) ? truthOf(program, { node, frame }, known) : undefined;
}

/** A condition that cannot be taken apart: its truth if that is known, and the key under which to remember it. */
interface Claim {
  readonly truth: boolean | undefined;
  readonly key: string | undefined;
  readonly isNegated?: boolean;
}

function equality(program: Program, left: Located, right: Located, known: Knowledge): Claim {
  const [literal, other] = left.node.is('nil', 'true', 'false') ? [left.node, right] : [right.node, left];
  if (literal.is('true', 'false')) {
    const claim = claimOf(program, other, known);
    return { ...claim, isNegated: Boolean(claim.isNegated) !== literal.is('false') };
  }
  const value = knownValue(program, other, known);
  if (literal.is('nil'))
    return { truth: isSet(value), key: endedKey(program, other) ?? placeOf(program, other), isNegated: true };
  if (isReply(value) && value !== 'failed' && knownValue(program, right, known) === true)
    return { truth: false, key: undefined };
  const isStable = ({ node }: Located): boolean => node.find('call_expression', 'unary_expression').length === 0;
  // A library's getter that is compared with a string, as gorm's `Dialector.Name()` is, is taken to keep its answer.
  const isGetter = ({ node }: Located): boolean =>
    node.is('call_expression') && argumentsOf(node).length === 0 && !referentOf(program, calleeOf(node));
  const isNamed = isGetter(left) && termOf(program, right).startsWith('="');
  if (!isNamed && (!isStable(left) || !isStable(right))) return { truth: undefined, key: undefined };
  const [a = '', b = ''] = [left, right].map((side) => termOf(program, side)).sort();
  return comparison(a, b, known);
}

/** Constants begin with `=`, and nothing equals two of them. */
function comparison(first: string, second: string, known: Knowledge): Claim {
  const [term, other] = first.startsWith('=') ? [second, first] : [first, second];
  const key = `${term} is ${other}`;
  if (term.startsWith('=')) return { truth: term === other, key: undefined };
  const isAnother =
    other.startsWith('=') && [...known].some(([fact, value]) => value === true && fact.startsWith(`${term} is =`));
  return { truth: isSet(known.get(key)) ?? (isAnother ? false : undefined), key };
}

function claimOf(program: Program, { node: written, frame }: Located, known: Knowledge): Claim {
  const node = unparen(written);
  const [left, right] = node.children.map((child) => ({ node: unparen(child), frame }));
  const flipped = (claim: Claim): Claim => ({ ...claim, isNegated: !claim.isNegated });
  if (left && node.operator === '!') return flipped(claimOf(program, left, known));
  if (left && right && node.operator === '==') return equality(program, left, right, known);
  if (left && right && node.operator === '!=') return flipped(equality(program, left, right, known));
  if (left && right && /^(?:&&|\|\|)$/.test(node.operator)) {
    const truths = [left, right].map((side) => truthOf(program, side, known));
    return { truth: node.operator === '||' ? anyOf(truths) : negated(anyOf(truths.map(negated))), key: undefined };
  }
  const inner =
    known.has(resultSlot(node, 0)) || !node.is('call_expression') ? undefined : inlined(program, { node, frame });
  if (inner) return claimOf(program, inner, known);
  if (node.is('binary_expression') && node.find('call_expression', 'unary_expression').length === 0) {
    const key = termOf(program, { node, frame });
    return { truth: isSet(known.get(key)), key };
  }
  const value = knownValue(program, { node, frame }, known);
  return { truth: isReply(value) ? value === 'yes' : isSet(value), key: placeOf(program, { node, frame }) };
}

function truthOf(program: Program, located: Located, known: Knowledge): boolean | undefined {
  const { truth, isNegated } = claimOf(program, located, known);
  return isNegated ? negated(truth) : truth;
}

/** What is known once a test has come out one way. Undefined if it cannot come out so. */
export function assume(
  program: Program,
  { node, against, holds }: Test,
  frame: Located['frame'],
  known: Knowledge,
): Knowledge | undefined {
  const subject = against && { node: against.child('value'), frame };
  const {
    truth,
    key,
    isNegated = false,
  } = !subject
    ? claimOf(program, { node, frame }, known)
    : against.is('type_switch_statement')
      ? comparison(`type of ${termOf(program, subject)}`, `=${node.text}`, known)
      : equality(program, subject, { node, frame }, known);
  const wanted = holds !== isNegated;
  if (truth !== undefined) return truth === wanted ? known : undefined;
  // A context that is live now may end at any moment.
  return key?.endsWith(' has ended') && !wanted ? known : learn(known, key, wanted);
}
