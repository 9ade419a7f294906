import { stepOf } from '../flow/graph.ts';
import type { Node } from '../go/node.ts';
import { CASE_TYPES, enclosingFunction, resultsOf, sidesOf, targetsOf, unparen } from '../go/syntax.ts';
import type { Program } from '../resolve/program.ts';
import { triggersOf } from './releases.ts';
import { headOf, lifted, type Route, useAt, wrappersOn } from './routes.ts';
import { canSkip, sectionAfter, stepsWithout } from './section.ts';

/* The functions between a holder and its lock or unlock must pass both on faithfully. */

export type Flaw = [at: Node, reason: string];

function returnedAt(exit: Node): readonly Node[] {
  return exit.is('return_statement') ? (exit.children[0]?.children ?? []) : [];
}

/** The ways out of a wrapper once its lock has failed. One that panics or exits instead has none. */
function failingExits(wrapper: Route): Node[] {
  const [call, use] = [headOf(wrapper), useAt(wrapper)];
  const fn = enclosingFunction(call) as Node;
  const steps = [...stepsWithout(fn, [use]), stepOf(call) as Node];
  return steps.filter((step) => step === fn || step.is('return_statement'));
}

/** In a function between the lock and its holder: a return that reports success although the lock has failed. */
function succeedsUnheld(route: Route): Node | undefined {
  return wrappersOn(route)
    .flatMap(failingExits)
    .find((exit) => {
      const values = returnedAt(exit);
      const answers = resultsOf(enclosingFunction(exit) ?? exit)[0]?.type.text === 'bool';
      return answers ? values[0]?.is('true') : values.at(-1)?.is('nil');
    });
}

/** In a function between the lock and its holder: a return that reports failure although the lock is held. */
function failsHolding(program: Program, route: Route, unlocks: readonly Node[]): Node | undefined {
  return wrappersOn(route).flatMap((wrapper) => {
    const [call, use] = [headOf(wrapper), useAt(wrapper)];
    const fn = enclosingFunction(call) as Node;
    const triggers = unlocks.filter((unlock) => unlock.within(fn)).flatMap((unlock) => triggersOf(program, unlock, fn));
    const returnsError = resultsOf(fn).at(-1)?.type.text === 'error';
    const { leaks, steps } = sectionAfter(fn, use, triggers);
    const error = targetsOf(use.expression).at(-1)?.text;
    const isOverwritten = [...steps].some((step) => sidesOf(step)?.targets.some(({ text }) => text === error));
    return leaks.filter((exit) => {
      const values = returnedAt(exit);
      const last = values.at(-1);
      return (
        values[0]?.is('false') ||
        (returnsError && last && !last.is('nil') && (last.text !== error || isOverwritten) && !call.within(last))
      );
    });
  })[0];
}

/** A condition or a case as an equality or a plain truth, in the holder's terms, and whether it says the opposite. */
function claimOf(program: Program, test: Node, calls: readonly Node[]): [claim: string, isNegated: boolean] {
  const node = unparen(test);
  const spell = (parts: readonly Node[]): string => parts.map((part) => lifted(program, part, calls)).join('==');
  if (node.is(...CASE_TYPES)) return [spell([...(node.parent as Node).all('value'), ...node.list('value')]), false];
  if (/^[=!]=$/.test(node.operator)) return [spell(node.children), node.operator === '!='];
  if (node.operator !== '!') return [spell([node]), false];
  const [claim, isNegated] = claimOf(program, node.children[0] as Node, calls);
  return [claim, !isNegated];
}

/** The conditions and cases that decide whether its own function gets to a call, with the values that they must have. */
function guardsOf(call: Node): [test: Node, value: boolean][] {
  const guards: [Node, boolean][] = [];
  const fn = enclosingFunction(call);
  for (let node = call; node !== fn; node = node.parent as Node) {
    const parent = node.parent as Node;
    if (/^(?:consequence|alternative)$/.test(node.field ?? ''))
      guards.push([parent.get('condition') as Node, node.field === 'consequence']);
    if (node.is('expression_case')) guards.push([node, true]);
    for (const earlier of node.field === 'statement' ? parent.children.slice(0, node.index) : []) {
      if (earlier.list('consequence').at(-1)?.is('return_statement'))
        guards.push([earlier.get('condition') as Node, false]);
    }
  }
  return guards;
}

/** What is true once a lock is taken, and taken to stay true: the tests on the way to it, and that its pool is there. */
function factsOf(program: Program, { site, calls }: Route): Map<string, boolean> {
  const facts = new Map<string, boolean>();
  for (const [level, call] of calls.entries()) {
    for (const [test, value] of guardsOf(call)) {
      const [claim, isNegated] = claimOf(program, test, calls.slice(level));
      if (!/\b(?:err|Err)\b/.test(claim)) facts.set(claim, value !== isNegated);
    }
  }
  const path = lifted(program, site.query.handle.root, calls).split('.');
  for (const i of path.keys()) facts.set(`${path.slice(0, i + 1).join('.')}==nil`, false);
  return facts;
}

/** Whether a function between the holder and the unlock can return without it, although the lock was taken. */
function skipsUnlock(program: Program, { calls }: Route, lock: Route): boolean {
  const facts = factsOf(program, lock);
  return calls.slice(0, -1).some((call, level) =>
    canSkip(enclosingFunction(call) as Node, [call], { truths: [] }, (test) => {
      const [claim, isNegated] = claimOf(program, test, calls.slice(level));
      // Two cases of one switch cannot both match.
      const rivals = test.is(...CASE_TYPES)
        ? (test.parent as Node).children.filter((other) => other.is('expression_case'))
        : [];
      if (facts.has(claim)) return facts.get(claim) !== isNegated;
      return rivals.some((rival) => facts.get(claimOf(program, rival, calls.slice(level))[0])) ? false : undefined;
    }),
  );
}

/** Whether the holder can be told that the lock has failed. */
export function canFail(lock: Route): boolean {
  return wrappersOn(lock).every((wrapper) => failingExits(wrapper).length > 0);
}

/** What is wrong in the functions between a holder and its lock or unlock. */
export function flawOnTheWay(
  program: Program,
  lock: Route,
  unlocks: readonly Route[],
  ownUnlocks: readonly Node[],
): Flaw | undefined {
  const failure = failsHolding(program, lock, ownUnlocks);
  if (failure) return [failure, 'this return reports failure with the lock held, so no unlock follows'];
  const success = succeedsUnheld(lock);
  if (success)
    return [success, "this return reports success without the lock, so the unlock would free another caller's"];
  const skipping = unlocks.find((unlock) => skipsUnlock(program, unlock, lock));
  return skipping && [skipping.site.call, 'its function can return before it'];
}
