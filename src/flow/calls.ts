import type { Node } from '../go/node.ts';
import { argumentsOf, asParameter, calledName, calleeOf, enclosingFunction, receiverOf } from '../go/syntax.ts';
import { isLibraryFunction } from '../resolve/audience.ts';
import { namedCallsOf, runsOf } from '../resolve/forward.ts';
import { calleesOf, functionNamedBy, originsOf } from '../resolve/origins.ts';
import { qualifiedName } from '../resolve/packages.ts';
import { type Program, remembered } from '../resolve/program.ts';
import { interfaceMethodsOf } from '../resolve/references.ts';
import { externalName, functionCalled, referentOf, typeOf } from '../resolve/types.ts';
import { cached, reachable, uniqueBy } from '../text/collections.ts';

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

interface Dispatch {
  /** The callers that are seen to run each method, and those that may run any that fits. */
  readonly seen: ReadonlyMap<Node, readonly Caller[]>;
  readonly open: readonly Caller[];
}

/** Where the calls of an interface's method go. All methods that fit share this, however many they are. */
const dispatchOf = remembered<Dispatch>({ seen: new Map(), open: [] }, (program, element) => {
  const { direct, handedTo } = namedCallsOf(program, element);
  const seen = new Map<Node, Caller[]>();
  for (const call of direct) {
    for (const fn of calleesOf(program, call).functions)
      cached(seen, fn, () => []).push({ call, isHanded: false, isCertain: true });
  }
  const open = direct.filter((call) => !calleesOf(program, call).isComplete);
  return {
    seen,
    open: [...open, ...handedTo].map((call, i) => ({ call, isHanded: i >= open.length, isCertain: false })),
  };
});

/** A function's callers in groups. A group that is the same for two functions is the same object. */
export const callerGroups = remembered<readonly (readonly Caller[])[]>([], (program, fn) => {
  const { direct, handedTo } = namedCallsOf(program, fn);
  const dispatches = interfaceMethodsOf(program, fn).map(({ parent }) => dispatchOf(program, parent as Node));
  const own = [...direct, ...handedTo].map((call, i) => ({ call, isHanded: i >= direct.length, isCertain: true }));
  return [[...own, ...dispatches.flatMap(({ seen }) => seen.get(fn) ?? [])], ...dispatches.map(({ open }) => open)];
});

export const callersOf = remembered<Callers>({ callers: [], isComplete: false }, (program, fn) => ({
  callers: uniqueBy(callerGroups(program, fn).flat(), ({ call }) => call),
  isComplete: isEntryPoint(fn) || (runsOf(program, fn).isComplete && !isLibraryFunction(program, fn)),
}));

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
  readonly callees: Pick<ReadonlyMap<Node, readonly Node[]>, 'get' | 'has'>;
}

/** All that can lead to some calls, to any depth. */
export function approachTo(program: Program, targets: readonly Node[]): Approach {
  const [only] = targets;
  return only && targets.length === 1 ? approachToOne(program, only) : climb(program, targets);
}

const approachToOne = remembered<Approach>(
  { calls: new Map(), functions: new Set(), callees: new Map() },
  (program, target) => climb(program, [target]),
);

/** Whether a call runs a function that was kept in a field or a variable, and so can come from any earlier caller. */
function runsStoredFunction(program: Program, call: Node): boolean {
  const declared = functionCalled(program, call) ? undefined : referentOf(program, calleeOf(call));
  if (!declared || asParameter(declared) || declared.parent?.is('method_elem')) return false;
  const outlivesCall = (node: Node): boolean => {
    const source = referentOf(program, node);
    return source !== undefined && source.declaration !== call.declaration;
  };
  return originsOf(
    program,
    calleeOf(call),
    (node) => outlivesCall(node) || (asParameter(referentOf(program, node) ?? node) ? [] : undefined),
  ).sources.some(outlivesCall);
}

function climb(program: Program, starts: readonly Node[]): Approach {
  const calls = new Map<Node, Lead>();
  const functions = new Set<Node>();
  const members = new Map<readonly Caller[], Node[]>();
  const targetsOf = new Map<Node, Node[][]>();
  // The surest ways are climbed first, so that each call keeps the best of its ways.
  const queues: Node[][] = [[...starts], [], [], []];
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
      for (const group of callerGroups(program, fn)) {
        const isNew = !members.has(group);
        const targets = cached(members, group, () => []);
        targets.push(fn);
        for (const caller of isNew ? group : []) {
          if (!caller.isHanded) cached(targetsOf, caller.call, () => []).push(targets);
          follow(caller.call, caller.isCertain);
        }
      }
      // A helper that runs callbacks runs this one only for the caller that handed it over, so its
      // other callers are not climbed, unless it stores the callback, or wraps it in a closure that it returns.
      for (const callback of namedCallsOf(program, fn).asCallback) {
        if (enclosingFunction(callback)?.parent?.parent?.is('return_statement')) follow(callback, true);
        else if (runsStoredFunction(program, callback)) follow(callback, false);
        else
          cached(calls, callback, () => ({
            ...lead,
            isDetached: lead.isDetached || startsGoroutine(program, callback),
          }));
      }
    }
  }
  const callees = { has: (call: Node) => targetsOf.has(call), get: (call: Node) => targetsOf.get(call)?.flat() };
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
