import type { GoFile } from '../go/file.ts';
import { loadGoParser } from '../go/parser.ts';
import type { Program } from '../resolve/program.ts';
import { loadSqlParser } from '../sql/parser.ts';
import { compare, groupBy, uniqueBy } from '../text/collections.ts';
import { keyCollisions, magicKeys } from './check-keys.ts';
import { emptyNames } from './check-names.ts';
import { ignoredTry, judgeLock, judgeLoneUnlock, sessionFinding, type Verdict } from './check-scope.ts';
import type { Finding } from './finding.ts';
import { isIgnored } from './ignore.ts';
import { type KeyUse, keyUsesOf } from './key-uses.ts';
import { KINDS } from './kinds.ts';
import { findNests, type Nest } from './nesting.ts';
import { collectSites, type Failure, type LockSite } from './sites.ts';
import { handsOver, type Pairing, pairSites, type Span } from './spans.ts';

/** Everything known about the locks of a program, those outside the named paths included. */
export interface Analysis {
  readonly program: Program;
  readonly files: readonly GoFile[];
  readonly sites: readonly LockSite[];
  readonly failures: readonly Failure[];
  readonly pairing: Pairing;
  readonly verdicts: ReadonlyMap<LockSite, Verdict>;
  readonly ignored: ReadonlySet<LockSite>;
  readonly keyUses: readonly KeyUse[];
  /** In the order of their files and lines. */
  readonly findings: readonly Finding[];
  /** The nests in which a span is the outer or the inner lock. */
  nestsOf(span: Span): readonly Nest[];
}

function judgeSites(
  program: Program,
  sites: readonly LockSite[],
  pairing: Pairing,
  strict: boolean,
): Pick<Analysis, 'verdicts' | 'ignored'> {
  const verdicts = new Map<LockSite, Verdict>();
  const ignored = new Set(sites.filter(({ call }) => isIgnored(call)));
  for (const [lock, span] of pairing.spanOf) {
    const verdict = judgeLock(program, lock, pairing);
    const isSound = verdict.findings.length === 0 && lock.fn.scope === 'session';
    const noted =
      strict && isSound
        ? [
            sessionFinding(
              lock,
              span,
              'high',
              `${lock.fn.name} is a session lock; ${verdict.why}, which an ignore comment must say`,
              true,
            ),
          ]
        : [];
    verdicts.set(lock, { ...verdict, findings: [...verdict.findings, ...noted, ...ignoredTry(program, lock)] });
    for (const unlock of [...span.unlocks, ...(handsOver(pairing, span) ? pairing.straysFor(lock) : [])]) {
      if (ignored.has(lock)) ignored.add(unlock);
      if (!verdicts.has(unlock))
        verdicts.set(unlock, { findings: [], why: `it frees a lock that is fine: ${verdict.why}`, lock });
    }
  }
  for (const stray of pairing.strays) if (!verdicts.has(stray)) verdicts.set(stray, judgeLoneUnlock(program, stray));
  return { verdicts, ignored };
}

export async function analyse(program: Program, strict: boolean): Promise<Analysis> {
  if (program.scan.withLocks.length > 0) await Promise.all([loadGoParser(), loadSqlParser()]);
  const { files, sites, failures } = collectSites(program);
  const pairing = pairSites(program, sites);
  const { verdicts, ignored } = judgeSites(program, sites, pairing, strict);
  const keyUses = sites.flatMap((site) => keyUsesOf(program, site));
  const liveKeys = keyUses.filter(({ site, at }) => site.fn.action === 'lock' && !ignored.has(site) && !isIgnored(at));

  const found = [
    ...[...verdicts].flatMap(([site, { findings }]) => (ignored.has(site) ? [] : findings)),
    ...magicKeys(liveKeys),
    ...keyCollisions(program, liveKeys),
    ...files.flatMap((file) => emptyNames(program, file, strict)).filter(({ at }) => !isIgnored(at)),
  ];
  // A call whose SQL has several spellings is still one finding.
  const distinct = (finding: Finding): string =>
    'site' in finding && !finding.site.query.varies ? `${finding.site.at}` : '';
  const findings = uniqueBy(found, (finding) =>
    [finding.at.file.path, finding.at.start, finding.at.end, finding.kind, distinct(finding)].join(),
  ).sort(
    (a, b) =>
      compare(a.at.file.path, b.at.file.path) ||
      a.at.start - b.at.start ||
      KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind),
  );

  let nests: Map<Span | undefined, { nest: Nest }[]> | undefined;
  const nestsOf = (span: Span): Nest[] => {
    if (!nests) {
      const locks = [...pairing.spanOf.keys()];
      const pooled = new Set(
        locks.filter(({ query }) => query.handle.role === 'pool').map((lock) => pairing.spanOf.get(lock) as Span),
      );
      const ends = findNests(program, pairing, [...pooled], locks).flatMap((nest) =>
        [nest.outer, pairing.spanOf.get(nest.inner)].map((end) => ({ end, nest })),
      );
      nests = groupBy(ends, ({ end }) => end);
    }
    return (nests.get(span) ?? []).map(({ nest }) => nest);
  };
  return { program, files, sites, failures, pairing, verdicts, ignored, keyUses, findings, nestsOf };
}
