import type { Node } from '../../src/go/node.ts';
import { Obstacle } from '../../src/go/obstacle.ts';
import { calledName, calleeOf } from '../../src/go/syntax.ts';
import { relayOf } from '../../src/locks/generated.ts';
import type { Relayed, Value } from '../../src/locks/relays.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { pointsToBool } from '../../src/locks/use.ts';
import { qualifiedName } from '../../src/resolve/packages.ts';
import type { Program } from '../../src/resolve/program.ts';
import { externalName, typeDenoted } from '../../src/resolve/types.ts';
import { contextGiven } from '../../src/rewrite/detach.ts';
import { type Imported, refuse, type SourceEdit } from '../../src/rewrite/fix.ts';
import { meansSameAt } from '../../src/rewrite/names.ts';
import { renameToTransactionLock, transactionLockText } from '../../src/rewrite/sql-edits.ts';
import { type Extras, insertAt, type Part, replace, splice } from '../../src/rewrite/statements.ts';
import { imported } from '../../src/rewrite/symbols.ts';
import { isDefined } from '../../src/text/collections.ts';
import { isVisible, poolOf } from './behind.ts';
import { retirement } from './prepared.ts';
import { dropsAnswer, isDropped, readsOneRow, withResult, withScan } from './results.ts';

/*
 *     ok, err := queries.TryLock(ctx, id)    var ok bool
 *                                            err := lock.QueryRow(ctx, "SELECT pg_try_advisory_xact_lock($1)", id).Scan(&ok)
 *
 * A call of sqlc's output, of a helper or of a prepared statement is replaced by the library call
 * that it stands for. The function behind it is left as it is, for its other callers.
 */

/** The context that a lock or unlock is sent with, if its call is given one. */
export function contextOf(program: Program, site: LockSite): Node | undefined {
  const relay = relayOf(program, site.query);
  if (!relay) return contextGiven(site);
  const [first] = relay.method.into === 0 ? [] : relay.lead;
  return first?.fields.length === 0 && first.node.within(site.call) ? first.node : undefined;
}

function spell(program: Program, { node, fields }: Value, call: Node, uses: Imported[]): Part[] {
  const path = fields.map(({ text }) => `.${text}`).join('');
  const name = node.is('call_expression') ? qualifiedName(program, calleeOf(node)) : undefined;
  if (node.within(call) && fields.every((field) => isVisible(field, call))) return [node, path];
  if (name === 'context.Background' || name === 'context.TODO') {
    const context = imported(program, call, 'context', ['context']);
    uses.push(context);
    return [`${context.name}.${calledName(node)}()`];
  }
  if (meansSameAt(program, node, call) && fields.every((field) => isVisible(field, call))) return [node.text + path];
  return refuse(
    node,
    'the function that sends the SQL adds this value, which its caller cannot name',
    'Send the lock straight to the pool, then run argus again.',
  );
}

/** The method that runs a statement for its effect, given one that reads a row. */
function execFor(name: string): string {
  return name.endsWith('Context') ? 'ExecContext' : 'Exec';
}

const DISCARDS = { error: '_ = ', 'result-and-error': '_, _ = ', other: '' };

/** Where the SQL of a lock is written. */
function sourcesOf({ query }: LockSite): Node[] {
  return [query.sql, ...query.text.pieces.map(({ node }) => node)];
}

