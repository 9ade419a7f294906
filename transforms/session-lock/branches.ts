import { identityOf } from '../../src/keys/key.ts';
import type { Analysis } from '../../src/locks/analyse.ts';
import { sectionOf } from '../../src/locks/section.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import type { Span } from '../../src/locks/spans.ts';
import { refuse } from '../../src/rewrite/fix.ts';
import { unique, uniqueBy } from '../../src/text/collections.ts';

/* One call whose SQL is chosen in branches has a site for each statement. The call is edited once, for them all. */

const APART = 'Give each statement a call of its own, then run argus again.';

function sitesAt({ sites }: Analysis, chosen: readonly LockSite[]): LockSite[] {
  const calls = chosen.flatMap(({ call, query }) => (query.varies ? [call] : []));
  return unique([...chosen, ...(calls.length > 0 ? sites.filter(({ call }) => calls.includes(call)) : [])]);
}

/** The spans that share a span's calls, as the shared and the exclusive lock of one function do, and one that stands for them all. */
export function withBranches(analysis: Analysis, own: Span): { span: Span; parts: Span[] } {
  const locks = sitesAt(analysis, own.locks).toSorted(
    (a, b) => a.call.start - b.call.start || a.fn.name.localeCompare(b.fn.name),
  );
  const spans = unique(locks.flatMap((lock) => analysis.pairing.spanOf.get(lock) ?? []));
  const unlocks = unique(spans.flatMap((each) => each.unlocks));
  const odd =
    sitesAt(analysis, unlocks).find((site) => !unlocks.includes(site)) ??
    locks.find((lock) => analysis.pairing.spanOf.get(lock)?.unlocks.length === 0 && unlocks.length > 0);
  if (odd) refuse(odd.call, 'on another path this call names a lock that is not paired with it', APART);
  const [first = own] = spans;
  if (spans.length === 1) return { span: own, parts: spans };
  const triggers = uniqueBy(
    spans.flatMap((each) => each.triggers),
    ({ step }) => step,
  );
  const section = sectionOf(analysis.program, first.fn, locks, triggers);
  return { span: { ...first, locks, unlocks: uniqueBy(unlocks, ({ call }) => call), triggers, section }, parts: spans };
}

/** A lock that is kept for another function is kept under one key and mode. */
export function requireOneKey(analysis: Analysis, sites: readonly LockSite[]): void {
  const nameOf = ({ fn, keys }: LockSite): string => `${fn.shared} ${identityOf(keys)}`;
  const odd = sites.find((site) => sitesAt(analysis, [site]).some((other) => nameOf(other) !== nameOf(site)));
  if (odd) refuse(odd.call, 'the key or the mode differs from one path to another', APART);
}
