import { Obstacle } from '../src/go/obstacle.ts';
import type { Transform } from '../src/rewrite/fix.ts';
import { guardReturns, redirect } from './connection.ts';

/*
 *     defer conn.Release()    becomes    defer argus.ReleasePgxConn(conn)
 *
 * Whichever path skips or loses the unlock, the connection drops its locks on the way back to the
 * pool, or is destroyed. The code's own unlocks stay, so the lock's span does not grow.
 */
export const leakedLock: Transform<'leaked-lock'> = {
  fixes({ site, leak }, { program }) {
    const edits = [
      ...leak.misdirected.flatMap((unlock) => redirect(program, unlock, leak.conn.variable)),
      ...guardReturns(program, leak.conn),
    ];
    const caveats = leak.isRelied
      ? [
          new Obstacle(
            site.call,
            'nothing runs under the lock before the connection goes back, so callers may count on the leak to keep it',
            'If the lock must outlast this function, keep the connection instead of giving it back.',
          ),
        ]
      : [];
    return [{ title: 'Free the locks before the connection goes back to the pool', edits, caveats }];
  },
};
