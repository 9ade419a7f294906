import { apiMisuse } from './api-misuse/index.ts';
import { emptyName } from './empty-name/index.ts';
import { generatedPackage } from './generated-package/index.ts';
import { holderNeedsPool } from './holder-needs-pool/index.ts';
import { ignoredTry } from './ignored-try/index.ts';
import { keyCollision } from './key-collision/index.ts';
import { leakedLock } from './leaked-lock/index.ts';
import { lockInWhereLimit } from './lock-in-where-limit/index.ts';
import { lockOutsideTransaction } from './lock-outside-transaction/index.ts';
import { magicKey } from './magic-key/index.ts';
import { narrowHash } from './narrow-hash/index.ts';
import { poolSlotLeak } from './pool-slot-leak/index.ts';
import { poolerSessionLock } from './pooler-session-lock/index.ts';
import { sessionLock } from './session-lock/index.ts';
import { sharedConnection } from './shared-connection/index.ts';
import { snapshotBeforeLock } from './snapshot-before-lock/index.ts';
import { unheldLock } from './unheld-lock/index.ts';
import { unorderedMultiLock } from './unordered-multi-lock/index.ts';
import { unwatchedLeader } from './unwatched-leader/index.ts';
import { waiterIndexDeadlock } from './waiter-index-deadlock/index.ts';

/** Every rule, in the order in which findings at one call are shown: the lock's scope first, as it hurts most. */
export const RULES = [
  sessionLock,
  lockOutsideTransaction,
  holderNeedsPool,
  leakedLock,
  unheldLock,
  ignoredTry,
  unwatchedLeader,
  poolerSessionLock,
  sharedConnection,
  poolSlotLeak,
  snapshotBeforeLock,
  waiterIndexDeadlock,
  unorderedMultiLock,
  lockInWhereLimit,
  narrowHash,
  apiMisuse,
  magicKey,
  keyCollision,
  emptyName,
  generatedPackage,
] as const;

export type Kind = (typeof RULES)[number]['kind'];
