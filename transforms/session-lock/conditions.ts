import { approachTo, startsGoroutine } from '../../src/flow/calls.ts';
import { stringValue } from '../../src/go/literals.ts';
import type { Node } from '../../src/go/node.ts';
import { Obstacle } from '../../src/go/obstacle.ts';
import { calledName, calleeOf, enclosingLoop, targetsOf } from '../../src/go/syntax.ts';
import type { Lapse } from '../../src/locks/custody.ts';
import { workIn } from '../../src/locks/section.ts';
import { literalNear, sessionSettingsNear } from '../../src/locks/session-state.ts';
import { descentUnder, escapes, firstLock, isPerIteration, type Span } from '../../src/locks/spans.ts';
import { effectOf } from '../../src/resolve/effects.ts';
import { calleesOf } from '../../src/resolve/origins.ts';
import { qualifiedName } from '../../src/resolve/packages.ts';
import { openingsOf } from '../../src/resolve/pool-size.ts';
import { referentOf } from '../../src/resolve/types.ts';
import { type Context, refuse } from '../../src/rewrite/fix.ts';
import { type Condition, unproved } from '../../src/rewrite/proofs.ts';
import { unique } from '../../src/text/collections.ts';
import { LEADER } from './calls.ts';
import { drainsForeignChannel, isEndless, parks } from './lease-loops.ts';
import { isNotReentered, isNotReenteredOutOfSight, isNotTakenBySchema, isTakenInOneOrder } from './reentry.ts';

/*
 * When a lock on a pool can move to a transaction of its own. The new connection comes from beside the
 * pool, so nothing depends on the pool's size or on its other users. What changes is that the lock has a
 * session to itself. docs/safety.md lists these conditions for users.
 */

/** gorm has one type for a pool and a transaction, so where the value comes from must be seen. */
export const isSeenToBeAPool: Condition<Span> = (_, span) => {
  const { untraced } = firstLock(span).query.handle;
  const reason =
    'this handle cannot be traced to a pool, and may be a transaction, in which the lock would last until that ends';
  return untraced ? [new Obstacle(untraced, reason, 'Check that it is never a transaction here.')] : [];
};

/** A query for the session's own locks would go to another session than the one that has the lock. */
const isNotLookedUpBySession: Condition<Span> = ({ program }, span) => {
  const literal = literalNear(program, firstLock(span), 'pg_backend_pid');
  const reason = 'this query asks about the session that runs it, which would no longer be the one that has the lock';
  return literal && stringValue(literal).includes('pg_locks')
    ? [new Obstacle(literal, reason, 'Drop the check: argus.OnLost is told if the lock is lost.')]
    : [];
};

/** Where keys vary, only so many locks are held at once. That only delays the others if each holder finishes. */
const isNotHeldByManyForGood: Condition<Span> = ({ program, analysis }, span) => {
  const { keys, fn } = firstLock(span);
  if (!fn.shared && keys.every(({ isConstant }) => isConstant)) return [];
  const steps = analysis.pairing.stepsUnder(span);
  const locking = [...approachTo(program, [firstLock(span).call]).calls.keys()];
  const isUnderLock = (loop: Node): boolean => !locking.some((call) => call.within(loop));
  const loops = [...steps].flatMap((step) => (step.is('for_statement') ? step : (enclosingLoop(step) ?? [])));
  const called = workIn(program, { steps })
    .filter((call) => !startsGoroutine(program, call))
    .flatMap((call) => calleesOf(program, call).functions)
    .flatMap((callee) => callee.list('body').filter((statement) => statement.is('for_statement')));
  const lasting =
    [...unique(loops).filter(isUnderLock), ...called].find(
      (loop) => drainsForeignChannel(program, loop) || isEndless(program, loop, () => true),
    ) ?? [...steps].find((step) => parks(program, step));
  const reason =
    'this can hold the lock for good, and beyond argus.MaxLocks (32) such holders the others would wait for ever';
  return lasting ? [new Obstacle(lasting, reason, 'Set argus.MaxLocks above the number of holders.')] : [];
};

/** A program with one caller at a time gets the same session from its pool each time, and may rely on that. */
export const hasNoSessionState: Condition<Span> = ({ program }, span) => {
  const lock = firstLock(span);
  // pgx connects beside the pool, so its work keeps its session, and only the lock statement's own timeout is lost.
  const isBeside = lock.query.handle.driver?.support.closure !== undefined;
  const setting = sessionSettingsNear(program, lock).find(({ what }) => !isBeside || /lock_timeout/i.test(what));
  const reason = `${setting?.what} on a pool stays in one session, which the lock and the work would no longer be sure to share`;
  return setting
    ? [
        new Obstacle(
          setting.call,
          reason,
          'Set it in the connection string, or do all of this on one acquired connection.',
        ),
      ]
    : [];
};

/** gorm's dbresolver may send the statement to another server than the one that the lock transaction begins on. */
const isNotRouted: Condition<Span> = ({ program }, span) => {
  const { call, query } = firstLock(span);
  const isRouted =
    query.handle.driver?.name === 'gorm' && program.moduleOf(call.file)?.requires.has('gorm.io/plugin/dbresolver');
  const reason =
    'the module uses dbresolver, which may send this statement to another server than the one that the fix locks on';
  return isRouted
    ? [new Obstacle(call, reason, 'Check that the lock goes to the server that gorm.Open was given.')]
    : [];
};

