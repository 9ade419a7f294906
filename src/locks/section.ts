import { evaluatedBy, firstStep, stepOf, successors } from '../flow/graph.ts';
import type { Node } from '../go/node.ts';
import { calleeOf, enclosingFunction, enclosingLoop, ownNodes } from '../go/syntax.ts';
import { cached, unique } from '../text/collections.ts';
import { type Belief, beliefAfter, beliefPast, judge } from './belief.ts';
import type { Trigger } from './releases.ts';
import type { Use } from './use.ts';

/** What a function does from the moment it has a lock until it lets go. */
export interface Section {
  /** The steps that run under the lock. */
  readonly steps: ReadonlySet<Node>;
  /** Returns, and the function's end, that are reached with no unlock made or arranged. */
  readonly leaks: readonly Node[];
  /** The leaks that are reached without going round the lock's loop. */
  readonly firstLeaks: readonly Node[];
  /** The triggers that are reached, other than by going round the lock's loop again. */
  readonly reached: ReadonlySet<Trigger>;
  /** Steps after which the lock's loop goes round with no unlock made or arranged. */
  readonly laps: readonly Node[];
  /** Whether the lock can be asked for again while it is held. */
  readonly retaken: boolean;
  /** Conditions that are true at some point under the lock. */
  readonly truths: readonly string[];
}

interface State extends Belief {
  readonly step: Node;
  readonly arranged: boolean;
  readonly lapped: boolean;
}

/** The step of `fn` during which a node runs, even if it sits in a closure. */
function stepIn(fn: Node, node: Node): Node {
  const owner = enclosingFunction(node);
  return !owner || owner === fn ? (stepOf(node) ?? fn) : stepIn(fn, owner);
}

/** After this many visits of one step, flags are forgotten, which bounds the walk. */
const MAX_VISITS = 16;

/** The belief to go on with, unless the step has been visited with it in the same mode. */
function firstVisit<T extends Belief>(
  visits: Map<Node, Set<string>>,
  step: Node,
  belief: T,
  mode: string,
): T | undefined {
  const seen = cached(visits, step, () => new Set());
  const kept = seen.size < MAX_VISITS ? belief : { ...belief, errors: [], truths: [] };
  const fingerprint = [mode, kept.errors, kept.truths].join('\n');
  if (seen.has(fingerprint)) return undefined;
  seen.add(fingerprint);
  return kept;
}

/** Walks `fn` from a call that has just taken a lock. `rivals` are the calls that ask for the same lock. */
export function sectionAfter(fn: Node, use: Use, triggers: readonly Trigger[], rivals: readonly Node[] = []): Section {
  const start = stepIn(fn, use.expression);
  const loop = enclosingLoop(start);
  const asking = new Set([start, ...rivals.map((rival) => stepIn(fn, rival))]);
  const [steps, leaks, firstLeaks, laps] = [new Set<Node>(), new Set<Node>(), new Set<Node>(), new Set<Node>()];
  const isEarly = ({ when, step }: Trigger): boolean =>
    when === 'deferred' && step.end <= start.start && start.within(step.parent as Node);
  const reached = new Set(triggers.filter(isEarly));
  const queue: State[] = [];
  // Deferred calls run last to first, so those between an early unlock and the lock run under it.
  const [early] = reached;
  for (const step of early ? ownNodes(fn, 'defer_statement') : [])
    if (step.start > (early as Trigger).step.start && step.end <= start.start) steps.add(step);

  const advance = (state: State): void => {
    const from = state.step;
    if (!state.arranged && (from === fn || from.is('return_statement'))) {
      leaks.add(from);
      if (!state.lapped) firstLeaks.add(from);
    }
    for (const step of successors(from, (condition) => judge(condition, state))) {
      const isHead = step === loop || (step.field === 'update' && step.parent?.parent === loop);
      const goesRound = isHead && from.within(loop?.get('body') as Node);
      if (goesRound && !state.arranged) laps.add(from);
      queue.push({ ...state, step, lapped: state.lapped || goesRound });
    }
  };

  advance({ ...beliefAfter(use, start), step: start, arranged: reached.size > 0, lapped: false });
  const visits = new Map<Node, Set<string>>();
  let retaken = false;
  for (const queued of queue) {
    const { step } = queued;
    const state = firstVisit(visits, step, queued, `${queued.arranged} ${queued.lapped}`);
    if (!state) continue;

    const here = triggers.filter((trigger) => trigger.step === step);
    if (!state.lapped || !step.within(loop as Node)) for (const trigger of here) reached.add(trigger);
    if (here.some(({ isAfterWork }) => isAfterWork)) steps.add(step);
    if (here.some(({ when }) => when === 'now')) continue;
    retaken ||= asking.has(step);
    if (asking.has(step)) continue;
    if (here.length === 0 && step !== fn) steps.add(step);
    advance({ ...state, ...beliefPast(step, state), arranged: state.arranged || here.length > 0 });
  }
  return {
    steps,
    leaks: [...leaks],
    firstLeaks: [...firstLeaks],
    reached,
    laps: [...laps],
    retaken,
    truths: unique(queue.flatMap(({ truths }) => truths)),
  };
}

