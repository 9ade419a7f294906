import type { Node } from '../../src/go/node.ts';
import { lookupLocal } from '../../src/go/scope.ts';
import { calledName, compact, enclosingFunction } from '../../src/go/syntax.ts';
import { type Life, lifeOf } from '../../src/locks/connection.ts';
import { isCancellable } from '../../src/locks/contexts.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { handsOver, type Span } from '../../src/locks/spans.ts';
import { handleOf } from '../../src/resolve/handles.ts';
import type { Program } from '../../src/resolve/program.ts';
import { detachUnlock } from '../../src/rewrite/detach.ts';
import { type Context, type Fix, refuse, type SourceEdit } from '../../src/rewrite/fix.ts';
import { replace } from '../../src/rewrite/statements.ts';

/** Whether an expression means the same at another place of its declaration. */
export function isVisibleAt(expression: Node, place: Node): boolean {
  return (
    expression.declaration === place.declaration &&
    expression.find('identifier').every((name) => lookupLocal(name.text, name) === lookupLocal(name.text, place))
  );
}

/** An expression by which code at some place can name a connection. */
export function connectionAt(program: Program, { uses }: Life, place: Node): Node | undefined {
  return [...uses].find(
    (use) =>
      use.is('identifier', 'selector_expression') &&
      isVisibleAt(use, place) &&
      handleOf(program, use, 'Exec').role === 'conn',
  );
}

/** Sends a call that goes to the pool to the acquired connection instead. */
export function redirect(program: Program, { call, query }: LockSite, life: Life): SourceEdit[] {
  const { driver, root } = query.handle;
  const conn = connectionAt(program, life, call);
  const method = calledName(call);
  // A connection of database/sql has only the methods that take a context.
  const hasMethod =
    conn &&
    driver === handleOf(program, conn, method).driver &&
    query.method?.sql !== 0 &&
    !driver?.queries[`${method}Context`];
  if (query.route !== 'direct' || !hasMethod)
    refuse(
      call,
      'it cannot be sent to the connection as it is written',
      'Send it to the connection, with a context, then run argus again.',
    );
  return replace(root, conn.text);
}

/** The function acquires a connection and hands it on to the unlock, and only the lock goes to the pool by mistake. */
export function onKeptConnection(
  { program, analysis: { pairing } }: Context,
  site: LockSite,
  span: Span,
): Fix | undefined {
  const unlocks = handsOver(pairing, span) ? pairing.straysFor(site) : [];
  const [first] = unlocks;
  if (!first || unlocks.some(({ query }) => query.handle.role !== 'conn')) return undefined;
  const life = lifeOf(program, first.query.handle.root);
  const isAcquiredHere = life.sources.some(
    ({ call, handle }) =>
      enclosingFunction(call) === span.fn &&
      call.end < site.call.start &&
      compact(handle.root) === compact(site.query.handle.root),
  );
  if (!isAcquiredHere) return undefined;
  const dropped = unlocks.filter(
    (unlock) => unlock.query.handle.driver?.dropsCancelledCalls && isCancellable(program, unlock, site),
  );
  const edits = [
    ...[...span.locks, ...span.unlocks]
      .filter(({ query }) => query.handle.role === 'pool')
      .flatMap((each) => redirect(program, each, life)),
    ...dropped.flatMap((unlock) => detachUnlock(program, unlock)),
  ];
  return { title: 'Take the lock on the connection that is already acquired', edits, caveats: [] };
}
