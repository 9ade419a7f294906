import { approachTo, callersOf } from '../flow/calls.ts';
import { type Closure, Frame, resolved } from '../flow/frames.ts';
import { callsInSteps } from '../flow/graph.ts';
import { isClosure, type Knowledge } from '../flow/knowledge.ts';
import { mayPanic, maySurvivePanic } from '../flow/panics.ts';
import { type Exit, type Machine, solve } from '../flow/solver.ts';
import type { Node } from '../go/node.ts';
import { enclosingFunction, enclosingLoop, resultsOf } from '../go/syntax.ts';
import { isInert } from '../resolve/effects.ts';
import type { Program } from '../resolve/program.ts';
import { externalName, functionCalled, typeDenoted } from '../resolve/types.ts';
import { isDefined, unique } from '../text/collections.ts';
import { type Life, lifeOf } from './connection.ts';
import { isCancellable } from './contexts.ts';
import { isEmptiedByPool } from './pools.ts';
import { outcomesOf } from './section.ts';
import type { LockSite } from './sites.ts';
import { mayFreeElsewhere, type Pairing, type Span } from './spans.ts';
import { isNeverSent } from './unheld.ts';

/** How a connection can go back to its pool with a lock still held. */
export interface Leak {
  readonly why: string;
  readonly life: Life;
  /** The unlocks that reach the connection. */
  readonly unlocks: readonly LockSite[];
  /** Where it goes back without an unlock: calls and method values that give it back, and callbacks that end. */
  readonly exposed: readonly Node[];
  /** Unlocks that are dropped once their context has ended. */
  readonly cancellable: readonly LockSite[];
  /** Unlocks that are sent to the pool instead of the connection. */
  readonly misdirected: readonly LockSite[];
  /** Whether the code seems to mean the lock to outlast the connection's return, so that the leak is all that keeps it. */
  readonly isRelied: boolean;
}

/** `stuck`: the unlock was dropped. `stacked`: the lock was taken twice. `leaked`: the connection has gone back locked. */
type Mode = 'free' | 'held' | 'stuck' | 'stacked' | 'leaked';

interface Return {
  /** The call that gives the connection back, or the callback whose end does. */
  readonly at: Node;
  readonly mode: Mode;
}

/** Whether a lock and an unlock get their keys from two different functions. */
function derivesAnotherKey(program: Program, unlock: LockSite, lock: LockSite): boolean {
  const makerOf = ({ call, keys }: LockSite): Node | undefined => {
    const [fn, input] = [enclosingFunction(call), keys.length === 1 ? keys[0]?.inputs[0] : undefined];
    const node = fn && input && resolved(program, { node: input, frame: new Frame({ fn }) }).node;
    return node?.is('call_expression') ? functionCalled(program, node) : undefined;
  };
  const [a, b] = [makerOf(unlock), makerOf(lock)];
  const leadsTo = (from: Node, to: Node): boolean =>
    callersOf(program, to).callers.some(({ call }) => call.within(from));
  return a !== undefined && b !== undefined && a !== b && !leadsTo(a, b) && !leadsTo(b, a);
}

/** Runs functions, and notes in which state the connection goes back. */
class Watch {
  readonly returns: Return[] = [];
  hasWork = false;
  private readonly machine: Machine<Mode>;

  constructor(
    private readonly program: Program,
    life: Life,
    locks: readonly LockSite[],
    unlocks: readonly LockSite[],
    cancellable: readonly LockSite[],
  ) {
    const acquisitions = life.sources.filter(({ effect }) => effect === 'acquire').map(({ call }) => call);
    const ends = [...life.calls('close', 'detach', 'expose'), ...life.guards];
    const [releases, probes] = [life.calls('release'), life.calls('is-closed')];
    const sites = [...locks, ...unlocks];
    const events = [...ends, ...releases, ...probes, ...acquisitions, ...sites.map(({ call }) => call)];
    const approach = approachTo(program, events);
    const isWork = (call: Node): boolean =>
      !approach.calls.has(call) &&
      !isInert(program, call) &&
      !sites.some(({ query }) => call.within(query.use.expression));
    const worksIn = (step: Node): boolean => !step.is('defer_statement') && callsInSteps([step]).some(isWork);
    this.machine = {
      approach,
      events: new Set(events),
      react: (call, { mode }) => {
        const site = sites.find((each) => each.call === call);
        if (mode === 'leaked') return [{ mode }];
        if (probes.includes(call))
          return [
            { mode: 'free', reply: 'yes' },
            { mode, reply: 'no' },
          ];
        if (releases.includes(call)) {
          this.returns.push({ at: call, mode });
          return [{ mode: mode === 'free' ? mode : 'leaked' }];
        }
        if (!site || ends.includes(call) || site.fn.action === 'unlock-all') {
          if (!site || !cancellable.includes(site)) return [{ mode: 'free', reply: site && 'yes' }];
        }
        if (site.fn.action === 'lock')
          return mode === 'free' ? outcomesOf(site, 'held', mode) : [{ mode: 'stacked', reply: 'yes' }];
        const dropped =
          cancellable.includes(site) && mode === 'held' ? [{ mode: 'stuck', reply: 'failed' } as const] : [];
        return [{ mode: mode === 'stacked' ? mode : 'free', reply: 'yes' }, ...dropped];
      },
      visit: (step, mode) => {
        this.hasWork ||= mode === 'held' && worksIn(step);
        return mode;
      },
      mayPanic: (step, mode) =>
        mode === 'held' &&
        mayPanic(program, step, approach) &&
        maySurvivePanic(program, enclosingFunction(step) ?? step),
    };
  }

