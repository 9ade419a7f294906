import { firstStep, successors } from '../flow/graph.ts';
import type { Node } from '../go/node.ts';
import { Obstacle } from '../go/obstacle.ts';
import { enclosingFunction } from '../go/syntax.ts';
import { isLibraryFunction } from '../resolve/audience.ts';
import { callsOf } from '../resolve/forward.ts';
import type { Program } from '../resolve/program.ts';
import { groupBy } from '../text/collections.ts';
import { canPanicPast } from './panics.ts';
import { triggersOf } from './releases.ts';
import { headOf, type Route, targetOf, useAt } from './routes.ts';
import { canSkip, mergeSections, type Section, sectionAfter, stepsWithout } from './section.ts';
import type { LockSite } from './sites.ts';
import { escapes, type Span } from './spans.ts';
import { canFail, type Flaw, flawOnTheWay } from './wrappers.ts';

/*
 * When Lock and Unlock are separate functions, the lock's real span is in their callers. If every
 * caller can be seen to lock, unlock on every path, and do neither otherwise, the pair is as safe to
 * move as one written in a single function.
 */

export interface Holders {
  /** What the callers that hold the lock run under it. */
  readonly sections: readonly Section[];
  /** Why it cannot be seen that each lock is followed by its unlock. */
  readonly doubt: Obstacle | undefined;
}

const MAX_WRAPPERS = 3;
const CHECK =
  'Check that every holder unlocks, that no one else does, and that a holder never locks again: it would now be refused or wait.';

/** Whether a function unlocks on every path on which it has the lock, and on no other. */
function judgeHolder(
  program: Program,
  fn: Node,
  locks: readonly Route[],
  unlocks: readonly Route[],
): { section: Section; flaw?: Flaw } {
  const [calls, heads] = [locks.map(headOf), unlocks.map(headOf)];
  const triggers = heads.flatMap((head) => triggersOf(program, head, fn));
  const section = mergeSections(locks.map((lock) => sectionAfter(fn, useAt(lock), triggers, calls)));
  const flawed = (...flaw: Flaw): { section: Section; flaw: Flaw } => ({ section, flaw });
  const call = calls[0] as Node;
  if (triggers.length === 0)
    return flawed(call, 'no unlock with the same pool and key can be seen to follow this call');
  if (section.retaken) return flawed(call, 'this call can be made again with the lock held');

  const isCertain = (head: Node): boolean =>
    enclosingFunction(head) === fn || !canSkip(enclosingFunction(head) as Node, heads, section);
  if (section.leaks.length > 0 || escapes({ triggers }) || !heads.every(isCertain))
    return flawed(call, 'a path from this call can skip that unlock');

  const explicit = triggers.filter(({ when }) => when === 'now');

  const unheld = stepsWithout(
    fn,
    locks.filter(canFail).map(useAt),
    [firstStep(fn.get('body') as Node), ...explicit.flatMap(({ step }) => successors(step, () => undefined))],
    locks.map(useAt),
  );
  const isUnanswered = ({ site: { fn, query } }: Route): boolean =>
    fn.isTry && !query.use.into && !query.use.returnsRows;
  const needless = triggers.find(({ step }) => unheld.has(step) || locks.some(isUnanswered));
  if (needless) return flawed(needless.step, "this unlock can run without the lock, and would free another caller's");
  if (triggers.length > 1 && explicit.length < triggers.length) return flawed(call, 'that unlock can run twice');
  return explicit[0] && canPanicPast(program, fn, section, explicit)
    ? flawed(explicit[0].step, 'this unlock is not deferred, so a panic that is recovered skips it')
    : { section };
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
      else if (isLibraryFunction(program, fn as Node))
        doubt(headOf(route), 'this is a library, whose callers in other modules cannot be seen');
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

  const placeOf = (route: Route): string =>
    `${headOf(route).file.path} ${headOf(route).declaration.start} ${targetOf(program, route)}`;
  const freeingAt = groupBy(freeing, placeOf);
  const paired = new Set<Route>();
  const holders = groupBy(taking, (route) => `${placeOf(route)} ${enclosingFunction(headOf(route))?.start}`);
  const sections = [...holders.values()].map((routes) => {
    const fn = enclosingFunction(headOf(routes[0] as Route)) as Node;
    const own = (freeingAt.get(placeOf(routes[0] as Route)) ?? []).filter((other) => headOf(other).within(fn));
    for (const other of own) paired.add(other);
    const { section, flaw } = judgeHolder(program, fn, routes, own);
    const first = flaw ?? routes.map((route) => flawOnTheWay(program, route, own, ownUnlocks)).find(Boolean);
    if (first) doubt(...first);
    return section;
  });
  const unpaired = freeing.find((route) => !paired.has(route));
  if (unpaired) doubt(headOf(unpaired), 'no lock with the same pool and key can be seen to precede this call');
  return { sections, doubt: doubts[0] };
}
