import { Obstacle } from '../../src/go/obstacle.ts';
import type { Leak } from '../../src/locks/leaks.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { detachUnlock } from '../../src/rewrite/detach.ts';
import { attempt, refuse } from '../../src/rewrite/fix.ts';
import { about, type Rule } from '../../src/rules/rule.ts';
import { redirect } from './connection.ts';
import { unlockBefore, whyPilesUp } from './unlock.ts';

/*
 *     defer conn.Release()                            defer conn.Release()
 *                                                     defer argus.UnlockPgxConn(conn, "SELECT pg_advisory_unlock($1)", id)
 *     conn.Exec(ctx, "SELECT pg_advisory_lock($1)", id)
 *
 * Wherever the connection can go back locked, its own lock, and no other, is freed first. An unlock that
 * is only lost with its context gets a context that cannot end, and one that goes to the pool is sent to
 * the connection. The code's own unlocks stay, so the lock is never held for longer than it was meant to be.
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
    if (leak.stranded)
      refuse(
        leak.stranded.call,
        'the connection that has the lock can be back in the pool before this unlock runs',
        'Keep the connection until the work is done, unlock on it, and only then give it back.',
      );
    const edits = [
      ...leak.misdirected.flatMap((unlock) => redirect(program, unlock, leak.life)),
      ...leak.cancellable.flatMap((unlock) => detachUnlock(program, unlock)),
      ...leak.exposed.map(({ at, via = at }) => {
        // A helper that gives the connection back may not know the key, and then its caller does.
        const inner = attempt(() => unlockBefore(program, at, site, leak));
        return inner instanceof Obstacle ? unlockBefore(program, via, site, leak) : inner;
      }),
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
    return [
      {
        title: 'Free the lock before the connection goes back to the pool',
        edits,
        caveats: [...caveats, ...whyPilesUp(program, site, leak)],
      },
    ];
  },
};
