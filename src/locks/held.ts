import { basename } from 'node:path';
import { approachTo, callersOf, descentFrom } from '../flow/calls.ts';
import { callsInSteps } from '../flow/graph.ts';
import { type Machine, solve } from '../flow/solver.ts';
import type { Node } from '../go/node.ts';
import { enclosingFunction } from '../go/syntax.ts';
import { isInert } from '../resolve/effects.ts';
import { calleesOf } from '../resolve/origins.ts';
import type { Program } from '../resolve/program.ts';
import { typeOf } from '../resolve/types.ts';
import { cached, reachable } from '../text/collections.ts';
import type { Facts } from './analyse.ts';
import { lifeOf } from './connection.ts';
import { outcomesOf } from './section.ts';
import type { LockSite } from './sites.ts';
import type { Span } from './spans.ts';

/* What is sure to run while a lock is held. A check reports from this, so doubtful code is left out. */

export interface HeldLock {
  readonly site: LockSite;
  readonly span: Span;
}

/** The locks that the rule allows: each is really held, on a session that the code controls. */
export function heldLocks({ pairing, verdicts }: Facts): HeldLock[] {
  return [...pairing.spanOf]
    .filter(([site]) => /^(?:sound|leaked)$/.test(verdicts.get(site)?.state ?? ''))
    .map(([site, span]) => ({ site, span }));
}

/** Whether the generated package holds or frees the lock. */
export function usesGeneratedPackage(program: Program, { query }: LockSite): boolean {
  const isGenerated = (node: Node): boolean => {
    const type = typeOf(program, node);
    return type?.kind === 'named' && type.spec.file.isSupport;
  };
  if (isGenerated(query.handle.root)) return true;
  const { sources, guards } = lifeOf(program, query.handle.root);
  return guards.length > 0 || sources.some(({ subject }) => isGenerated(subject));
}

/** The steps between a transaction lock and the end of its transaction, in its function and in the callers that hand it over. */
function stepsInTransaction(program: Program, site: LockSite): Set<Node> {
  const { sources, uses, calls } = lifeOf(program, site.query.handle.root);
  const ends = new Set(calls('end'));
  // A function that begins a transaction ends its own. Any other that ends one is a helper, which may end ours.
  const owners = new Set(sources.map(({ call }) => call.declaration));
  const inHelpers = new Set([...ends].filter(({ declaration }) => !owners.has(declaration)));
  const ending = new Map<Node, boolean>();
  const mayEnd = (step: Node): boolean =>
    cached(ending, step, () => {
      const own = callsInSteps([step]);
      return (
        own.some((call) => ends.has(call)) ||
        (inHelpers.size > 0 && descentFrom(program, own).calls.some((call) => inHelpers.has(call)))
      );
    });
  const users = new Set([...uses].map(({ declaration }) => declaration));
  const steps = new Set<Node>();
  reachable([site.call], (locking) => {
    const fn = enclosingFunction(locking);
    if (!fn) return [];
    const machine: Machine<'free' | 'held' | 'ended'> = {
      approach: { functions: new Set(), callees: new Map() },
      events: new Set([locking]),
      react: (_, { mode }) => outcomesOf(site, 'held', mode),
      visit(step, mode) {
        if (mode !== 'held') return mode;
        if (mayEnd(step)) return 'ended';
        steps.add(step);
        return mode;
      },
    };
    const { exits } = solve(program, machine, { fn }, 'free');
    const isLeftOpen = sources.every(({ callback }) => callback !== fn) && exits.every(({ mode }) => mode !== 'ended');
    return (isLeftOpen ? callersOf(program, fn).callers : [])
      .filter(({ call, isHanded, isCertain }) => isCertain && !isHanded && users.has(call.declaration))
      .map(({ call }) => call);
  });
  return steps;
}

export interface Work {
  /** The calls that the holder makes itself, and waits for. */
  readonly own: readonly Node[];
  /** Those, and all that they may lead to. */
  readonly all: readonly Node[];
  /** The holder's own call that is sure to be able to run one of `all`, and waits for it. */
  through(call: Node): Node | undefined;
}

const works = new WeakMap<LockSite, Work>();

export function workUnder({ program, pairing }: Facts, { site, span }: HeldLock): Work {
  return cached(works, site, () => {
    const steps = site.fn.scope === 'session' ? pairing.stepsUnder(span) : stepsInTransaction(program, site);
    const lockCalls = [...span.locks, ...span.unlocks, ...pairing.straysFor(site)].map(({ call }) => call);
    const own = [...steps]
      .filter((step) => !step.is('defer_statement', 'go_statement'))
      .flatMap((step) => callsInSteps([step]).filter((call) => enclosingFunction(call) === enclosingFunction(step)))
      .filter((call) => !lockCalls.includes(call) && !isInert(program, call));
    return {
      own,
      all: descentFrom(program, own).calls,
      through(target) {
        if (own.includes(target)) return target;
        const { calls, functions } = approachTo(program, [target]);
        return own.find((call) => {
          const lead = calls.get(call);
          return (
            lead?.isCertain && !lead.isDetached && calleesOf(program, call).functions.some((fn) => functions.has(fn))
          );
        });
      },
    };
  });
}

/** Where some code is, for a message. */
export function placeIn({ file, line }: Node): string {
  return `${basename(file.path)}:${line}`;
}
