import type { Node } from '../../src/go/node.ts';
import { callTaking, selectionFrom } from '../../src/go/syntax.ts';
import type { Facts } from '../../src/locks/analyse.ts';
import type { Fault } from '../../src/locks/finding.ts';
import { literalNear } from '../../src/locks/session-state.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import type { Span } from '../../src/locks/spans.ts';
import { effectOf } from '../../src/resolve/effects.ts';
import { destinationsOf } from '../../src/resolve/forward.ts';
import { originsOf } from '../../src/resolve/origins.ts';
import type { Program } from '../../src/resolve/program.ts';
import { functionCalled } from '../../src/resolve/types.ts';
import { about } from '../../src/rules/rule.ts';
import { type Tenure, tenureOf } from '../session-lock/lease-tenure.ts';

export interface Unwatched {
  readonly site: LockSite;
  readonly span: Span;
  readonly tenure: Tenure;
  /** The calls that open or acquire the connection. */
  readonly sources: readonly Node[];
  /** Every use of the connection but the lock and the unlock. */
  readonly others: readonly Node[];
}

/** Whether a use of a connection gives it up or compares it, and so cannot find out that it has failed. */
function isBlind(program: Program, use: Node): boolean {
  const method = selectionFrom(use)?.node;
  const taker = callTaking(use);
  if (taker) return functionCalled(program, taker)?.file.isSupport === true;
  return method
    ? /^(?:release|close)$/.test(effectOf(program, method)?.effect ?? '')
    : use.parent?.is('binary_expression') === true;
}

function unwatched({ program, pairing }: Facts, site: LockSite, span: Span): (Fault & Unwatched)[] {
  const { role, root } = site.query.handle;
  if (site.fn.scope !== 'session' || (role !== 'conn' && role !== 'dedicated')) return [];
  const isOurs = (node: Node): boolean =>
    node.is('call_expression') && functionCalled(program, node)?.file.isSupport === true;
  const { sources, unseen } = originsOf(program, root, (node) => isOurs(node) || undefined);
  if (
    unseen.length > 0 ||
    sources.length === 0 ||
    !sources.every((source) => source.is('call_expression') && !isOurs(source))
  )
    return [];

  const unlocks = [...span.unlocks, ...pairing.straysFor(site)];
  const locking = new Set([...span.locks, ...unlocks].map(({ query }) => query.handle.root));
  const others = sources.flatMap((source) => destinationsOf(program, source)).filter((use) => !locking.has(use));
  if (!others.every((use) => isBlind(program, use)) || literalNear(program, site, 'pg_locks')) return [];

  const tenure = tenureOf(program, span.locks, unlocks);
  const [loop] = [...tenure.reigns.map((reign) => reign.loop), ...tenure.loopsBelow];
  if (!loop || tenure.unknown || tenure.isPerRound || tenure.reigns.some(({ renewals }) => renewals.length > 0))
    return [];
  const where = loop.file === site.call.file ? `on line ${loop.line}` : `in ${loop.declaration.names[0]}`;
  const message = `the loop ${where} never checks the connection that holds this lock, so it runs on beside a new leader if that connection fails`;
  return [{ ...about(site), severity: 'high', message, span, tenure, sources, others }];
}

export function unwatchedLeaders(facts: Facts): (Fault & Unwatched)[] {
  return [...facts.pairing.spanOf].flatMap(([site, span]) =>
    site === span.locks[0] ? unwatched(facts, site, span) : [],
  );
}
