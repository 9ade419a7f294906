import type { Node } from '../../src/go/node.ts';
import { Obstacle } from '../../src/go/obstacle.ts';
import { calledName, enclosingFunction } from '../../src/go/syntax.ts';
import { lifeOf } from '../../src/locks/connection.ts';
import { heldLocks, placeIn, workUnder } from '../../src/locks/held.ts';
import { effectOf } from '../../src/resolve/effects.ts';
import { attempt, type Context, type Fix, refuse } from '../../src/rewrite/fix.ts';
import { meansSameAt } from '../../src/rewrite/names.ts';
import { replace } from '../../src/rewrite/statements.ts';
import { support } from '../../src/rewrite/symbols.ts';
import { about, type Rule } from '../../src/rules/rule.ts';
import { type Starvation, starvationOf } from './check.ts';
import { besideThePool, spelled } from './lock-transaction.ts';

const BY_HAND =
  "Hand the holder's connection or transaction to this code, or move the call to before the lock or after it.";

/** `pgx.BeginFunc(ctx, argus.LockPool(pool), …)`: the whole transaction moves beside the pool, and stays one. */
function withLockPool({ program }: Context, { site, source }: Starvation): Fix | undefined {
  const { call, callback, handle } = source;
  const closure = handle.driver?.support.closure;
  if (!closure || closure.isMethod || calledName(call) !== 'BeginFunc' || callback !== enclosingFunction(site.call))
    return undefined;
  const life = lifeOf(program, site.query.handle.root);
  // Its wait is cut into slices only if the lock is the transaction's first statement.
  const isFirst = [...life.uses].every((use) => use.within(callback as Node) && use.start >= site.call.start);
  if (!isFirst || life.sources.length > 1) return undefined;
  const argus = support(program, call, handle.driver);
  const text = `${argus.name}.${closure.lockPool}(${spelled(handle)})`;
  const work = [...life.uses].find((use) => use !== site.query.handle.root);
  const reason = "this work would run at READ COMMITTED and with no idle timeout, whatever the server's defaults are";
  return {
    title: 'Begin the transaction beside the pool',
    edits: replace(handle.root, text, { uses: [argus], keeps: [handle.root] }),
    caveats: work ? [new Obstacle(work, reason, 'Check that it does not rely on them.')] : [],
  };
}

function onTheHolder({ program, analysis }: Context, starvation: Starvation): Fix {
  const { root, driver, role } = starvation.site.query.handle;
  const { all, through } = workUnder(analysis, starvation);
  const edits = all.flatMap((call) => {
    const { effect, handle } = effectOf(program, call) ?? {};
    if (handle?.role !== 'pool' || !through(call)) return [];
    const name = calledName(call);
    // A connection of database/sql has only the methods that take a context.
    const hasMethod = driver?.queries[name] && (role === 'tx' || !driver.queries[`${name}Context`]);
    const isOurPool = handle.root.text === starvation.source.handle.root.text && handle.driver === driver;
    if (through(call) !== call || effect !== 'query' || !hasMethod || !isOurPool || !meansSameAt(program, root, call))
      refuse(
        through(call) ?? call,
        "this needs the pool, and cannot be sent to the holder's connection as it is written",
        BY_HAND,
      );
    return replace(handle.root, root.text);
  });
  const reason =
    role === 'tx'
      ? "this would become part of the holder's transaction: it would see its writes, be undone with it, and abort it by failing"
      : "this would run on the holder's connection, which serves one statement at a time and keeps its settings";
  const caveat = new Obstacle(starvation.second, reason, 'Check that it may, and that no rows are open there.');
  return { title: "Do the work on the holder's connection", edits, caveats: [caveat] };
}

export const holderNeedsPool: Rule<'holder-needs-pool', Starvation> = {
  kind: 'holder-needs-pool',
  title: 'Holder needs a second connection from the pool that waiters fill',
  harm: 'Each waiter keeps a connection of the pool. Once they have them all, the holder cannot get the one that it needs to finish, and everything on that pool hangs.',
  remedy: "Take the lock's connection from beside the pool, or do the work on the holder's own connection.",

  check: (facts) =>
    heldLocks(facts).flatMap((lock) => {
      const found = starvationOf(facts, lock);
      if (!found) return [];
      const message = `the holder of ${lock.site.fn.name} asks the same pool for a second connection (${placeIn(found.second)}), and hangs once waiters fill the pool`;
      return [{ ...about(lock.site), ...found, severity: 'high', message }];
    }),

  fixes(finding, context) {
    const beside = attempt(() => withLockPool(context, finding) ?? besideThePool(context, finding, true));
    return [beside instanceof Obstacle ? onTheHolder(context, finding) : beside];
  },
};
