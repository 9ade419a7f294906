import type { Node } from '../go/node.ts';
import type { LockSite } from './sites.ts';

export type Severity = 'critical' | 'high';

/** What a rule's check says about one place. */
export interface Fault {
  readonly severity: Severity;
  /** The Go call, or other code, that is reported. */
  readonly at: Node;
  readonly message: string;
  /** What tells it from others of its kind in the same function, wherever its line moves. Fingerprints depend on it. */
  readonly subject: string;
  /** The lock or unlock that it is about, if there is one. An ignore comment on that site hides the fault. */
  readonly site?: LockSite;
}

/** A fault, and the kind of the rule that found it. */
export interface Finding extends Fault {
  readonly kind: string;
}
