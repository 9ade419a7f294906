import { isEntryPoint } from '../../src/flow/calls.ts';
import type { Node } from '../../src/go/node.ts';
import { Obstacle } from '../../src/go/obstacle.ts';
import { identityOf } from '../../src/keys/key.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { escapes, firstLock, halvesOf, handsOver, type Span } from '../../src/locks/spans.ts';
import { type Context, type Fix, refuse } from '../../src/rewrite/fix.ts';
import { unproved } from '../../src/rewrite/proofs.ts';
import { insertBefore } from '../../src/rewrite/statements.ts';
import { freshLocal } from '../../src/rewrite/symbols.ts';
import { unique } from '../../src/text/collections.ts';
import { anchorOf } from './anchor.ts';
import { requireOneKey } from './branches.ts';
import { LEADER, OWN_CONNECTION } from './calls.ts';
import { hasNoSessionState, isSeenToBeAPool } from './conditions.ts';
import { ownLease, sendTo, sharedLease, sharedLeaseIn } from './lease-calls.ts';
import { freesForEachJob, seemsForgotten, whyBlocksClose, whyNumerous, whyWatchedByHand } from './lease-conditions.ts';
import { watch } from './lease-gates.ts';
import { type Starts, startsOf, type Tenure, tenureOf } from './lease-tenure.ts';
import { isNotTakenBySchema } from './reentry.ts';
import { bypassCaveats } from './send.ts';

/*
 *                                                  lease := argus.NewLease(db)
 *     db.Exec("SELECT pg_advisory_lock($1)", k)    lease.Exec("SELECT pg_advisory_lock($1)", k)
 *     defer db.Exec("SELECT pg_advisory_unlock…    defer lease.Exec("SELECT pg_advisory_unlock…
 *     for range tick.C {                           for range tick.C {
 *                                                      if lease.Lost() {
 *                                                          continue
 *                                                      }
 *
 * A lock that is held for as long as the program runs stays a session lock, and moves to a connection
 * of its own. Where one function locks and unlocks, each run of it has its own lease, so goroutines
 * exclude each other. Elsewhere the process shares `argus.LeaseOf(db, k)`, which says yes to any
 * goroutine once one has the lock. That needs proof that the lock is no mutex.
 */

/** The locks and unlocks that change together. */
interface Group {
  readonly spans: readonly Span[];
  readonly locks: readonly LockSite[];
  readonly unlocks: readonly LockSite[];
  /** Whether one function has all of them. */
  readonly isWhole: boolean;
}

function groupOf({ analysis: { pairing }, program }: Context, span: Span, first: LockSite): Group {
  if (span.unlocks.length > 0 && !handsOver(pairing, span))
    return { spans: [span], locks: span.locks, unlocks: span.unlocks, isWhole: true };
  // Two functions that take one constant key for good re-enter each other's lock.
  const isSame = ({ call, fn, keys, query }: LockSite): boolean =>
    query.handle.role === 'pool' &&
    fn.scope === 'session' &&
    fn.shared === first.fn.shared &&
    call.file.dir === first.call.file.dir &&
    keys.every(({ isConstant }) => isConstant) &&
    identityOf(keys) === identityOf(first.keys) &&
    program.moduleOf(call.file) === program.moduleOf(first.call.file);
  const rivals = [...pairing.spanOf].flatMap(([lock, other]) =>
    isSame(lock) && other.unlocks.length === 0 ? other : [],
  );
  const halves = halvesOf(pairing, span);
  const spans = unique([...halves.spans, ...rivals]);
  return {
    spans,
    locks: spans.flatMap(({ locks }) => locks),
    unlocks: [...halves.strays, ...spans.flatMap(({ unlocks }) => unlocks)],
    isWhole: false,
  };
}

function canSkipUnlock({ section, conditionalUnlock }: Span): boolean {
  return section.leaks.length > 0 || conditionalUnlock !== undefined;
}

/** Whether a lease can be a variable of the function: no caller asks for it again, or relies on it once its unlock is skipped. */
function staysLocal(span: Span, { reigns }: Tenure, places: readonly Node[]): boolean {
  const isInside = (node: Node): boolean => span.fn !== undefined && node.within(span.fn);
  const isRenewedAbove = reigns.some(({ loop, renewals }) => renewals.length > 0 && !isInside(loop));
  return !isRenewedAbove && (!canSkipUnlock(span) || places.every(isInside));
}

/** What a person must judge before every goroutine of the process may share the lease. */
function whyMayBeMutex(tenure: Tenure, { many, open }: Starts, isOneKey: boolean): Obstacle[] {
  const recipe = 'Have one goroutine ask for the lock and tell the others, then run argus again.';
  if (many && isOneKey)
    refuse(many, 'several goroutines compete for this lock, and a lease would let them all in', recipe);
  // An elector asks while it has the lock and expects a yes, which no mutex gives.
  const isElector = tenure.reigns.some(({ renewals }) => renewals.length > 0);
  const at = isElector ? undefined : (open ?? tenure.unseen);
  const reason =
    'the callers of this function cannot all be seen, and a lease lets in every goroutine of the process that has the lock';
  return at
    ? [new Obstacle(at, reason, 'Check that the lock keeps out other processes, and not other goroutines.')]
    : [];
}

