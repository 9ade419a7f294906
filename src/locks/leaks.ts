import { approachTo, callersOf } from '../flow/calls.ts';
import { Frame, resolved } from '../flow/frames.ts';
import type { Exit } from '../flow/solver.ts';
import type { Node } from '../go/node.ts';
import { deferralOf, enclosingFunction, enclosingLoop, resultsOf } from '../go/syntax.ts';
import type { Program } from '../resolve/program.ts';
import { externalName, functionCalled, typeDenoted } from '../resolve/types.ts';
import { isDefined, unique, uniqueBy } from '../text/collections.ts';
import { type Life, lifeOf } from './connection.ts';
import { isCancellable } from './contexts.ts';
import { isEmptiedByPool } from './pools.ts';
import type { LockSite } from './sites.ts';
import { escapes, mayFreeElsewhere, type Pairing, type Span } from './spans.ts';
import { isNeverSent } from './unheld.ts';
import { type Mode, type Return, type Subject, type Watch, type Watched, watchOf } from './watch.ts';

/** How a connection can go back to its pool with a lock still held. */
export interface Leak {
  readonly why: string;
  readonly life: Life;
  /** The unlocks that reach the connection. */
  readonly unlocks: readonly LockSite[];
  /** Where it goes back without an unlock: calls and method values that give it back, and callbacks that end. */
  readonly exposed: readonly Return[];
  /** Unlocks that are dropped once their context has ended. */
  readonly cancellable: readonly LockSite[];
  /** Unlocks that are sent to the pool instead of the connection. */
  readonly misdirected: readonly LockSite[];
  /** An unlock that can run when the connection has gone back already, and so cannot be sent to it. */
  readonly stranded: LockSite | undefined;
  /** Whether the code seems to mean the lock to outlast the connection's return, so that the leak is all that keeps it. */
  readonly isRelied: boolean;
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

/** The unlocks that are meant for a lock: those that reach its connection, and those that go to the pool instead. */
function unlocksFor(
  program: Program,
  lock: LockSite,
  span: Span,
  pairing: Pairing,
  life: Life,
): [reaching: LockSite[], misdirected: LockSite[]] {
  const paired = [...span.unlocks, ...pairing.straysFor(lock)];
  const reaches = (unlock: LockSite): boolean => {
    const { handle, route } = unlock.query;
    const isShared = (): boolean =>
      lifeOf(program, handle.root).sources.some(({ call }) => life.sources.some((own) => own.call === call));
    return (
      life.uses.has(handle.root) ||
      (paired.includes(unlock) && handle.role !== 'pool' && (route !== 'direct' || isShared()))
    );
  };
  const elsewhere = [...life.uses]
    .flatMap((use) => pairing.unlocksOn(use))
    .filter((unlock) => mayFreeElsewhere(unlock, lock));
  const reaching = unique([...paired, ...elsewhere]).filter(
    (unlock) =>
      reaches(unlock) &&
      !isNeverSent(program, unlock) &&
      (span.unlocks.includes(unlock) || !derivesAnotherKey(program, unlock, lock)),
  );
  return [reaching, (reaching.length > 0 ? span.unlocks : paired).filter(({ query }) => query.handle.role === 'pool')];
}

function declarationsOf(nodes: readonly Node[]): Node[] {
  return unique(nodes.map(({ declaration }) => declaration.root).filter(isDefined));
}

function isLocked({ mode }: Return): boolean {
  return mode === 'held' || mode === 'stacked';
}

/** Follows each function that takes the lock, itself or through calls, and also gives the connection back. */
function watchOwners(program: Program, watch: Watch, { call }: LockSite, life: Life): Watched {
  const releases = life.calls('release');
  const [locking, releasing] = [[call], releases].map((calls) => approachTo(program, calls).functions) as [
    ReadonlySet<Node>,
    ReadonlySet<Node>,
  ];
  const home = enclosingFunction(call) as Node;
  const acquirers = declarationsOf([call, ...life.sources.map((source) => source.call)]).filter((fn) =>
    releasing.has(fn),
  );
  const owners = unique([...declarationsOf(releases), ...acquirers]).flatMap((fn) =>
    locking.has(fn) ? fn : home.within(fn) ? home : [],
  );
  const lenders = life.sources.flatMap(({ effect, callback }) => (effect === 'lend' && callback) || []);
  const runs = unique([...owners, ...lenders]).map((fn) => {
    const watched = watch({ fn }, 'free');
    // A lent connection goes back when its callback ends, and a method value is taken to be called by then.
    const atEnd = lenders.includes(fn)
      ? [fn]
      : releases.filter((release) => !release.is('call_expression') && release.within(fn));
    const ended = atEnd.flatMap((at) => watched.exits.map(({ mode }) => ({ at, mode })));
    return { ...watched, returns: [...watched.returns, ...ended] };
  });
  return {
    exits: runs.flatMap(({ exits }) => exits),
    returns: runs.flatMap(({ returns }) => returns),
    hasWork: runs.some(({ hasWork }) => hasWork),
    late: runs.flatMap(({ late }) => late),
    hasLateWork: runs.some(({ hasLateWork }) => hasLateWork),
  };
}

/**
 * For a connection that is kept after the lock's function returns. A function that gives it back may be
 * called with the lock held or without, so only what is wrong either way counts.
 */
function watchKeepers(watch: Watch, lock: LockSite, { life, unlocks }: Subject): Return[] {
  const acquirers = declarationsOf([lock.call, ...life.sources.map(({ call }) => call)]);
  const keepers = declarationsOf([...life.calls('release'), ...unlocks.map(({ call }) => call)]);
  return keepers
    .filter((fn) => fn !== lock.call.declaration.root)
    .flatMap((fn) => {
      const { exits, returns } = watch({ fn }, 'held');
      const isNeverFreed = unlocks.length + life.guards.length === 0 && !acquirers.includes(fn);
      const isTooLate = unlocks.some(({ call }) => call.within(fn)) && returns.every(isLocked);
      const dropped = returns.length > 0 ? returns : exits.map(({ mode }) => ({ at: fn, mode }));
      return [
        ...(isNeverFreed || isTooLate ? returns.filter(isLocked) : []),
        ...dropped.filter(({ mode }) => mode === 'stuck'),
      ];
    });
}

/**
 * Where a kept connection goes back after one unlock, although a try-lock can have succeeded on it many
 * times. A session counts its holds, so the others are left.
 */
function stackedReturns(program: Program, watch: Watch, lock: LockSite, { life, unlocks }: Subject): Return[] {
  const releasesBy = ({ call }: LockSite): Node[] =>
    life.calls('release').filter(({ declaration }) => declaration === call.declaration);
  const isLastAct = (unlock: LockSite): boolean => unlock.fn.action === 'unlock' && releasesBy(unlock).length > 0;
  if (!lock.fn.isTry || !unlocks.every(isLastAct) || life.guards.length > 0) return [];
  const fn = enclosingFunction(lock.call) as Node;
  const locksAgain = ({ mode, known, isPanic }: Exit<Mode>): boolean =>
    mode === 'held' && !isPanic && watch({ fn }, 'held', known).exits.some((again) => again.mode === 'stacked');
  const { functions, calls } = approachTo(program, [lock.call]);
  const isRepeated =
    [...functions].some((each) => !callersOf(program, each).isComplete) ||
    [...calls.keys()].some((call) => call !== lock.call && enclosingLoop(call));
  return isRepeated && watch({ fn }, 'free').exits.some(locksAgain)
    ? unlocks.flatMap(releasesBy).map((at) => ({ at, mode: 'stacked' }))
    : [];
}

function nameOf({ call }: LockSite): string {
  return `the unlock on line ${call.line}`;
}

function whyExposed({ at, mode }: Return, exits: readonly Exit<Mode>[], [unlock]: readonly LockSite[]): string {
  if (!unlock) return 'nothing unlocks it';
  if (mode === 'stacked') return 'it can be locked several times, and is unlocked once';
  const leaking = exits.filter((exit) => exit.mode === 'leaked' || exit.mode === 'held');
  const exit = leaking.find(({ isPanic }) => !isPanic)?.at;
  if (!exit && leaking.length > 0) return `a panic skips ${nameOf(unlock)}`;
  const isEarly =
    exit?.is('return_statement') && exits.some((other) => other.mode === 'free' && other.at.end > exit.end);
  return exit && isEarly
    ? `the return on line ${exit.line} skips the unlock`
    : `it is given back on line ${at.line}, before any unlock`;
}

/** Whether code that never unlocks seems to count on the lock outlasting the connection's return. */
function reliesOnLeak(program: Program, home: Node, { exits, hasWork }: Watched): boolean {
  const answer = resultsOf(home).findIndex(({ type }) => externalName(typeDenoted(program, type)) === 'bool');
  return (
    !hasWork ||
    exits.some(({ mode, results }) => mode !== 'free' && (results[answer] === 'yes' || results[answer] === true))
  );
}

export function leakOf(program: Program, lock: LockSite, span: Span, pairing: Pairing): Leak | undefined {
  const life = lifeOf(program, lock.query.handle.root);
  const home = enclosingFunction(lock.call);
  const goesBack = life.calls('release').length > 0 || life.sources.some(({ effect }) => effect === 'lend');
  if (!home || !goesBack || isEmptiedByPool(program, life, pairing.strays)) return undefined;

  const [reaching, misdirected] = unlocksFor(program, lock, span, pairing, life);
  const unlocks = [...reaching, ...misdirected];
  const droppable = unlocks.filter(
    (unlock) => lock.query.handle.driver?.dropsCancelledCalls && isCancellable(program, unlock, lock),
  );
  const subject = { life, locks: span.locks, unlocks, droppable };
  const watch = watchOf(program, subject);
  const owned = watchOwners(program, watch, lock, life);
  const isKept =
    watch({ fn: home }, 'free').exits.some(({ mode, isPanic }) => mode === 'held' && !isPanic) &&
    !life.sources.some(({ effect }) => effect === 'lend');
  const kept = isKept ? [...watchKeepers(watch, lock, subject), ...stackedReturns(program, watch, lock, subject)] : [];
  // Where an owner is seen to use the unlock, the owner's handling of its failure counts.
  const isOwned = owned.returns.some(({ at }) => at.declaration !== lock.call.declaration);
  // An unlock in a closure that outlives the function comes too late if the function gives the connection back.
  const deferredReleases = life.calls('release').filter((call) => deferralOf(call) && enclosingFunction(call) === home);
  const outliving = escapes(span) && deferredReleases.length > 0 ? span.unlocks : [];
  const exposed = uniqueBy(
    [
      ...[...owned.returns, ...kept].filter(isLocked),
      ...(outliving.length > 0 ? deferredReleases.map((at): Return => ({ at, mode: 'held' })) : []),
    ],
    ({ at, via = at }) => via,
  );
  const late = unique([
    ...owned.late,
    ...(isKept ? declarationsOf(misdirected.map(({ call }) => call)).flatMap((fn) => watch({ fn }, 'held').late) : []),
  ]);
  const cancellable = [...owned.returns, ...(isOwned ? [] : kept)].some(({ mode }) => mode === 'stuck')
    ? droppable
    : [];

  const unsent = exposed[0] && span.unlocks.find((unlock) => isNeverSent(program, unlock));
  const why =
    (misdirected[0] && `${nameOf(misdirected[0])} is sent to the pool, not to this connection`) ??
    (unsent && `${nameOf(unsent)} is only built, and never sent`) ??
    (exposed[0] && whyExposed(exposed[0], owned.exits, unlocks)) ??
    (cancellable[0] && `${nameOf(cancellable[0])} is never sent once its context has ended`);
  if (why === undefined) return undefined;
  const isOwn = unlocks.length === 0 && exposed.some(({ at, via = at }) => via.declaration === lock.call.declaration);
  const isRelied =
    (late.length > 0 && owned.hasLateWork) ||
    (isOwn && (pairing.straysFor(lock).length > 0 || reliesOnLeak(program, home, owned)));
  return {
    why,
    life,
    unlocks: reaching,
    exposed,
    cancellable,
    misdirected,
    stranded: outliving[0] ?? misdirected.find((unlock) => late.includes(unlock)),
    isRelied,
  };
}
