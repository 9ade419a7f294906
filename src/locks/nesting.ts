import { evaluatedBy } from '../flow/graph.ts';
import type { Node } from '../go/node.ts';
import { calledName, enclosingFunction, invocationOf, receiverOf, resultsOf, targetsOf } from '../go/syntax.ts';
import { callsOf, readsOf } from '../resolve/forward.ts';
import { originsOf } from '../resolve/origins.ts';
import { type Program, remembered } from '../resolve/program.ts';
import { functionCalled, memberOf, referentOf, typeOf, underlying } from '../resolve/types.ts';
import { cached } from '../text/collections.ts';
import { holdersOf } from './holders.ts';
import { canPanicPast } from './panics.ts';
import { triggersOfClosure } from './releases.ts';
import { type Section, sectionAfter } from './section.ts';
import type { LockSite } from './sites.ts';
import { handsOver, type Pairing, type Span } from './spans.ts';

/** A lock that can be asked for while another is held. */
export interface Nest {
  readonly outer: Span;
  readonly inner: LockSite;
  /** The call in the outer section that leads to it. */
  readonly through: Node;
  /** Whether it is asked for in a goroutine that the holder is not seen to wait for. */
  readonly isDetached: boolean;
}

/** A call of a function that returns a lock's release, and what the caller does with that. */
export interface Borrower {
  readonly call: Node;
  readonly canForget: boolean;
  readonly section: Section;
}

export function borrowersOf(program: Program, { fn, triggers }: Span): Borrower[] {
  if (!fn || !triggers.some(({ when }) => when === 'returned')) return [];
  const results = resultsOf(fn);
  const position = results.findIndex(({ type }) => !/^(?:bool|error)$/.test(type.text));
  return callsOf(program, fn).direct.flatMap((call) => {
    const caller = enclosingFunction(call);
    if (!caller) return [];
    const target = targetsOf(call)[position];
    const variable = target && referentOf(program, target);
    const dropped = target?.text === '_' || call.parent?.is('expression_statement');
    const values = variable ? readsOf(program, variable) : [call];
    const found = dropped ? [] : values.flatMap((value) => triggersOfClosure(program, value, caller));
    const use = { expression: call, yields: 'other', returnsRows: false } as const;
    const section = sectionAfter(caller, use, found);
    // A return that only tests the call's own results is taken when there is nothing to release.
    const names = targetsOf(call).map(({ text }) => text);
    const isGuard = (exit: Node): boolean =>
      exit.parent?.parent
        ?.get('condition')
        ?.find('identifier')
        .every(({ text }) => names.includes(text)) === true;
    const skipsOnPanic = found.every(({ when }) => when === 'now') && canPanicPast(program, caller, section, found);
    const isPassedOn = call.parent?.parent?.is('return_statement') || invocationOf(call)?.parent?.is('defer_statement');
    return [
      {
        call,
        section,
        canForget: !isPassedOn && (found.length === 0 || skipsOnPanic || !section.leaks.every(isGuard)),
      },
    ];
  });
}

/** All that runs under a span's lock: in its function, and in the callers that it hands the lock to. */
export function sectionsOf(program: Program, pairing: Pairing, span: Span): Section[] {
  const strays = handsOver(pairing, span) ? pairing.straysFor(span.locks[0] as LockSite) : [];
  const inCallers =
    strays.length > 0
      ? holdersOf(program, [span], strays).sections
      : borrowersOf(program, span).map(({ section }) => section);
  return [span.section, ...inCallers];
}

/** Through an interface, a call counts only if a value of the method's type can be seen to get there. */
function isSeenToRun(program: Program, call: Node, fn: Node): boolean {
  const receiver = receiverOf(call);
  if (!receiver || !fn.is('method_declaration') || functionCalled(program, call)) return true;
  if (referentOf(program, call.get('function') as Node)?.parent?.type !== 'method_elem') return true;
  const isConcrete = (node: Node): boolean => {
    const type = typeOf(program, node);
    return type?.kind === 'named' && !underlying(program, type)?.is('interface_type', 'slice_type', 'map_type');
  };
  const { sources } = originsOf(program, receiver, (node) => isConcrete(node) || undefined);
  return sources.some(
    (source) => memberOf(program, typeOf(program, source), calledName(call), call)?.declared?.parent === fn,
  );
}

const callersOf = remembered<readonly Node[]>([], (program, fn) => {
  const { direct, handedTo } = callsOf(program, fn);
  return [...direct.filter((call) => isSeenToRun(program, call, fn)), ...handedTo];
});

/** Whether a call starts a goroutine, in a function that goes on to no `Wait` and no receive. */
function startsUnawaited(call: Node): boolean {
  const waits = (node: Node): boolean =>
    node.start > call.end && (node.is('call_expression') ? calledName(node) === 'Wait' : node.operator === '<-');
  return (
    call.parent?.is('go_statement') === true &&
    !enclosingFunction(call)?.find('call_expression', 'unary_expression').some(waits)
  );
}

/** Climbs from each lock to its callers, looking for one that stands in the section of a pooled lock. */
export function findNests(
  program: Program,
  pairing: Pairing,
  pooled: readonly Span[],
  locks: readonly LockSite[],
): Nest[] {
  const holders = new Map<Node, Span[]>();
  for (const span of pooled) {
    const steps = sectionsOf(program, pairing, span).flatMap((section) => [...section.steps]);
    for (const code of steps.flatMap(evaluatedBy)) cached(holders, code, () => []).push(span);
  }
  const modules = new Set(
    pooled
      .flatMap(({ fn }) => (fn && program.moduleOf(fn.file)) ?? [])
      .flatMap((module) => program.scan.modules.visibleFrom(module)),
  );

  return locks.flatMap((inner) => {
    const module = program.moduleOf(inner.call.file);
    if (module && !modules.has(module)) return [];
    const nests = new Map<Span, Nest>();
    const inspect = (through: Node, isDetached: boolean): void => {
      for (let node: Node | undefined = through; node; node = node.parent) {
        for (const outer of holders.get(node) ?? [])
          cached(nests, outer, () => ({ outer, inner, through, isDetached }));
      }
    };
    // Routes that start a goroutine are climbed last, so that any direct one is seen first.
    const [direct, detached] = [new Set([inner.call]), new Set<Node>()];
    for (const calls of [direct, detached]) {
      const follow = (call: Node): unknown => (startsUnawaited(call) ? detached : calls).add(call);
      for (const call of calls) {
        inspect(call, calls === detached);
        const fn = enclosingFunction(call);
        if (!fn) continue;
        callersOf(program, fn).forEach(follow);
        // A helper that runs callbacks runs this one only for the caller that handed it over.
        for (const callback of callsOf(program, fn).asCallback) {
          inspect(callback, calls === detached);
          // Unless the helper wraps it in a closure that it returns.
          if (enclosingFunction(callback)?.parent?.parent?.is('return_statement')) follow(callback);
        }
      }
    }
    return [...nests.values()];
  });
}
