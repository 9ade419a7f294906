import type { Obstacle } from '../../src/go/obstacle.ts';
import { refuse } from '../../src/rewrite/fix.ts';
import { about, type Rule } from '../../src/rules/rule.ts';

export const unheldLock: Rule<'unheld-lock', { cause: Obstacle }> = {
  kind: 'unheld-lock',
  title: 'Advisory lock is not held while the work runs',
  harm: 'The lock statement is never sent, or its unlock is sent at once, so it guards nothing.',
  remedy: 'Send the lock statement, and defer the whole of the unlock.',

  check: ({ verdicts }) =>
    [...verdicts].flatMap(([site, verdict]) =>
      verdict.state === 'unheld'
        ? [{ ...about(site), severity: 'critical', message: verdict.why, cause: verdict.cause }]
        : [],
    ),

  fixes: ({ cause }) => refuse(cause.at, cause.reason, cause.recipe),
};
