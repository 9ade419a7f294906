import type { Kind } from './finding.ts';

/** In the order in which findings at one call are shown: the lock's scope first, as it hurts most. */
export const KINDS: readonly Kind[] = [
  'session-lock',
  'lock-outside-transaction',
  'leaked-lock',
  'unheld-lock',
  'ignored-try',
  'magic-key',
  'key-collision',
  'empty-name',
];
