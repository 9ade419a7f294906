import { targetsOf } from '../../src/go/syntax.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { isNeverRead } from '../../src/locks/use.ts';
import type { Program } from '../../src/resolve/program.ts';
import { refuse } from '../../src/rewrite/fix.ts';
import { about, type Rule } from '../../src/rules/rule.ts';

function discardsAnswer(program: Program, { call, query }: LockSite): boolean {
  const { use, route, method, statement } = query;
  if (statement.shape !== 'plain' || (!method && route !== 'generated')) return false;
  if (route === 'generated')
    return !use.returnsRows || targetsOf(call)[0]?.text === '_' || call.parent?.is('expression_statement') === true;
  if (!use.into) return !use.returnsRows || use.expression.parent?.is('expression_statement') === true;
  return isNeverRead(program, use.into);
}

export const ignoredTry: Rule<'ignored-try'> = {
  kind: 'ignored-try',
  title: 'Answer of a try-lock is discarded',
  harm: 'A try-lock returns false when the lock is busy, and the work then runs without it.',
  remedy: 'Scan the answer into a bool and act on it, or use the blocking function.',

  check: ({ program, sites }) =>
    sites
      .filter((site) => site.fn.isTry && discardsAnswer(program, site))
      .map((site) => ({
        ...about(site),
        severity: 'high',
        message: `the answer of ${site.fn.name} is discarded, so the code runs on whether or not it got the lock`,
      })),

  fixes: ({ at }) =>
    refuse(
      at,
      'only you know what should happen when the lock is busy',
      'Scan the answer into a bool and act on it, or use the blocking function.',
    ),
};
