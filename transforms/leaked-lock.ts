import { Obstacle } from '../src/go/obstacle.ts';
import { refuse, type Transform } from '../src/rewrite/fix.ts';
import { guardReturns, redirect } from './connection.ts';

/*
 *     defer conn.Release()    becomes    defer argus.ReleasePgxConn(conn)
 *
 * Whichever path skips or loses the unlock, the connection drops its locks on the way back to the
 * pool, or is destroyed. The code's own unlocks stay, so the lock's span does not grow.
 */
export const leakedLock: Transform<'leaked-lock'> = {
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
