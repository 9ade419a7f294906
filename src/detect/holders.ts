import { NAME_TYPES } from '../go/file.ts';
import type { Node } from '../go/node.ts';
import { Obstacle } from '../go/obstacle.ts';
import { isLocal } from '../go/scope.ts';
import {
  argumentsOf,
  asParameter,
  compact,
  enclosingFunction,
  isExported,
  receiverOf,
  resultsOf,
  sidesOf,
  targetsOf,
} from '../go/syntax.ts';
import { importPathOf } from '../project/modules.ts';
import { callsOf } from '../resolve/forward.ts';
import { withoutConversions } from '../resolve/integers.ts';
import type { Program } from '../resolve/program.ts';
import { declarationOf } from '../resolve/types.ts';
import { onlyValueOf } from '../resolve/writes.ts';
import { applyEdits } from '../text/edits.ts';
import { triggersOf } from './releases.ts';
import { canSkip, reachesWithout, type Section, sectionAfter } from './section.ts';
import type { LockSite } from './sites.ts';
import type { Span } from './spans.ts';
import type { Use } from './use.ts';

/*
 * When Lock and Unlock are separate functions, the lock's real span is in their callers. If every
 * caller can be seen to lock, defer the unlock, and do neither otherwise, the pair is as safe to
 * move as one written in a single function.
 */

/** A lock or unlock, then the calls that lead to it from further out. */
interface Route {
  readonly site: LockSite;
  readonly calls: readonly Node[];
}

export interface Holders {
  /** What the callers that hold the lock run under it. */
  readonly sections: readonly Section[];
  /** Why it cannot be seen that each lock is followed by its unlock. */
  readonly doubt: Obstacle | undefined;
}

const MAX_WRAPPERS = 3;
const CHECK =
  'Check that every holder unlocks, that no one else does, and that a holder never locks again: it would now be refused or wait.';

