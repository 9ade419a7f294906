import type { Node } from '../../src/go/node.ts';
import { Obstacle } from '../../src/go/obstacle.ts';
import { isLocal } from '../../src/go/scope.ts';
import { asParameter, calledName, enclosingLoop, receiverOf } from '../../src/go/syntax.ts';
import { mayBeSame } from '../../src/keys/key.ts';
import { callsBelow, heldAbove, secondConnection } from '../../src/locks/held.ts';
import { borrowersOf, type Nest, sectionsOf } from '../../src/locks/nesting.ts';
import { callsIn } from '../../src/locks/section.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { conditionalUnlock, isPerIteration, type Span } from '../../src/locks/spans.ts';
import { handleOf } from '../../src/resolve/handles.ts';
import { limitOfOne } from '../../src/resolve/pool-size.ts';
import { referentOf } from '../../src/resolve/types.ts';
import { type Context, refuse } from '../../src/rewrite/fix.ts';

import { LEADER } from './calls.ts';

/*
 * When the code around a pooled lock lets it move to a lock transaction. Each check refuses, or
 * returns what a person must judge, or finds nothing.
 */

function hasOneHolder({ locks }: Span): boolean {
  return locks.every(({ fn, keys }) => !fn.shared && keys.every(({ isConstant }) => isConstant));
}

function judgeNest(span: Span, { outer, inner, through, isDetached }: Nest): Obstacle[] {
  const held = outer.locks[0] as LockSite;
  if (through === inner.call && outer.locks.includes(inner)) return [];
  const place = ({ call }: LockSite): string => `${call.declaration.names[0]} (line ${call.line})`;
  if (isDetached) {
    const reason = `this call starts a goroutine that takes a lock, in ${place(inner)}, while one is held by ${place(held)}`;
    return [new Obstacle(through, reason, 'Check that the holder never waits for that goroutine.')];
  }
  const flatten = 'Take the lock once, at the outer level, or take both locks on one acquired connection.';
  const isPooled = inner.query.handle.role === 'pool';
  const isSame =
    mayBeSame(held.keys, inner.keys) &&
    (isPooled || [...held.keys, ...inner.keys].every(({ isConstant }) => isConstant));
  if (isSame) {
    const reason =
      outer === span
        ? `this call can take the same lock again, in ${place(inner)}`
        : `the same lock can be held already, by ${place(held)}`;
    refuse(through, `${reason}; a session may do that, but two transactions would wait for each other`, flatten);
  }
  if (outer !== span) return [];
  const reason = `this call takes another lock, in ${place(inner)}`;
  if (isPooled && !hasOneHolder(outer))
    refuse(through, `${reason}; holders of the outer lock could use up the pool and wait for each other`, flatten);
  return [
    new Obstacle(
      through,
      `${reason}, and PostgreSQL cannot see a deadlock across the two connections`,
      'Check that the keys differ, that they are always taken in this order, and that the pool has a connection for each lock and one for the work.',
    ),
  ];
}

function nesting({ analysis }: Context, span: Span): Obstacle[] {
  return analysis.nestsOf(span).flatMap((nest) => judgeNest(span, nest));
}

function poolOfOne({ program }: Context, { locks }: Span): Obstacle[] {
  const limit = limitOfOne(program, (locks[0] as LockSite).query.handle.root);
  return limit
    ? [
        new Obstacle(
          limit.at,
          'the pool may be limited to one connection here, and a lock transaction needs a second',
          'Check that the pool has at least two connections wherever this lock is taken.',
        ),
      ]
    : [];
}

function holdsConnection({ program }: Context, { locks }: Span): Obstacle[] {
  const held = locks.map(({ call }) => heldAbove(program, call)).find(Boolean);
  const reason = 'each caller holds this connection while it waits for the lock, so enough callers use up the pool';
  return held
    ? [new Obstacle(held.variable, reason, 'Take the lock first, or take a transaction lock in that transaction.')]
    : [];
}

