import { approachTo, callersOf, startsGoroutine } from '../flow/calls.ts';
import { solve } from '../flow/solver.ts';
import type { Node } from '../go/node.ts';
import type { Obstacle } from '../go/obstacle.ts';
import {
  argumentsOf,
  asParameter,
  calledName,
  calleeOf,
  enclosingFunction,
  enclosingLoop,
  receiverOf,
  resultsOf,
} from '../go/syntax.ts';
import { isLibraryFunction } from '../resolve/audience.ts';
import { effectOf } from '../resolve/effects.ts';
import { argumentFor, callsOf, readsOf } from '../resolve/forward.ts';
import { handleOf } from '../resolve/handles.ts';
import { originsOf } from '../resolve/origins.ts';
import { qualifiedName } from '../resolve/packages.ts';
import { isPoolOfOne } from '../resolve/pool-size.ts';
import type { Program } from '../resolve/program.ts';
import { externalName, referentOf, typeDenoted } from '../resolve/types.ts';
import { writesTo } from '../resolve/writes.ts';
import { birthOf, lifeOf } from './connection.ts';
import { type Leak, leakOf } from './leaks.ts';
import { outcomesOf, workIn } from './section.ts';
import { sqlSentBy } from './session-state.ts';
import type { LockSite } from './sites.ts';
import type { Pairing, Span } from './spans.ts';
import { whyUnheld } from './unheld.ts';

/** How long a lock is really held, or for an unlock, whether it reaches its lock. */
export type Verdict = { readonly why: string; readonly lock?: LockSite } & (
  | { readonly state: 'sound' }
  /** A session lock, or an unlock, whose session the code does not control. */
  | { readonly state: 'uncontrolled' }
  /** A transaction lock whose transaction ends before the work. */
  | { readonly state: 'momentary' }
  | { readonly state: 'leaked'; readonly leak: Leak }
  | { readonly state: 'unheld'; readonly cause: Obstacle }
);

const fine = (why: string): Verdict => ({ state: 'sound', why });
const report = (why: string): Verdict => ({ state: 'uncontrolled', why });

/** Whether a transaction runs on a connection that the code holds for longer, so that its session lock is that connection's. */
function isOnHeldConnection(program: Program, site: LockSite, span: Span, pairing: Pairing): boolean {
  const { sources, isComplete, calls, uses } = lifeOf(program, site.query.handle.root);
  const roles = sources.map(({ handle }) => handle.role);
  if (isComplete && roles.length > 0 && roles.every((role) => role === 'dedicated')) return true;
  const unlocks = [...span.unlocks, ...pairing.straysFor(site)];
  // A transaction that nothing ends keeps its connection for the unlock.
  if (
    calls('end').length === 0 &&
    isComplete &&
    sources.every(({ callback }) => !callback) &&
    unlocks.some(({ query }) => uses.has(query.handle.root))
  )
    return true;
  return !roles.includes('pool') && unlocks.some(({ query }) => /^(?:conn|dedicated)$/.test(query.handle.role));
}

/** Whether several goroutines at once can be seen to run a function that locks and unlocks. */
function isRunConcurrently(program: Program, { call }: LockSite, span: Span): boolean {
  if (span.unlocks.length === 0 || span.section.leaks.length > 0) return false;
  const spawns = [...approachTo(program, [call]).calls.keys()].filter((each) => startsGoroutine(program, each));
  const { sources } = originsOf(program, span.locks[0]?.query.handle.root ?? call, () => undefined);
  const isShared = (spawn: Node): boolean =>
    !sources.some((opening) => approachTo(program, [opening]).calls.has(spawn));
  return spawns.some((spawn) => enclosingLoop(spawn) && isShared(spawn));
}

