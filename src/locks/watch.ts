import { approachTo, descentFrom } from '../flow/calls.ts';
import type { Closure, Frame } from '../flow/frames.ts';
import { callsInSteps } from '../flow/graph.ts';
import { isClosure, type Knowledge } from '../flow/knowledge.ts';
import { mayPanic, maySurvivePanic } from '../flow/panics.ts';
import { type Exit, type Machine, type Outcome, solve } from '../flow/solver.ts';
import type { Node } from '../go/node.ts';
import { calleeOf, enclosingFunction, enclosingLoop } from '../go/syntax.ts';
import { isInert } from '../resolve/effects.ts';
import type { Program } from '../resolve/program.ts';
import type { Life } from './connection.ts';
import { outcomesOf } from './section.ts';
import type { LockSite } from './sites.ts';

/** `stuck`: the unlock was dropped. `stacked`: the lock was taken twice. `leaked`: the connection has gone back locked. */
export type Mode = 'free' | 'held' | 'stuck' | 'stacked' | 'leaked';

/** A place at which the connection goes back to its pool, and the state of the lock then. */
export interface Return {
  /** The call or method value that gives it back, or the callback whose end does. */
  readonly at: Node;
  /** The call of a helper that does nothing else, if it happens in one. */
  readonly via?: Node;
  readonly mode: Mode;
}

export interface Watched {
  readonly exits: readonly Exit<Mode>[];
  readonly returns: readonly Return[];
  /** Whether anything that a lock could guard runs under it. */
  readonly hasWork: boolean;
  /** The unlocks that can run after the connection has gone back locked. */
  readonly late: readonly LockSite[];
  /** Whether such work runs after it has gone back locked. */
  readonly hasLateWork: boolean;
}

/** The calls that change one lock on one connection. */
export interface Subject {
  readonly life: Life;
  readonly locks: readonly LockSite[];
  readonly unlocks: readonly LockSite[];
  /** The unlocks that may be dropped with their context. */
  readonly droppable: readonly LockSite[];
}

export type Watch = (closure: Closure, mode: Mode, known?: Knowledge) => Watched;

/** Makes a function that follows a lock on an acquired connection through some code, from a given state. */
export function watchOf(program: Program, { life, locks, unlocks, droppable }: Subject): Watch {
  const acquisitions = life.sources.filter(({ effect }) => effect === 'acquire').map(({ call }) => call);
  const [releases, probes] = [life.calls('release'), life.calls('is-closed')];
  const sites = [...locks, ...unlocks];
  const ends = [...life.calls('close', 'detach', 'expose'), ...life.guards];
  const events = new Set([...ends, ...releases, ...probes, ...acquisitions, ...sites.map(({ call }) => call)]);
  const approach = approachTo(program, [...events]);
  // Locks that a loop takes are freed by a loop over the keys that it got, which then has at least one round.
  const unlockLoops = locks.some(({ call }) => enclosingLoop(call))
    ? unlocks
        .flatMap((unlock) => (droppable.includes(unlock) ? [] : (enclosingLoop(unlock.call) ?? [])))
        .filter((loop) => !locks.some(({ call }) => call.within(loop)))
    : [];
  const isWork = (call: Node): boolean =>
    !approach.calls.has(call) &&
    !isInert(program, call) &&
    !sites.some(({ query }) => call.within(query.use.expression));

  /** The outermost call that does nothing but give the connection back. */
  const placeOf = (release: Node, { call, caller }: Frame): Node =>
    call &&
    caller &&
    !calleeOf(call).is('func_literal') &&
    !descentFrom(program, [call]).calls.some((each) => isWork(each) || (events.has(each) && !releases.includes(each)))
      ? placeOf(call, caller)
      : release;

  const outcomesAt = (call: Node, mode: Mode): Outcome<Mode>[] => {
    const site = sites.find((each) => each.call === call);
    if (releases.includes(call) || mode === 'leaked') return [{ mode: mode === 'free' ? mode : 'leaked' }];
    if (probes.includes(call))
      return [
        { mode: 'free', reply: 'yes' },
        { mode, reply: 'no' },
      ];
    if (!site || ends.includes(call)) return [{ mode: 'free' }];
    if (site.fn.action === 'lock')
      return mode === 'free' ? outcomesOf(site, 'held', mode) : [{ mode: 'stacked', reply: 'yes' }];
    const freed = { mode: mode === 'stacked' && site.fn.action === 'unlock' ? mode : 'free', reply: 'yes' } as const;
    return droppable.includes(site) && mode === 'held' ? [freed, { mode: 'stuck', reply: 'failed' }] : [freed];
  };

  const watch: Watch = (closure, start, known) => {
    const returns: Return[] = [];
    const late: LockSite[] = [];
    let [hasWork, hasLateWork] = [false, false];
    const machine: Machine<Mode> = {
      approach,
      events,
      react(call, { mode }, frame) {
        if (releases.includes(call)) returns.push({ at: call, via: placeOf(call, frame), mode });
        if (mode === 'leaked') late.push(...unlocks.filter((unlock) => unlock.call === call));
        return outcomesAt(call, mode);
      },
      visit(step, mode) {
        const works = (): boolean => !step.is('defer_statement') && callsInSteps([step]).some(isWork);
        hasWork ||= mode === 'held' && works();
        hasLateWork ||= mode === 'leaked' && works();
        return mode === 'held' || mode === 'stacked' ? (unlockLoops.includes(step) ? 'free' : mode) : mode;
      },
      mayPanic: (step, mode) =>
        mode === 'held' &&
        mayPanic(program, step, approach) &&
        maySurvivePanic(program, enclosingFunction(step) ?? step),
    };
    const { exits } = solve(program, machine, closure, start, known);
    // A function that returns with the lock held may hand back a closure that finishes the job.
    const handedBack = exits
      .filter(({ mode, isPanic }) => mode === 'held' && !isPanic && start === 'free')
      .flatMap((exit) => exit.results.filter(isClosure).flatMap((result) => watch(result, 'held', exit.known).returns));
    return { exits, returns: [...returns, ...handedBack], hasWork, late, hasLateWork };
  };
  return watch;
}
