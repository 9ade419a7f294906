import type { Frame } from '../flow/frames.ts';
import { callsInSteps, stepOf } from '../flow/graph.ts';
import { type Machine, type Outcome, solve } from '../flow/solver.ts';
import type { Node } from '../go/node.ts';
import { enclosingFunction, enclosingLoop } from '../go/syntax.ts';
import { isInert } from '../resolve/effects.ts';
import type { Program } from '../resolve/program.ts';
import type { Trigger } from './releases.ts';
import type { LockSite } from './sites.ts';

/** What a function does from the moment it has a lock until it lets go. */
export interface Section {
  /** The steps that run under the lock. */
  readonly steps: ReadonlySet<Node>;
  /** Returns, and the function's end, that are reached with no unlock made or arranged. */
  readonly leaks: readonly Node[];
  /** The leaks that are reached without going round the lock's loop. */
  readonly firstLeaks: readonly Node[];
  /** The triggers that are reached, other than by going round the lock's loop again. */
  readonly reached: ReadonlySet<Trigger>;
  /** Steps after which the lock's loop goes round with no unlock made or arranged. */
  readonly laps: readonly Node[];
  /** Whether the lock can be asked for again while it is held. */
  readonly retaken: boolean;
  /** Set if some paths could not be followed, so that all of the above may be incomplete. */
  readonly unknown: Node | undefined;
}

/** The ways in which a lock statement can go: it gets the lock, a try-lock is refused, or it fails. */
export function outcomesOf<Mode extends string>(
  { fn }: LockSite,
  held: Mode,
  unheld: Mode,
  facts?: readonly string[],
): Outcome<Mode>[] {
  const refused = fn.isTry ? [{ mode: unheld, reply: 'no' } as const] : [];
  return [{ mode: held, reply: 'yes', facts }, ...refused, { mode: unheld, reply: 'failed' }];
}

/** The step of `fn` during which a node runs, even if it sits in a closure. */
function stepIn(fn: Node, node: Node): Node {
  const owner = enclosingFunction(node);
  return !owner || owner === fn ? (stepOf(node) ?? fn) : stepIn(fn, owner);
}

/**
 * `prepared`: an unlock is deferred before the lock is taken. `arranged`: the lock is held, and its unlock
 * is deferred or handed on. A mode ends in ` again` once the lock's loop has gone round with the lock held.
 */
type Mode = 'free' | 'prepared' | `${'held' | 'arranged'}${'' | ' again'}`;

const isHeld = (mode: Mode): boolean => mode !== 'free' && mode !== 'prepared';

/** Follows the locks of one function, which all ask for the same lock, to the steps that unlock. */
export function sectionOf(
  program: Program,
  fn: Node | undefined,
  locks: readonly LockSite[],
  triggers: readonly Trigger[],
): Section {
  const [steps, laps, reached] = [new Set<Node>(), new Set<Node>(), new Set<Trigger>()];
  const [first] = locks;
  if (!fn || !first) return { steps, leaks: [], firstLeaks: [], reached, laps: [], retaken: false, unknown: undefined };
  const asking = new Set(locks.map(({ call }) => stepIn(fn, call)));
  const loop = enclosingLoop(stepIn(fn, first.call));
  const isOwn = (frame: Frame): boolean => frame.fn === fn;
  let retaken = false;

  const closures = locks.flatMap(({ call }) => fn.find('func_literal').filter((closure) => call.within(closure)));
  const machine: Machine<Mode> = {
    approach: { functions: new Set(closures), callees: new Map() },
    events: new Set(locks.map(({ call }) => call)),
    react(call, { mode }) {
      if (isHeld(mode)) return [];
      const early =
        mode === 'prepared' ? triggers.filter(({ when, step }) => when === 'deferred' && step.end <= call.start) : [];
      for (const trigger of early) reached.add(trigger);
      return outcomesOf(
        locks.find((lock) => lock.call === call) ?? first,
        early.length > 0 ? 'arranged' : 'held',
        mode,
      );
    },
    visit(step, mode, frame) {
      if (!isOwn(frame)) return mode;
      const here = triggers.filter((trigger) => trigger.step === step);
      if (!isHeld(mode)) return here.some(({ when }) => when === 'deferred') ? 'prepared' : mode;
      const hasLapped = mode.endsWith(' again');
      if (!hasLapped || !loop || !step.within(loop)) for (const trigger of here) reached.add(trigger);
      if (here.some(({ isAfterWork }) => isAfterWork)) steps.add(step);
      if (here.some(({ when }) => when === 'now')) return 'free';
      retaken ||= asking.has(step);
      if (asking.has(step)) return undefined;
      // Deferred calls run last to first, so one that was deferred before the unlock runs after it.
      const isTooLate =
        step.is('defer_statement') &&
        mode.startsWith('arranged') &&
        triggers.every((other) => other.step.start > step.start) &&
        step.start < first.call.start;
      if (here.length === 0 && !isTooLate) steps.add(step);
      return here.length === 0 ? mode : hasLapped ? 'arranged again' : 'arranged';
    },
    cross(from, to, mode, frame) {
      const isHead = to === loop || (to.field === 'update' && to.parent?.parent === loop);
      if (!loop || !isOwn(frame) || !isHeld(mode) || !isHead || !from.within(loop.child('body'))) return mode;
      if (mode.startsWith('held')) laps.add(from);
      return mode.startsWith('held') ? 'held again' : 'arranged again';
    },
  };
  const { exits, unknown } = solve(program, machine, { fn }, 'free');
  const exitsIn = (...modes: Mode[]): Node[] =>
    [...new Set(exits.filter(({ mode }) => modes.includes(mode)).map(({ at }) => at))].sort((a, b) => a.end - b.end);
  return {
    steps,
    leaks: exitsIn('held', 'held again'),
    firstLeaks: exitsIn('held'),
    reached,
    laps: [...laps],
    retaken,
    unknown,
  };
}

/** The calls that run under the lock, in source order. */
export function callsIn({ steps }: Pick<Section, 'steps'>): Node[] {
  return callsInSteps(steps);
}

/** The calls under the lock that do more than report or build a value. */
export function workIn(program: Program, section: Pick<Section, 'steps'>): Node[] {
  return callsIn(section).filter((call) => !isInert(program, call));
}