/** Whether the context of a call to the program's own wrapper has been given a connection, for the wrapper to use. */
function carriesConnection(program: Program, { call }: LockSite): boolean {
  const [context] = argumentsOf(call);
  const isStoring = (node: Node): boolean =>
    node.is('call_expression') && qualifiedName(program, calleeOf(node)) === 'context.WithValue';
  if (!context || !referentOf(program, calleeOf(call))) return false;
  // Only a context that this function has just been given counts; what its callers pass varies.
  const declared = referentOf(program, context);
  const given = (declared ? writesTo(program, declared) : []).flatMap(({ at, value }) =>
    at.end < call.start && value?.result === 0 ? value.node : [],
  );
  const sources = given.flatMap((value) => originsOf(program, value, (node) => isStoring(node) || undefined).sources);
  return sources
    .filter(isStoring)
    .some((storing) => handleOf(program, argumentsOf(storing)[2] ?? storing, 'Exec').role === 'conn');
}

function isNeverCalled(program: Program, { call }: LockSite): boolean {
  const fn = call.file.generated ? enclosingFunction(call) : undefined;
  return fn !== undefined && callersOf(program, fn).callers.length === 0 && !isLibraryFunction(program, fn);
}

function judgeSessionLock(program: Program, site: LockSite, span: Span, pairing: Pairing): Verdict {
  const { name } = site.fn;
  if (span.unlocks.some(({ call, at }) => call === site.call && at > site.at) && !site.query.varies)
    return fine('the same statement unlocks it');
  const isInDoubt = site.query.handle.role === 'mixed' || site.query.handle.role === 'unknown';
  if (isInDoubt && carriesConnection(program, site)) return fine('its context carries one acquired connection');
  if (isInDoubt && isNeverCalled(program, site)) return fine('nothing calls this generated query');
  switch (site.query.handle.role) {
    case 'pool':
      if (isPoolOfOne(program, site.query.handle.root))
        return isRunConcurrently(program, site, span)
          ? report(`${name} on a pool of one connection: goroutines share its session, so all of them get the lock`)
          : fine('the pool has one connection, so every call shares a session');
      return report(`${name} on a pool: the lock stays with one pooled connection, and the unlock may go to another`);
    case 'mixed':
      return report(`${name} on a handle that can be a pool, where the unlock may go to another connection`);
    case 'unknown':
      return report(`${name} on a handle of unknown type: on a pool, the unlock may go to another connection`);
    case 'tx':
      if (isOnHeldConnection(program, site, span, pairing))
        return fine('the transaction runs on a connection that is held for the lock');
      return report(`${name} in a transaction: the lock outlives it, and can go back to the pool with the connection`);
    case 'dedicated':
    case 'conn': {
      const { sources } = lifeOf(program, site.query.handle.root);
      const borrowed = sources.find(({ effect, handle }) => effect === 'begin' && handle.role === 'pool');
      if (borrowed && span.unlocks.length === 0)
        return report(`${name} on the connection of a pool's transaction, which goes back to the pool locked`);
      if (
        site.query.handle.role === 'dedicated' &&
        !sources.some(({ effect }) => effect === 'acquire' || effect === 'lend')
      )
        return fine('it is held on a dedicated connection');
      const leak = leakOf(program, site, span, pairing);
      if (!leak) return fine('it is held on one acquired connection');
      const message = `the connection can go back to the pool locked: ${leak.why}`;
      return { state: 'leaked', why: message, leak };
    }
  }
}

/** Whether the handle is a parameter for which some caller passes a pool. */
function isGivenPool(program: Program, { call, query }: LockSite): boolean {
  const fn = enclosingFunction(call);
  return (fn ? callsOf(program, fn).direct : []).some((caller) => {
    const argument = argumentFor(program, query.handle.root, caller);
    const given = argument && handleOf(program, argument, calledName(call));
    return given?.role === 'pool' && !given.assumed;
  });
}

/** Whether the code may have opened a transaction on the lock's connection, by method or by `BEGIN`. */
function mayBeInTransaction(program: Program, { call, query }: LockSite): boolean {
  const declared = referentOf(program, query.handle.root);
  if (!declared || declared.declaration !== call.declaration) return true;
  const owner = asParameter(declared)?.fn;
  const isLent = (): boolean =>
    birthOf(program, query.handle.root).sources.some(({ effect, callback }) => effect === 'lend' && callback === owner);
  if (owner && !isLent()) return true;
  return readsOf(program, declared).some((read) => {
    const use = read.parent?.parent;
    if (read.start >= call.start) return false;
    if (!use?.is('call_expression') || receiverOf(use) !== read) return true;
    return (
      effectOf(program, use)?.effect === 'begin' ||
      sqlSentBy(program, use).some(({ transaction }) => transaction.includes('begin'))
    );
  });
}

