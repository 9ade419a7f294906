import type { Node } from '../go/node.ts';
import { argumentsOf, calledName, calleeOf, enclosingFunction, receiverOf } from '../go/syntax.ts';
import { isLibraryFunction } from '../resolve/audience.ts';
import { callsOf, runsOf } from '../resolve/forward.ts';
import { calleesOf, functionNamedBy } from '../resolve/origins.ts';
import { qualifiedName } from '../resolve/packages.ts';
import { type Program, remembered } from '../resolve/program.ts';
import { externalName, functionCalled, referentOf, typeOf } from '../resolve/types.ts';
import { cached, reachable } from '../text/collections.ts';

/* The call graph. It is worked out on demand, so code that nobody asks about is never parsed. */

/** Library calls that run their function argument in another goroutine. */
const STARTS_GOROUTINE =
  /^(?:(?:time|context)\.AfterFunc|sync\.WaitGroup\.Go|golang\.org\/x\/sync\/errgroup\.Group\.(?:Try)?Go)$/;

/** Whether a call's function, or the one that it is handed, runs in a new goroutine. */
export function startsGoroutine(program: Program, call: Node): boolean {
  if (call.parent?.is('go_statement')) return true;
  const receiver = receiverOf(call);
  const name = calledName(call);
  if (!receiver || !/^(?:Go|TryGo|AfterFunc)$/.test(name) || functionCalled(program, call)) return false;
  // errgroup.WithContext makes a group whose type has no declaration at hand.
  const type = externalName(typeOf(program, receiver)) ?? 'sync.WaitGroup';
  return STARTS_GOROUTINE.test(qualifiedName(program, calleeOf(call)) ?? `${type}.${name}`);
}

export interface Caller {
  readonly call: Node;
  /** Set if the call only receives the function as an argument. */
  readonly isHanded: boolean;
  /** False for a call through an interface whose values cannot all be seen, which may never run the function. */
  readonly isCertain: boolean;
}

export interface Callers {
  readonly callers: readonly Caller[];
  /** False if code that is not at hand can run the function: a library's users, or a library that is handed it. */
  readonly isComplete: boolean;
}

/** Whether Go itself runs the function, once. */
export function isEntryPoint(fn: Node): boolean {
  const name = fn.is('function_declaration') ? fn.get('name')?.text : undefined;
  return name === 'init' || (name === 'main' && fn.file.packageName === 'main');
}

export const callersOf = remembered<Callers>({ callers: [], isComplete: false }, (program, fn) => {
  const { direct, handedTo } = callsOf(program, fn);
  const running = direct.flatMap((call): Caller[] => {
    const isDispatched = referentOf(program, calleeOf(call))?.parent?.is('method_elem');
    const { functions, isComplete } = isDispatched ? calleesOf(program, call) : { functions: [fn], isComplete: true };
    const isCertain = functions.includes(fn);
    return isCertain || !isComplete ? [{ call, isHanded: false, isCertain }] : [];
  });
  return {
    callers: [...running, ...handedTo.map((call) => ({ call, isHanded: true, isCertain: true }))],
    isComplete: isEntryPoint(fn) || (runsOf(program, fn).isComplete && !isLibraryFunction(program, fn)),
  };
});

/** How a call leads to one of the calls that were asked about. */
export interface Lead {
  /** Set if every way there starts a goroutine. */
  readonly isDetached: boolean;
  /** False if every way there passes a call that may never run the next function. */
  readonly isCertain: boolean;
}

export interface Approach {
  /** The targets, and every call that can lead to one. */
  readonly calls: ReadonlyMap<Node, Lead>;
  /** The functions on the way, those that hold the targets included. */
  readonly functions: ReadonlySet<Node>;
  /** For a call on the way, the functions on the way that it runs by name. */
  readonly callees: ReadonlyMap<Node, readonly Node[]>;
}

/** All that can lead to some calls, to any depth. */
export function approachTo(program: Program, targets: readonly Node[]): Approach {
  const calls = new Map<Node, Lead>();
  const functions = new Set<Node>();
  const callees = new Map<Node, Node[]>();
  // The surest ways are climbed first, so that each call keeps the best of its ways.
  const queues: Node[][] = [[...targets], [], [], []];
  const climbed = new Set<Node>();
  for (const [rank, queue] of queues.entries()) {
    const lead = { isDetached: rank % 2 === 1, isCertain: rank < 2 };
    const follow = (call: Node, isCertain: boolean): void =>
      void queues[rank | Number(startsGoroutine(program, call)) | (isCertain ? 0 : 2)]?.push(call);
    for (const call of queue) {
      cached(calls, call, () => lead);
      const fn = enclosingFunction(call);
      if (!fn || climbed.has(fn)) continue;
      climbed.add(fn);
      functions.add(fn);
      for (const caller of callersOf(program, fn).callers) {
        if (!caller.isHanded) cached(callees, caller.call, () => []).push(fn);
        follow(caller.call, caller.isCertain);
      }
      // A helper that runs callbacks runs this one only for the caller that handed it over, so its
      // other callers are not climbed, unless it wraps the callback in a closure that it returns.
      for (const callback of callsOf(program, fn).asCallback) {
        if (enclosingFunction(callback)?.parent?.parent?.is('return_statement')) follow(callback, true);
        else
          cached(calls, callback, () => ({
            ...lead,
            isDetached: lead.isDetached || startsGoroutine(program, callback),
          }));
      }
    }
  }
  return { calls, functions, callees };
}

export interface Descent {
  /** The calls that were asked about, and all in the functions that they can run. */
  readonly calls: readonly Node[];
  /** A call among them that can run a function which cannot be identified. */
  readonly unknown: Node | undefined;
}

/** All that some calls can lead to, to any depth. A function that is passed as an argument counts as run. */
export function descentFrom(program: Program, starts: readonly Node[]): Descent {
  const entered = new Set<Node>();
  const calls = [
    ...reachable(starts, (call) => {
      const handed = argumentsOf(call).flatMap((argument) => functionNamedBy(program, argument) ?? []);
      const functions = [...calleesOf(program, call).functions, ...handed];
      const fresh = functions.filter((fn) => !entered.has(fn) && !fn.file.isSupport);
      for (const fn of fresh) entered.add(fn);
      return fresh.flatMap((fn) => fn.find('call_expression'));
    }),
  ];
  return { calls, unknown: calls.find((call) => !calleesOf(program, call).isComplete) };
}
