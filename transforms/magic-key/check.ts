import { identityOf } from '../../src/keys/key.ts';
import { hasLiteral, type KeyUse } from '../../src/keys/uses.ts';
import type { Fault } from '../../src/locks/finding.ts';
import { groupBy, uniqueBy } from '../../src/text/collections.ts';

/** One finding for each Go call, since its literals share one list of arguments. */
export function magicKeys(locks: readonly KeyUse[]): (Fault & { uses: readonly KeyUse[] })[] {
  return [...groupBy(locks.filter(hasLiteral), ({ at }) => at)].map(([at, uses]) => {
    const literals = uniqueBy(uses, ({ keys }) => identityOf(keys)).flatMap(({ keys }) =>
      keys.filter(({ literal }) => literal),
    );
    const subject = identityOf(literals);
    const message = `the lock key ${subject} is a bare number, which any other feature may pick too`;
    return { severity: 'high', at, message, subject, uses };
  });
}
