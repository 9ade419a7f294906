import { approachTo, callersOf, descentFrom, isEntryPoint, startsGoroutine } from '../flow/calls.ts';
import type { NodeType } from '../go/grammar.ts';
import type { Node } from '../go/node.ts';
import { asParameter, calledName, calleeOf, enclosingLoop, isExported, parametersOf } from '../go/syntax.ts';
import { withoutConversions } from '../resolve/integers.ts';
import { originsOf } from '../resolve/origins.ts';
import type { Program } from '../resolve/program.ts';
import { externalName, referentOf, typeDenoted } from '../resolve/types.ts';
import { reachable } from '../text/collections.ts';
import type { LockSite } from './sites.ts';

/* Whether many goroutines of one process can ask for a lock at once. */

/** A place from which they come. */
export interface Crowd {
  /** A call that starts a goroutine, or a function. */
  readonly at: Node;
  /** False for an exported function that nothing at hand calls, and whose callers each choose their key. */
  readonly isSeen: boolean;
}

/** The parameters by which a server's handler is known. A server runs each request in a goroutine of its own. */
const REQUEST =
  /^(?:net\/http\.ResponseWriter|github\.com\/(?:gin-gonic\/gin\.Context|labstack\/echo(?:\/v\d+)?\.Context|gofiber\/fiber(?:\/v\d+)?\.Ctx))$/;

/** Whether a call is one of those with which the sync packages, and their like, let one goroutine in at a time. */
function isGate(program: Program, call: Node): boolean {
  return (
    /^(?:Lock|TryLock|TryAcquire|CompareAndSwap\w*)$/.test(calledName(call)) && !referentOf(program, calleeOf(call))
  );
}

/** Whether goroutines may have to pass a mutex or a channel on their way to a lock. */
function mayBeGated(program: Program, lock: Node, way: ReadonlyMap<Node, unknown>): boolean {
  const before = (call: Node, type: NodeType): Node[] =>
    call.declaration.root?.find(type).filter(({ end }) => end <= call.start) ?? [];
  return (
    before(lock, 'send_statement').length > 0 ||
    descentFrom(program, before(lock, 'call_expression')).calls.some((call) => isGate(program, call)) ||
    [...way.keys()].some((call) => before(call, 'call_expression').some((each) => isGate(program, each)))
  );
}

/** The functions whose unseen callers supply a part of a lock's key. */
function choosersOfKey(program: Program, { keys }: LockSite): Node[] {
  const choosers: Node[] = [];
  reachable(
    keys.flatMap(({ inputs, isConstant }) => (isConstant ? [] : inputs)),
    (input) => {
      const { sources, unseen } = originsOf(program, withoutConversions(program, input), () => undefined);
      choosers.push(...unseen.flatMap((declared) => asParameter(declared)?.fn ?? []));
      return sources.flatMap((source) => source.find('identifier'));
    },
  );
  return choosers;
}

export function crowdsAt(program: Program, site: LockSite): Crowd[] {
  const { calls, functions } = approachTo(program, [site.call]);
  const isHandler = (fn: Node): boolean =>
    parametersOf(fn).some(({ type }) => REQUEST.test(externalName(typeDenoted(program, type)) ?? ''));
  const seen = [
    ...[...calls]
      .filter(([call, { isCertain }]) => isCertain && startsGoroutine(program, call) && enclosingLoop(call))
      .map(([call]) => call),
    ...[...functions].filter(isHandler),
  ];
  const uncalled = [...functions].filter(
    (fn) => isExported(fn.get('name')?.text ?? '') && !isEntryPoint(fn) && callersOf(program, fn).callers.length === 0,
  );
  const choosers = uncalled.length > 0 ? choosersOfKey(program, site) : [];
  const crowds = [
    ...seen.map((at) => ({ at, isSeen: true })),
    ...uncalled.filter((fn) => choosers.includes(fn)).map((at) => ({ at, isSeen: false })),
  ];
  return crowds.length > 0 && mayBeGated(program, site.call, calls) ? [] : crowds;
}
