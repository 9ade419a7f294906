import { Obstacle } from '../go/obstacle.ts';
import { isLocal } from '../go/scope.ts';
import { calledName, deferralOf, selectionFrom, targetsOf } from '../go/syntax.ts';
import { readsOf } from '../resolve/forward.ts';
import type { Program } from '../resolve/program.ts';
import { referentOf } from '../resolve/types.ts';
import type { LockSite } from './sites.ts';
import type { Span } from './spans.ts';

/** Whether a call only builds its statement, as gorm's `Raw` does, and nothing goes on to send it. */
export function isNeverSent(program: Program, { call, query }: LockSite): boolean {
  if (!query.method?.builds || !query.handle.driver) return false;
  const [target] = targetsOf(call);
  if (target?.text === '_') return true;
  const variable = target && referentOf(program, target);
  return (variable && isLocal(variable) ? readsOf(program, variable) : [call]).every(
    (use) => selectionFrom(use)?.name === 'Error' || use.parent?.is('expression_statement', 'defer_statement'),
  );
}

/** In `defer conn.QueryRow(unlock).Scan(…)` only the Scan waits. */
function isSentAtOnce({ call, query: { use, method } }: LockSite): boolean {
  return use.expression !== call && deferralOf(use.expression) !== undefined && !method?.builds;
}

/** Why a lock that looks held is not. On a pool or in a transaction, the fix of the lock's scope mends an early unlock. */
export function whyUnheld(program: Program, lock: LockSite, { unlocks }: Span): Obstacle | undefined {
  if (isNeverSent(program, lock)) {
    return new Obstacle(
      lock.call,
      `${calledName(lock.call)} only builds the statement, and nothing sends it`,
      'Send it with Exec, or with Scan for a try-lock; callers will then take turns. Then run argus again.',
    );
  }
  const early = /^(?:conn|dedicated)$/.test(lock.query.handle.role) ? unlocks.find(isSentAtOnce) : undefined;
  return (
    early &&
    new Obstacle(
      early.call,
      `defer runs ${calledName(early.call)} at once and puts off only the call after it`,
      'Wrap the unlock in `defer func() { … }()`; callers will then take turns.',
    )
  );
}
