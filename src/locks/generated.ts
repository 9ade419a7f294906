import type { Node } from '../go/node.ts';
import { argumentsOf, calledName, enclosingFunction, receiverOf, resultsOf } from '../go/syntax.ts';
import { argumentFor, callsOf } from '../resolve/forward.ts';
import { type Handle, handleOf, mergeHandles, unknownHandle } from '../resolve/handles.ts';
import { originsOf } from '../resolve/origins.ts';
import type { Program } from '../resolve/program.ts';
import { functionCalled, memberOf, typeOf } from '../resolve/types.ts';
import type { Query } from './queries.ts';

/** The handle inside a value made by sqlc's `New(db)` or `WithTx(tx)`. */
function handleInside(program: Program, call: Node, method: string): Handle {
  const receiver = receiverOf(call);
  if (!receiver) return unknownHandle(call);
  const given = (node: Node): Node | undefined =>
    node.is('call_expression') && functionCalled(program, node)?.file.generated ? argumentsOf(node)[0] : undefined;
  const embedded = memberOf(program, typeOf(program, receiver), calledName(call), call)?.via.at(-1);
  const { sources, unseen } = originsOf(program, embedded ?? receiver, (node) => (given(node) ? true : undefined));
  const handles = sources.map((source) => {
    const argument = given(source);
    return argument ? handleOf(program, argument, method) : unknownHandle(source);
  });
  return mergeHandles(receiver, handles, unseen.length === 0);
}

/** A generated function's query runs on whatever its caller holds, so each call of it is a query. */
export function atCallers(program: Program, query: Query): Query[] {
  const fn = query.call.file.generated && query.route === 'direct' ? enclosingFunction(query.call) : undefined;
  if (!fn || !isInjected(program, query)) return [query];
  const calls = callsOf(program, fn).direct;
  if (calls.length === 0) return [{ ...query, handle: unknownHandle(query.handle.root) }];
  const method = calledName(query.call);
  return calls.map((call) => {
    const passed = argumentFor(program, query.handle.root, call);
    const { access: _, ...handle } = passed ? handleOf(program, passed, method) : handleInside(program, call, method);
    const yields = resultsOf(fn).length === 1 ? 'error' : 'result-and-error';
    const args = query.args.map((argument) => argumentFor(program, argument, call) ?? argument);
    return {
      ...query,
      call,
      route: 'generated',
      handle,
      args,
      use: { expression: call, yields, returnsRows: yields !== 'error' },
    };
  });
}

function isInjected(program: Program, { call, handle }: Query): boolean {
  return (
    memberOf(program, typeOf(program, handle.root), calledName(call), call)?.declared?.parent?.is('method_elem') ===
    true
  );
}