  /** A function that returns with the lock held may hand back a closure that finishes the job, which is then run too. */
  run(closure: Closure, mode: Mode, known?: Knowledge): readonly Exit<Mode>[] {
    const { exits } = solve(this.program, this.machine, closure, mode, known);
    for (const exit of exits.filter((each) => each.mode === 'held' && !each.isPanic)) {
      for (const result of exit.results)
        if (isClosure(result) && result.fn !== closure.fn) this.run(result, 'held', exit.known);
    }
    return exits;
  }
}

function lineOf({ call }: LockSite): string {
  return `the unlock on line ${call.line}`;
}

/** Why a lock is still held where its own function, or a caller of that, gives the connection back. */
function whyExposed(exits: readonly Exit<Mode>[], [first]: readonly Return[], unlocks: readonly LockSite[]): string {
  const exit = exits.find(({ mode, isPanic }) => (mode === 'leaked' || mode === 'held') && !isPanic)?.at;
  if (unlocks.length === 0) return 'nothing unlocks it';
  if (first?.mode === 'stacked') return 'it can be locked twice, and is unlocked once';
  if (!exit) return `a panic skips ${lineOf(unlocks[0] as LockSite)}`;
  const isSkipped = exits.some(({ mode, at }) => mode === 'free' && at.start > exit.start);
  return isSkipped && exit.is('return_statement')
    ? `the return on line ${exit.line} skips the unlock`
    : `it is given back on line ${first?.at.line}, before any unlock`;
}

