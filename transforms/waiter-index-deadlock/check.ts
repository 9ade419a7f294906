import type { Node } from '../../src/go/node.ts';
import { enclosingLoop } from '../../src/go/syntax.ts';
import type { Facts } from '../../src/locks/analyse.ts';
import { type HeldLock, sqlOf, usesGeneratedPackage, workUnder } from '../../src/locks/held.ts';
import { sqlEffectsOf } from '../../src/sql/effects.ts';

/** A CONCURRENTLY statement that runs under a lock for which others wait at the server. */
export function concurrentBuildUnder(facts: Facts, lock: HeldLock): Node | undefined {
  const { program } = facts;
  const { fn, call, keys, query } = lock.site;
  // A lock in a loop may be waiting in slices already. A transaction lock on one record guards no migration.
  const isOnRecord = fn.scope === 'transaction' && !keys.every(({ isConstant }) => isConstant);
  if (fn.isTry || fn.shared || enclosingLoop(call) || isOnRecord) return undefined;
  if (query.handle.role !== 'pool' && usesGeneratedPackage(program, lock.site)) return undefined;
  const work = workUnder(facts, lock);
  return work.all.find(
    (each) => sqlOf(program, each, work).some((sql) => sqlEffectsOf(sql).concurrently) && work.through(each),
  );
}
