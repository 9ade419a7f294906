import { approachTo, callersOf, isEntryPoint, startsGoroutine } from '../flow/calls.ts';
import { type Frame, placeOf, termOf } from '../flow/frames.ts';
import { mayPanic, maySurvivePanic } from '../flow/panics.ts';
import { type Exit, type Machine, solve } from '../flow/solver.ts';
import type { Node } from '../go/node.ts';
import { enclosingFunction } from '../go/syntax.ts';
import { isLibraryFunction } from '../resolve/audience.ts';
import type { Program } from '../resolve/program.ts';
import { cached, groupBy, isDefined } from '../text/collections.ts';
import { outcomesOf } from './section.ts';
import type { LockSite } from './sites.ts';

/*
 * Who has a lock that outlives the function which takes it. The lock is followed outwards, from
 * caller to caller, until each function that is reached leaves it as it found it.
 */

/** A way in which the lock may not be freed exactly once by whoever took it. */
export interface Lapse {
  readonly how: /** It is asked for again while it is held. */
    | 'retaken'
    /** A path ends with the lock held, and the program may go on. */
    | 'forgotten'
    /** A panic skips the unlock, and the program may go on. */
    | 'panic'
    /** An unlock runs on a path that does not hold the lock. */
    | 'unheld'
    /** The lock passes to callers that are not at hand. */
    | 'unseen'
    /** Some paths could not be followed. */
    | 'unknown';
  readonly at: Node;
}

export interface Custody {
  /** The steps, in any function, that run under the lock. */
  readonly steps: ReadonlySet<Node>;
  /** Empty if it is proved that each lock is followed by its own unlock, or by the end of the program. */
  readonly lapses: readonly Lapse[];
}

/**
 * `unheld`: the lock was asked for in vain. `freed`: it was held and has been unlocked. `handed`: it is
 * held, and a goroutine or a library's callback will unlock it.
 */
type Mode = 'free' | 'unheld' | 'held' | 'freed' | 'handed';

/** Which pool and key a lock or unlock means in one run of its function. */
export function targetOf(program: Program, { keys, query }: LockSite, frame: Frame): string {
  const terms = (nodes: readonly Node[]): string =>
    nodes
      .map((node) => termOf(program, { node: node.is('variadic_argument') ? (node.children[0] as Node) : node, frame }))
      .join();
  const parts = keys.map(({ isConstant, identity, inputs }) =>
    isConstant ? identity : terms(inputs.length > 0 ? inputs : query.args),
  );
  return `holds ${terms([query.handle.root])} ${parts.join(' ')}`;
}

/** A pool that has taken a lock is not nil, and neither is what holds it. */
function ownersOf(place: string | undefined): string[] {
  const parts = place?.split('.') ?? [];
  return parts.map((_, i) => parts.slice(0, i + 1).join('.'));
}

/** What one function does with the lock, when it starts without it. */
interface Run {
  readonly exits: readonly Exit<Mode>[];
  readonly lapses: readonly Lapse[];
  readonly held: ReadonlySet<Node>;
  readonly takesLock: boolean;
}

