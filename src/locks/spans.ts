import type { Node } from '../go/node.ts';
import { compact, deferralOf, enclosingFunction, enclosingLoop, receiverTypeName } from '../go/syntax.ts';
import { identityOf, mayBeSame } from '../keys/key.ts';
import type { Program } from '../resolve/program.ts';
import { cached, groupBy } from '../text/collections.ts';
import { type Trigger, triggersOf } from './releases.ts';
import { canSkip, mergeSections, type Section, sectionAfter } from './section.ts';
import type { LockSite } from './sites.ts';

/** The calls in one function that take one lock, the unlocks there that free it, and what runs between. */
export interface Span {
  /** Undefined for a call in a package-level initialiser. */
  readonly fn: Node | undefined;
  readonly locks: readonly LockSite[];
  readonly unlocks: readonly LockSite[];
  readonly triggers: readonly Trigger[];
  readonly section: Section;
}

export interface Pairing {
  readonly spanOf: ReadonlyMap<LockSite, Span>;
  /** Unlocks with no lock in their own function. */
  readonly strays: readonly LockSite[];
  /** The strays that may free a lock taken in another function. */
  straysFor(lock: LockSite): readonly LockSite[];
  /** The spans whose lock a stray may free. */
  spansFor(stray: LockSite): readonly Span[];
}

function frees(unlock: LockSite, lock: LockSite): boolean {
  if (lock.fn.scope !== 'session') return false;
  return (
    unlock.fn.action === 'unlock-all' ||
    (unlock.fn.shared === lock.fn.shared && identityOf(unlock.keys) === identityOf(lock.keys))
  );
}

function handleText({ query }: LockSite): string {
  return compact(query.handle.root);
}

function commonFunction(a: Node, b: Node): Node | undefined {
  const fn = enclosingFunction(a);
  return !fn || b.within(fn) ? fn : commonFunction(fn, b);
}

function pairDeclaration(program: Program, sites: readonly LockSite[], strays: LockSite[]): Span[] {
  const byLock = groupBy(
    sites.filter(({ fn }) => fn.action === 'lock'),
    (site) =>
      [
        enclosingFunction(site.call)?.start,
        site.fn.scope,
        site.fn.shared,
        handleText(site),
        identityOf(site.keys),
      ].join(' '),
  );
  const groups = [...byLock.values()].map((locks) => ({
    locks,
    first: locks[0] as LockSite,
    unlocks: [] as LockSite[],
  }));
  for (const unlock of sites.filter(({ fn }) => fn.action !== 'lock')) {
    const matching = groups.filter(({ first }) => frees(unlock, first));
    // The innermost function that holds both wins, and there a lock of its own beats one in a closure.
    const nearness = ({ first }: { first: LockSite }): number => {
      const common = commonFunction(first.call, unlock.call);
      return common ? 2 * common.start + Number(common === enclosingFunction(first.call)) : -1;
    };
    const nearest = matching.filter((group) => nearness(group) === Math.max(...matching.map(nearness)));
    const sameHandle = nearest.filter(({ first }) => handleText(first) === handleText(unlock));
    for (const group of sameHandle.length > 0 ? sameHandle : nearest) group.unlocks.push(unlock);
    if (nearest.length === 0) strays.push(unlock);
  }
  return groups.map(({ locks, first, unlocks }) => {
    const fn = unlocks.reduce(
      (outer, { call }) => (outer && !call.within(outer) ? commonFunction(outer, call) : outer),
      enclosingFunction(first.call),
    );
    const triggers = fn ? unlocks.flatMap(({ call }) => triggersOf(program, call, fn)) : [];
    const calls = locks.map(({ call }) => call);
    let section: Section | undefined;
    return {
      fn,
      locks,
      unlocks,
      triggers,
      get section() {
        section ??= mergeSections(fn ? locks.map(({ query }) => sectionAfter(fn, query.use, triggers, calls)) : []);
        return section;
      },
    };
  });
}

function mayFreeElsewhere(unlock: LockSite, lock: LockSite): boolean {
  if (unlock.call.declaration === lock.call.declaration) return false;
  if (unlock.fn.action === 'unlock-all') return true;
  const sameShape = unlock.keys.every(
    (key, i) => key.shape === lock.keys[i]?.shape || (key.isConstant && key.identity === lock.keys[i]?.identity),
  );
  return unlock.fn.shared === lock.fn.shared && sameShape && mayBeSame(unlock.keys, lock.keys);
}

