import type { GoFile } from '../go/file.ts';
import { loadGoParser } from '../go/parser.ts';
import { faultsOfRegistries } from '../keys/homes.ts';
import { type KeyUse, keyUsesOf } from '../keys/uses.ts';
import type { Program } from '../resolve/program.ts';
import { loadSqlParser } from '../sql/parser.ts';
import { groupBy } from '../text/collections.ts';
import type { Finding } from './finding.ts';
import { isIgnored } from './ignore.ts';
import { narrowed } from './narrowing.ts';
import { findNests, type Nest } from './nesting.ts';
import { collectSites, type Failure, type LockSite } from './sites.ts';
import { handsOver, type Pairing, pairSites, type Span } from './spans.ts';
import { judgeLock, judgeLoneUnlock, type Verdict } from './verdicts.ts';

/** Everything known about the locks of a program, those outside the named paths included. */
export interface Facts {
  /** Whether to report all that the Go linter does. */
  readonly strict: boolean;
  readonly program: Program;
  readonly files: readonly GoFile[];
  readonly sites: readonly LockSite[];
  readonly failures: readonly Failure[];
  readonly pairing: Pairing;
  readonly verdicts: ReadonlyMap<LockSite, Verdict>;
  readonly ignored: ReadonlySet<LockSite>;
  readonly keyUses: readonly KeyUse[];
  /** The key uses that take a lock and that no ignore comment covers. */
  readonly liveKeys: readonly KeyUse[];
  /** The nests in which a span is the outer or the inner lock. */
  nestsOf(span: Span): readonly Nest[];
}

export interface Analysis extends Facts {
  /** In the order of their files and lines. */
  readonly findings: readonly Finding[];
}

function judgeSites(
  program: Program,
  sites: readonly LockSite[],
  pairing: Pairing,
): Pick<Facts, 'verdicts' | 'ignored'> {
  const verdicts = new Map<LockSite, Verdict>();
  const ignored = new Set(sites.filter(({ call }) => isIgnored(call)));
  for (const [lock, span] of pairing.spanOf) {
    const verdict = judgeLock(program, lock, pairing);
    verdicts.set(lock, verdict);
    for (const unlock of [...span.unlocks, ...(handsOver(pairing, span) ? pairing.straysFor(lock) : [])]) {
      if (ignored.has(lock)) ignored.add(unlock);
      if (!verdicts.has(unlock))
        verdicts.set(unlock, { state: 'sound', why: `it frees a lock that is fine: ${verdict.why}`, lock });
    }
  }
  for (const stray of pairing.strays) if (!verdicts.has(stray)) verdicts.set(stray, judgeLoneUnlock(program, stray));
  return { verdicts, ignored };
}

export async function factsOf(program: Program, strict: boolean): Promise<Facts> {
  if (program.scan.withLocks.length > 0) await Promise.all([loadGoParser(), loadSqlParser()]);
  const { files, sites: found, failures: unread } = collectSites(program);
  const sites = found.map((site) => narrowed(program, site));
  const failures = program.scan.withLocks.length > 0 ? [...unread, ...faultsOfRegistries(program)] : unread;
  const pairing = pairSites(program, sites);
  const { verdicts, ignored } = judgeSites(program, sites, pairing);
  const keyUses = sites.flatMap((site) => keyUsesOf(program, site));
  const liveKeys = keyUses.filter(({ site, at }) => site.fn.action === 'lock' && !ignored.has(site) && !isIgnored(at));

  let nests: Map<Span | undefined, { nest: Nest }[]> | undefined;
  const nestsOf = (span: Span): Nest[] => {
    if (!nests) {
      const pooled = new Set(
        [...pairing.spanOf].filter(([{ query }]) => query.handle.role === 'pool').map(([, span]) => span),
      );
      const ends = findNests(program, pairing, [...pooled]).flatMap((nest) =>
        [nest.outer, pairing.spanOf.get(nest.inner)].map((end) => ({ end, nest })),
      );
      nests = groupBy(ends, ({ end }) => end);
    }
    return (nests.get(span) ?? []).map(({ nest }) => nest);
  };
  return { program, files, sites, failures, pairing, verdicts, ignored, keyUses, liveKeys, strict, nestsOf };
}
