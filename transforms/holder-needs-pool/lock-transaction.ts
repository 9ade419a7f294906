import { commentsOn } from '../../src/go/layout.ts';
import type { Node } from '../../src/go/node.ts';
import { Obstacle } from '../../src/go/obstacle.ts';
import { deferralOf, enclosingFunction, enclosingLoop, enclosingStatement, targetsOf } from '../../src/go/syntax.ts';
import { lifeOf } from '../../src/locks/connection.ts';
import type { HeldLock } from '../../src/locks/held.ts';
import { findNests, type Nest } from '../../src/locks/nesting.ts';
import { endsHolding, escapes, handsOver, type Span } from '../../src/locks/spans.ts';
import { effectOf } from '../../src/resolve/effects.ts';
import type { Handle } from '../../src/resolve/handles.ts';
import type { Program } from '../../src/resolve/program.ts';
import { referentOf } from '../../src/resolve/types.ts';
import { checkAfter, testsError } from '../../src/rewrite/errors.ts';
import { type Context, type Fix, refuse, type SourceEdit } from '../../src/rewrite/fix.ts';
import { meansSameAt } from '../../src/rewrite/names.ts';
import { insertBefore, remove } from '../../src/rewrite/statements.ts';
import { freshLocal, support } from '../../src/rewrite/symbols.ts';
import { anchorOf, withDeclarations } from '../session-lock/anchor.ts';
import { requireMovableLock, requirePlainCall } from '../session-lock/calls.ts';
import { commonCaveats, spanCaveats } from '../session-lock/conditions.ts';
import { bareDeferral } from '../session-lock/drop-unlock.ts';
import { sendThrough } from '../session-lock/send.ts';
import { releaseInPlace, withLeftovers } from '../session-lock/unlock.ts';

/* Moves a session lock from a connection of the user's to a lock transaction. Several kinds are fixed so. */

export const BY_HAND =
  'Take the lock with its _xact_ function, in a transaction on a connection that nothing else uses, and end that transaction where the unlock is.';

export function spelled({ root, access }: Handle): string {
  if (!access) refuse(root, 'the pool is behind a wrapper that hides it', BY_HAND);
  return access.prefix + root.text + access.suffix;
}

/** What must be proved of any lock that gets a session to itself. The analysis knows only the nests of locks on pools. */
export function caveatsOfMoving(context: Context, span: Span): Obstacle[] {
  const { program, analysis } = context;
  const nests = findNests(program, analysis.pairing, [...new Set(analysis.pairing.spanOf.values())]);
  const nestsOf = (each: Span): Nest[] =>
    nests.filter(({ outer, inner }) => outer === each || each.locks.includes(inner));
  return commonCaveats({ ...context, analysis: { ...analysis, nestsOf } }, span);
}

export function apartFromWork(at: Node): Obstacle {
  return new Obstacle(
    at,
    'this work shares a session with the lock, and would now go on even if the connection of the lock were lost',
    'Check that the work can bear that. The generated package reports a lost lock to OnLost.',
  );
}

/** The statement before which the lock transaction is declared. The lock must begin and end in one function. */
export function anchorFor(context: Context, { site, span }: HeldLock): Node {
  const { call, query, fn } = site;
  if (
    !span.fn ||
    fn.scope !== 'session' ||
    handsOver(context.analysis.pairing, span) ||
    escapes(span) ||
    endsHolding(span)
  )
    refuse(call, 'the lock is not both taken and freed in this function', BY_HAND);
  if (
    [...span.locks, ...span.unlocks].some(
      (each) => each.query.route !== 'direct' || each.query.handle.root.text !== query.handle.root.text,
    )
  )
    refuse(call, 'the lock or its unlock is not sent straight to the connection', BY_HAND);
  for (const lock of span.locks) requireMovableLock(context, lock);
  for (const unlock of span.unlocks) requirePlainCall(context, unlock);
  const anchor = anchorOf(context.program, span, false);
  if (enclosingLoop(anchor))
    refuse(call, 'the lock is taken in a loop', 'Move the body of the loop into a function, then run argus again.');
  return withDeclarations(anchor);
}

