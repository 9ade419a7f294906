import { approachTo, isEntryPoint } from '../../src/flow/calls.ts';
import { callsInSteps } from '../../src/flow/graph.ts';
import type { Node } from '../../src/go/node.ts';
import { Obstacle } from '../../src/go/obstacle.ts';
import { calleeOf, enclosingFunction, enclosingLoop } from '../../src/go/syntax.ts';
import { workIn } from '../../src/locks/section.ts';
import { literalNear } from '../../src/locks/session-state.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { effectOf } from '../../src/resolve/effects.ts';
import { originsOf } from '../../src/resolve/origins.ts';
import { qualifiedName } from '../../src/resolve/packages.ts';
import type { Program } from '../../src/resolve/program.ts';
import { typeOf, underlying } from '../../src/resolve/types.ts';
import { comparedToNil } from './lease-loops.ts';
import { type Asking, callsTo, type Reign, repeats, type Starts, type Tenure } from './lease-tenure.ts';

/* What tells a leader from a mutex, and what a lease must prove before it is a safe fix. */

/** An unlock that a loop of its own runs again and again: the lock is passed to a worker, as a mutex can be. */
export function freesForEachJob(program: Program, locks: readonly LockSite[], unlocks: readonly LockSite[]): boolean {
  const [taking, freeing] = [locks, unlocks].map(
    (sites) =>
      approachTo(
        program,
        sites.map(({ call }) => call),
      ).calls,
  );
  return [...(freeing?.keys() ?? [])].some((call) => {
    const loop = enclosingLoop(call);
    const ranged = loop?.children[0]?.is('range_clause') ? loop.children[0].get('right') : undefined;
    const isBounded =
      ranged && underlying(program, typeOf(program, ranged))?.is('slice_type', 'array_type', 'map_type');
    const hasLock = loop?.find('call_expression').some((other) => taking?.has(other));
    return repeats(call) && !isBounded && !hasLock;
  });
}

/** For a lock that nothing frees: whether a function does its work under it and returns, as if the unlock were forgotten. */
export function seemsForgotten(program: Program, locks: readonly LockSite[], { steps }: Tenure): boolean {
  const { calls } = approachTo(
    program,
    locks.map(({ call }) => call),
  );
  const inner = new Set(
    [...steps].filter((step) => !step.is('defer_statement') && !isEntryPoint(enclosingFunction(step) ?? step)),
  );
  const isOwn = (call: Node): boolean =>
    calls.has(call) || locks.some(({ query }) => call.within(query.use.expression));
  // Behind a lock that waits, a second instance would never start.
  return locks.every(({ fn }) => fn.isTry)
    ? callsInSteps(inner).some((call) => !isOwn(call) && effectOf(program, call)?.effect === 'query')
    : workIn(program, { steps: inner }).some((call) => !isOwn(call));
}

/** A test, other than of an error or a pointer, that decides whether a round of the loop gets to its lock. */
function guardOf(asking: Asking, loop: Node): Node | undefined {
  const tests = callsTo(asking).flatMap((call) => {
    const found: Node[] = [];
    const end = call.within(loop) ? loop : enclosingFunction(call);
    for (let node: Node | undefined = call; node?.parent && node !== end; node = node.parent) {
      const { parent, field, index } = node;
      if (field === 'consequence' || field === 'alternative') found.push(parent.child('condition'));
      if (index === 1 && /^(?:&&|\|\|)$/.test(parent.operator)) found.push(...parent.children.slice(0, 1));
      for (const earlier of field === 'statement' ? parent.children.slice(0, index) : []) {
        if (earlier.list('consequence').at(-1)?.is('return_statement', 'continue_statement'))
          found.push(earlier.child('condition'));
      }
    }
    return found;
  });
  return tests.find((test) => !comparedToNil(test, '!=') && !comparedToNil(test, '=='));
}

/** An elector learns of a lost lock by asking again, so it must ask on every round. */
export function whyNotAsking({ loop, renewals, canCoast }: Reign): Obstacle[] {
  const guards = canCoast ? renewals.map((asking) => guardOf(asking, loop)) : [];
  const [guard] = guards;
  const reason = 'this test can keep the leader from asking for its lock again, and so from learning that it is lost';
  return guard && guards.every(Boolean) ? [new Obstacle(guard, reason, 'Ask for the lock on every round.')] : [];
}

/** Each lease keeps a connection, so there must be few. */
export function whyNumerous(locks: readonly LockSite[], { many, handed }: Starts): Obstacle[] {
  const isOne = locks.every(({ fn, keys }) => !fn.shared && keys.every(({ isConstant }) => isConstant));
  const at = isOne ? undefined : (many ?? handed);
  const reason = 'this can start any number of holders, and each would keep a connection';
  return at ? [new Obstacle(at, reason, 'Check that the server has a connection for each.')] : [];
}

/** A query for the session's own locks would now go to another session than the lease's. */
export function whyWatchedByHand(program: Program, site: LockSite): Obstacle[] {
  const literal = literalNear(program, site, 'pg_backend_pid');
  const reason = 'this query asks about the session that runs it, which would no longer be the one that has the lock';
  return literal ? [new Obstacle(literal, reason, 'Ask the lease instead: it has Lost.')] : [];
}

/** A *sql.DB over a pgx pool has no connection beside that pool. */
export function whyBlocksClose(program: Program, { query }: LockSite): Obstacle[] {
  const isOverPool = (node: Node): boolean =>
    node.is('call_expression') && /\/stdlib\.OpenDBFromPool$/.test(qualifiedName(program, calleeOf(node)) ?? '');
  const { sources } = originsOf(program, query.handle.root, (node) =>
    node.is('call_expression') &&
    qualifiedName(program, calleeOf(node)) &&
    !isOverPool(node) &&
    node.list('arguments').length > 0
      ? node.list('arguments')
      : undefined,
  );
  const source = sources.find(isOverPool);
  const reason = "the lease would keep one of this pgx pool's connections, for which the pool's Close waits";
  return source ? [new Obstacle(source, reason, 'Check that the *sql.DB is closed before the pool.')] : [];
}