export function pairSites(program: Program, sites: readonly LockSite[]): Pairing {
  const strays: LockSite[] = [];
  const spans = [...groupBy(sites, ({ call }) => call.declaration).values()].flatMap((group) =>
    pairDeclaration(program, group, strays),
  );
  const byFolder = groupBy(strays, ({ call }) => call.file.dir);
  const byConstant = groupBy(
    strays.filter(({ keys }) => keys.every(({ isConstant }) => isConstant)),
    ({ keys }) => identityOf(keys),
  );
  const found = new Map<LockSite, LockSite[]>();
  const straysFor = (lock: LockSite): LockSite[] =>
    cached(found, lock, () => {
      const mayFree = (unlock: LockSite): boolean =>
        lock.fn.scope === 'session' &&
        program.moduleOf(unlock.call.file) === program.moduleOf(lock.call.file) &&
        mayFreeElsewhere(unlock, lock);
      const near = (byFolder.get(lock.call.file.dir) ?? []).filter(mayFree);
      // Two lock types of one package each have their own unlock.
      const ofSameType = near.filter(
        (unlock) => ownerType(unlock) !== undefined && ownerType(unlock) === ownerType(lock),
      );
      const far = (): LockSite[] => (byConstant.get(identityOf(lock.keys)) ?? []).filter(mayFree);
      return ofSameType.length > 0 ? ofSameType : near.length > 0 ? near : far();
    });
  const claims = spans.flatMap((span) => straysFor(span.locks[0] as LockSite).map((stray) => ({ stray, span })));
  const claimants = groupBy(claims, ({ stray }) => stray);
  return {
    spanOf: new Map(spans.flatMap((span) => span.locks.map((lock) => [lock, span] as const))),
    strays,
    straysFor,
    spansFor: (stray) => (claimants.get(stray) ?? []).map(({ span }) => span),
  };
}

function ownerType({ call }: LockSite): string | undefined {
  return call.declaration.root && receiverTypeName(call.declaration.root);
}

/** Whether every unlock is a step of the lock's own loop, so that the lock belongs to one iteration. */
export function isPerIteration({ locks, triggers }: Span): boolean {
  const loop = enclosingLoop((locks[0] as LockSite).call);
  return (
    loop !== undefined && triggers.length > 0 && triggers.every(({ when, step }) => when === 'now' && step.within(loop))
  );
}

/** Whether the function's ordinary way out leaves the lock held, as a `Lock` method's does. */
export function endsHolding(span: Span): boolean {
  const { fn, section } = span;
  const leaks = section.retaken && isPerIteration(span) ? section.firstLeaks : section.leaks;
  return (
    section.reached.size === 0 || leaks.some((exit) => exit === fn || (exit.parent === fn?.get('body') && !exit.next))
  );
}

/** The deferred closure that can skip its unlock, if there is one. */
export function conditionalUnlock({ fn, unlocks, section }: Span): Node | undefined {
  const calls = unlocks.map(({ call }) => call);
  return calls.find((call) => {
    const closure = enclosingFunction(call);
    return closure && closure !== fn && deferralOf(closure) && canSkip(closure, calls, section);
  });
}

/** Whether the unlock sits in a closure that outlives the function, or may. */
export function escapes({ triggers }: Pick<Span, 'triggers'>): boolean {
  return triggers.some(({ when }) => when === 'returned' || when === 'stored');
}

/** Whether a span leaves its lock for another function to free. */
export function handsOver(pairing: Pairing, span: Span): boolean {
  const hasStrays = pairing.straysFor(span.locks[0] as LockSite).length > 0;
  const isOnFailure = (exit: Node): boolean => /!=\s*nil/.test(exit.parent?.parent?.get('condition')?.text ?? '');
  return (
    hasStrays &&
    (endsHolding(span) ||
      !span.section.leaks.every(isOnFailure) ||
      (conditionalUnlock(span) !== undefined && !escapes(span)))
  );
}

/** For a span that hands its lock over: every such span and unlock that may meet it. */
export function halvesOf(pairing: Pairing, start: Span): { spans: Span[]; locks: LockSite[]; strays: LockSite[] } {
  const spans = new Set([start]);
  const strays = new Set<LockSite>();
  for (const span of spans) {
    for (const stray of pairing.straysFor(span.locks[0] as LockSite)) {
      if (strays.has(stray)) continue;
      strays.add(stray);
      for (const other of pairing.spansFor(stray)) if (handsOver(pairing, other)) spans.add(other);
    }
  }
  return { spans: [...spans], locks: [...spans].flatMap(({ locks }) => locks), strays: [...strays] };
}