export function mergeSections(sections: readonly Section[]): Section {
  return {
    steps: new Set(sections.flatMap(({ steps }) => [...steps])),
    leaks: unique(sections.flatMap(({ leaks }) => leaks)),
    firstLeaks: unique(sections.flatMap(({ firstLeaks }) => firstLeaks)),
    reached: new Set(sections.flatMap(({ reached }) => [...reached])),
    laps: unique(sections.flatMap(({ laps }) => laps)),
    retaken: sections.some(({ retaken }) => retaken),
    truths: unique(sections.flatMap(({ truths }) => truths)),
  };
}

/** The calls that run under the lock, in source order. */
export function callsIn(section: Section): Node[] {
  const code = [...section.steps].flatMap(evaluatedBy);
  return code.flatMap((node) => node.find('call_expression')).sort((a, b) => a.start - b.start);
}

/** Whether a closure can finish without making any of the calls, although the lock is held. */
export function canSkip(
  closure: Node,
  calls: readonly Node[],
  { truths }: Pick<Section, 'truths'>,
  known?: (condition: Node) => boolean | undefined,
): boolean {
  const stops = new Set(calls.filter((call) => call.within(closure)).map((call) => stepIn(closure, call)));
  const steps = new Set([firstStep(closure.get('body') as Node)]);
  for (const step of steps) {
    if (stops.has(step)) continue;
    if (step === closure || step.is('return_statement')) return true;
    for (const next of successors(step, (condition) =>
      judge(condition, { outcome: 'held', errors: [], truths }, known),
    ))
      steps.add(next);
  }
  return false;
}

/**
 * The steps of `fn` that can run without the lock: after one of `uses` fails or is refused, or from
 * one of `starts` on. Calls that take the lock and cannot fail are `sure`.
 */
export function stepsWithout(
  fn: Node,
  uses: readonly Use[],
  starts: readonly Node[] = [],
  sure: readonly Use[] = [],
): Set<Node> {
  const asking = new Set([...uses, ...sure].map(({ expression }) => stepIn(fn, expression)));
  const queue = starts.map((step) => ({ step, belief: { outcome: 'failed', errors: [], truths: [] } as Belief }));
  const advance = (from: Node, belief: Belief): void => {
    for (const step of successors(from, (condition) => judge(condition, belief))) queue.push({ step, belief });
  };
  for (const use of uses) {
    const start = stepIn(fn, use.expression);
    advance(start, beliefAfter(use, start, 'failed'));
    if (use.into !== undefined || use.returnsRows) advance(start, beliefAfter(use, start, 'busy'));
  }
  const visits = new Map<Node, Set<string>>();
  for (const { step, belief } of queue) {
    const known =
      asking.has(step) && !step.is('return_statement') ? undefined : firstVisit(visits, step, belief, belief.outcome);
    if (known) advance(step, beliefPast(step, known));
  }
  return new Set(visits.keys());
}

/** Whether a call only builds an error or logs, and so is not work that a lock could guard. */
export function isReporting(call: Node): boolean {
  return /^(?:fmt|errors|log|slog)\.\w+$/.test(calleeOf(call).text);
}
