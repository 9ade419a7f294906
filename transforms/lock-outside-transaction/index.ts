import { descentFrom } from '../../src/flow/calls.ts';
import type { Node } from '../../src/go/node.ts';
import { Obstacle } from '../../src/go/obstacle.ts';
import { enclosingStatement, parametersOf } from '../../src/go/syntax.ts';
import { workIn } from '../../src/locks/section.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import type { Span } from '../../src/locks/spans.ts';
import { isInert } from '../../src/resolve/effects.ts';
import type { Program } from '../../src/resolve/program.ts';
import { externalName, functionCalled, typeDenoted } from '../../src/resolve/types.ts';
import { refuse } from '../../src/rewrite/fix.ts';
import { about, type Rule } from '../../src/rules/rule.ts';
import { requireMovableLock } from '../session-lock/calls.ts';
import { commonCaveats, spanCaveats } from '../session-lock/conditions.ts';
import { inlineForm } from '../session-lock/inline.ts';

const IN_TRANSACTION = 'Begin a transaction, take the lock in it, and do the work that it guards before the commit.';

/** Whether a call only dresses up an error on its way out, which is no work. */
function returnsItsError(program: Program, call: Node): boolean {
  const fn = functionCalled(program, call);
  return (
    fn !== undefined &&
    descentFrom(program, fn.find('call_expression')).calls.every(
      (inner) => isInert(program, inner) || functionCalled(program, inner),
    ) &&
    parametersOf(fn).some(({ type }) => externalName(typeDenoted(program, type)) === 'error')
  );
}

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
          : query.handle.role === 'tx'
            ? 'its transaction ends before the function returns its answer'
            : 'it runs on a single connection with no transaction open',
        IN_TRANSACTION,
      );
    const statement = enclosingStatement(call);
    const work = workIn(context.program, span.section).filter(
      (later) => statement && !later.within(statement) && !returnsItsError(context.program, later),
    );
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
