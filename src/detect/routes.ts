import type { Node } from '../go/node.ts';
import { isLocal } from '../go/scope.ts';
import {
  addressed,
  argumentsOf,
  asParameter,
  compact,
  enclosingFunction,
  ownNodes,
  receiverOf,
  resultsOf,
} from '../go/syntax.ts';
import { withoutConversions } from '../resolve/integers.ts';
import type { Program } from '../resolve/program.ts';
import { declarationOf, functionCalled, referentOf } from '../resolve/types.ts';
import { onlyValueOf, writesTo } from '../resolve/writes.ts';
import { applyEdits } from '../text/edits.ts';
import type { LockSite } from './sites.ts';
import type { Use } from './use.ts';

/** A lock or unlock, then the calls that lead to it from further out. */
export interface Route {
  readonly site: LockSite;
  readonly calls: readonly Node[];
}

export function headOf({ calls }: Route): Node {
  return calls.at(-1) as Node;
}

/** An expression, and the calls through which its function was entered, the innermost first. */
interface Scoped {
  readonly node: Node;
  readonly entries: readonly Node[];
}

const MAX_DEPTH = 12;

/** What a local name stands for: its caller's argument or receiver, or its only value. */
function valueOfName(program: Program, { node, entries }: Scoped): Scoped | undefined {
  const declared = node.is('identifier') ? declarationOf(program, node) : undefined;
  if (!declared || !isLocal(declared)) return undefined;
  const [call, ...outer] = entries;
  const position = asParameter(declared)?.position ?? -1;
  const passed =
    call && (declared.parent?.parent?.field === 'receiver' ? receiverOf(call) : argumentsOf(call)[position]);
  if (passed) return { node: passed, entries: outer };
  const value = onlyValueOf(program, declared);
  return value && { node: value, entries };
}

/** The struct literal that a value is, through names and through functions that return only one. */
function literalOf(program: Program, scoped: Scoped, depth: number): Scoped | undefined {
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

/** What a field stands for, if it is only ever set in literals, as a lock handle's pool and key are. */
function valueOfField(program: Program, { node, entries }: Scoped, depth: number): Scoped | undefined {
  const field = node.is('selector_expression') ? referentOf(program, node) : undefined;
  const literal = field && literalOf(program, { node: node.get('operand') as Node, entries }, depth);
  const writes = literal ? writesTo(program, field) : [];
  if (!literal || writes.some(({ at }) => at.is('selector_expression') && !at.parent?.is('literal_value')))
    return undefined;
  const value = writes.find(
    ({ at }) => at.parent?.closest((above) => above.is('composite_literal')) === literal.node,
  )?.value;
  return value && { node: value.node, entries: literal.entries };
}

function spell(program: Program, scoped: Scoped, depth: number): string {
  const here = { ...scoped, node: withoutConversions(program, scoped.node) };
  const { node } = here;
  const value = depth < MAX_DEPTH ? (valueOfName(program, here) ?? valueOfField(program, here, depth)) : undefined;
  if (value) return spell(program, value, depth + 1);
  const edits = node.children.map((child) => ({
    start: child.start,
    end: child.end,
    text: spell(program, { ...here, node: child }, depth),
  }));
  return edits.length > 0 ? applyEdits(node.file.text, edits, node).replace(/\s/g, '') : node.text;
}

/** An expression of a route's innermost function, in the terms of its outermost. */
export function lifted(program: Program, node: Node, calls: readonly Node[]): string {
  return spell(program, { node, entries: calls.slice(1) }, 0);
}

/** Which pool and key a route means. */
export function targetOf(program: Program, { site, calls }: Route): string {
  const keys = site.keys.map((key) =>
    key.isConstant ? key.identity : key.inputs.map((input) => lifted(program, input, calls)).join(),
  );
  const passedOn = site.keys.some(({ shape, inputs }) => shape.includes('?') && inputs.length === 0)
    ? site.query.args.map(compact)
    : [];
  return [
    lifted(program, site.query.handle.root, calls),
    ...keys,
    ...(site.keys.every(({ isConstant }) => isConstant) ? [] : passedOn),
  ].join(' ');
}

/** What a route's outermost call does with the lock's result. */
export function useAt({ site, calls }: Route): Use {
  const [inner, head] = [calls.at(-2), calls.at(-1) as Node];
  if (!inner) return site.query.use;
  const answers = resultsOf(enclosingFunction(inner) as Node)[0]?.type.text === 'bool';
  return { expression: head, yields: 'result-and-error', returnsRows: answers };
}

/** The route as far as each function that only passes the lock on. */
export function wrappersOn(route: Route): Route[] {
  return route.calls.slice(0, -1).map((_, level) => ({ ...route, calls: route.calls.slice(0, level + 1) }));
}
