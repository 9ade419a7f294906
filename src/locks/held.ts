import { basename } from 'node:path';
import type { Effect } from '../drivers/driver.ts';
import { approachTo, callersOf, descentFrom } from '../flow/calls.ts';
import { callsInSteps } from '../flow/graph.ts';
import { type Machine, solve } from '../flow/solver.ts';
import type { Node } from '../go/node.ts';
import { argumentsOf, asParameter, calledName, callTaking, enclosingFunction } from '../go/syntax.ts';
import { effectOf, isInert } from '../resolve/effects.ts';
import { argumentFor } from '../resolve/forward.ts';
import { calleesOf, originsOf } from '../resolve/origins.ts';
import { type Program, remembered } from '../resolve/program.ts';
import { TooLarge, textsOf } from '../resolve/strings.ts';
import { functionCalled, referentOf, typeOf } from '../resolve/types.ts';
import { cached } from '../text/collections.ts';
import type { Facts } from './analyse.ts';
import { birthOf, lifeOf } from './connection.ts';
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
export function usesGeneratedPackage(program: Program, { query, fn }: LockSite): boolean {
  const isGenerated = (node: Node): boolean => {
    const type = typeOf(program, node);
    return type?.kind === 'named' && type.spec.file.isSupport;
  };
  if (isGenerated(query.handle.root)) return true;
  if (birthOf(program, query.handle.root).sources.some(({ subject }) => isGenerated(subject))) return true;
  return fn.scope === 'session' && lifeOf(program, query.handle.root).guards.length > 0;
}

/** Whether a call may end a transaction that it has not begun: itself, or in a helper that begins none. */
const mayEnd = remembered<boolean>(false, (program, call) => {
  const has = (each: Node, effect: Effect): boolean => effectOf(program, each)?.effect === effect;
  const beginsOne = ({ declaration }: Node): boolean =>
    declaration.root?.find('call_expression').some((each) => has(each, 'begin')) === true;
  return descentFrom(program, [call]).calls.some((each) => has(each, 'end') && (each === call || !beginsOne(each)));
});

/** The steps between a transaction lock and the end of its transaction, in its function and in the callers that pass it in. */
function stepsInTransaction(program: Program, site: LockSite, ends: (call: Node) => boolean): Set<Node> {
  const steps = new Set<Node>();
  const transactions = new Map([[site.call, site.query.handle.root]]);
  for (const [locking, tx] of transactions) {
    const fn = enclosingFunction(locking);
    if (!fn) continue;
    const machine: Machine<'free' | 'held' | 'ended'> = {
      approach: { functions: new Set(), callees: new Map() },
      events: new Set([locking]),
      react: (_, { mode }) => outcomesOf(site, 'held', mode),
      visit(step, mode) {
        if (mode !== 'held') return mode;
        if (!step.is('defer_statement') && callsInSteps([step]).some(ends)) return 'ended';
        steps.add(step);
        return mode;
      },
    };
    solve(program, machine, { fn }, 'free');
    for (const { call, isHanded, isCertain } of isParameter(program, tx) ? callersOf(program, fn).callers : []) {
      const passed = isCertain && !isHanded && !ends(call) && argumentFor(program, tx, call);
      if (passed && !transactions.has(call)) transactions.set(call, passed);
    }
  }
  return steps;
}

function isParameter(program: Program, node: Node): boolean {
  const declared = referentOf(program, node);
  return declared !== undefined && asParameter(declared) !== undefined;
}

export interface Work {
  /** The calls that may run under the lock, to any depth. */
  readonly all: readonly Node[];
  /** The holder's own call that is sure to be able to run one of `all`, and waits for it. */
  through(call: Node): Node | undefined;
}

const works = new WeakMap<LockSite, Work>();

export function workUnder({ program, pairing }: Facts, { site, span }: HeldLock): Work {
  const lockCalls = [...span.locks, ...span.unlocks, ...pairing.straysFor(site)].map(({ call }) => call);
  const callsUntil = (ends: (call: Node) => boolean): Node[] =>
    [...(site.fn.scope === 'session' ? pairing.stepsUnder(span) : stepsInTransaction(program, site, ends))]
      .filter((step) => !step.is('defer_statement', 'go_statement'))
      .flatMap((step) => callsInSteps([step]).filter((call) => enclosingFunction(call) === enclosingFunction(step)))
      .filter((call) => !lockCalls.includes(call) && !isInert(program, call));
  // Looking into every helper for the end of a transaction is costly, so it waits until there is something to report.
  let sure: Node[] | undefined;
  const own = (): Node[] => {
    sure ??= callsUntil((call) => mayEnd(program, call));
    return sure;
  };
  return cached(works, site, () => ({
    all: descentFrom(
      program,
      callsUntil((call) => effectOf(program, call)?.effect === 'end'),
    ).calls,
    through(target) {
      if (own().includes(target)) return target;
      const { calls, functions } = approachTo(program, [target]);
      return own().find((call) => {
        const lead = calls.get(call);
        return (
          lead?.isCertain && !lead.isDetached && calleesOf(program, call).functions.some((fn) => functions.has(fn))
        );
      });
    },
  }));
}

/** Where some code is, for a message. */
export function placeIn({ file, line }: Node): string {
  return `${basename(file.path)}:${line}`;
}

/**
 * The SQL that a library's query can be seen to send as part of some work, which may take it from a list.
 * What other code hands to the same helper is left out.
 */
export function sqlOf(program: Program, call: Node, { all }: Work): string[] {
  const method = effectOf(program, call)?.handle.driver?.queries[calledName(call)];
  const sql = method && argumentsOf(call)[method.sql];
  if (!sql) return [];
  const isFromElsewhere = (node: Node): boolean => {
    const taking = callTaking(node);
    const helper = taking && !all.includes(taking) ? functionCalled(program, taking) : undefined;
    return helper !== undefined && all.some((each) => functionCalled(program, each) === helper);
  };
  const { sources } = originsOf(program, sql, (node) => (isFromElsewhere(node) ? [] : undefined));
  try {
    return sources.flatMap((source) => textsOf(program, source, false)).map(({ value }) => value);
  } catch (error) {
    if (error instanceof TooLarge) return [];
    throw error;
  }
}
