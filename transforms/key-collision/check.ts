import { relative } from 'node:path';
import type { Node } from '../../src/go/node.ts';
import { identityOf } from '../../src/keys/key.ts';
import { type KeyUse, labelOf, locksAmong, valuesOf } from '../../src/keys/uses.ts';
import type { Fault } from '../../src/locks/finding.ts';
import type { Program } from '../../src/resolve/program.ts';
import { groupBy, uniqueBy } from '../../src/text/collections.ts';

/** Groups of uses that give one value different names. Each inner list has one owner. */
function collisionsAmong(program: Program, locks: readonly KeyUse[]): KeyUse[][][] {
  const byValue = groupBy(locks.filter(valuesOf), (use) => `${valuesOf(use)}`);
  const byOwner = [...byValue.values()].map((uses) => locksAmong(program, uses));
  return byOwner.filter((owners) => owners.length > 1);
}

export interface Collision {
  readonly use: KeyUse;
  readonly rival: KeyUse;
  /** Every call with this key. */
  readonly sharers: readonly Node[];
}

export function keyCollisions(program: Program, locks: readonly KeyUse[]): (Fault & Collision)[] {
  return collisionsAmong(program, locks).flatMap((owners) => {
    const leaders = owners.map((uses) => uses.find(labelOf) ?? (uses[0] as KeyUse));
    const sharers = owners.flat().map(({ at }) => at);
    return owners.flatMap((uses, index) => {
      const first = leaders[index === 0 ? 1 : 0] as KeyUse;
      const root = program.moduleOf(first.at.file)?.root ?? first.at.file.dir;
      const rival =
        labelOf(first) ?? `the number in package ${relative(root, first.at.file.dir) || first.at.file.packageName}`;
      const more = owners.length > 2 ? ` and ${owners.length - 2} more` : '';
      return uniqueBy(uses, ({ at }) => at).map((use): Fault & Collision => {
        const subject = identityOf(use.keys);
        const message = `the key ${subject} of ${labelOf(use) ?? 'this lock'} is also that of ${rival}${more}, so they block each other`;
        return { severity: 'high', at: use.at, message, subject, use, rival: first, sharers };
      });
    });
  });
}
