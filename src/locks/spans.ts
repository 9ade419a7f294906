import { type Descent, descentFrom } from '../flow/calls.ts';
import { type Machine, solve } from '../flow/solver.ts';
import type { Node } from '../go/node.ts';
import { compact, deferralOf, enclosingFunction, enclosingLoop, receiverTypeName } from '../go/syntax.ts';
import { identityOf, mayBeSame } from '../keys/key.ts';
import type { Program } from '../resolve/program.ts';
import { cached, groupBy } from '../text/collections.ts';
import { type Custody, custodyOf } from './custody.ts';
import { type Trigger, triggersOf } from './releases.ts';
import { outcomesOf, type Section, sectionOf, workIn } from './section.ts';
import type { LockSite } from './sites.ts';

/** The calls in one function that take one lock, the unlocks there that free it, and what runs between. */
export interface Span {
  /** Undefined for a call in a package-level initialiser. */
  readonly fn: Node | undefined;
  readonly locks: readonly LockSite[];
  readonly unlocks: readonly LockSite[];
  readonly triggers: readonly Trigger[];
  readonly section: Section;
  /** An unlock in a deferred closure that can finish without it, although the lock is held. */
  readonly conditionalUnlock: Node | undefined;
}

export interface Pairing {
  readonly spanOf: ReadonlyMap<LockSite, Span>;
  /** Unlocks with no lock in their own function. */
  readonly strays: readonly LockSite[];
  /** The strays that may free a lock taken in another function. */
  straysFor(lock: LockSite): readonly LockSite[];
  /** The unlocks, paired or not, that are sent to this very expression. */
  unlocksOn(handle: Node): readonly LockSite[];
  /** The spans whose lock a stray may free. */
  spansFor(stray: LockSite): readonly Span[];
  /** The span's lock as it is followed through the callers of its function, to the unlocks wherever they are. */
  custodyOf(span: Span): Custody;
  /** All that runs under a span's lock: in its function, and in the callers that it hands the lock to. */
  stepsUnder(span: Span): ReadonlySet<Node>;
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
    let section: Section | undefined;
    return {
      fn,
      locks,
      unlocks,
      triggers,
      get section() {
        section ??= sectionOf(program, fn, locks, triggers);
        return section;
      },
      get conditionalUnlock(): Node | undefined {
        return skippedDeferral(program, this);
      },
    };
  });
}

export function mayFreeElsewhere(unlock: LockSite, lock: LockSite): boolean {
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
  const claims = spans.flatMap((span) => straysFor(firstLock(span)).map((stray) => ({ stray, span })));
  const claimants = groupBy(claims, ({ stray }) => stray);
  const byHandle = groupBy(
    sites.filter(({ fn }) => fn.action !== 'lock'),
    ({ query }) => query.handle.root,
  );
  const custodies = new Map<Span, Custody>();
  const pairing: Pairing = {
    spanOf: new Map(spans.flatMap((span) => span.locks.map((lock) => [lock, span] as const))),
    strays,
    straysFor,
    unlocksOn: (handle) => byHandle.get(handle) ?? [],
    spansFor: (stray) => (claimants.get(stray) ?? []).map(({ span }) => span),
    custodyOf(span) {
      if (!custodies.has(span)) {
        const halves = handsOver(pairing, span)
          ? halvesOf(pairing, span)
          : { spans: [span], locks: span.locks, strays: [] };
        const custody = custodyOf(program, halves.locks, [
          ...halves.strays,
          ...halves.spans.flatMap(({ unlocks }) => unlocks),
        ]);
        for (const each of halves.spans) custodies.set(each, custody);
      }
      return custodies.get(span) as Custody;
    },
    stepsUnder: (span) =>
      handsOver(pairing, span) || escapes(span)
        ? new Set([...span.section.steps, ...pairing.custodyOf(span).steps])
        : span.section.steps,
  };
  return pairing;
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

function skippedDeferral(
  program: Program,
  { fn, locks, unlocks, section }: Omit<Span, 'conditionalUnlock'>,
): Node | undefined {
  const deferred = unlocks.find(({ call }) => {
    const closure = enclosingFunction(call);
    return closure && closure !== fn && deferralOf(closure);
  });
  if (!fn || !deferred) return undefined;
  const sites = new Map([...locks, ...unlocks].map((site) => [site.call, site]));
  const closures = fn.find('func_literal').filter((closure) => [...sites.keys()].some((call) => call.within(closure)));
  const machine: Machine<'free' | 'held'> = {
    approach: { functions: new Set(closures), callees: new Map() },
    events: new Set(sites.keys()),
    react(call) {
      const site = sites.get(call) as LockSite;
      return site.fn.action === 'lock' ? outcomesOf(site, 'held', 'free') : [{ mode: 'free' }];
    },
  };
  const { exits, unknown } = solve(program, machine, { fn }, 'free');
  return unknown || exits.some(({ mode, at }) => mode === 'held' && !section.leaks.includes(at))
    ? deferred.call
    : undefined;
}

/** Whether the unlock sits in a closure that outlives the function, or may. */
export function escapes({ triggers }: Pick<Span, 'triggers'>): boolean {
  return triggers.some(({ when }) => when === 'returned' || when === 'stored');
}

/** Whether a span leaves its lock for another function to free. */
export function handsOver(pairing: Pairing, span: Span): boolean {
  const hasStrays = pairing.straysFor(firstLock(span)).length > 0;
  const isOnFailure = (exit: Node): boolean =>
    (exit.parent?.parent?.get('condition')?.find('binary_expression') ?? []).some(
      ({ operator, children }) => operator === '!=' && children.some((side) => side.is('nil')),
    );
  return (
    hasStrays &&
    (endsHolding(span) ||
      !span.section.leaks.every(isOnFailure) ||
      (span.conditionalUnlock !== undefined && !escapes(span)))
  );
}

/** For a span that hands its lock over: every such span and unlock that may meet it. */
export function halvesOf(pairing: Pairing, start: Span): { spans: Span[]; locks: LockSite[]; strays: LockSite[] } {
  const spans = new Set([start]);
  const strays = new Set<LockSite>();
  for (const span of spans) {
    for (const stray of pairing.straysFor(firstLock(span))) {
      if (strays.has(stray)) continue;
      strays.add(stray);
      for (const other of pairing.spansFor(stray)) if (handsOver(pairing, other)) spans.add(other);
    }
  }
  return { spans: [...spans], locks: [...spans].flatMap(({ locks }) => locks), strays: [...strays] };
}

export function firstLock({ locks }: Span): LockSite {
  return locks[0] as LockSite;
}

/** All that the work under a span's lock can lead to. */
export function descentUnder(program: Program, pairing: Pairing, span: Span): Descent {
  return descentFrom(program, workIn(program, { steps: pairing.stepsUnder(span) }));
}
