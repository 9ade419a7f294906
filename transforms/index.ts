import { refuse, type Transforms } from '../src/rewrite/fix.ts';
import { emptyName } from './empty-name.ts';
import { keyCollision } from './key-collision.ts';
import { leakedLock } from './leaked-lock.ts';
import { lockOutsideTransaction } from './lock-outside-transaction.ts';
import { magicKey } from './magic-key.ts';
import { sessionLock } from './session-lock/index.ts';

export const TRANSFORMS: Transforms = {
  'session-lock': sessionLock,
  'lock-outside-transaction': lockOutsideTransaction,
  'leaked-lock': leakedLock,
  'unheld-lock': { fixes: ({ cause }) => refuse(cause.at, cause.reason, cause.recipe) },
  'ignored-try': {
    fixes: ({ at }) =>
      refuse(
        at,
        'only you know what should happen when the lock is busy',
        'Scan the answer into a bool and act on it, or use the blocking function.',
      ),
  },
  'magic-key': magicKey,
  'key-collision': keyCollision,
  'empty-name': emptyName,
};
