import type { Facts } from '../../src/locks/analyse.ts';
import type { Fault } from '../../src/locks/finding.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import type { Span } from '../../src/locks/spans.ts';
import { about } from '../../src/rules/rule.ts';

export interface SessionLock {
  readonly site: LockSite;
  /** Undefined for an unlock that pairs with no lock. */
  readonly span: Span | undefined;
  /** Set if the lock is sound, and is reported only because of --strict. */
  readonly isSound: boolean;
}

export function sessionLocks({ verdicts, pairing, strict }: Facts): (Fault & SessionLock)[] {
  return [...verdicts].flatMap(([site, { state, why, lock }]) => {
    const span = pairing.spanOf.get(site);
    const isSound = state === 'sound';
    if (state !== 'uncontrolled' && !(strict && isSound && !lock && site.fn.scope === 'session')) return [];
    const { subject, at } = about(site);
    return [
      {
        site,
        at,
        span,
        isSound,
        subject: span?.unlocks.length === 0 ? `${subject} without an unlock` : subject,
        severity: isSound || site.query.handle.role === 'unknown' ? 'high' : 'critical',
        message: isSound
          ? `${site.fn.name} ${span ? 'is a' : 'frees a'} session lock; ${why}, which an ignore comment must say`
          : why,
      },
    ];
  });
}