function onOwnLease(context: Context, span: Span, first: LockSite, tenure: Tenure): Pick<Fix, 'edits' | 'caveats'> {
  const { program } = context;
  const anchor = anchorOf(program, span, true);
  const name = freshLocal(program, anchor, span, ['lease', 'leaderLease']);
  const made = ownLease(program, first, anchor);
  const lease = { text: name, extras: {} };
  const isCovered = escapes(span) || (!canSkipUnlock(span) && span.triggers.every(({ when }) => when === 'deferred'));
  const isInScope = (loop: Node): boolean => loop.within(anchor.parent as Node) && loop.start >= anchor.start;
  const { edits, caveats } = watch(program, tenure, ({ loop }) => (isInScope(loop) ? lease : undefined));
  return {
    edits: [
      insertBefore(anchor, [`${name} := ${made.text}`, ...(isCovered ? [] : [`defer ${name}.Unlock()`])], made.extras),
      ...edits,
      ...[...span.locks, ...span.unlocks].flatMap((site) => sendTo(context, site, lease)),
    ],
    caveats,
  };
}

function onSharedLease(
  context: Context,
  { locks, unlocks }: Group,
  first: LockSite,
  tenure: Tenure,
): Pick<Fix, 'edits' | 'caveats'> {
  const { program, analysis } = context;
  const sites = [...locks, ...unlocks];
  const odd = sites.find(
    (site) =>
      site.query.handle.role !== 'pool' ||
      site.query.handle.driver !== first.query.handle.driver ||
      analysis.ignored.has(site),
  );
  if (odd)
    refuse(odd.call, 'this half of the lock is ignored, or is not sent to the same kind of pool', OWN_CONNECTION);
  requireOneKey(analysis, sites);
  const allConstant = sites.every(({ keys }) => keys.every(({ isConstant }) => isConstant));
  const sent = sites.flatMap((site) => sendTo(context, site, sharedLease(context, site, allConstant)));
  const { edits, caveats } = watch(program, tenure, (reign) => sharedLeaseIn(context, reign, allConstant));
  return { edits: [...edits, ...sent], caveats };
}

/** The fix for a leader's or a singleton's lock on a pool. Undefined if the lock is neither. */
export function leaseForm(context: Context, span: Span): Fix | undefined {
  const { program } = context;
  const first = firstLock(span);
  if (first.fn.scope !== 'session') return undefined;
  const group = groupOf(context, span, first);
  const { spans, locks, unlocks } = group;
  const tenure = tenureOf(program, locks, unlocks);
  const { reigns, parkings, loopsBelow, asMutex, unknown } = tenure;
  const places = [...reigns.map(({ loop }) => loop), ...parkings, ...loopsBelow];
  const isElector = reigns.some(({ renewals }) => renewals.length > 0);
  const isLocal = group.isWhole && staysLocal(span, tenure, places);
  const isOneKey = locks.every(({ keys }) => keys.every(({ isConstant }) => isConstant));

  if (tenure.isPerRound || (places.length === 0 && unlocks.length > 0)) return undefined;
  const lastsByItself = reigns.length > 0 || parkings.some((step) => step.declaration === first.call.declaration);
  if (unlocks.length === 0 && !lastsByItself && seemsForgotten(program, locks, tenure)) return undefined;
  if (!isLocal && freesForEachJob(program, locks, unlocks)) return undefined;
  if (asMutex && !isElector) return undefined;
  if (asMutex)
    refuse(
      asMutex,
      'this function uses as a mutex the lock that a leader keeps asking for',
      'Give the leader a lock and an unlock of its own, then run argus again.',
    );
  const starts = startsOf(program, reigns.length > 0 ? reigns.map(({ loop }) => loop) : locks.map(({ call }) => call));
  // Goroutines that each lock and unlock take turns, however long a turn is.
  if (starts.many && isOneKey && !isLocal && !isElector && unlocks.length > 0) return undefined;
  // A key that differs from call to call, and is never freed, claims a thing. It elects no one.
  if (places.length === 0 && !isOneKey && (starts.open || starts.many || tenure.unseen)) return undefined;
  if (program.scan.configs.at(first.call.file.dir).pooler === 'transaction') {
    if (unlocks.length > 0 && !isElector) return undefined;
    refuse(first.call, "this is a leader's lock, which needs a session, and the pooler gives none", LEADER);
  }

  // All that a program does runs under a singleton guard, so a loop somewhere below it is no leader's.
  const isGuard = unlocks.every(({ call }) => call.declaration.root && isEntryPoint(call.declaration.root));
  const watched = isGuard ? { ...tenure, loopsBelow: [] } : tenure;
  const { edits, caveats } = isLocal
    ? onOwnLease(context, span, first, watched)
    : onSharedLease(context, group, first, watched);
  return {
    title: "Hold the leader's lock on a connection of its own",
    edits,
    caveats: [
      ...(isLocal ? [] : whyMayBeMutex(tenure, starts, isOneKey)),
      ...caveats,
      ...whyNumerous(locks, starts),
      ...bypassCaveats(program, [...locks, ...unlocks]),
      ...whyWatchedByHand(program, first),
      ...whyBlocksClose(program, first),
      ...spans.flatMap((each) => unproved([isSeenToBeAPool, isNotTakenBySchema, hasNoSessionState], context, each)),
      ...(unknown
        ? [
            new Obstacle(
              unknown,
              'the paths through here could not all be followed',
              'Check that the lock is no mutex.',
            ),
          ]
        : []),
    ],
    repairs: locks.map(({ call }) => call),
    cost: 'The holder keeps one connection beside the pool.',
  };
}
