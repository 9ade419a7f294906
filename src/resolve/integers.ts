import { integerValue } from '../go/literals.ts';
import type { Node } from '../go/node.ts';
import { argumentsOf, calleeOf, unparen } from '../go/syntax.ts';
import { type Program, remembered } from './program.ts';
import { externalName, referentOf, typeDenoted } from './types.ts';
import { onlyValueOf } from './writes.ts';

function isIntegerType(program: Program, written: Node, depth = 0): boolean {
  const type = typeDenoted(program, written);
  if (type?.kind === 'named') return depth < 8 && isIntegerType(program, type.spec.get('type') as Node, depth + 1);
  return /^u?int\d*$/.test(externalName(type) ?? '');
}

/** `x` in `int64(x)`. */
export function withoutConversions(program: Program, written: Node): Node {
  const node = unparen(written);
  const [only, ...others] = node.is('call_expression') ? argumentsOf(node) : [];
  const converts = only && others.length === 0 && isIntegerType(program, calleeOf(node));
  return converts ? withoutConversions(program, only) : node;
}

/** An integer literal, signed or not, as it is written. */
export function isIntegerLiteral(node: Node): boolean {
  const signed = node.is('unary_expression') && /^[-+]$/.test(node.operator);
  return (signed ? (node.get('operand') as Node) : node).is('int_literal');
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

function evaluate(program: Program, written: Node, iota: bigint | undefined): bigint | undefined {
  const node = withoutConversions(program, written);
  if (node.is('int_literal')) return integerValue(node);
  if (node.is('iota')) return iota;
  if (node.is('unary_expression', 'binary_expression')) {
    const operands = node.children.map((operand) => evaluate(program, operand, iota));
    const [a, b] = operands.length === 1 ? [node.operator === '^' ? -1n : 0n, operands[0]] : operands;
    const value = a === undefined || b === undefined ? undefined : OPERATORS[node.operator]?.(a, b);
    return value !== undefined && value === BigInt.asIntN(Number(MAX_BITS), value) ? value : undefined;
  }
  const declared = referentOf(program, node);
  return declared && valueOfDeclared(program, declared);
}

const valueOfDeclared: (program: Program, declared: Node) => bigint | undefined = remembered<bigint | undefined>(
  undefined,
  (program, declared) => {
    const spec = declared.parent as Node;
    if (!spec.is('const_spec')) {
      const value = onlyValueOf(program, declared);
      return value && evaluate(program, value, undefined);
    }
    // A constant without a value repeats the last expression above it.
    const model = spec.parent?.children.slice(0, spec.index + 1).findLast((earlier) => earlier.get('value'));
    const value = model?.list('value')[declared.index];
    return value && evaluate(program, value, BigInt(spec.index));
  },
);

/** The value of an integer constant expression, or of a variable that only ever holds one. */
export function integerOf(program: Program, node: Node): bigint | undefined {
  return evaluate(program, node, undefined);
}
