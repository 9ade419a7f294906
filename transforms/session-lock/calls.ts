import { calledName } from '../../src/go/syntax.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { pointsToBool } from '../../src/locks/use.ts';
import { requireEditable } from '../../src/rewrite/editable.ts';
import { type Context, refuse } from '../../src/rewrite/fix.ts';
import { LOCK_MENTION } from '../../src/sql/functions.ts';

/* What a lock or unlock call must be like to be rewritten. */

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
