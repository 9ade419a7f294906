import { integerValue } from '../go/literals.ts';
import type { Node } from '../go/node.ts';
import { argumentsOf, calleeOf, unparen } from '../go/syntax.ts';
import { qualifiedName } from './packages.ts';
import { type Program, remembered } from './program.ts';
import { externalName, referentOf, typeDenoted } from './types.ts';
import { onlyValueOf } from './writes.ts';

/** A value, and the predeclared type under its own if it has one: `uint32`. */
interface Integer {
  readonly value: bigint;
  readonly type?: string;
  /** Set if it comes from a constant of package math. */
  readonly usesLibrary?: boolean;
}

const integerTypeOf: (program: Program, written: Node) => string | undefined = remembered<string | undefined>(
  undefined,
  (program, written) => {
    const type = typeDenoted(program, written);
    if (type?.kind === 'named') return integerTypeOf(program, type.spec.child('type'));
    return /^u?int\d*$/.exec(externalName(type) ?? '')?.[0];
  },
);

/** A value as a type holds it. `int` and `uint` are taken to have 64 bits. */
function wrapped(value: bigint, type: string | undefined): bigint {
  const bits = Number(type?.replace(/\D/g, '') || 64);
  return type === undefined ? value : type.startsWith('u') ? BigInt.asUintN(bits, value) : BigInt.asIntN(bits, value);
}

function conversionAt(program: Program, node: Node): { type: string; operand: Node } | undefined {
  const [operand, ...others] = node.is('call_expression') ? argumentsOf(node) : [];
  const type = operand && others.length === 0 ? integerTypeOf(program, calleeOf(node)) : undefined;
  return operand && type ? { type, operand } : undefined;
}

/** `x` in `int64(x)`. */
export function withoutConversions(program: Program, written: Node): Node {
  const node = unparen(written);
  const conversion = conversionAt(program, node);
  return conversion ? withoutConversions(program, conversion.operand) : node;
}

/** The value of `int32(x)`, given that of `x`. */
export function afterConversions(program: Program, written: Node, value: bigint): bigint {
  const conversion = conversionAt(program, unparen(written));
  return conversion ? wrapped(afterConversions(program, conversion.operand, value), conversion.type) : value;
}

/** An integer literal, signed or not, as it is written. */
export function isIntegerLiteral(node: Node): boolean {
  const signed = node.is('unary_expression') && /^[-+]$/.test(node.operator);
  return (signed ? node.child('operand') : node).is('int_literal');
}

/** Go's constants hold at least 256 bits; a key holds 64. */
const MAX_BITS = 512n;

const OPERATORS: Record<string, (a: bigint, b: bigint) => bigint | undefined> = {
  '+': (a, b) => a + b,
  '-': (a, b) => a - b,
  '*': (a, b) => a * b,
  '/': (a, b) => (b === 0n ? undefined : a / b),
  '%': (a, b) => (b === 0n ? undefined : a % b),
  '|': (a, b) => a | b,
  '&': (a, b) => a & b,
  '^': (a, b) => a ^ b,
  '&^': (a, b) => a & ~b,
  '<<': (a, b) => (b < 0n || b > MAX_BITS ? undefined : a << b),
  '>>': (a, b) => (b < 0n ? undefined : a >> b),
};

/** math.MaxInt32 and its kin. */
function libraryConstant(program: Program, node: Node): Integer | undefined {
  const [, end, type, bits] = /^math\.(Max|Min)(Int|Uint)(\d*)$/.exec(qualifiedName(program, node) ?? '') ?? [];
  const size = 1n << BigInt(Number(bits || 64) - Number(type === 'Int'));
  return end === undefined ? undefined : { value: end === 'Max' ? size - 1n : -size, usesLibrary: true };
}

function evaluate(program: Program, written: Node, iota: bigint | undefined): Integer | undefined {
  const node = unparen(written);
  const conversion = conversionAt(program, node);
  if (conversion) {
    const operand = evaluate(program, conversion.operand, iota);
    return operand && { ...operand, value: wrapped(operand.value, conversion.type), type: conversion.type };
  }
  if (node.is('int_literal')) return { value: integerValue(node) };
  if (node.is('iota')) return iota === undefined ? undefined : { value: iota };
  if (node.is('unary_expression', 'binary_expression')) {
    const operands = node.children.map((operand) => evaluate(program, operand, iota));
    const [a, b]: (Integer | undefined)[] =
      operands.length === 1 ? [{ value: node.operator === '^' ? -1n : 0n }, operands[0]] : operands;
    const value = a && b && OPERATORS[node.operator]?.(a.value, b.value);
    if (!a || !b || value === undefined || value !== BigInt.asIntN(Number(MAX_BITS), value)) return undefined;
    // The count of a shift does not give the result its type.
    const type = a.type ?? (/^(?:<<|>>)$/.test(node.operator) ? undefined : b.type);
    return { value: wrapped(value, type), type, usesLibrary: a.usesLibrary || b.usesLibrary };
  }
  const declared = referentOf(program, node);
  return declared ? valueOfDeclared(program, declared) : libraryConstant(program, node);
}

const valueOfDeclared: (program: Program, declared: Node) => Integer | undefined = remembered<Integer | undefined>(
  undefined,
  (program, declared) => {
    const spec = declared.parent as Node;
    const isConstant = spec.is('const_spec');
    // A constant without a value repeats the last type and expression above it.
    const model = isConstant
      ? spec.parent?.children.slice(0, spec.index + 1).findLast((each) => each.get('value'))
      : spec;
    const value = isConstant ? model?.list('value')[declared.index] : onlyValueOf(program, declared);
    const integer = value && evaluate(program, value, isConstant ? BigInt(spec.index) : undefined);
    const type = model?.get('type');
    return integer && { ...integer, type: (type && integerTypeOf(program, type)) ?? integer.type };
  },
);

/** The value of an integer constant expression, or of a variable that only ever holds one. */
export function integerOf(program: Program, node: Node): bigint | undefined {
  return evaluate(program, node, undefined)?.value;
}

/** Whether an integer's value rests on a constant of the standard library. */
export function usesLibraryConstant(program: Program, node: Node): boolean {
  return evaluate(program, node, undefined)?.usesLibrary === true;
}
