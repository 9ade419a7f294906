import { queryMethod } from '../../src/drivers/lookup.ts';
import { calledName, enclosingStatement, receiverOf, selectionFrom, targetsOf } from '../../src/go/syntax.ts';
import { relayOf } from '../../src/locks/generated.ts';
import type { Query } from '../../src/locks/queries.ts';
import { modifiersOn } from '../../src/locks/relays.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { pointsToBool } from '../../src/locks/use.ts';
import type { Program } from '../../src/resolve/program.ts';
import { referencesTo } from '../../src/resolve/references.ts';
import { textsOf } from '../../src/resolve/strings.ts';
import { referentOf } from '../../src/resolve/types.ts';
import { type Context, refuse } from '../../src/rewrite/fix.ts';
import { lockFunction } from '../../src/sql/functions.ts';
import { scanSql } from '../../src/sql/parser.ts';
import { library } from '../../src/support/library.ts';
import { poolOf } from './behind.ts';
import { comesNext, dropsAnswer, isDropped, readsOneRow } from './results.ts';

/* What a lock or unlock call must be like to be rewritten. */

export const OWN_CONNECTION =
  'Take one connection for the lock (pool.Acquire or db.Conn), lock and unlock on it, and destroy it if the unlock fails.';
export const LEADER =
  'Hold the lock on a connection of its own, take it once, and stop the work when that connection fails, as argus.Lead does.';
const ALONE =
  'Send the lock function alone, as `SELECT pg_advisory_lock($1)`, straight to the pool; then run argus again.';

/** A lock or unlock must be a statement of its own, on a pool that generated code can name. */
export function requirePlainCall({ program, analysis }: Context, site: LockSite): void {
  const { call, query, fn } = site;
  const { route, statement } = query;
  if (query.varies) {
    const alike = analysis.sites.filter((other) => other.call === call && other.fn.action === fn.action);
    if (!textsOf(program, query.sql).every(({ value }) => alike.some((other) => other.query.text.value === value)))
      refuse(
        query.sql,
        'on another path this call sends other SQL',
        'Give each statement a call of its own, then run argus again.',
      );
  }
  if (route === 'batch') refuse(call, 'it is queued in a batch', ALONE);
  if ((route === 'indirect' || route === 'generated') && !relayOf(program, query))
    refuse(call, 'it is sent through a function whose call of the database cannot be written out here', ALONE);
  if (statement.calls.length > 1 || (statement.shape !== 'plain' && statement.shape !== 'locks-only')) {
    refuse(call, 'the statement does more than call the lock function', ALONE);
  }
  if (route === 'direct' && query.handle.role === 'pool' && !query.handle.access)
    refuse(call, 'the pool is behind a wrapper that hides it', OWN_CONNECTION);
  if (query.handle.role === 'pool') poolOf(program, site);
}

/** The calls between the pool and the query, such as gorm's `WithContext`, must exist on the lock transaction too. */
function requireKnownModifiers(program: Program, { call, query }: LockSite): void {
  const type = query.handle.driver?.support.newLockTx.slice('New'.length);
  const names =
    relayOf(program, query)?.modifiers.map(({ name }) => name) ?? modifiersOn(call, query.handle.root).map(calledName);
  const unknown = names.find((name) => !library().byName.has(`${type}.${name}`));
  if (unknown)
    refuse(call, `the lock transaction has no ${unknown} method`, 'Leave that call out, then run argus again.');
}

/** Whether a call hands back one row that is neither dropped nor read at once. */
function isRowLeftUnread(program: Program, { call, query }: LockSite): boolean {
  const relay = relayOf(program, query);
  const isRow = relay ? relay.returns === 'results' && readsOneRow(relay.name) : readsOneRow(calledName(call));
  if (!isRow || query.use.expression !== call || (!relay && isDropped(call))) return false;
  const [row] = targetsOf(call);
  const uses = row && referentOf(program, row) === row && !row.parent?.get('type') ? referencesTo(program, row) : [];
  return !(
    uses[0] &&
    comesNext(enclosingStatement(call), uses[0]) &&
    uses.every((use) => ['Scan', 'Err'].includes(selectionFrom(use)?.name ?? ''))
  );
}

export function requireMovableLock(context: Context, site: LockSite): void {
  const { call, query, fn } = site;
  requirePlainCall(context, site);
  const relay = relayOf(context.program, query);
  const name = relay?.name ?? calledName(call);
  const method = query.handle.driver && queryMethod(query.handle.driver, name);
  if (!method?.onLockTx)
    refuse(call, `the lock transaction has no ${name} method`, 'Use Exec, or QueryRow and Scan; then run argus again.');
  requireKnownModifiers(context.program, site);
  const { into } = query.use;
  if (method.builds && query.use.yields === 'result-and-error' && into && !pointsToBool(context.program, into))
    refuse(
      into,
      "the lock's answer is read into something other than a bool",
      'Scan it into a bool, then run argus again.',
    );
  if (
    method.builds &&
    query.use.yields === 'other' &&
    query.use.returnsRows &&
    selectionFrom(call)?.name !== 'Rows' &&
    query.handle.driver?.name !== 'gorm'
  )
    refuse(
      call,
      'the statement is not run where it is built, or is run in a way that the lock transaction lacks',
      'Run it with Exec, or scan it into a bool; then run argus again.',
    );
  if (isRowLeftUnread(context.program, site))
    refuse(
      call,
      "a lock transaction runs its statement when the row is scanned, and this row's Scan cannot be seen",
      'Call Scan on it here, or use Exec; then run argus again.',
    );
  if (fn.isTry && query.statement.shape !== 'plain') refuse(call, "the SQL reshapes the try-lock's answer", ALONE);
  if (call.find('keyed_element').some(({ children }) => children[0]?.text === 'PrepareStmt'))
    refuse(
      call,
      'the call turns on PrepareStmt, whose statements run anywhere in the pool',
      'Leave that option out here.',
    );
  requireUnnamedColumn(context, site);
}

/** Whether the result is read by position, as `QueryRow(…).Scan` and gorm's `Row().Scan` do. */
function readsRow({ method, use }: Query): boolean {
  const scanned = use.expression.is('call_expression') ? receiverOf(use.expression) : undefined;
  const isOfRow = scanned?.is('call_expression') === true && calledName(scanned) === 'Row';
  return isOfRow || (method?.into === undefined && !method?.builds);
}

/** Renaming the function renames its result column. */
export function requireUnnamedColumn({ program }: Context, { call, query }: LockSite): void {
  const { into } = query.use;
  const readsMap = query.method?.isByName && !dropsAnswer(call);
  const scansByName = into && !readsRow(query) && !pointsToBool(program, into);
  const mentions = scanSql(query.text.value)?.filter(({ text }) =>
    lockFunction(text.replaceAll('"', '').toLowerCase()),
  );
  const isRepeated = (mentions?.length ?? 0) > query.statement.calls.length;
  if (((scansByName || readsMap) && query.statement.unaliased) || isRepeated) {
    refuse(
      call,
      "the result is read by its column's name, which changes with the function",
      'Name the column with AS, or scan it into a bool; then run argus again.',
    );
  }
}
