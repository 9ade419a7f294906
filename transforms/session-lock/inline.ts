import type { Node } from '../../src/go/node.ts';
import { enclosingLoop, enclosingStatement, loopsAround, ownNodes } from '../../src/go/syntax.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { escapes, firstLock, isPerIteration, type Span } from '../../src/locks/spans.ts';
import { pointsToBool } from '../../src/locks/use.ts';
import type { Program } from '../../src/resolve/program.ts';
import { refuse, type SourceEdit } from '../../src/rewrite/fix.ts';
import { append, insertBefore, remove } from '../../src/rewrite/statements.ts';
import { freshLocal } from '../../src/rewrite/symbols.ts';
import { anchorOf, jumpOver, withDeclarations } from './anchor.ts';
import { OWN_CONNECTION } from './calls.ts';
import { bareDeferral } from './drop-unlock.ts';
import { spellPool } from './pool.ts';
import { sendThrough } from './send.ts';
import { releaseInPlace, withLeftovers } from './unlock.ts';

/*
 *                                                  lock := argus.NewLockTx(db)
 *                                                  defer lock.Unlock()
 *     db.Exec("SELECT pg_advisory_lock($1)", k)    lock.Exec("SELECT pg_advisory_xact_lock($1)", k)
 *     defer db.Exec("SELECT pg_advisory_unlock…
 *
 * The form that fits any function. The lock transaction begins at the lock's own statement, so
 * that statement's error handling and context serve it, and no control flow changes. Releasing
 * twice, or without the lock, does nothing.
 */

/** The deferred unlock, if it can move up to the declaration without passing another `defer`. */
function movableDeferral(program: Program, { fn, unlocks, locks }: Span, anchor: Node): Node | undefined {
  const deferral = unlocks.length === 1 ? bareDeferral(program, unlocks[0] as LockSite) : undefined;
  if (
    !deferral ||
    !fn ||
    !ownNodes(fn, 'defer_statement').includes(deferral) ||
    deferral.start < (locks[0] as LockSite).call.start
  )
    return undefined;
  const passes = ownNodes(fn, 'defer_statement').some(({ start }) => start >= anchor.start && start < deferral.start);
  return passes || deferral.parent?.children.filter(({ field }) => field === 'statement').length === 1
    ? undefined
    : deferral;
}

/** Whether the function's own deferred unlock already covers every way in which it can hold a connection. */
function isCovered(program: Program, span: Span): boolean {
  const isAnswered = ({ fn, query: { use } }: LockSite): boolean =>
    !use.into || (fn.isTry && pointsToBool(program, use.into));
  const { triggers, section, locks } = span;
  return (
    triggers.length > 0 &&
    triggers.every(({ when }) => when === 'deferred') &&
    section.leaks.length === 0 &&
    !span.conditionalUnlock &&
    locks.every(isAnswered)
  );
}

/** Releases on the paths that forget to, where no `defer` can stand in for them. */
function missingReleases(span: Span, anchor: Node, release: string, outlives: boolean): SourceEdit[] {
  const { section, locks } = span;
  const laps = isPerIteration(span) && section.retaken ? section.laps : [];
  // Above the declaration, the last lap's lock has been released already.
  const skips = laps.filter((step) => step.is('continue_statement') && step.start >= anchor.start);
  const jumps = [...skips, ...(outlives ? section.leaks : [])];
  const body = enclosingLoop((locks[0] as LockSite).call)?.get('body');
  const atEnd = body && laps.some((step) => !step.is('continue_statement')) ? [append(body, release)] : [];
  return [
    ...jumps.map((jump) =>
      insertBefore(jump.parent?.is('labeled_statement') ? jump : (enclosingStatement(jump) as Node), [release]),
    ),
    ...atEnd,
  ];
}

/**
 * The outermost loop around the declaration of a lock transaction, if each lap is done with its own before
 * the next is made. One deferred call before that loop can then serve them all.
 */
function loopToDeferBefore(span: Span, anchor: Node): Node | undefined {
  const outermost = loopsAround(anchor).at(-1);
  const own = enclosingLoop(firstLock(span).call);
  if (!outermost || !own || !isPerIteration(span)) return undefined;
  const leaves = (jump: Node): boolean => !jump.is('continue_statement') || jump.children.length > 0;
  if (own !== outermost && own.find('break_statement', 'continue_statement', 'goto_statement').some(leaves))
    return undefined;
  const statement = enclosingStatement(outermost) as Node;
  return jumpOver(span.fn as Node, statement) ? undefined : statement;
}

export function inlineForm(program: Program, span: Span): SourceEdit[] {
  const first = firstLock(span);
  const outlives = escapes(span);
  const anchor = anchorOf(program, span, !outlives);
  if (span.section.retaken && !isPerIteration(span) && enclosingLoop(anchor)) {
    refuse(first.call, 'locks pile up in this loop, and each would keep a connection of its own', OWN_CONNECTION);
  }
  const lock = freshLocal(program, anchor, span, ['lock', 'lockTx']);
  const { newLock, extras } = spellPool(program, first, anchor);
  const moved = outlives ? undefined : movableDeferral(program, span, anchor);
  const needsDefer = !outlives && (moved !== undefined || !isCovered(program, span));
  const loop = needsDefer ? loopToDeferBefore(span, anchor) : undefined;
  const unlock = loop && freshLocal(program, loop, anchor, ['unlock', 'unlockLast']);
  const release = loop ? `${unlock} = ${lock}.Unlock` : `defer ${lock}.Unlock()`;
  return [
    ...(loop ? [insertBefore(loop, [`${unlock} := func() {}`, `defer func() { ${unlock}() }()`])] : []),
    insertBefore(withDeclarations(anchor), [`${lock} := ${newLock}`, ...(needsDefer ? [release] : [])], extras),
    ...span.locks.flatMap((site) => sendThrough(program, site, lock)),
    ...(moved
      ? withLeftovers(program, span.unlocks, [remove(moved)])
      : span.unlocks.flatMap((unlock) => releaseInPlace(program, unlock, lock))),
    ...missingReleases(span, anchor, `${lock}.Unlock()`, outlives),
  ];
}