function headOf({ calls }: Route): Node {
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
function targetOf(program: Program, { site, calls }: Route): string {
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

function isCallableFromOutside(program: Program, fn: Node): boolean {
  const module = program.moduleOf(fn.file);
  const isPrivate =
    fn.file.packageName === 'main' || (module && /(?:^|\/)internal(?:\/|$)/.test(importPathOf(module, fn.file.dir)));
  return isExported(fn.get('name')?.text ?? '') && !isPrivate;
}

function useAt({ site, calls }: Route): Use {
  const [inner, head] = [calls.at(-2), calls.at(-1) as Node];
  if (!inner) return site.query.use;
  const answers = resultsOf(enclosingFunction(inner) as Node)[0]?.type.text === 'bool';
  return { expression: head, yields: 'result-and-error', returnsRows: answers };
}

/** In a function between the lock and its holder: a return that reports failure although the lock is held. */
function failsHolding(program: Program, route: Route, unlocks: readonly Node[]): Node | undefined {
  return route.calls.slice(0, -1).flatMap((call, level) => {
    const fn = enclosingFunction(call) as Node;
    const use = useAt({ ...route, calls: route.calls.slice(0, level + 1) });
    const triggers = unlocks.filter((unlock) => unlock.within(fn)).flatMap((unlock) => triggersOf(program, unlock, fn));
    const returnsError = resultsOf(fn).at(-1)?.type.text === 'error';
    const { leaks, steps } = sectionAfter(fn, use, triggers);
    const error = targetsOf(use.expression).at(-1)?.text;
    const isOverwritten = [...steps].some((step) => sidesOf(step)?.targets.some(({ text }) => text === error));
    return leaks.filter((exit) => {
      const values = exit === fn ? [] : (exit.children[0]?.children ?? []);
      const last = values.at(-1);
      return (
        values[0]?.is('false') ||
        (returnsError && last && !last.is('nil') && (last.text !== error || isOverwritten) && !call.within(last))
      );
    });
  })[0];
}

/** Whether a function between the holder and the unlock can return without it, on a condition that the lock's side does not share. */
function skipsUnlock(unlock: Route, lock: Route): boolean {
  const shared = lock.calls
    .flatMap((call) => (enclosingFunction(call) as Node).find('if_statement'))
    .map((test) => compact(test.get('condition') as Node));
  return unlock.calls.slice(0, -1).some((call) =>
    canSkip(enclosingFunction(call) as Node, [call], { truths: [] }, (condition) => {
      const isShared = shared.includes(compact(condition)) && !/\b(?:err|Err)\b/.test(condition.text);
      return isShared ? call.within(condition.parent?.get('consequence') ?? condition) : undefined;
    }),
  );
}

export function holdersOf(program: Program, spans: readonly Span[], unlocks: readonly LockSite[]): Holders {
  const locks = spans.flatMap((span) => span.locks);
  const ownUnlocks = spans.flatMap((span) => span.unlocks).map(({ call }) => call);
  const doubts: Obstacle[] = [];
  const doubt = (at: Node, reason: string): void =>
    void doubts.push(
      new Obstacle(at, `the lock keeps a connection until an unlock in another function, and ${reason}`, CHECK),
    );

  /** Follows routes outwards until each is in a declaration that `meets` the other half. */
  const climb = (sites: readonly LockSite[], meets: (route: Route) => boolean, lacking?: string): Route[] => {
    const routes = sites.map((site): Route => ({ site, calls: [site.call] }));
    for (const route of routes) {
      if (meets(route)) continue;
      const fn = enclosingFunction(headOf(route));
      const { direct = [], handedTo = [] } = fn && route.calls.length <= MAX_WRAPPERS ? callsOf(program, fn) : {};
      routes.push(...direct.map((call) => ({ ...route, calls: [...route.calls, call] })));
      if (lacking === undefined) continue;
      if (direct.length === 0 || handedTo.length > 0) doubt(headOf(route), lacking);
      else if (isCallableFromOutside(program, fn as Node)) doubt(headOf(route), 'other modules can call this function');
    }
    return routes;
  };

  const isApart = (a: Route, b: Route): boolean => a.calls.length > 1 || b.calls.length > 1;
  const meetsOneOf = (others: readonly Route[]) => (route: Route) =>
    others.some((other) => headOf(other).declaration === headOf(route).declaration && isApart(route, other));
  const meetsUnlock = meetsOneOf(climb(unlocks, () => false));
  const taking = climb(locks, meetsUnlock, 'no unlock can be seen to follow this call').filter(meetsUnlock);
  const freeing = climb(unlocks, meetsOneOf(taking), 'no lock can be seen to precede this call').filter(
    meetsOneOf(taking),
  );

  const paired = new Set<Route>();
  const sections = taking.map((route) => {
    const call = headOf(route);
    const fn = enclosingFunction(call) as Node;
    const own = freeing.filter(
      (other) => headOf(other).within(fn) && targetOf(program, other) === targetOf(program, route),
    );
    for (const other of own) paired.add(other);
    const heads = own.map(headOf);
    const triggers = heads.flatMap((head) => triggersOf(program, head, fn));
    const use = useAt(route);
    const section = sectionAfter(fn, use, triggers);
    const isCertain = (head: Node): boolean =>
      enclosingFunction(head) === fn || !canSkip(enclosingFunction(head) as Node, heads, section);
    const [only, ...others] = triggers;
    if (!only) doubt(call, 'no unlock with the same pool and key can be seen to follow this call');
    else if (
      others.length > 0 ||
      only.when !== 'deferred' ||
      section.leaks.length > 0 ||
      section.retaken ||
      !heads.every(isCertain)
    ) {
      doubt(call, 'an early return or a panic after this call can skip that unlock');
    } else if (
      only.step.start < call.start ||
      reachesWithout(fn, use, only.step) ||
      (route.site.fn.isTry && !route.site.query.use.into && !route.site.query.use.returnsRows)
    ) {
      doubt(only.step, "this unlock can run without the lock, and would free another caller's");
    }
    const failure = failsHolding(program, route, ownUnlocks);
    if (failure) doubt(failure, 'this return reports failure with the lock held, so no unlock follows');
    const skipping = own.find((other) => skipsUnlock(other, route));
    if (skipping) doubt(skipping.site.call, 'its function can return before it');
    return section;
  });
  const unpaired = freeing.find((route) => !paired.has(route));
  if (unpaired) doubt(headOf(unpaired), 'no lock with the same pool and key can be seen to precede this call');
  return { sections, doubt: doubts[0] };
}