/** Only one connection is sure to be free. Behind one exclusive key that is enough, as waiters give theirs back in turn. */
function needsTwoConnections({ program, analysis }: Context, span: Span): Obstacle[] {
  const second = hasOneHolder(span)
    ? undefined
    : secondConnection(program, sectionsOf(program, analysis.pairing, span).flatMap(callsIn));
  const reason = 'the work uses two connections at once here, so holders of different keys could use up the pool';
  return second
    ? [
        new Obstacle(
          second,
          reason,
          'Read the rows first, or use the open transaction; or allow three connections for each caller.',
        ),
      ]
    : [];
}

function closesPool({ program, analysis }: Context, span: Span): Obstacle[] {
  const { locks } = span;
  const { driver } = (locks[0] as LockSite).query.handle;
  const calls = driver?.support.closeWaits
    ? callsBelow(program, sectionsOf(program, analysis.pairing, span).flatMap(callsIn))
    : [];
  const isOwnPool = (receiver: Node | undefined): boolean => {
    const handle = receiver && handleOf(program, receiver, 'Exec');
    const declared = receiver && referentOf(program, receiver);
    const isAnother =
      declared && isLocal(declared) && !asParameter(declared) && declared.declaration !== locks[0]?.call.declaration;
    return handle?.role === 'pool' && handle.driver === driver && !isAnother;
  };
  const close = calls.find((call) => calledName(call) === 'Close' && isOwnPool(receiverOf(call)));
  return close
    ? refuse(
        close,
        'the pool is closed under the lock, and Close waits for the connection that holds it',
        'Unlock before closing the pool.',
      )
    : [];
}

/** What any form of the fix must ask. */
export function commonCaveats(context: Context, span: Span): Obstacle[] {
  return [nesting, poolOfOne, holdsConnection, needsTwoConnections, closesPool].flatMap((check) =>
    check(context, span),
  );
}

function retaken({ program }: Context, span: Span): Obstacle[] {
  const { call, fn, keys } = span.locks[0] as LockSite;
  if (!span.section.retaken || (isPerIteration(span) && span.locks.length === 1)) return [];
  const loop = enclosingLoop(call);
  const names = keys.flatMap(({ inputs }) => inputs.flatMap((input) => input.find('identifier')));
  const varies = loop && names.some((name) => referentOf(program, name)?.within(loop));
  if (!varies && (fn.isTry || !loop))
    refuse(call, 'the lock is taken again while it is held, as a leader renews its claim', LEADER);
  return [
    new Obstacle(
      call,
      'locks pile up in this loop; they would share one transaction, and the first unlock would free them all',
      'Check that none of them must outlast the others.',
    ),
  ];
}

function outlivesFunction({ program }: Context, span: Span): Obstacle[] {
  const release =
    'Check that it is always called: the lock keeps a connection until then, and pgxpool.Close waits for it.';
  const stored = span.triggers.find(({ when }) => when === 'stored');
  if (stored)
    return [
      new Obstacle(
        stored.step,
        'the unlock runs later, from a closure or goroutine that outlives this function',
        release,
      ),
    ];
  const careless = borrowersOf(program, span).find(({ canForget }) => canForget);
  if (careless)
    return [
      new Obstacle(careless.call, 'this caller can return or panic without calling the release function', release),
    ];
  const unlock = span.triggers.some(({ when }) => when === 'returned') ? undefined : conditionalUnlock(span);
  return unlock
    ? [
        new Obstacle(
          unlock,
          'the deferred unlock is conditional, and the fix always frees the lock when the function ends',
          'Check that the lock is never meant to outlive the function.',
        ),
      ]
    : [];
}

/** What the forms that free the lock within one function must ask as well. */
export function spanCaveats(context: Context, span: Span): Obstacle[] {
  return [retaken, outlivesFunction].flatMap((check) => check(context, span));
}
