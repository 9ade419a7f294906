import { DRIVERS } from '../../src/drivers/table.ts';
import { isEntryPoint } from '../../src/flow/calls.ts';
import type { Node } from '../../src/go/node.ts';
import { isLocal } from '../../src/go/scope.ts';
import { argumentsOf, enclosingFunction, selectionFrom, targetsOf } from '../../src/go/syntax.ts';
import type { Facts } from '../../src/locks/analyse.ts';
import { readsOf } from '../../src/resolve/forward.ts';
import { handleOf } from '../../src/resolve/handles.ts';
import { referentOf } from '../../src/resolve/types.ts';
import { unique } from '../../src/text/collections.ts';
import { callsOfSupport } from './calls.ts';

/**
 * The calls that make a lock transaction which takes a lock and is never released: nothing is done
 * with it but to send statements. One that is kept, stored or passed on may be released elsewhere.
 */
export function unreleased(facts: Facts): Node[] {
  const { program, sites } = facts;
  const senders = new Set(sites.map(({ query }) => query.handle.root));
  const makers = unique(DRIVERS.map(({ support }) => support.newLockTx));
  return makers
    .flatMap((name) => callsOfSupport(facts, name))
    .filter((made) => {
      const [target] = targetsOf(made);
      const variable = target && referentOf(program, target);
      const isOwn = variable && isLocal(variable) && variable.parent?.parent?.field !== 'result';
      const uses = isOwn ? readsOf(program, variable) : [made];
      const [pool] = argumentsOf(made);
      const fn = enclosingFunction(made);
      // The end of the program releases a lock, and so does that of a transaction which was passed in.
      const ends = (fn && isEntryPoint(fn)) || (pool && handleOf(program, pool, 'Exec').role === 'tx');
      return !ends && uses.length > 0 && uses.every((use) => senders.has(use) && selectionFrom(use));
    });
}
