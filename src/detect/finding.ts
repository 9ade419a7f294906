import type { Node } from '../go/node.ts';
import type { Obstacle } from '../go/obstacle.ts';
import type { KeyUse } from './key-uses.ts';
import type { Leak } from './leaks.ts';
import type { LockSite } from './sites.ts';
import type { Span } from './spans.ts';

export type Severity = 'critical' | 'high';

/** What each kind of finding knows, for the transform that repairs it. */
interface Subjects {
  /** No span: an unlock without a lock. `isSound`: reported only under --strict. */
  'session-lock': { site: LockSite; span: Span | undefined; isSound: boolean };
  'lock-outside-transaction': { site: LockSite; span: Span };
  'leaked-lock': { site: LockSite; leak: Leak };
  'unheld-lock': { site: LockSite; cause: Obstacle };
  'ignored-try': { site: LockSite };
  'magic-key': { uses: readonly KeyUse[] };
  /** `sharers`: every call with this key. */
  'key-collision': { use: KeyUse; rival: KeyUse; sharers: readonly Node[] };
  'empty-name': { argument: Node };
}

export type Kind = keyof Subjects;

export type Finding<K extends Kind = Kind> = {
  [Each in K]: Readonly<Subjects[Each]> & {
    readonly kind: Each;
    readonly severity: Severity;
    /** The Go call. */
    readonly at: Node;
    readonly message: string;
    /** What tells it from others of its kind in the same function, wherever its line moves. */
    readonly subject: string;
  };
}[K];
