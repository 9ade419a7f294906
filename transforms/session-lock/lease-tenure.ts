import { approachTo, callersOf, isEntryPoint, startsGoroutine } from '../../src/flow/calls.ts';
import type { Frame } from '../../src/flow/frames.ts';
import { callsInSteps, stepOf, stepsAfter } from '../../src/flow/graph.ts';
import { type Machine, solve } from '../../src/flow/solver.ts';
import type { Node } from '../../src/go/node.ts';
import { enclosingFunction, enclosingLoop } from '../../src/go/syntax.ts';
import { targetOf } from '../../src/locks/custody.ts';
import { outcomesOf } from '../../src/locks/section.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { isLibraryFunction } from '../../src/resolve/audience.ts';
import { calleesOf } from '../../src/resolve/origins.ts';
import type { Program } from '../../src/resolve/program.ts';
import { cached, groupBy, isDefined } from '../../src/text/collections.ts';
import { headerOf, isEndless, parks } from './lease-loops.ts';

/* How long a lock is held, in the function that takes it and in that function's callers. */

/** A lock call, in one run of its function. */
export interface Asking {
  readonly site: LockSite;
  readonly frame: Frame;
}

/** An endless loop that goes round with the lock held. */
export interface Reign {
  readonly loop: Node;
  readonly frame: Frame;
  /** Where the lock was first taken. */
  readonly taken: Asking;
  /** Where the loop asks for the lock again while it has it. */
  readonly renewals: readonly Asking[];
  /** Whether a whole round can pass without that. */
  readonly canCoast: boolean;
}

export interface Tenure {
  readonly reigns: readonly Reign[];
  /** Steps under the lock that block until the program shuts down. */
  readonly parkings: readonly Node[];
  /** Endless loops in functions that are called under the lock. */
  readonly loopsBelow: readonly Node[];
  readonly steps: ReadonlySet<Node>;
  /** Whether a loop frees the lock and goes on, or asks for another key each time. */
  readonly isPerRound: boolean;
  /** A function that locks and unlocks with none of the above between. */
  readonly asMutex: Node | undefined;
  /** A function that returns with the lock held to callers that are not at hand. */
  readonly unseen: Node | undefined;
  /** Set if some paths could not be followed. */
  readonly unknown: Node | undefined;
  /** Whether the holder sets a field to true, which other code may take to mean that it leads. */
  readonly setsField: boolean;
}

/** `asked`: the lock was asked for in this round of a loop. `held`: it was not. */
type Mode = 'free' | 'asked' | 'held' | 'freed';

/** Each run walks all that lies between its function and the lock. Past either limit, the tenure is unknown. */
const MAX_HEIGHT = 5;
const MAX_RUNS = 16;

export function tenureOf(program: Program, locks: readonly LockSite[], unlocks: readonly LockSite[]): Tenure {
  const sites = new Map([...locks, ...unlocks].map((site) => [site.call, site]));
  const approach = approachTo(program, [...sites.keys()]);
  const reigns = new Map<Node, Reign>();
  const [steps, parkings, loopsBelow] = [new Set<Node>(), new Set<Node>(), new Set<Node>()];
  let [asMutex, unseen, unknown]: (Node | undefined)[] = [];
  let [setsField, isPerRound] = [false, false];

  /** Runs one function, and reports whether it can return with the lock held. */
  const run = (fn: Node): boolean => {
    const held = new Set<Node>();
    const rounds = new Map<Node, { frame: Frame; modes: Set<Mode> }>();
    const renewals: Asking[] = [];
    let taken: Asking | undefined;
    const machine: Machine<Mode> = {
      approach,
      events: new Set(sites.keys()),
      react(call, { mode, known }, frame) {
        const site = sites.get(call) as LockSite;
        const isHeld = mode === 'asked' || mode === 'held';
        if (site.fn.action !== 'lock') return [isHeld ? { mode: 'freed', reply: 'yes' } : { mode, reply: 'no' }];
        const target = targetOf(program, site, frame);
        isPerRound ||= isHeld && !known.has(target);
        if (isHeld) renewals.push({ site, frame });
        taken ??= { site, frame };
        return outcomesOf(site, 'asked', 'free', [target]);
      },
      visit(step, mode) {
        if (mode === 'asked' || mode === 'held') held.add(step);
        return mode;
      },
      cross(from, to, mode, frame) {
        const loop = to.field === 'update' ? to.parent?.parent : to;
        if (!loop?.is('for_statement') || !from.within(loop.child('body')) || headerOf(program, loop) === 'other')
          return mode;
        cached(rounds, loop, () => ({ frame, modes: new Set<Mode>() })).modes.add(mode);
        return mode === 'asked' ? 'held' : mode;
      },
      detach: (before, after, call) => (startsGoroutine(program, call) && after !== 'freed' ? before : after),
      assigned(place, value, mode) {
        setsField ||= mode === 'asked' && value !== false && value !== undefined && place.includes('.');
      },
    };
    const solution = solve(program, machine, { fn }, 'free');
    unknown ??= solution.unknown;

    const loops = [...rounds].filter(
      ([loop, { modes }]) =>
        (modes.has('asked') || modes.has('held')) && isEndless(program, loop, (exit) => held.has(exit)),
    );
    for (const [loop, { frame, modes }] of loops) {
      isPerRound ||= modes.has('freed');
      const inside = renewals.filter((asking) => runsIn(asking, loop));
      if (taken)
        cached(reigns, loop, () => ({
          loop,
          frame,
          taken: taken as Asking,
          renewals: inside,
          canCoast: modes.has('held'),
        }));
    }
    const parked = [...held].filter((step) => parks(program, step));
    const below = endlessBelow(program, held).filter((loop) => !rounds.has(loop));
    for (const step of held) steps.add(step);
    for (const step of parked) parkings.add(step);
    for (const loop of below) loopsBelow.add(loop);
    const endsIn = (...modes: Mode[]): boolean => solution.exits.some(({ mode }) => modes.includes(mode));
    const isLong = loops.length + parked.length + below.length > 0;
    if (!isLong && endsIn('freed') && !endsIn('asked', 'held')) asMutex ??= fn;
    return endsIn('asked', 'held');
  };

  /** Each function that the lock can be held in, with how many calls away from the lock it is. */
  const heights = new Map(locks.flatMap(({ call }) => enclosingFunction(call) ?? []).map((fn) => [fn, 0]));
  let runs = 0;
  for (const [fn, height] of heights) {
    if (height > MAX_HEIGHT || ++runs > MAX_RUNS) unknown ??= fn;
    if (unknown) break;
    if (!run(fn)) continue;
    const { callers, isComplete } = callersOf(program, fn);
    if (!isComplete) unseen ??= fn;
    for (const caller of callers.map(({ call }) => enclosingFunction(call)).filter(isDefined))
      cached(heights, caller, () => height + 1);
  }
  return {
    reigns: [...reigns.values()],
    parkings: [...parkings],
    loopsBelow: [...loopsBelow],
    steps,
    isPerRound,
    asMutex,
    unseen,
    unknown,
    setsField,
  };
}

