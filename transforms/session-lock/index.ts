import type { Node } from '../../src/go/node.ts';
import { identityOf } from '../../src/keys/key.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { endsHolding, handsOver, type Span } from '../../src/locks/spans.ts';
import { requireEditable } from '../../src/rewrite/editable.ts';
import { type Context, type Fix, refuse } from '../../src/rewrite/fix.ts';
import { ignoreFix } from '../../src/rewrite/ignore-comment.ts';
import type { Rule } from '../../src/rules/rule.ts';
import { isNotBlockedByWaiters } from '../holder-needs-pool/pinning.ts';
import { onKeptConnection } from '../leaked-lock/connection.ts';
import { atomicForm } from './atomic.ts';
import { withBranches } from './branches.ts';
import { LEADER, OWN_CONNECTION, requireMovableLock, requirePlainCall } from './calls.ts';
import { type SessionLock, sessionLocks } from './check.ts';
import { closureForm, wrappable } from './closure.ts';
import { commonCaveats, spanCaveats } from './conditions.ts';
import { connectionForm } from './connection.ts';
import { transactionForm } from './in-transaction.ts';
import { inlineForm } from './inline.ts';
import { keptForm } from './kept.ts';
import { leaseForm } from './lease.ts';
import { bypassCaveats } from './send.ts';

function refuseUnreleased({ analysis }: Context, site: LockSite, span: Span): never {
  const other = analysis.pairing.strays.find(({ call }) => call.declaration === site.call.declaration);
  if (other && span.unlocks.length === 0) {
    const reason = `this unlock names another key or mode than the lock's ${site.fn.name}(${identityOf(site.keys)})`;
    refuse(other.call, reason, 'Give both the same key and mode, then run argus again.');
  }
  const exit = span.section.leaks.find((step) => step !== span.fn);
  const reason =
    span.unlocks.length === 0
      ? 'nothing unlocks it, so it seems to be held for good'
      : 'the lock is still held here, as if for good';
  return refuse(
    span.unlocks.length > 0 && exit ? exit : site.call,
    reason,
    `${LEADER} If the unlock is only forgotten, add it and run argus again.`,
  );
}

function onPool(context: Context, site: LockSite, own: Span): Fix[] {
  const { program, analysis } = context;
  const { span, parts } = withBranches(analysis, own);
  if (!span.fn) refuse(site.call, 'the lock is taken outside any function', LEADER);
  const repairs: Node[] = span.locks.map(({ call }) => call);
  const redirected = onKeptConnection(context, site, span);
  if (redirected) return [{ ...redirected, repairs }];
  const lease = leaseForm(context, span);
  if (lease) return [lease];
  if (handsOver(analysis.pairing, span)) return [keptForm(context, span)];
  for (const lock of span.locks) requireMovableLock(context, lock);
  if (endsHolding(span)) refuseUnreleased(context, site, span);
  for (const unlock of span.unlocks) requirePlainCall(context, unlock);

  const caveats = [
    ...parts.flatMap((each) => [...spanCaveats(context, each), ...commonCaveats(context, each)]),
    ...bypassCaveats(program, [...span.locks, ...span.unlocks]),
  ];
  const part = wrappable(program, span);
  const title = 'Hold the lock in a transaction of its own';
  const best = part
    ? { title: `${title}, with BeginFunc`, edits: closureForm(program, part).edits, caveats, repairs }
    : { title, edits: inlineForm(program, span), caveats, repairs };
  if (!context.wantsAlternatives(site.call)) return [best];
  return [
    best,
    ...(part ? atomicForm(program, span, part, caveats) : []),
    ...connectionForm(program, span, caveats).map((fix) => ({
      ...fix,
      caveats: [...isNotBlockedByWaiters(context, span), ...fix.caveats],
    })),
  ];
}

/** For --strict: the lock is sound, and the Go linter wants a comment that says so on it and on each unlock. */
function annotate(context: Context, { site, span }: SessionLock): Fix {
  const { verdicts, pairing } = context.analysis;
  const apart = pairing.straysFor(site).filter((unlock) => verdicts.get(unlock)?.lock === site);
  const calls = [site, ...(span?.unlocks ?? []), ...apart].map(({ call }) => call);
  return ignoreFix(
    calls,
    verdicts.get(site)?.why ?? '',
    context,
    (finding) => !('isSound' in finding && finding.isSound),
  );
}

export const sessionLock: Rule<'session-lock', SessionLock> = {
  kind: 'session-lock',
  title: 'Session advisory lock on a pool or a transaction',
  harm: 'A session lock belongs to one connection and outlives its transaction. Through a pool, the unlock can reach another connection, and the lock stays held.',
  remedy: 'Take a transaction lock, which PostgreSQL releases on commit or rollback.',

  check: sessionLocks,

  fixes(finding, context) {
    const { site, span } = finding;
    if (finding.isSound) return [annotate(context, finding)];
    if (!span)
      refuse(
        site.call,
        'no lock with this key and mode was found',
        site.keys.every(({ isConstant }) => isConstant)
          ? "Give it its lock's key and mode, or delete it; then run argus again."
          : `Find the lock that it frees, and mend the two together. ${OWN_CONNECTION}`,
      );
    const { role, root } = site.query.handle;
    // On a pool, a generated query is fixed at its caller.
    requireEditable(context.program, site.call, role === 'pool' ? site.call.file : site.query.sql.file);
    if (role === 'tx') return [transactionForm(context, site, span)];
    if (role === 'pool') return onPool(context, site, span);
    const reason =
      role === 'conn' || role === 'dedicated'
        ? 'the connection goes back to its pool when the transaction ends'
        : role === 'mixed'
          ? 'it is a pool for some callers and not for others'
          : 'its type, or the values that reach it, cannot be seen';
    return refuse(root, reason, `${OWN_CONNECTION} If it is always one connection already, add an ignore comment.`);
  },
};
