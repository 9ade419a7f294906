import { NAME_TYPES } from '../go/file.ts';
import type { Node } from '../go/node.ts';
import { isLocal } from '../go/scope.ts';
import { argumentsOf, asParameter, compact, enclosingFunction, receiverOf, resultsOf } from '../go/syntax.ts';
import { withoutConversions } from '../resolve/integers.ts';
import type { Program } from '../resolve/program.ts';
import { declarationOf } from '../resolve/types.ts';
import { onlyValueOf } from '../resolve/writes.ts';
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

/** An expression of a route's innermost function, in the terms of its outermost. */
function lifted(program: Program, node: Node, calls: readonly Node[], depth = 0): string {
  const bare = withoutConversions(program, node);
  const [, call, ...outer] = calls;
  const edits = bare.find(...NAME_TYPES).flatMap((name) => {
    const declared = name.is('identifier') && depth < 8 ? declarationOf(program, name) : undefined;
    if (!declared || !isLocal(declared)) return [];
    const position = asParameter(declared)?.position;
    const passed =
      call &&
      (declared.parent?.parent?.field === 'receiver'
        ? receiverOf(call)
        : position === undefined
          ? undefined
          : argumentsOf(call)[position]);
    const value = passed ?? onlyValueOf(program, declared);
    const text = value && lifted(program, value, passed ? [call as Node, ...outer] : calls, depth + 1);
    return text === undefined ? [] : [{ start: name.start, end: name.end, text }];
  });
  return applyEdits(bare.file.text, edits, bare).replace(/\s/g, '');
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
