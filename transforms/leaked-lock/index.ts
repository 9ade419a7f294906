import { Obstacle } from '../../src/go/obstacle.ts';
import type { Leak } from '../../src/locks/leaks.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { refuse } from '../../src/rewrite/fix.ts';
import { about, type Rule } from '../../src/rules/rule.ts';
import { guardReturns, redirect } from './connection.ts';

/*
 *     defer conn.Release()    becomes    defer argus.ReleasePgxConn(conn)
 *
 * Whichever path skips or loses the unlock, the connection drops its locks on the way back to the
 * pool, or is destroyed. The code's own unlocks stay, so the lock's span does not grow.
 */
export const leakedLock: Rule<'leaked-lock', { site: LockSite; leak: Leak }> = {
  kind: 'leaked-lock',
  title: 'Connection can return to the pool locked',
  harm: 'On some path the lock is not released, so the connection keeps it in the pool and blocks every other session.',
  remedy: 'Release the lock on every path, even when the context is cancelled.',

  check: ({ verdicts }) =>
    [...verdicts].flatMap(([site, verdict]) =>
      verdict.state === 'leaked'
        ? [{ ...about(site), severity: 'critical', message: verdict.why, leak: verdict.leak }]
        : [],
    ),

  fixes({ site, leak }, { program }) {
    const { conn, misdirected } = leak;
    if (!conn)
      refuse(
        site.call,
        'the connection is given back out of sight',
        'Unlock on the same connection on every path, with a context that cannot end.',
      );
    const edits = [
      ...misdirected.flatMap((unlock) => redirect(program, unlock, conn.variable)),
      ...guardReturns(program, conn),
    ];
    const caveats = leak.isRelied
      ? [
          new Obstacle(
            site.call,
            'the lock seems meant to outlast this function, and only the leak keeps it; the fix frees it here',
            'If the lock must outlast this function, keep the connection instead of giving it back.',
          ),
        ]
      : [];
    return [{ title: 'Free the locks before the connection goes back to the pool', edits, caveats }];
  },
};
