import type { Declaration } from '../go/file.ts';
import type { Node } from '../go/node.ts';
import { compact, declarationName } from '../go/syntax.ts';
import { identityOf, mayBeSame } from '../keys/key.ts';
import type { Analysis } from '../locks/analyse.ts';
import { collectSites, type LockSite } from '../locks/sites.ts';
import { Program } from '../resolve/program.ts';
import { compose } from '../rewrite/compose.ts';
import type { Fix } from '../rewrite/fix.ts';
import { cached, groupBy, unique } from '../text/collections.ts';
import { isExec } from './expectations.ts';

/**
 * What a fix does to one lock or unlock, as the database sees it.
 * - `reworded`: it is sent as before, with other SQL or arguments
 * - `begins`: the same, in a transaction that is begun for it
 * - `pinned`: the same, on a connection that is taken from the pool for it
 * - `commits`: an unlock gives way to the end of that transaction
 * - `dropped`: an unlock is no longer sent
 * - `other`: anything else
 */
export type SiteChange =
  | { readonly kind: 'reworded' | 'begins' | 'pinned'; readonly before: LockSite; readonly after: LockSite }
  | { readonly kind: 'commits' | 'dropped' | 'other'; readonly before: LockSite; readonly after?: undefined };

/** The call and the pieces of its SQL. */
function nodesOf({ call, query }: LockSite): Node[] {
  return [call, ...query.text.pieces.map(({ node }) => node)];
}

function homeOf({ call }: LockSite): string {
  return `${call.file.path} ${declarationName(call)}`;
}

const indexes = new WeakMap<Analysis, Map<Declaration | undefined, { site: LockSite }[]>>();

/** The sites that a fix may change: those of each function whose code or SQL it edits. */
export function sitesNear(analysis: Analysis, { edits }: Fix): LockSite[] {
  const index = cached(indexes, analysis, () =>
    groupBy(
      analysis.sites.flatMap((site) => nodesOf(site).map(({ declaration }) => ({ declaration, site }))),
      ({ declaration }) => declaration,
    ),
  );
  const writtenIn = (declarations: readonly (Declaration | undefined)[]): LockSite[] =>
    unique(
      unique(declarations)
        .flatMap((each) => index.get(each) ?? [])
        .map(({ site }) => site),
    );
  const homes = writtenIn(edits.map(({ file, start }) => file.declarationAt(start))).map(
    ({ call }) => call.declaration,
  );
  return writtenIn(homes).filter(({ call }) => homes.includes(call.declaration));
}

function sitesAfter(program: Program, fix: Fix, near: readonly LockSite[]): readonly LockSite[] {
  const changes = compose(program, fix.edits);
  const scan = program.scan.under(new Map(changes.map(({ path, after }) => [path, after ?? null])));
  const wanted = new Set([...near.flatMap(nodesOf), ...fix.edits].map(({ file }) => file.path));
  return collectSites(new Program({ ...scan, withLocks: scan.withLocks.filter((path) => wanted.has(path)) }, program))
    .sites;
}

function inOrder(sites: readonly LockSite[], isLock: boolean): LockSite[] {
  return sites
    .filter(({ fn }) => (fn.action === 'lock') === isLock)
    .sort((a, b) => a.call.start - b.call.start || a.at - b.at);
}

function isSentAlike(before: LockSite, after: LockSite): boolean {
  return before.query.route === after.query.route && isExec(before) === isExec(after);
}

function rewording(before: LockSite, after: LockSite): SiteChange[] {
  if (!isSentAlike(before, after)) return [{ kind: 'other', before }];
  const sent = ({ query }: LockSite): string => JSON.stringify([query.text.value, query.args.map(compact)]);
  return sent(before) === sent(after) ? [] : [{ kind: 'reworded', before, after }];
}

function lockChange(fix: Fix, before: LockSite, after: LockSite): SiteChange[] {
  const [was, is] = [before.query.handle, after.query.handle];
  if (was.role === is.role && compact(was.root) === compact(is.root)) return rewording(before, after);
  if (isExec(before) !== isExec(after)) return [{ kind: 'other', before }];
  const isGenerated = fix.edits.some(({ uses = [] }) => uses.some(({ support }) => support));
  // sqlmock does not see a connection being taken from the pool, and pgxmock cannot hand one out.
  if (!isGenerated && is.role === 'conn' && !isPgx(before)) return [{ kind: 'pinned', before, after }];
  const begins = isGenerated && fix.choice === undefined && was.role !== 'tx' && after.fn.scope === 'transaction';
  return [begins ? { kind: 'begins', before, after } : { kind: 'other', before }];
}

export function isPgx({ query }: LockSite): boolean {
  return query.handle.driver?.name.startsWith('pgx') === true;
}

/** Pairs each unlock with what it becomes. Of twins, those that the fix leaves alone are taken to remain. */
function pairUnlocks(
  fix: Fix,
  before: readonly LockSite[],
  after: readonly LockSite[],
): { pairs: [LockSite, LockSite | undefined][]; added: number } {
  const isTouched = ({ call }: LockSite): number =>
    Number(fix.edits.some(({ file, start, end }) => file === call.file && start < call.end && call.start < end));
  const signature = ({ fn, keys }: LockSite): string => `${fn.name} ${identityOf(keys)}`;
  const left = groupBy(after, signature);
  const pairs = before
    .toSorted((a, b) => isTouched(a) - isTouched(b))
    .map((site): [LockSite, LockSite | undefined] => [site, left.get(signature(site))?.shift()]);
  return { pairs, added: [...left.values()].flat().length };
}

/** Compares the sites of the fixed code with the present ones, so that no rule has to say what it changes. */
export function siteChanges(program: Program, fix: Fix, near: readonly LockSite[]): SiteChange[] {
  const now = groupBy(sitesAfter(program, fix, near), homeOf);
  const changes: SiteChange[] = [];
  const gone: LockSite[] = [];
  for (const [home, sites] of groupBy(near, homeOf)) {
    const after = now.get(home) ?? [];
    const [locks, newLocks] = [inOrder(sites, true), inOrder(after, true)];
    const { pairs, added } = pairUnlocks(fix, inOrder(sites, false), inOrder(after, false));
    if (locks.length !== newLocks.length || added > 0) {
      changes.push(...sites.map((before) => ({ kind: 'other' as const, before })));
      continue;
    }
    changes.push(...locks.flatMap((lock, i) => lockChange(fix, lock, newLocks[i] as LockSite)));
    for (const [unlock, kept] of pairs) {
      if (kept) changes.push(...rewording(unlock, kept));
      else gone.push(unlock);
    }
  }

  const frees = (unlock: LockSite, lock: LockSite): boolean =>
    lock.fn.action === 'lock' && (unlock.fn.action === 'unlock-all' || mayBeSame(unlock.keys, lock.keys));
  const unlocks = gone.map((before): SiteChange => {
    const locks = changes.filter((lock) => frees(before, lock.before));
    const areAll = (kind: SiteChange['kind']): boolean =>
      locks.length > 0 && locks.every((lock) => lock.kind === kind && lock.after?.fn.scope === 'transaction');
    return { kind: areAll('begins') ? 'commits' : areAll('reworded') ? 'dropped' : 'other', before };
  });
  // Without an unlock, nothing in a test shows where the new transaction ends.
  const locks = changes.map(
    ({ kind, before }, i): SiteChange =>
      kind === 'begins' && !gone.some((unlock) => frees(unlock, before))
        ? { kind: 'other', before }
        : (changes[i] as SiteChange),
  );
  return [...locks, ...unlocks];
}
