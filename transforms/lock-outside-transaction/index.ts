import { Obstacle } from '../../src/go/obstacle.ts';
import { enclosingStatement } from '../../src/go/syntax.ts';
import { callsIn, isReporting } from '../../src/locks/section.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import type { Span } from '../../src/locks/spans.ts';
import { refuse } from '../../src/rewrite/fix.ts';
import { about, type Rule } from '../../src/rules/rule.ts';
import { requireMovableLock } from '../session-lock/calls.ts';
import { commonCaveats, spanCaveats } from '../session-lock/conditions.ts';
import { inlineForm } from '../session-lock/inline.ts';

const IN_TRANSACTION = 'Begin a transaction, take the lock in it, and do the work that it guards before the commit.';

/** Holds the lock to the end of the function. Only a person knows whether that is the work it guards. */
export const lockOutsideTransaction: Rule<'lock-outside-transaction', { site: LockSite; span: Span }> = {
  kind: 'lock-outside-transaction',
  title: 'Transaction advisory lock outside a transaction',
  harm: 'The lock ends with its own statement, so it guards nothing.',
  remedy: 'Take the lock in a transaction that stays open until the work is done.',

  check: ({ verdicts, pairing }) =>
    [...verdicts].flatMap(([site, verdict]) =>
      verdict.state === 'momentary'
        ? [{ ...about(site), severity: 'critical', message: verdict.why, span: pairing.spanOf.get(site) as Span }]
        : [],
    ),

  fixes({ site, span }, context) {
    const { call, query } = site;
    if (query.handle.role !== 'pool')
      refuse(
        call,
        query.handle.role === 'mixed'
          ? 'a caller passes a pool where others may pass a transaction'
          : 'it runs on a single connection with no transaction open',
        IN_TRANSACTION,
      );
    const statement = enclosingStatement(call);
    const work = callsIn(span.section).filter((later) => statement && !later.within(statement) && !isReporting(later));
    if (!work[0]) refuse(call, 'no work follows it in this function', IN_TRANSACTION);
    for (const lock of span.locks) requireMovableLock(context, lock);
    const held = new Obstacle(
      work[0],
      'from here to the end of the function, callers would now take turns',
      'Check that this is the work that the lock should guard.',
    );
    const caveats = [held, ...spanCaveats(context, span), ...commonCaveats(context, span)];
    const edits = inlineForm(context.program, span);
    return [
      {
        title: 'Hold the lock until the function returns',
        edits,
        caveats,
        repairs: span.locks.map((lock) => lock.call),
      },
    ];
  },
};
