import type { Kind } from '../../engine/report.ts';

interface Rule {
  readonly title: string;
  readonly harm: string;
  readonly remedy: string;
}

export const RULES: Readonly<Record<Kind, Rule>> = {
  'session-lock': {
    title: 'Session advisory lock on a pool or a transaction',
    harm: 'A session lock belongs to one connection and outlives its transaction. Through a pool, the unlock can reach another connection, and the lock stays held.',
    remedy: 'Take a transaction lock, which PostgreSQL releases on commit or rollback.',
  },
  'lock-outside-transaction': {
    title: 'Transaction advisory lock outside a transaction',
    harm: 'The lock ends with its own statement, so it guards nothing.',
    remedy: 'Take the lock in a transaction that stays open until the work is done.',
  },
  'leaked-lock': {
    title: 'Connection can return to the pool locked',
    harm: 'On some path the lock is not released, so the connection keeps it in the pool and blocks every other session.',
    remedy: 'Release the lock on every path, even when the context is cancelled.',
  },
  'unheld-lock': {
    title: 'Advisory lock is not held while the work runs',
    harm: 'The lock statement is never sent, or its unlock is sent at once, so it guards nothing.',
    remedy: 'Send the lock statement, and defer the whole of the unlock.',
  },
  'ignored-try': {
    title: 'Answer of a try-lock is discarded',
    harm: 'A try-lock returns false when the lock is busy, and the work then runs without it.',
    remedy: 'Scan the answer into a bool and act on it, or use the blocking function.',
  },
  'magic-key': {
    title: 'Integer literal as an advisory-lock key',
    harm: 'All keys of a database share one space, and a bare number does not say who else uses it.',
    remedy: 'Give the key a name in the registry, keeping its value.',
  },
  'key-collision': {
    title: 'Different locks share a key',
    harm: 'Unrelated work that shares a key waits for, or is skipped because of, the other.',
    remedy: 'Merge the names if they are one lock, or give one of them a new key.',
  },
  'empty-name': {
    title: 'Empty advisory-lock name',
    harm: 'Every caller that passes an empty name takes the same lock.',
    remedy: 'Name the lock after what it guards, as in "billing:settle".',
  },
};