export function custodyOf(program: Program, locks: readonly LockSite[], unlocks: readonly LockSite[]): Custody {
  const sites = groupBy([...locks, ...unlocks], ({ call }) => call);
  const approach = approachTo(program, [...sites.keys()]);
  const steps = new Set<Node>();
  /** The fields that are set to true while the lock is held. */
  const flags = new Set<string>();
  const fieldOf = (place: string): string => place.slice(place.lastIndexOf('.'));
  const flagged: { lapse: Lapse; fields: string[] }[] = [];

  const run = (fn: Node): Run => {
    const held = new Set<Node>();
    const lapses: Lapse[] = [];
    /** The fields that were seen to be set and then cleared, as a flag is just before its unlock. */
    const cleared: string[] = [];
    let takesLock = false;
    /** The call in `fn` by which a frame was reached. */
    const entryOf = (frame: Frame, call: Node): Node =>
      frame.caller ? entryOf(frame.caller, frame.call ?? call) : call;
    const machine: Machine<Mode> = {
      approach,
      events: new Set(sites.keys()),
      react(call, { mode, known }, frame) {
        const site = sites.get(call)?.[0] as LockSite;
        const target = targetOf(program, site, frame);
        const isHeld = mode === 'held' || mode === 'handed';
        if (site.fn.action === 'lock') {
          takesLock = true;
          if (mode !== 'held')
            return outcomesOf(site, 'held', isHeld ? mode : 'unheld', [
              target,
              ...ownersOf(placeOf(program, { node: site.query.handle.root, frame })),
            ]);
          lapses.push({ how: 'retaken', at: entryOf(frame, call) });
          return [];
        }
        if (mode === 'held' && known.has(target)) return [{ mode: 'freed', reply: 'yes' }];
        const lapse: Lapse = { how: mode === 'held' ? 'forgotten' : 'unheld', at: entryOf(frame, call) };
        const fields = [...known].flatMap(([place, value]) =>
          value === true && /^<\d+>\.\S+$/.test(place) ? fieldOf(place) : [],
        );
        if (mode !== 'held') flagged.push({ lapse, fields: [...fields, ...cleared] });
        lapses.push(lapse);
        return [{ mode: mode === 'held' ? 'freed' : mode, reply: 'no' }];
      },
      visit(step, mode) {
        if (mode === 'held' || mode === 'handed') held.add(step);
        return mode;
      },
      mayPanic: (step, mode) => mode === 'held' && mayPanic(program, step, approach),
      detach: (before, after, call) =>
        before === 'held' && after === 'freed'
          ? 'handed'
          : startsGoroutine(program, call) && after !== 'held'
            ? before
            : after,
      assigned(place, value, mode, before) {
        if (!place.includes('.')) return;
        if (mode === 'held' && value !== false) flags.add(fieldOf(place));
        if (before === true) cleared.push(fieldOf(place));
      },
    };
    const { exits, unknown } = solve(program, machine, { fn }, 'free');
    return { exits, held, takesLock, lapses: unknown ? [...lapses, { how: 'unknown', at: unknown }] : lapses };
  };

  const lapses: Lapse[] = [];
  const runs = new Map<Node, Run>();
  /** `cause` is what will be reported if no caller settles the lock. */
  const climb = (fn: Node, cause: Lapse | undefined): void => {
    if (runs.has(fn) || lapses.some(({ how }) => how === 'unknown')) return;
    const { exits, held, lapses: own, takesLock } = cached(runs, fn, () => run(fn));
    const holding = exits.find(({ mode, isPanic }) => mode === 'held' && !isPanic);
    const isHolder = takesLock && exits.some(({ mode }) => mode === 'freed' || mode === 'handed');
    const panic = exits.find(({ mode, isPanic }) => mode === 'held' && isPanic);
    if (panic && !holding && maySurvivePanic(program, fn)) lapses.push({ how: 'panic', at: panic.at });
    // A function that only unlocks is judged in its callers, which may hold the lock.
    const borrowed = takesLock ? undefined : own.find(({ how }) => how === 'unheld');
    lapses.push(...own.filter(({ how }) => takesLock || how !== 'unheld'));
    // What runs while a lock is only forgotten is not work under it.
    const isAstray = (holding !== undefined && cause !== undefined) || own.some(({ how }) => how === 'retaken');
    if (!isAstray) for (const step of held) steps.add(step);
    if (!holding && !borrowed) return;

    const forgotten: Lapse | undefined =
      cause ?? (holding && isHolder ? { how: 'forgotten', at: holding.at } : undefined);
    const { callers, isComplete } = callersOf(program, fn);
    const isUnused = callers.length === 0 && !isLibraryFunction(program, fn) && !isEntryPoint(fn);
    if (holding && isEntryPoint(fn)) return;
    if (holding && !isComplete) lapses.push(forgotten ?? { how: 'unseen', at: fn });
    else if (borrowed && !isUnused && (!isComplete || isEntryPoint(fn))) lapses.push(borrowed);
    // One lapse settles the matter, so the callers of a function that has one need not be run.
    if (holding && lapses.length > 0 && (forgotten || isAstray)) return;
    for (const caller of callers.map(({ call }) => enclosingFunction(call)).filter(isDefined)) climb(caller, forgotten);
  };
  for (const fn of [...sites.keys()].map(enclosingFunction).filter(isDefined)) climb(fn, undefined);

  // An unlock that depends on a field which only a holder sets does not run without the lock.
  const guarded = new Set(
    flagged.filter(({ fields }) => fields.some((field) => flags.has(field))).map(({ lapse }) => lapse),
  );
  return { steps, lapses: lapses.filter((lapse) => !guarded.has(lapse)) };
}