/** `on` is the Go expression that the lock transaction begins on, and `before` are statements that it needs. */
export function inLockTransaction(
  context: Context,
  { site, span }: HeldLock,
  anchor: Node,
  on: string,
  before: readonly string[] = [],
): Fix {
  const { program } = context;
  const { driver } = site.query.handle;
  if (!driver) refuse(site.call, "the connection's library cannot be told", BY_HAND);
  const argus = support(program, anchor, driver);
  const lock = freshLocal(program, anchor, span, ['lock', 'lockTx']);
  const [only, ...others] = span.unlocks;
  const deferral = only && others.length === 0 ? bareDeferral(program, only) : undefined;
  // The new defer replaces the old one only if no other comes between them.
  const isReplaced =
    deferral !== undefined &&
    deferral.parent === anchor.parent &&
    !span.fn?.find('defer_statement').some(({ start }) => start > anchor.start && start < deferral.start);
  const lines = [...before, `${lock} := ${argus.name}.${driver.support.newLockTx}(${on})`, `defer ${lock}.Unlock()`];
  return {
    title: 'Hold the lock in a transaction of its own',
    edits: [
      insertBefore(anchor, lines, { uses: [argus] }),
      ...span.locks.flatMap((each) => sendThrough(program, each, lock)),
      ...(isReplaced
        ? withLeftovers(program, span.unlocks, [remove(deferral)])
        : span.unlocks.flatMap((unlock) => releaseInPlace(program, unlock, lock))),
    ],
    caveats: [...spanCaveats(context, span), ...caveatsOfMoving(context, span)],
    repairs: span.locks.map(({ call }) => call),
  };
}

/** `conn, err := open(…)`, the check of its error, and the `defer` that gives it up. */
export interface Opening {
  readonly conn: Node;
  readonly statement: Node;
  readonly check: Node;
  readonly deferral: Node;
}

export function openingOf(program: Program, call: Node): Opening | undefined {
  const [conn] = targetsOf(call);
  const found = checkAfter(call);
  if (!conn || !found?.statement.is('short_var_declaration') || referentOf(program, conn) !== conn) return undefined;
  const { check, error } = found;
  const deferral = check.next;
  const closing = deferral?.is('defer_statement') ? deferral.children[0] : undefined;
  const { effect = '', subject } = (closing && deferralOf(closing) && effectOf(program, closing)) || {};
  const isUsual =
    /^(?:release|close)$/.test(effect) &&
    subject !== undefined &&
    referentOf(program, subject) === conn &&
    testsError(program, check.child('condition'), error) &&
    !check.get('alternative');
  return isUsual && deferral ? { ...found, conn, deferral } : undefined;
}

/** Deletes the taking of a connection that only the lock used. */
function withoutOpening({ statement, check, deferral }: Opening): SourceEdit[] {
  const parts = [statement, check, deferral];
  if (parts.some((part) => commentsOn(part).length > 0))
    refuse(statement, 'the comments here speak of a connection that the fix would delete', BY_HAND);
  return parts.map(remove);
}

/**
 * For a lock on a connection that its function takes from a pool. A connection that served the lock
 * alone is no longer taken; `mustFree` refuses any other.
 */
export function besideThePool(context: Context, lock: HeldLock, mustFree: boolean): Fix {
  const { program } = context;
  const { site, span } = lock;
  const anchor = anchorFor(context, lock);
  const { sources, isComplete, uses } = lifeOf(program, site.query.handle.root);
  const [source, ...others] = sources;
  const isOwn =
    source?.effect === 'acquire' && isComplete && others.length === 0 && enclosingFunction(source.call) === span.fn;
  if (
    !isOwn ||
    source.handle.role !== 'pool' ||
    source.handle.driver !== site.query.handle.driver ||
    !meansSameAt(program, source.handle.root, anchor)
  )
    refuse(site.query.handle.root, 'the pool that this connection comes from cannot be named here', BY_HAND);

  const opening = openingOf(program, source.call);
  const roots = [...span.locks, ...span.unlocks].map(({ query }) => query.handle.root);
  const other = [...uses].find(
    (use) => use !== source.call && !roots.includes(use) && enclosingStatement(use) !== opening?.deferral,
  );
  const fix = inLockTransaction(context, lock, anchor, spelled(source.handle));
  if (opening && !other) return { ...fix, edits: [...withoutOpening(opening), ...fix.edits] };
  if (mustFree || !other) refuse(other ?? source.call, 'the connection would still be taken from the pool', BY_HAND);
  return { ...fix, caveats: [...fix.caveats, apartFromWork(other)] };
}
