import { evaluatedBy, stepOf, stepsAfter } from '../../src/flow/graph.ts';
import type { Node } from '../../src/go/node.ts';
import { Obstacle } from '../../src/go/obstacle.ts';
import {
  argumentsOf,
  calledName,
  compact,
  deferralOf,
  enclosingFunction,
  enclosingStatement,
  receiverOf,
} from '../../src/go/syntax.ts';
import { callsBelow } from '../../src/locks/held.ts';
import { callsIn, isReporting } from '../../src/locks/section.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { escapes, type Span } from '../../src/locks/spans.ts';
import { begunOn } from '../../src/locks/verdicts.ts';
import type { Program } from '../../src/resolve/program.ts';
import { referentOf } from '../../src/resolve/types.ts';
import { requireEditable } from '../../src/rewrite/editable.ts';
import { type Context, type Fix, refuse } from '../../src/rewrite/fix.ts';
import { renameToTransactionLock } from '../../src/rewrite/sql-edits.ts';
import { requireUnnamedColumn } from './calls.ts';
import { dropUnlock } from './drop-unlock.ts';

/*
 * A session lock in a transaction becomes the transaction lock, and its unlock goes. That is safe
 * when the lock's span was the transaction's already.
 */

/** Whether the function begins the transaction, or is the callback that it lasts for. */
function ownsTransaction(program: Program, { query }: LockSite, fn: Node | undefined): boolean {
  const declared = referentOf(program, query.handle.root);
  return (
    declared !== undefined &&
    fn !== undefined &&
    declared.within(fn) &&
    (fn.is('func_literal') || !declared.parent?.is('parameter_declaration'))
  );
}

function spanChanges({ program, analysis }: Context, site: LockSite, span: Span): Obstacle[] {
  const check = 'Check that the lock should last exactly as long as the transaction.';
  const [stray] = span.unlocks.length === 0 ? analysis.pairing.straysFor(site) : [];
  if (stray)
    refuse(
      stray.call,
      'the unlock is in another function',
      'Change the lock to its _xact_ function and delete the unlock, if the transaction spans both.',
    );
  if (escapes(span)) {
    return [
      new Obstacle(
        site.call,
        'the unlock runs from a closure, and the fix frees the lock when the transaction ends',
        check,
      ),
    ];
  }
  if (
    !ownsTransaction(program, site, span.fn) &&
    (span.unlocks.length > 0 || begunOn(program, site).some((role) => role !== 'pool'))
  ) {
    return [
      new Obstacle(
        site.query.handle.root,
        "the transaction is the caller's, and the lock would last until the caller ends it",
        check,
      ),
    ];
  }
  const tx = compact(site.query.handle.root);
  const isEnd = (call: Node): boolean => /^(?:Commit|Rollback)$/.test(calledName(call));
  const ends = (call: Node): boolean =>
    isEnd(call)
      ? compact(receiverOf(call) ?? call) === tx
      : argumentsOf(call).some((argument) => compact(argument) === tx) && callsBelow(program, [call]).some(isEnd);
  const workAfter = (step: Node, among: (later: Node) => boolean): Node | undefined =>
    [...stepsAfter(step)]
      .filter(among)
      .flatMap(evaluatedBy)
      .flatMap((code) => code.find('call_expression'))
      .find((call) => !ends(call) && !isReporting(call) && !deferralOf(call));

  const endings = callsIn(span.section).filter(
    (call) => ends(call) && enclosingFunction(call) === span.fn && !deferralOf(call),
  );
  const after = endings
    .map((end) => workAfter(stepOf(end) as Node, (later) => span.section.steps.has(later)))
    .find(Boolean);
  if (after)
    return [new Obstacle(after, 'this runs after the transaction ends, and would no longer be under the lock', check)];
  const unlocking = span.triggers.filter(
    ({ when, step }) =>
      when === 'now' && !endings.some((end) => end.end <= step.start && stepsAfter(stepOf(end) as Node).has(step)),
  );
  const outside = unlocking
    .map(({ step }) => workAfter(step, (later) => !later.within(enclosingStatement(step) as Node) || later === step))
    .find(Boolean);
  return outside ? [new Obstacle(outside, 'this runs after the unlock, and would now be under the lock', check)] : [];
}

export function transactionForm(context: Context, site: LockSite, span: Span): Fix {
  const { program } = context;
  for (const lock of span.locks) {
    requireEditable(program, lock.call, lock.query.sql.file);
    requireUnnamedColumn(context, lock);
    if (lock.query.route === 'prepared')
      refuse(
        lock.call,
        'other code may run the same prepared statement',
        'Change it to the _xact_ function and delete the unlock by hand.',
      );
  }
  const caveats = spanChanges(context, site, span);
  const edits = [
    ...span.locks.flatMap((lock) => renameToTransactionLock(program, lock)),
    ...span.unlocks.flatMap((unlock) => dropUnlock(program, unlock)),
  ];
  return {
    title: 'Use the transaction lock, which needs no unlock',
    edits,
    caveats,
    repairs: span.locks.map(({ call }) => call),
  };
}
