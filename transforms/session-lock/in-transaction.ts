import { approachTo, descentFrom } from '../../src/flow/calls.ts';
import { callsInSteps, stepOf, stepsAfter } from '../../src/flow/graph.ts';
import type { Node } from '../../src/go/node.ts';
import { Obstacle } from '../../src/go/obstacle.ts';
import { calledName, deferralOf, enclosingFunction, enclosingStatement } from '../../src/go/syntax.ts';
import { type Life, lifeOf } from '../../src/locks/connection.ts';
import { callsIn, workIn } from '../../src/locks/section.ts';
import { sqlSentBy } from '../../src/locks/session-state.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { escapes, type Span } from '../../src/locks/spans.ts';
import { endsBeforeItsAnswer } from '../../src/locks/verdicts.ts';
import { effectOf, isInert } from '../../src/resolve/effects.ts';
import { functionCalled } from '../../src/resolve/types.ts';
import { requireEditable } from '../../src/rewrite/editable.ts';
import { type Context, type Fix, refuse } from '../../src/rewrite/fix.ts';
import { type Condition, unproved } from '../../src/rewrite/proofs.ts';
import { renameToTransactionLock } from '../../src/rewrite/sql-edits.ts';
import { requireUnnamedColumn } from './calls.ts';
import { dropUnlock } from './drop-unlock.ts';

/*
 * A session lock in a transaction becomes the transaction lock, and its unlock goes. That is safe
 * when the lock's span was the transaction's already.
 */

const CHECK = 'Check that the lock should last exactly as long as the transaction.';

interface InTransaction {
  readonly site: LockSite;
  readonly span: Span;
  readonly life: Life;
}

/** Without an unlock the lock lasts as long as its session, and code may rely on that. */
const hasItsUnlock: Condition<InTransaction> = ({ analysis }, { site, span }) => {
  const [stray] = span.unlocks.length === 0 ? analysis.pairing.straysFor(site) : [];
  if (stray)
    refuse(
      stray.call,
      'the unlock is in another function',
      'Change the lock to its _xact_ function and delete the unlock, if the transaction spans both.',
    );
  if (span.unlocks.length === 0)
    return [
      new Obstacle(
        site.call,
        'nothing unlocks it, so it now outlives the transaction, and the fix frees it when that ends',
        CHECK,
      ),
    ];
  return escapes(span)
    ? [
        new Obstacle(
          site.call,
          'the unlock runs from a closure, and the fix frees the lock when the transaction ends',
          CHECK,
        ),
      ]
    : [];
};

/** The function begins the transaction, or is the callback that it lasts for. */
const ownsTheTransaction: Condition<InTransaction> = (_, { site, span: { fn }, life }) => {
  const isOwn =
    life.isComplete && life.sources.every(({ call, callback }) => (callback ? callback === fn : fn && call.within(fn)));
  const { root } = site.query.handle;
  return isOwn
    ? []
    : [new Obstacle(root, "the transaction is the caller's, and the lock would last until the caller ends it", CHECK)];
};

/** A lock that is taken after a savepoint lasts until the outer transaction ends. */
const isOutermost: Condition<InTransaction> = (_, { life }) =>
  life.sources
    .filter(({ handle }) => handle.untraced || !/^(?:pool|conn|dedicated)$/.test(handle.role))
    .map(
      ({ call }) =>
        new Obstacle(call, 'this may begin a nested transaction, whose locks last until the outer one ends', CHECK),
    );

/** Rolling back to a savepoint frees the transaction locks that were taken since, and no session lock. */
const isNeverRolledBackInPart: Condition<InTransaction> = ({ program }, { span }) =>
  descentFrom(program, workIn(program, span.section))
    .calls.filter(
      (call) =>
        (calledName(call) === 'RollbackTo' && !functionCalled(program, call)) ||
        (effectOf(program, call)?.effect === 'query' &&
          sqlSentBy(program, call).some(({ transaction }) => transaction.includes('rollback-to'))),
    )
    .slice(0, 1)
    .map((call) => new Obstacle(call, 'this rolls back to a savepoint, which can free a transaction lock', CHECK));

/** No work lies between the unlock and the end of the transaction, whichever comes first. */
const endsWithTheUnlock: Condition<InTransaction> = ({ program }, { span, life }) => {
  const { calls: ending } = approachTo(program, life.calls('end'));
  const workAfter = (step: Node, among: (later: Node) => boolean): Node | undefined =>
    callsInSteps([...stepsAfter(step)].filter(among)).find(
      (call) => !ending.has(call) && !isInert(program, call) && !deferralOf(call),
    );
  const endings = callsIn(span.section).filter(
    (call) => ending.has(call) && enclosingFunction(call) === span.fn && !deferralOf(call),
  );
  const after = endings
    .map((end) => workAfter(stepOf(end) as Node, (later) => span.section.steps.has(later)))
    .find(Boolean);
  if (after)
    return [new Obstacle(after, 'this runs after the transaction ends, and would no longer be under the lock', CHECK)];
  const unlocking = span.triggers.filter(
    ({ when, step }) =>
      when === 'now' && !endings.some((end) => end.end <= step.start && stepsAfter(stepOf(end) as Node).has(step)),
  );
  const outside = unlocking
    .map(({ step }) => workAfter(step, (later) => !later.within(enclosingStatement(step) as Node) || later === step))
    .find(Boolean);
  return outside ? [new Obstacle(outside, 'this runs after the unlock, and would now be under the lock', CHECK)] : [];
};

export function transactionForm(context: Context, site: LockSite, span: Span): Fix {
  const { program } = context;
  if (endsBeforeItsAnswer(program, site, span))
    refuse(
      site.call,
      'its transaction ends before the function returns its answer, so a transaction lock would guard nothing',
      'Let the caller hold the lock: see "Writing a new lock" in the documentation.',
    );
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
  const caveats = unproved(
    [hasItsUnlock, ownsTheTransaction, isOutermost, isNeverRolledBackInPart, endsWithTheUnlock],
    context,
    {
      site,
      span,
      life: lifeOf(program, site.query.handle.root),
    },
  );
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
