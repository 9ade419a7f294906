import { mayBeSame } from '../../src/detect/keys.ts';
import { takenBefore } from '../../src/detect/leaks.ts';
import { borrowersOf, type Nest } from '../../src/detect/nesting.ts';
import { callsIn } from '../../src/detect/section.ts';
import type { LockSite } from '../../src/detect/sites.ts';
import { conditionalUnlock, isPerIteration, type Span } from '../../src/detect/spans.ts';
import { pointsToBool } from '../../src/detect/use.ts';
import { Obstacle } from '../../src/go/obstacle.ts';
import { calledName, compact, deferralOf, enclosingLoop, receiverOf } from '../../src/go/syntax.ts';
import { limitOfOne } from '../../src/resolve/pool-size.ts';
import { referentOf } from '../../src/resolve/types.ts';
import { requireEditable } from '../../src/rewrite/editable.ts';
import { type Context, refuse } from '../../src/rewrite/fix.ts';
import { LOCK_MENTION } from '../../src/sql/functions.ts';

/*
 * When a pooled lock may move to a lock transaction. Each check refuses, or returns what a person
 * must judge, or finds nothing.
 */

export const OWN_CONNECTION =
  'Take one connection for the lock (pool.Acquire or db.Conn), lock and unlock on it, and destroy it if the unlock fails.';
export const LEADER =
  'Hold the lock on a dedicated connection (pgx.Connect, or db.Conn kept for good), take it once, and stop the work when that connection fails.';
const ALONE =
  'Send the lock function alone, as `SELECT pg_advisory_lock($1)`, straight to the pool; then run argus again.';

const ROUTES = {
  prepared: 'it is a prepared statement, which runs on any connection of the pool',
  batch: 'it is queued in a batch',
  indirect: 'it is sent through a helper or another library',
} as const;

/** A lock or unlock must be a statement of its own, on a pool that generated code can name. */
export function requirePlainCall({ program }: Context, { call, query }: LockSite): void {
  const { route, handle, statement } = query;
  if (query.varies) refuse(query.sql, 'the SQL differs from one path to another', ALONE);
  if (route === 'generated') requireEditable(program, call, query.sql.file);
  else if (route !== 'direct') refuse(call, ROUTES[route], ALONE);
  if (statement.calls.length > 1 || (statement.shape !== 'plain' && statement.shape !== 'locks-only')) {
    refuse(call, 'the statement does more than call the lock function', ALONE);
  }
  if (handle.role === 'pool' && !handle.access)
    refuse(call, 'the pool is behind a wrapper that hides it', OWN_CONNECTION);
}

export function requireMovableLock(context: Context, site: LockSite): void {
  const { call, query, fn } = site;
  requirePlainCall(context, site);
  if (!query.method?.onLockTx)
    refuse(
      call,
      `the lock transaction has no ${calledName(call)} method`,
      'Use Exec, or QueryRow and Scan; then run argus again.',
    );
  if (fn.isTry && query.statement.shape !== 'plain') refuse(call, "the SQL reshapes the try-lock's answer", ALONE);
  if (/\bPrepareStmt\b/.test(call.text))
    refuse(
      call,
      'the call turns on PrepareStmt, whose statements run anywhere in the pool',
      'Leave that option out here.',
    );
  requireUnnamedColumn(context, site);
}

/** Renaming the function renames its result column. */
export function requireUnnamedColumn({ program }: Context, { call, query }: LockSite): void {
  const { into } = query.use;
  const scansByName =
    into &&
    !/^(?:database\/sql|pgx)/.test(query.handle.driver?.name ?? '') &&
    !/Row/.test(query.use.expression.text) &&
    !pointsToBool(program, into);
  const isRepeated =
    [...query.text.value.matchAll(LOCK_MENTION)].length > query.statement.calls.length &&
    /\bfrom\b/i.test(query.text.value);
  if ((scansByName && query.statement.unaliased) || isRepeated) {
    refuse(
      call,
      "the result is read by its column's name, which changes with the function",
      'Name the column with AS, or scan it into a bool; then run argus again.',
    );
  }
}

