import type { Node } from '../go/node.ts';
import { isLocal } from '../go/scope.ts';
import {
  addressed,
  argumentsOf,
  asParameter,
  calledName,
  enclosingFunction,
  isReceiver,
  ownNodes,
  receiverOf,
} from '../go/syntax.ts';
import { runsOf } from './forward.ts';
import { originsOf } from './origins.ts';
import type { Program } from './program.ts';
import { declarationOf, functionCalled } from './types.ts';
import { onlyValueOf, writesTo } from './writes.ts';

/* Elsewhere a field stands for that field of every value. Here it is followed in one value, and through one call. */

/** An expression, and the calls through which its function was entered, the innermost first. */
interface Scoped {
  readonly node: Node;
  readonly entries: readonly Node[];
}

/** A value that is handed on more often than this is taken to be unknown, which also ends a cycle. */
const MAX_DEPTH = 64;

/** What a local name stands for: its caller's argument or receiver, or its only value. */
function valueOfName(program: Program, { node, entries }: Scoped): Scoped | undefined {
  const declared = node.is('identifier') ? declarationOf(program, node) : undefined;
  if (!declared || !isLocal(declared)) return undefined;
  const [call, ...outer] = entries;
  const position = asParameter(declared)?.position ?? -1;
  const passed = call && (isReceiver(declared) ? receiverOf(call) : argumentsOf(call)[position]);
  if (passed) return { node: passed, entries: outer };
  const value = onlyValueOf(program, declared);
  return value && { node: value, entries };
}

/** The struct literal that a value is, through names and through functions that return only one. */
function literalOf(program: Program, scoped: Scoped, depth = 0): Scoped | undefined {
  const node = addressed(scoped.node) ?? scoped.node;
  if (node.is('composite_literal')) return { ...scoped, node };
  const fn = node.is('call_expression') ? functionCalled(program, node) : undefined;
  const [returned, ...others] = (fn ? ownNodes(fn, 'return_statement') : [])
    .flatMap(({ children }) => children[0]?.children[0] ?? [])
    .filter((value) => !value.is('nil'));
  const next =
    returned && others.length === 0
      ? { node: returned, entries: [node, ...scoped.entries] }
      : valueOfName(program, { ...scoped, node });
  return next && depth < MAX_DEPTH ? literalOf(program, next, depth + 1) : undefined;
}

/** What a literal puts in a field that is only ever set in literals. */
function fieldIn(program: Program, owner: Scoped, field: Node): Scoped | undefined {
  const literal = literalOf(program, owner);
  const writes = literal ? writesTo(program, field) : [];
  if (!literal || writes.some(({ at }) => at.is('selector_expression') && !at.parent?.is('literal_value')))
    return undefined;
  const value = writes.find(
    ({ at }) => at.parent?.closest((above) => above.is('composite_literal')) === literal.node,
  )?.value;
  return value && { node: value.node, entries: literal.entries };
}

/** What `x.field` is set to in each value that can reach `x`; undefined unless all of those can be seen. */
export function valuesOfField(program: Program, owner: Node, field: Node): Node[] | undefined {
  const setIn = (node: Node): Scoped | undefined => fieldIn(program, { node, entries: [] }, field);
  const { sources, unseen } = originsOf(program, owner, (node) => {
    const declared = node.is('identifier') ? declarationOf(program, node) : undefined;
    if (!declared || !isReceiver(declared)) return setIn(node) && true;
    const { calls, isComplete } = runsOf(program, enclosingFunction(declared) as Node);
    const receivers = calls.flatMap(
      (call) => (calledName(call) === declared.declaration.names[0] && receiverOf(call)) || [],
    );
    return isComplete && receivers.length === calls.length ? receivers : true;
  });
  const values = sources.flatMap((source) => {
    const value = setIn(source);
    return value ? [(value.entries.length > 0 ? (valueOfName(program, value) ?? value) : value).node] : [];
  });
  return unseen.length === 0 && values.length === sources.length && values.length > 0 ? values : undefined;
}
