import { Obstacle } from '../../src/go/obstacle.ts';
import { firstLock, type Span } from '../../src/locks/spans.ts';
import type { Condition } from '../../src/rewrite/proofs.ts';
import { concurrentBuildUnder } from '../waiter-index-deadlock/check.ts';
import { hangOf } from './check.ts';

/** A lock on a pool can stay on one of its connections only if those who then wait for it do not block its holder. */
export const isNotBlockedByWaiters: Condition<Span> = ({ analysis }, span) => {
  const lock = { site: firstLock(span), span };
  const hang = hangOf(analysis, lock, [lock.site.query.handle]);
  const build = concurrentBuildUnder(analysis, lock);
  const recipe = 'Use the lock transaction instead, whose waiters do not block it.';
  return [
    ...(hang
      ? [
          new Obstacle(
            hang.through,
            'this needs a second connection, and would hang once waiters fill the pool',
            recipe,
          ),
        ]
      : []),
    ...(build
      ? [
          new Obstacle(
            build,
            'this runs CONCURRENTLY, and would deadlock with a caller that waits for the lock',
            recipe,
          ),
        ]
      : []),
  ];
};