/** For a try-lock after which its function does no work: the bool that the function returns when it has got the lock. */
function answerOfIdleTry(
  program: Program,
  site: LockSite,
  { fn, section }: Span,
  ends: readonly Node[] = [],
): boolean | undefined {
  const position = fn ? resultsOf(fn).findIndex(({ type }) => externalName(typeDenoted(program, type)) === 'bool') : -1;
  if (!fn || position < 0 || !site.fn.isTry || workIn(program, section).some((call) => !ends.includes(call)))
    return undefined;
  const approach = { functions: new Set<Node>(), callees: new Map() };
  const { exits } = solve(
    program,
    { approach, events: new Set([site.call]), react: () => outcomesOf(site, 'held', 'free') },
    { fn },
    'free',
  );
  const answers = new Set(
    exits
      .filter(({ mode }) => mode === 'held')
      .map(({ results }) => (results[position] === 'yes' ? true : results[position])),
  );
  return answers.has(true) || (answers.size === 1 && answers.has(false) ? false : undefined);
}

/** Whether a function begins a transaction, ends it again, and then tells its caller that it has the lock. */
export function endsBeforeItsAnswer(program: Program, site: LockSite, span: Span): boolean {
  const { fn } = span;
  if (!fn || !site.fn.isTry || site.query.statement.doesWork) return false;
  const life = lifeOf(program, site.query.handle.root);
  const ends = life.calls('end');
  const isOwn =
    life.isComplete && life.sources.length > 0 && [...life.uses].every((use) => enclosingFunction(use) === fn);
  return (
    isOwn &&
    ends.some((end) => end.parent?.is('defer_statement')) &&
    answerOfIdleTry(program, site, span, ends) === true
  );
}

function judgeTransactionLock(program: Program, site: LockSite, span: Span): Verdict {
  const { handle, statement, route } = site.query;
  if (handle.role === 'tx' && endsBeforeItsAnswer(program, site, span))
    return {
      state: 'momentary',
      why: `${site.fn.name} in a transaction that ends before the caller hears the answer, so it guards nothing`,
    };
  if (handle.role === 'tx') return fine('it is a transaction lock in a transaction');
  if (statement.doesWork) return fine('the work is in the same SQL as the lock');
  if (route === 'batch') return fine('a batch runs in one transaction');
  const isBare =
    handle.role === 'pool'
      ? !handle.assumed
      : handle.role === 'mixed'
        ? isGivenPool(program, site)
        : /^(?:conn|dedicated)$/.test(handle.role) && !mayBeInTransaction(program, site);
  if (!isBare || (route === 'prepared' && !site.query.method))
    return fine('it is a transaction lock, on a handle that may be in a transaction');
  if (answerOfIdleTry(program, site, span) === false) return fine('it only asks whether the lock is busy');
  const message = `${site.fn.name} outside a transaction: the lock ends with this statement and guards nothing`;
  return { state: 'momentary', why: message };
}

export function judgeLock(program: Program, site: LockSite, pairing: Pairing): Verdict {
  const span = pairing.spanOf.get(site) as Span;
  const cause = whyUnheld(program, site, span);
  if (cause) {
    const message = `${site.fn.name} is not held while the work runs, so it guards nothing`;
    return { state: 'unheld', why: message, cause };
  }
  return site.fn.scope === 'session'
    ? judgeSessionLock(program, site, span, pairing)
    : judgeTransactionLock(program, site, span);
}

export function judgeLoneUnlock(program: Program, site: LockSite): Verdict {
  if (site.query.handle.role !== 'pool' || isPoolOfOne(program, site.query.handle.root))
    return fine('it is an unlock that is not sent to a pool of several connections');
  return report(`${site.fn.name} on a pool, with no lock of the same key and mode to pair with`);
}