function judgeNest(span: Span, { outer, inner, through }: Nest): Obstacle[] {
  const held = outer.locks[0] as LockSite;
  if (through === inner.call && outer.locks.includes(inner)) return [];
  const place = ({ call }: LockSite): string => `${call.declaration.names[0]} (line ${call.line})`;
  const flatten = 'Take the lock once, at the outer level, or take both locks on one acquired connection.';
  const isPooled = inner.query.handle.role === 'pool';
  const isSame =
    mayBeSame(held.keys, inner.keys) &&
    (isPooled || [...held.keys, ...inner.keys].every(({ isConstant }) => isConstant));
  if (isSame) {
    const reason =
      outer === span
        ? `this call can take the same lock again, in ${place(inner)}`
        : `the same lock can be held already, by ${place(held)}`;
    refuse(through, `${reason}; a session may do that, but two transactions would wait for each other`, flatten);
  }
  if (outer !== span) return [];
  const hasOneHolder = !held.fn.shared && held.keys.every(({ isConstant }) => isConstant);
  const reason = `this call takes another lock, in ${place(inner)}`;
  if (isPooled && !hasOneHolder)
    refuse(through, `${reason}; holders of the outer lock could use up the pool and wait for each other`, flatten);
  return [
    new Obstacle(
      through,
      `${reason}, and PostgreSQL cannot see a deadlock across the two connections`,
      'Check that the keys differ, that they are always taken in this order, and that the pool has a connection for each lock and one for the work.',
    ),
  ];
}

function nesting({ analysis }: Context, span: Span): Obstacle[] {
  return analysis.nestsOf(span).flatMap((nest) => judgeNest(span, nest));
}

function poolOfOne({ program }: Context, { locks }: Span): Obstacle[] {
  const limit = limitOfOne(program, (locks[0] as LockSite).query.handle.root);
  return limit
    ? [
        new Obstacle(
          limit.at,
          'the pool may be limited to one connection here, and a lock transaction needs a second',
          'Check that the pool has at least two connections wherever this lock is taken.',
        ),
      ]
    : [];
}

function holdsConnection({ program }: Context, { locks }: Span): Obstacle[] {
  const taken = locks.map((lock) => takenBefore(program, lock)).find(Boolean);
  return taken
    ? [
        new Obstacle(
          taken.variable,
          'each caller holds this connection while it waits for the lock, so enough callers use up the pool',
          'Take the lock first, or take a transaction lock in that transaction.',
        ),
      ]
    : [];
}

function closesPool(_: Context, { locks, section }: Span): Obstacle[] {
  const pool = compact((locks[0] as LockSite).query.handle.root);
  const close = callsIn(section).find(
    (call) => calledName(call) === 'Close' && !deferralOf(call) && compact(receiverOf(call) ?? call) === pool,
  );
  return close
    ? refuse(
        close,
        'the pool is closed under the lock, and Close waits for the connection that holds it',
        'Unlock before closing the pool.',
      )
    : [];
}

/** What any form of the fix must ask. */
export function commonCaveats(context: Context, span: Span): Obstacle[] {
  return [nesting, poolOfOne, holdsConnection, closesPool].flatMap((check) => check(context, span));
}

function retaken({ program }: Context, span: Span): Obstacle[] {
  const { call, fn, keys } = span.locks[0] as LockSite;
  if (!span.section.retaken || (isPerIteration(span) && span.locks.length === 1)) return [];
  const loop = enclosingLoop(call);
  const names = keys.flatMap(({ inputs }) => inputs.flatMap((input) => input.find('identifier')));
  const varies = loop && names.some((name) => referentOf(program, name)?.within(loop));
  if (!varies && (fn.isTry || !loop))
    refuse(call, 'the lock is taken again while it is held, as a leader renews its claim', LEADER);
  return [
    new Obstacle(
      call,
      'locks pile up in this loop; they would share one transaction, and the first unlock would free them all',
      'Check that none of them must outlast the others.',
    ),
  ];
}

function outlivesFunction({ program }: Context, span: Span): Obstacle[] {
  const release =
    'Check that it is always called: the lock keeps a connection until then, and pgxpool.Close waits for it.';
  const stored = span.triggers.find(({ when }) => when === 'stored');
  if (stored)
    return [
      new Obstacle(
        stored.step,
        'the unlock runs later, from a closure or goroutine that outlives this function',
        release,
      ),
    ];
  const careless = borrowersOf(program, span).find(({ triggers }) => triggers.length === 0);
  if (careless) return [new Obstacle(careless.call, 'this caller never calls the release function', release)];
  const unlock = span.triggers.some(({ when }) => when === 'returned') ? undefined : conditionalUnlock(span);
  return unlock
    ? [
        new Obstacle(
          unlock,
          'the deferred unlock is conditional, and the fix always frees the lock when the function ends',
          'Check that the lock is never meant to outlive the function.',
        ),
      ]
    : [];
}

/** What the forms that free the lock within one function must ask as well. */
export function spanCaveats(context: Context, span: Span): Obstacle[] {
  return [retaken, outlivesFunction].flatMap((check) => check(context, span));
}
