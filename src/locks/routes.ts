import type { Node } from '../go/node.ts';
import { compact, enclosingFunction, resultsOf } from '../go/syntax.ts';
import { type Scoped, valueOfField, valueOfName } from '../resolve/instances.ts';
import { withoutConversions } from '../resolve/integers.ts';
import type { Program } from '../resolve/program.ts';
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

const MAX_DEPTH = 12;

function spell(program: Program, scoped: Scoped, depth: number): string {
  const here = { ...scoped, node: withoutConversions(program, scoped.node) };
  const { node } = here;
  const value = depth < MAX_DEPTH ? (valueOfName(program, here) ?? valueOfField(program, here)) : undefined;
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
