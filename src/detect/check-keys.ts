import { relative } from 'node:path';
import type { Program } from '../resolve/program.ts';
import { groupBy, uniqueBy } from '../text/collections.ts';
import type { Finding } from './finding.ts';
import { type KeyUse, labelOf, ownerOf, valuesOf } from './key-uses.ts';
import { identityOf } from './keys.ts';

export function hasLiteral({ keys }: KeyUse): boolean {
  return keys.some(({ literal }) => literal);
}

/** One finding for each Go call, since its literals share one list of arguments. */
export function magicKeys(locks: readonly KeyUse[]): Finding[] {
  return [...groupBy(locks.filter(hasLiteral), ({ at }) => at)].map(([at, uses]) => {
    const literals = uniqueBy(uses, ({ keys }) => identityOf(keys)).flatMap(({ keys }) =>
      keys.filter(({ literal }) => literal),
    );
    const subject = identityOf(literals);
    const message = `the lock key ${subject} is a bare number, which any other feature may pick too`;
    return { kind: 'magic-key', severity: 'high', at, message, subject, uses };
  });
}

/** Groups of uses that give one value different names. Each inner list has one owner. */
function collisionsAmong(program: Program, locks: readonly KeyUse[]): KeyUse[][][] {
  const byValue = groupBy(locks.filter(valuesOf), ({ keys }) => identityOf(keys));
  const byOwner = [...byValue.values()].map((uses) => [...groupBy(uses, (use) => ownerOf(program, use)).values()]);
  return byOwner.filter((owners) => owners.length > 1);
}

export function keyCollisions(program: Program, locks: readonly KeyUse[]): Finding[] {
  return collisionsAmong(program, locks).flatMap((owners) => {
    const leaders = owners.map((uses) => uses[0] as KeyUse);
    const sharers = owners.flat().map(({ at }) => at);
    return owners.flatMap((uses, index) => {
      const first = leaders[index === 0 ? 1 : 0] as KeyUse;
      const root = program.moduleOf(first.at.file)?.root ?? first.at.file.dir;
      const rival =
        labelOf(first) ?? `the number in package ${relative(root, first.at.file.dir) || first.at.file.packageName}`;
      const more = owners.length > 2 ? ` and ${owners.length - 2} more` : '';
      return uniqueBy(uses, ({ at }) => at).map((use): Finding => {
        const subject = identityOf(use.keys);
        const message = `the key ${subject} of ${labelOf(use) ?? 'this lock'} is also that of ${rival}${more}, so they block each other`;
        return { kind: 'key-collision', severity: 'high', at: use.at, message, subject, use, rival: first, sharers };
      });
    });
  });
}