function inlined(program: Program, lock: LockSite, relay: Relayed, receiver: string, extras: Extras): SourceEdit[] {
  const { call, query, fn } = lock;
  const uses = [...(extras.uses ?? [])];
  const spelled = (value: Value): Part[] => spell(program, value, call, uses);
  const isInPlace = query.route === 'indirect';
  const sql = isInPlace ? query.sql : transactionLockText(lock);
  const invoked = (name: string, list: readonly Part[][]): Part[] => [
    `.${name}(`,
    ...list.flatMap((parts, i) => (i > 0 ? [', ', ...parts] : parts)),
    ')',
  ];
  const modifiers = relay.modifiers.flatMap(({ name, args }) => invoked(name, args.map(spelled)));
  const list = [...relay.lead.map(spelled), [sql], ...relay.args.map(spelled)];
  // The call is new to a linter, which would object to results that are dropped without a word.
  const discard = (name: string, after: readonly Part[]): string => {
    const yields = after.length > 0 ? 'error' : name === relay.name ? relay.method.yields : 'result-and-error';
    return call.parent?.is('expression_statement') ? DISCARDS[yields] : '';
  };
  const sent = (name: string, ...after: Part[]): SourceEdit[] => [
    ...splice(call, [discard(name, after), receiver, ...modifiers, ...invoked(name, list), ...after], {
      ...extras,
      uses,
      copies: isInPlace ? [] : sourcesOf(lock),
    }),
    ...(isInPlace && fn.scope === 'session' ? renameToTransactionLock(program, lock) : []),
  ];

  const { name, method, isChained, returns, into, answer } = relay;
  if (returns === 'results' || (returns === 'error' && method.yields === 'error')) return sent(name);
  if (returns === 'error' && isChained && !method.returnsRows) return sent(name, '.Error');
  if (returns === 'error' && method.yields === 'result-and-error') return [...sent(name), ...withResult(program, call)];
  const readsRow = readsOneRow(name) || (isChained && method.builds === true);
  const scan = (...pointer: Part[]): SourceEdit[] => sent(name, '.Scan(', ...pointer, isChained ? ').Error' : ')');
  if (returns === 'error' && readsRow && into && (!isChained || pointsToBool(program, into.node)))
    return scan(...spelled(into));
  if (
    returns !== 'error' &&
    !isChained &&
    dropsAnswer(call) &&
    (readsRow || method.yields === 'result-and-error') &&
    !fn.isTry
  )
    return sent(execFor(name));
  if (!answer || !readsRow || externalName(typeDenoted(program, answer)) !== 'bool')
    refuse(
      call,
      'the function that sends the SQL reshapes its result',
      'Send the lock straight to the pool, then run argus again.',
    );
  const { pointer, edits } = dropsAnswer(call)
    ? refuse(call, "the try-lock's answer is dropped", 'Act on it, then run argus again.')
    : withScan(program, call, 'acquired');
  return [...scan(pointer), ...edits];
}

function unprepared(program: Program, lock: LockSite, receiver: string, extras: Extras): SourceEdit[] {
  const { call, query } = lock;
  const list = call.child('arguments');
  const context = list.children[(query.method?.sql ?? 0) - 1];
  const sql = transactionLockText(lock);
  return [
    ...replace(calleeOf(call).get('operand') as Node, receiver, {
      ...extras,
      copies: sourcesOf(lock),
      frees: [retirement(program, lock)],
    }),
    context
      ? insertAt(list, context.end, `, ${sql}`)
      : insertAt(list, list.start + 1, list.children.length > 0 ? `${sql}, ` : sql),
  ];
}

/** Sends a lock's statement through `receiver`, a lock transaction, as the transaction lock of the same mode. */
export function sendThrough(program: Program, lock: LockSite, receiver: string, extras: Extras = {}): SourceEdit[] {
  const { route, handle } = lock.query;
  const name = calledName(lock.call);
  const discard = lock.call.parent?.is('expression_statement')
    ? [insertAt(lock.call, lock.call.start, DISCARDS['result-and-error'])]
    : [];
  // A lock transaction runs a QueryRow only when its row is scanned.
  const renamed =
    readsOneRow(name) && isDropped(lock.call) && lock.query.method
      ? [...discard, ...replace(calleeOf(lock.call).child('field'), execFor(name))]
      : [];
  if (route === 'prepared') return [...unprepared(program, lock, receiver, extras), ...renamed];
  const relay = relayOf(program, lock.query);
  if (relay) return [...inlined(program, lock, relay, receiver, extras), ...(poolOf(program, lock).edits ?? [])];
  return [
    ...replace(handle.root, receiver, extras),
    ...renamed,
    ...(poolOf(program, lock).edits ?? []),
    ...(lock.fn.scope === 'session' ? renameToTransactionLock(program, lock) : []),
  ];
}

/** What a person must judge before these locks and unlocks stop going through the functions that send them. */
export function bypassCaveats(program: Program, sites: readonly LockSite[]): Obstacle[] {
  return sites.flatMap((site) => {
    const extra = relayOf(program, site.query)?.extra;
    const skipped =
      extra &&
      new Obstacle(
        extra,
        'the helper that sends the SQL also does this, and the fix goes past the helper',
        'Check that the lock can do without it.',
      );
    return [skipped, poolOf(program, site).doubt].filter(isDefined);
  });
}