export function leakOf(program: Program, lock: LockSite, span: Span, pairing: Pairing): Leak | undefined {
  const life = lifeOf(program, lock.query.handle.root);
  const releases = life.calls('release');
  const callbacks = life.sources.flatMap(({ effect, callback }) => (effect === 'lend' && callback) || []);
  const home = enclosingFunction(lock.call);
  if (!home || releases.length + callbacks.length === 0 || isEmptiedByPool(program, life, pairing.strays))
    return undefined;

  const candidates = unique([
    ...span.unlocks,
    ...pairing.strays.filter((stray) => mayFreeElsewhere(stray, lock) && !derivesAnotherKey(program, stray, lock)),
    ...[...pairing.spanOf.values()]
      .flatMap(({ unlocks }) => unlocks)
      .filter((other) => life.uses.has(other.query.handle.root) && mayFreeElsewhere(other, lock)),
  ]);
  const isOnConnection = ({ call, query }: LockSite): boolean =>
    life.uses.has(query.handle.root) ||
    lifeOf(program, query.handle.root).sources.some((source) => life.sources.some((own) => own.call === source.call)) ||
    life.guards.includes(call) ||
    (query.route !== 'direct' &&
      query.handle.role !== 'pool' &&
      (span.unlocks.some((own) => own.call === call) || pairing.straysFor(lock).some((own) => own.call === call)));
  const unsent = candidates.find((unlock) => isNeverSent(program, unlock));
  const unlocks = candidates.filter((unlock) => unlock !== unsent && isOnConnection(unlock));
  const misdirected = (unlocks.length > 0 ? span.unlocks : [...span.unlocks, ...pairing.straysFor(lock)]).filter(
    ({ query }) => query.handle.role === 'pool',
  );
  const mayDrop = lock.query.handle.driver?.dropsCancelledCalls;
  const droppable = [...unlocks, ...misdirected].filter((unlock) => mayDrop && isCancellable(program, unlock, lock));
  const watch = new Watch(program, life, span.locks, [...unlocks, ...misdirected], droppable);

  // Each function that gives the connection back and also leads to the lock is followed from its start.
  const { functions } = approachTo(program, [lock.call]);
  const declarationsOf = (nodes: readonly Node[]): Node[] =>
    unique(nodes.map(({ declaration }) => declaration.root).filter(isDefined));
  const owners = declarationsOf(releases).filter((fn) => functions.has(fn) || home.within(fn));
  const outermost = (fn: Node): Node => (functions.has(fn) ? fn : home);
  const exits = owners.flatMap((fn) => watch.run({ fn: outermost(fn) }, 'free'));
  // A method value is taken to be called by the time that its function ends.
  for (const at of releases.filter((release) => !release.is('call_expression') && release.within(home)))
    watch.returns.push(...exits.map(({ mode }) => ({ at, mode })));
  for (const fn of callbacks) {
    const ends = watch.run({ fn }, 'free');
    exits.push(...ends);
    watch.returns.push(...ends.map(({ mode }) => ({ at: fn, mode })));
  }
  const exposed = watch.returns.filter(({ mode }) => mode === 'held' || mode === 'stacked');
  const hasWork = watch.hasWork;
  let why = exposed.length > 0 ? whyExposed(exits, exposed, unlocks) : undefined;

  // Any other function that gives it back may be called with the lock held or not, so only what is wrong either way counts.
  const acquiring = declarationsOf(life.sources.map(({ call }) => call));
  const others = declarationsOf(releases).filter((fn) => !owners.includes(fn));
  const isKept =
    others.length > 0 && watch.run({ fn: home }, 'free').some(({ mode, isPanic }) => mode === 'held' && !isPanic);
  for (const fn of isKept ? others : []) {
    const from = watch.returns.length;
    watch.run({ fn }, 'held');
    const own = watch.returns.slice(from);
    const unlocksHere = unlocks.some(({ call }) => call.within(fn));
    const isNeverFreed = unlocks.length + misdirected.length + life.guards.length === 0 && !acquiring.includes(fn);
    if (isNeverFreed || (unlocksHere && own.every(({ mode }) => mode === 'held'))) {
      exposed.push(...own.filter(({ mode }) => mode === 'held'));
      if (exposed.length > 0)
        why ??= unlocksHere ? `it is given back on line ${own[0]?.at.line}, before any unlock` : 'nothing unlocks it';
    }
  }
  if (isKept && stacks(program, watch, lock, life, unlocks)) {
    const closing = releases.filter((release) => unlocks.some(({ call }) => call.declaration === release.declaration));
    exposed.push(...closing.map((at) => ({ at, mode: 'stacked' as const })));
    why ??= 'each call of this try-lock that succeeds takes the lock once more, and it is unlocked only once';
  }

  const dropsUnseen = (unlock: LockSite): boolean =>
    isKept &&
    watch.run({ fn: enclosingFunction(unlock.call) as Node }, 'held').some(({ mode }) => mode === 'stuck') &&
    !releases.some((release) => release.declaration === unlock.call.declaration);
  const cancellable = watch.returns.some(({ mode }) => mode === 'stuck') ? droppable : droppable.filter(dropsUnseen);
  why =
    (misdirected[0] && `${lineOf(misdirected[0])} is sent to the pool, not to this connection`) ??
    (unsent && why && `${lineOf(unsent)} is only built, and never sent`) ??
    why ??
    (cancellable[0] && `${lineOf(cancellable[0])} is never sent once its context has ended`);
  if (why === undefined) return undefined;

  const answers = resultsOf(home).findIndex(({ type }) => externalName(typeDenoted(program, type)) === 'bool');
  const claimsIt = exits.some(({ mode, results }) => mode === 'leaked' && results[answers] === 'yes');
  const isOwn =
    unlocks.length + misdirected.length === 0 && exposed.some(({ at }) => at.declaration === lock.call.declaration);
  const isRelied = isOwn && (claimsIt || !hasWork || pairing.straysFor(lock).length > 0);
  return { why, life, unlocks, exposed: unique(exposed.map(({ at }) => at)), cancellable, misdirected, isRelied };
}

/**
 * Whether a try-lock on a kept connection can succeed twice, while the only unlock comes with the
 * connection's return. A session counts its holds, so one is then left.
 */
function stacks(program: Program, watch: Watch, lock: LockSite, life: Life, unlocks: readonly LockSite[]): boolean {
  const fn = enclosingFunction(lock.call) as Node;
  const isLastAct = ({ call, fn: { action } }: LockSite): boolean =>
    action === 'unlock' && life.calls('release').some(({ declaration }) => declaration === call.declaration);
  if (!lock.fn.isTry || unlocks.length === 0 || !unlocks.every(isLastAct) || life.guards.length > 0) return false;
  const isStacked = ({ mode }: Exit<Mode>): boolean => mode === 'stacked';
  const stacksAtOnce = watch
    .run({ fn }, 'free')
    .some(
      ({ mode, known, isPanic }) => mode === 'held' && !isPanic && watch.run({ fn }, 'held', known).some(isStacked),
    );
  // It is called twice if a caller can be seen to, or if a library or a loop decides how often.
  const { functions, calls } = approachTo(program, [lock.call]);
  const isRepeated =
    [...functions].some((each) => !callersOf(program, each).isComplete) ||
    [...calls.keys()].some((call) => call !== lock.call && enclosingLoop(call));
  return stacksAtOnce && isRepeated;
}