/** Where the pool has a limit that the generated package cannot raise, one connection is all that it can keep free. */
const fitsUnderHiddenLimit: Condition<Span> = ({ program, analysis }, span) => {
  const { call, query } = firstLock(span);
  const borrows = openingsOf(program, query.handle.root).sources.some(
    (source) =>
      source.is('call_expression') &&
      /\/stdlib\.OpenDBFromPool$|\/pgxpool\.New2$/.test(qualifiedName(program, calleeOf(source)) ?? ''),
  );
  if (!borrows && program.scan.configs.at(call.file.dir).pooler === undefined) return [];
  const { calls, unknown } = descentUnder(program, analysis.pairing, span);
  const onPool = calls.filter(
    (each) => effectOf(program, each)?.handle.role === 'pool' && !span.unlocks.some((unlock) => unlock.call === each),
  );
  const keepsConnection = (each: Node): boolean => {
    const { effect, handle } = effectOf(program, each) ?? {};
    return (
      effect !== 'query' ||
      (targetsOf(each).length > 1 && handle?.driver?.queries[calledName(each)]?.returnsRows === true)
    );
  };
  const at =
    analysis.nestsOf(span)[0]?.through ?? (onPool.length > 1 ? onPool.find(keepsConnection) : undefined) ?? unknown;
  const reason = 'the lock takes one of a limited number of connections here, and this may need two more at once';
  return at ? [new Obstacle(at, reason, 'Check that the pool has room for the locks and for their work.')] : [];
};

const isFollowedToItsEnd: Condition<Span> = (_, { section: { unknown } }) =>
  unknown ? [caveatFor({ how: 'unknown', at: unknown })] : [];

/** What every form that uses a lock transaction must prove. */
export function commonCaveats(context: Context, span: Span): Obstacle[] {
  return unproved(
    [
      isSeenToBeAPool,
      isNotReentered,
      isNotReenteredOutOfSight,
      isTakenInOneOrder,
      isNotTakenBySchema,
      hasNoSessionState,
      isNotLookedUpBySession,
      isNotHeldByManyForGood,
      isNotRouted,
      fitsUnderHiddenLimit,
      isFollowedToItsEnd,
    ],
    context,
    span,
  );
}

const LAPSES: Record<Lapse['how'], string> = {
  retaken: 'this call can be made again with the lock held, and would then wait or be refused',
  forgotten: 'a path through here ends with no unlock of the same pool and key, so the next caller would wait for ever',
  panic: 'the unlock is not deferred, so after a panic here that is recovered the next caller would wait for ever',
  unheld: "this unlock can run without the lock, and would free another caller's",
  unseen: 'this function returns with the lock held, and its callers cannot all be seen to unlock it',
  unknown: 'the paths through here are too many, or recursive, so they could not all be followed',
};

function caveatFor({ how, at }: Lapse): Obstacle {
  return new Obstacle(
    at,
    LAPSES[how],
    'Check that every holder unlocks, that no one else does, and that a holder never locks again.',
  );
}

/** For a lock that outlives its function: each caller that gets it frees it once, or holds it until the program ends. */
export const isFreedByItsHolder: Condition<Span> = ({ analysis }, span) =>
  analysis.pairing.custodyOf(span).lapses.slice(0, 1).map(caveatFor);

const isHeldOnceAtATime: Condition<Span> = ({ program }, span) => {
  const { call, fn, keys } = firstLock(span);
  if (!span.section.retaken || (isPerIteration(span) && span.locks.length === 1)) return [];
  const loop = enclosingLoop(call);
  const names = keys.flatMap(({ inputs }) => inputs.flatMap((input) => input.find('identifier')));
  const varies = loop && names.some((name) => referentOf(program, name)?.within(loop));
  if (!varies && (fn.isTry || !loop))
    refuse(call, 'the lock is taken again while it is held, as a leader renews its claim', LEADER);
  const reason =
    'locks pile up in this loop; they would share one transaction, and the first unlock would free them all';
  return [new Obstacle(call, reason, 'Check that none of them must outlast the others.')];
};

/** The fix frees the lock when the function ends, unless the unlock is in a closure that outlives it. */
const endsWithItsUnlock: Condition<Span> = (context, span) => {
  if (escapes(span)) {
    // A caller that is not at hand is taken to call the function that it is given for that.
    const isReturned = span.triggers.every(({ when }) => when !== 'stored');
    // The fix adds a release to this function's own paths that lack one, and a second release does nothing.
    const isMended = ({ how, at }: Lapse): boolean =>
      how === 'unheld' ||
      (how === 'unseen' && at === span.fn && isReturned) ||
      (how === 'forgotten' && span.section.leaks.includes(at));
    return context.analysis.pairing
      .custodyOf(span)
      .lapses.filter((lapse) => !isMended(lapse))
      .slice(0, 1)
      .map(caveatFor);
  }
  const unlock = span.conditionalUnlock;
  const reason = 'the deferred unlock is conditional, and the fix always frees the lock when the function ends';
  return unlock ? [new Obstacle(unlock, reason, 'Check that the lock is never meant to outlive the function.')] : [];
};

/** What the forms that keep the lock transaction in a local variable must prove as well. */
export function spanCaveats(context: Context, span: Span): Obstacle[] {
  return unproved([isHeldOnceAtATime, endsWithItsUnlock], context, span);
}
