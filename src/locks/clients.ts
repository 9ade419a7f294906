import { ENT_DIALECT, ENT_SQL, ent } from '../drivers/ent.ts';
import type { Node } from '../go/node.ts';
import { argumentsOf, asParameter, calledName, calleeOf, receiverOf, unparen } from '../go/syntax.ts';
import { effectOf } from '../resolve/effects.ts';
import { callsOf } from '../resolve/forward.ts';
import { type Handle, mergeHandles, unknownHandle } from '../resolve/handles.ts';
import { comesOnlyFrom, originsOf } from '../resolve/origins.ts';
import { qualifiedName } from '../resolve/packages.ts';
import type { Program } from '../resolve/program.ts';
import { externalName, functionCalled, memberOf, typeOf, typeOfDeclared } from '../resolve/types.ts';
import type { Query } from './queries.ts';

/* Handles whose type does not tell a pool from a transaction: ent's generated client, and GoFrame's DB. */

/** The generated `Client` or `Tx` of ent that a value is, told by the driver inside it. */
export function entTypeOf(program: Program, value: Node): Node | undefined {
  const type = typeOf(program, value);
  const driver =
    type?.kind === 'named' && type.spec.file.generated && memberOf(program, type, 'driver', value)?.declared;
  return driver && externalName(typeOfDeclared(program, driver)) === `${ENT_DIALECT}.Driver` ? type.spec : undefined;
}

/** The name of the function of ent's output that a call runs. */
function generatedName(program: Program, call: Node): string | undefined {
  return call.is('call_expression') && functionCalled(program, call)?.file.generated ? calledName(call) : undefined;
}

/** Whether `NewClient` is given ent's own driver, perhaps in its debugging wrapper. */
function hasPlainDriver(program: Program, made: Node): boolean {
  const isPlain = (source: Node): boolean => externalName(typeOf(program, source)) === `${ENT_SQL}.Driver`;
  return comesOnlyFrom(program, made, isPlain, (node) => {
    if (node === made)
      return argumentsOf(made).filter((option) => ['Driver', undefined].includes(generatedName(program, option)));
    if (generatedName(program, node) === 'Driver') return argumentsOf(node);
    if (node.is('variadic_argument')) return node.children;
    if (generatedName(program, node)) return [];
    const name = node.is('call_expression') ? qualifiedName(program, calleeOf(node)) : undefined;
    return name?.startsWith(`${ENT_DIALECT}.Debug`) ? argumentsOf(node).slice(0, 1) : undefined;
  });
}

function entHandle(program: Program, root: Node, spec: Node): Handle {
  if (spec.get('name')?.text === 'Tx') return { role: 'tx', driver: ent, root };
  const { sources, unseen } = originsOf(program, root, (node) => {
    const name = generatedName(program, node);
    return name === 'Debug' ? [receiverOf(node) as Node] : name ? true : undefined;
  });
  const handles = sources.map((source): Handle => {
    const name = generatedName(program, source);
    const owner = name === 'Client' ? entTypeOf(program, receiverOf(source) as Node) : undefined;
    if (owner?.get('name')?.text === 'Tx') return { role: 'tx', driver: ent, root };
    return name === 'Open' || name === 'NewClient' ? { role: 'pool', driver: ent, root } : unknownHandle(source);
  });
  const handle = mergeHandles(root, handles, unseen.length === 0);
  const isPlain = sources.every(
    (source) => generatedName(program, source) === 'Open' || hasPlainDriver(program, source),
  );
  return handle.role === 'pool' && isPlain
    ? { ...handle, access: { prefix: '', suffix: '', viaInterface: false } }
    : handle;
}

/** GoFrame sends a query to the transaction that its context comes from, whatever it is called on. */
function handleByContext(program: Program, { call, handle }: Query): Handle {
  const [context] = argumentsOf(call);
  const isCallbackParameter = (declared: Node): boolean => {
    const fn = asParameter(declared)?.fn;
    const { handedTo = [], asCallback = [] } = fn ? callsOf(program, fn) : {};
    // A model's or a DAO's Transaction is no method of a handle, and runs its callback in the same way.
    return [...handedTo, ...asCallback].some(
      (taker) => effectOf(program, taker)?.effect === 'transact' || calledName(taker) === 'Transaction',
    );
  };
  const { sources, unseen } = originsOf(program, context ?? call, (node) => {
    const name = node.is('call_expression') ? qualifiedName(program, calleeOf(node)) : undefined;
    return name?.startsWith('context.With') ? argumentsOf(node).slice(0, 1) : undefined;
  });
  if (!unseen.some(isCallbackParameter)) return handle;
  return { ...handle, role: sources.length === 0 && unseen.every(isCallbackParameter) ? 'tx' : 'mixed' };
}

/** A query with the handle that it really goes to. */
export function withTrueHandle(program: Program, query: Query): Query {
  const { call, handle, method } = query;
  if (handle.driver?.contextCarriesTransaction && handle.role === 'pool')
    return { ...query, handle: handleByContext(program, query) };
  const receiver = method && functionCalled(program, call)?.file.generated ? receiverOf(call) : undefined;
  const spec = receiver && entTypeOf(program, receiver);
  return receiver && spec ? { ...query, route: 'direct', handle: entHandle(program, unparen(receiver), spec) } : query;
}
