import { basename } from 'node:path';
import type { Node } from '../../src/go/node.ts';
import { Obstacle } from '../../src/go/obstacle.ts';
import { identityOf, mayBeSame } from '../../src/keys/key.ts';
import { schemaOf, setsOff } from '../../src/keys/schema.ts';
import { handoffsOf } from '../../src/locks/handoffs.ts';
import type { Nest } from '../../src/locks/nesting.ts';
import { sqlSentBy } from '../../src/locks/session-state.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { descentUnder, firstLock, type Span } from '../../src/locks/spans.ts';
import { effectOf } from '../../src/resolve/effects.ts';
import { refuse } from '../../src/rewrite/fix.ts';
import type { Condition } from '../../src/rewrite/proofs.ts';
import { reachable } from '../../src/text/collections.ts';

/* A session may take its own lock again, and wait for another in sight of the server. A lock transaction can do neither. */

function placeOf({ call }: LockSite): string {
  return `${call.declaration.names[0]} (line ${call.line})`;
}

const FLATTEN = 'Take the lock once, at the outer level, or take both locks on one acquired connection.';

function whyReentered(span: Span, { outer, inner, through, isDetached, isCertain }: Nest): Obstacle[] {
  const held = firstLock(outer);
  const isRetry = through === inner.call && outer.locks.includes(inner);
  if (isRetry || !mayBeSame(held.keys, inner.keys) || (held.fn.shared && inner.fn.shared)) return [];
  const isSame = [...held.keys, ...inner.keys].every(({ isConstant }) => isConstant);
  const which = isSame ? 'the same lock' : 'a lock whose key may be the same';
  const how = isDetached ? 'starts a goroutine that takes' : isCertain ? 'can take' : 'may take';
  const what =
    outer === span
      ? `this call ${how} ${which}, in ${placeOf(inner)}`
      : `${which} can be held already, by ${placeOf(held)}`;
  const reason = `${what}; a session may do that, but two transactions would wait for each other`;
  if (isSame && isCertain && !isDetached) refuse(through, reason, FLATTEN);
  return [
    new Obstacle(
      through,
      reason,
      isDetached ? 'Check that the holder never waits for that goroutine.' : 'Check that the two keys always differ.',
    ),
  ];
}

/** A session may take its own lock again, and a pool often lends the same one. Two transactions may not. */
export const isNotReentered: Condition<Span> = ({ analysis }, span) =>
  analysis.nestsOf(span).flatMap((nest) => whyReentered(span, nest));

/** Both locks are in doubt: moving either one alone gives them different sessions too. */
export const isNotReenteredOutOfSight: Condition<Span> = ({ program, analysis }, span) => {
  const handoff = handoffsOf(program, analysis.pairing).find(
    ({ outer, inner }) => outer === span || span.locks.includes(inner),
  );
  if (!handoff) return [];
  const reason = `this may hand over to code that takes the same key, in ${placeOf(handoff.inner)}; a session may do that, but two transactions would wait for each other`;
  return [new Obstacle(handoff.at, reason, 'Check that the holder never waits for that code.')];
};

/** PostgreSQL cannot see a deadlock between callers that each hold one lock and wait for another on a second connection. */
export const isTakenInOneOrder: Condition<Span> = ({ analysis }, span) => {
  const { spanOf } = analysis.pairing;
  const lockOf = (each: Span): string => identityOf(firstLock(each).keys);
  const under = (outer: Span): Nest[] =>
    analysis
      .nestsOf(outer)
      .filter(
        (nest) =>
          nest.outer === outer &&
          !nest.isDetached &&
          !nest.inner.fn.isTry &&
          lockOf(outer) !== identityOf(nest.inner.keys),
      );
  const next = ({ inner }: Nest): Nest[] =>
    [...new Set(spanOf.values())].filter((other) => lockOf(other) === identityOf(inner.keys)).flatMap(under);
  const closing = [...reachable(under(span), next)].find(({ inner }) => identityOf(inner.keys) === lockOf(span));
  const reason =
    'this call takes the two locks in the opposite order, and PostgreSQL cannot see a deadlock across their connections';
  return closing ? [new Obstacle(closing.through, reason, 'Take the locks in one order everywhere.')] : [];
};

/** A function or trigger that takes the same key used to re-enter the session, and would now wait for the holder. */
export const isNotTakenBySchema: Condition<Span> = ({ program, analysis }, span) => {
  const { call, keys } = firstLock(span);
  const module = program.moduleOf(call.file);
  const { locks = [], unread = [] } = module ? schemaOf(program, module) : {};
  const recipe =
    'Check that the work under the lock never runs it with this key, or take the lock in the transaction that does the work.';
  if (unread[0])
    return [
      new Obstacle(
        call,
        `${basename(unread[0].path)}:${unread[0].line} may take the same lock, and cannot be read: ${unread[0].reason}`,
        recipe,
      ),
    ];
  const rivals = locks.filter((lock) => lock.fn.action === 'lock' && mayBeSame(keys, lock.keys));
  if (rivals.length === 0) return [];
  const { calls, unknown } = descentUnder(program, analysis.pairing, span);
  const queries = calls.filter(
    (each) => effectOf(program, each)?.effect === 'query' && !span.unlocks.some((unlock) => unlock.call === each),
  );
  return rivals
    .flatMap((rival) => {
      const mayRun = (query: Node): boolean => {
        const sent = sqlSentBy(program, query);
        return sent.length === 0 || sent.some((sql) => !sql.isComplete || setsOff(sql, rival));
      };
      const at = queries.find(mayRun) ?? unknown;
      const reason = `this may run ${rival.routine} (${basename(rival.path)}:${rival.line}), which can take the same key and would then wait for its own caller`;
      return at ? [new Obstacle(at, reason, recipe)] : [];
    })
    .slice(0, 1);
};