/** The lock call, and the calls that led to it, innermost first. */
export function callsTo({ site, frame }: Asking): Node[] {
  const calls = [site.call];
  for (let run: Frame | undefined = frame; run; run = run.caller) if (run.call) calls.push(run.call);
  return calls;
}

export function runsIn(asking: Asking, loop: Node): boolean {
  return callsTo(asking).some((call) => call.within(loop));
}

/** The endless loops that some steps run by calling a function whose body has one as a statement. */
function endlessBelow(program: Program, steps: ReadonlySet<Node>): Node[] {
  return callsInSteps(steps)
    .filter((call) => steps.has(stepOf(call) as Node) && !startsGoroutine(program, call))
    .flatMap((call) => calleesOf(program, call).functions)
    .flatMap((fn) => (fn.file.isSupport ? [] : fn.list('body')))
    .filter((statement) => statement.is('for_statement') && isEndless(program, statement, () => true));
}

/** Whether a call can run again in its own function. */
export function repeats(call: Node): boolean {
  const step = stepOf(call);
  return step !== undefined && enclosingLoop(call) !== undefined && stepsAfter(step).has(step);
}

/** How the code around some nodes comes to run. */
export interface Starts {
  /** A call that starts it in several goroutines. */
  readonly many: Node | undefined;
  /** A call that hands it to a library, which may run it for each request, or that may start it many times. */
  readonly handed: Node | undefined;
  /** A function on the way that can be called from code that is not at hand, or a call that may start it in several goroutines. */
  readonly open: Node | undefined;
}

export function startsOf(program: Program, nodes: readonly Node[]): Starts {
  const { calls, functions } = approachTo(program, nodes);
  const callers = [...functions].map((fn) => ({ fn, ...callersOf(program, fn) }));
  const detached = callers.map((each) =>
    each.callers.map(({ call }) => call).filter((call) => calls.get(call)?.isDetached),
  );
  const twice = detached.flatMap((each) =>
    [...groupBy(each, ({ declaration }) => declaration).values()].flatMap((same) => same[1] ?? []),
  );
  const isStart = ({ call }: { call: Node }): boolean => startsGoroutine(program, call);
  const open = callers.filter(
    ({ fn, callers: own, isComplete }) =>
      !isComplete && !isEntryPoint(fn) && (isLibraryFunction(program, fn) || own.length === 0 || !own.every(isStart)),
  );
  const many = [...detached.flat().filter(repeats), ...twice];
  const surely = many.find((call) => calls.get(call)?.isCertain);
  return {
    many: surely,
    handed: open.flatMap((each) => each.callers).find((caller) => caller.isHanded && !isStart(caller))?.call ?? many[0],
    open: open[0]?.fn ?? many[0],
  };
}
