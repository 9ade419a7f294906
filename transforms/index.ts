import { apiMisuse } from './api-misuse/index.ts';
import { emptyName } from './empty-name/index.ts';
import { generatedPackage } from './generated-package/index.ts';
import { ignoredTry } from './ignored-try/index.ts';
import { keyCollision } from './key-collision/index.ts';
import { leakedLock } from './leaked-lock/index.ts';
import { lockOutsideTransaction } from './lock-outside-transaction/index.ts';
import { magicKey } from './magic-key/index.ts';
import { sessionLock } from './session-lock/index.ts';
import { unheldLock } from './unheld-lock/index.ts';
import { unwatchedLeader } from './unwatched-leader/index.ts';

/** Every rule, in the order in which findings at one call are shown: the lock's scope first, as it hurts most. */
export const RULES = [
  sessionLock,
  lockOutsideTransaction,
  leakedLock,
  unheldLock,
  ignoredTry,
  unwatchedLeader,
  apiMisuse,
  magicKey,
  keyCollision,
  emptyName,
  generatedPackage,
] as const;

export type Kind = (typeof RULES)[number]['kind'];
