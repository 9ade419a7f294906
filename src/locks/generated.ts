import type { Node } from '../go/node.ts';
import { addressed, argumentsOf, calledName, enclosingFunction, receiverOf, resultsOf } from '../go/syntax.ts';
import { argumentFor, callsOf } from '../resolve/forward.ts';
import { type Handle, handleOf, mergeHandles, unknownHandle } from '../resolve/handles.ts';
import { originsOf } from '../resolve/origins.ts';
import type { Program } from '../resolve/program.ts';
import { functionCalled, memberOf, typeOf } from '../resolve/types.ts';
import { withTrueHandle } from './clients.ts';
import type { Query } from './queries.ts';
import { type Relayed, relayedBy, relayedTo } from './relays.ts';
import { type Use, useOf } from './use.ts';

/** The handle given to sqlc's `New(db)` or `WithTx(tx)`, or set in a literal of its `Queries`. */
export function handleGivenIn(program: Program, expression: Node): Node | undefined {
  const node = addressed(expression) ?? expression;
  if (node.is('call_expression'))
    return functionCalled(program, node)?.file.generated ? argumentsOf(node).at(-1) : undefined;
  const type = node.is('composite_literal') ? typeOf(program, node) : undefined;
  const [element] = type?.kind === 'named' && type.spec.file.generated ? node.list('body') : [];
  return element?.is('keyed_element') ? element.children[1] : element;
}

/** The handles inside the value on which a generated method is called. */
export function handlesInside(
  program: Program,
  call: Node,
  method: string,
): { handles: Handle[]; isComplete: boolean } {
  const receiver = receiverOf(call);
  if (!receiver) return { handles: [], isComplete: false };
  const embedded = memberOf(program, typeOf(program, receiver), calledName(call), call)?.via.at(-1);
  const { sources, unseen } = originsOf(program, embedded ?? receiver, (node) =>
    handleGivenIn(program, node) ? true : undefined,
  );
  const handles = sources.map((source) => {
    const given = handleGivenIn(program, source);
    return given ? handleOf(program, given, method) : unknownHandle(source);
  });
  return { handles, isComplete: unseen.length === 0 };
}

/** What a query's call sends, if it is a call of a generated function or of a helper. */
export function relayOf(program: Program, { route, sql, call }: Query): Relayed | undefined {
  if (route === 'generated') return relayedTo(program, sql, call);
  return route === 'indirect' && functionCalled(program, call) ? relayedBy(program, sql) : undefined;
}

function useThrough(fn: Node, call: Node, relay: Relayed | undefined): Use {
  if (relay?.returns === 'results') return useOf(call, { ...relay.method, into: undefined }, relay.isChained);
  const yields = resultsOf(fn).length === 1 ? 'error' : 'result-and-error';
  const into = relay?.into ?? relay?.lead[relay.method.into ?? -1];
  return { expression: call, yields, into: into?.node, returnsRows: yields !== 'error' };
}

/** A generated function's query runs on whatever its caller holds, so each call of it is a query. */
function atGeneratedCallers(program: Program, query: Query, fn: Node): Query[] {
  const sent = relayedBy(program, query.sql);
  const receiver = sent?.ownReceiver;
  const isInjected =
    receiver && memberOf(program, typeOf(program, receiver), sent.name, receiver)?.declared?.parent?.is('method_elem');
  if (!isInjected) return [query];
  const calls = callsOf(program, fn).direct;
  if (calls.length === 0) return [{ ...query, handle: unknownHandle(query.handle.root) }];
  return calls.map((call) => {
    const passed = argumentFor(program, receiver, call);
    const { handles, isComplete } = handlesInside(program, call, sent.name);
    const { access: _, ...handle } = passed
      ? handleOf(program, passed, sent.name)
      : mergeHandles(receiverOf(call) ?? call, handles, isComplete);
    const relay = relayedTo(program, query.sql, call);
    const args = query.args.map((argument, i) => (relay?.args[i]?.fields.length === 0 ? relay.args[i].node : argument));
    return { ...query, call, route: 'generated', handle, args, use: useThrough(fn, call, relay) };
  });
}

/** A query as the user's own code sees it, where a generated function or a helper sends it. */
export function atCallers(program: Program, found: Query): Query[] {
  const query = withTrueHandle(program, found);
  const fn = query.call.file.generated ? enclosingFunction(query.call) : undefined;
  // sqlc can prepare each query ahead, and the method that runs it has the same SQL.
  if (fn && query.route === 'prepared' && !query.method) return [];
  if (fn) return atGeneratedCallers(program, query, fn);
  const relay = relayOf(program, query);
  return [
    relay && relay.returns !== 'other'
      ? { ...query, use: useThrough(functionCalled(program, query.call) as Node, query.call, relay) }
      : query,
  ];
}
