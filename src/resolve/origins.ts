import type { Node } from '../go/node.ts';
import {
  argumentsOf,
  asParameter,
  calledName,
  calleeOf,
  callTaking,
  FUNCTION_TYPES,
  ownNodes,
  receiverOf,
  resultsOf,
  unparen,
} from '../go/syntax.ts';
import { unique } from '../text/collections.ts';
import { runsOf } from './forward.ts';
import { qualifiedName } from './packages.ts';
import { type Program, remembered } from './program.ts';
import { referencesTo } from './references.ts';
import { declarationOf, functionCalled, memberOf, referentOf, typeOf, underlying } from './types.ts';
import { type Value, writesTo } from './writes.ts';

export interface Origins {
  /** The expressions that the value can come from. */
  readonly sources: readonly Node[];
  /** Variables, parameters or fields on the way whose values cannot all be seen. */
  readonly unseen: readonly Node[];
}

/** Lets the caller end the search at an expression (`true`), or send it on through others. */
export type Guide = (node: Node) => true | readonly Node[] | undefined;

const MAX_STEPS = 2000;

/**
 * Follows a value backwards through variables, fields, parameters and results. A collection stands for its
 * elements. The search ends early once `isSettled` holds of what it has found.
 */
export function originsOf(
  program: Program,
  start: Node,
  guide: Guide,
  isSettled?: (found: Origins) => boolean,
): Origins {
  const sources: Node[] = [];
  const unseen: Node[] = [];
  const found = { sources, unseen };
  const seen = new Set<Node>();
  const queue: Value[] = [];
  const follow = (nodes: readonly Node[]): void => {
    for (const node of nodes) queue.push({ node, result: 0 });
  };

  const followDeclared = (declared: Node): void => {
    if (seen.has(declared)) return;
    seen.add(declared);
    const writes = writesTo(program, declared);
    for (const { value } of writes) if (value) queue.push(value);
    const parameter = asParameter(declared);
    if (!parameter) {
      if (!writes.some(({ value }) => value)) unseen.push(declared);
      return;
    }
    const { calls, isComplete } = runsOf(program, parameter.fn);
    if (!isComplete) unseen.push(declared);
    // A queue this long will never be finished, so more callers would change nothing.
    if (queue.length > MAX_STEPS + 1) return;
    follow(calls.flatMap((call) => argumentsOf(call)[parameter.position] ?? []));
  };

  const followResult = (fn: Node, result: number): void => {
    const named = resultsOf(fn)[result]?.name;
    for (const { children } of ownNodes(fn, 'return_statement')) {
      const values = children[0]?.children ?? [];
      if (values.length === 0 && named) followDeclared(named);
      const node = values[values.length === 1 ? 0 : result];
      if (node) queue.push({ node, result: values.length === 1 ? result : 0 });
    }
  };

  if (start.field === 'name' || start.is('type_identifier')) followDeclared(start);
  else follow([start]);
  for (const [step, { node: written, result }] of queue.entries()) {
    const node = unparen(written);
    if (step > MAX_STEPS) return { sources, unseen: [...unseen, start] };
    if (isSettled?.(found)) break;
    if (node.is('nil')) continue;
    const guided = result === 0 ? guide(node) : undefined;
    const declared = guided ? undefined : referentOf(program, node);
    const isCall = !guided && node.is('call_expression');
    const { functions = [], isComplete = true } = isCall ? calleesOf(program, node) : {};
    const stored = isCall && functions.length === 0 ? storedInContext(program, node) : [];
    const isCollection = (): boolean =>
      underlying(program, typeOf(program, node))?.is('slice_type', 'array_type', 'map_type') === true;

    if (guided === true) sources.push(node);
    else if (guided) follow(guided);
    else if (declared) followDeclared(declared);
    else if (functions.length > 0) {
      if (!seen.has(node)) for (const fn of functions) followResult(fn, result);
      seen.add(node);
      if (!isComplete) sources.push(node);
    } else if (stored.length > 0) follow(stored);
    else if (node.is('index_expression', 'type_assertion_expression', 'unary_expression')) follow(node.all('operand'));
    else if (node.is('call_expression') && calledName(node) === 'append') follow(argumentsOf(node));
    else if (node.is('composite_literal') && isCollection()) {
      follow(
        node.list('body').map((element) => (element.is('keyed_element') ? (element.children[1] as Node) : element)),
      );
    } else if (!(node.is('call_expression') && calledName(node) === 'make')) sources.push(node);
  }
  return { sources: [...new Set(sources)], unseen };
}

/**
 * Whether all of a value's origins can be seen, and each passes a test. The first exception ends the
 * search, which spares parsing the code that lies behind the others.
 */
export function comesOnlyFrom(
  program: Program,
  value: Node,
  test: (source: Node) => boolean,
  guide: Guide = () => undefined,
): boolean {
  const hasException = ({ sources, unseen }: Origins): boolean =>
    unseen.length > 0 || sources.slice(-1).some((latest) => !test(latest));
  const { sources, unseen } = originsOf(program, value, guide, hasException);
  return unseen.length === 0 && sources.length > 0 && sources.every(test);
}

export interface Callees {
  /** The functions at hand that the call can run. A function of another module has no entry. */
  readonly functions: readonly Node[];
  /** False if it can also run a function that cannot be identified. */
  readonly isComplete: boolean;
}

export function functionNamedBy(program: Program, value: Node): Node | undefined {
  const fn = value.is('func_literal') ? value : referentOf(program, value)?.parent;
  return fn?.is(...FUNCTION_TYPES) ? fn : undefined;
}

/** An interface's method runs that of each concrete value that can be seen to get there. */
function implementationsAt(program: Program, call: Node, receiver: Node): Callees {
  const isConcrete = (node: Node): boolean => {
    const type = typeOf(program, node);
    if (type?.kind === 'external') return type.name !== 'any';
    return type?.kind === 'named' && !underlying(program, type)?.is('interface_type', 'slice_type', 'map_type');
  };
  const { sources, unseen } = originsOf(program, receiver, (node) => isConcrete(node) || undefined);
  const methods = sources.flatMap(
    (source) => memberOf(program, typeOf(program, source), calledName(call), call)?.declared?.parent ?? [],
  );
  const functions = unique(methods.filter((method) => method.is('method_declaration')));
  const isForwarded = methods.some((method) => !functions.includes(method));
  return { functions, isComplete: unseen.length === 0 && sources.every(isConcrete) && !isForwarded };
}

/** The functions that a call can run, through interfaces and function values too. */
export const calleesOf: (program: Program, call: Node) => Callees = remembered<Callees>(
  { functions: [], isComplete: false },
  (program, call) => {
    const fixed = functionCalled(program, call);
    if (fixed) return { functions: [fixed], isComplete: true };
    const callee = calleeOf(call);
    const owner = referentOf(program, callee)?.parent;
    const receiver = receiverOf(call);
    if (owner?.is('method_elem') && receiver) return implementationsAt(program, call, receiver);
    const isOutside = owner ? owner.is('type_spec', 'type_alias') : callee === call.get('function');
    if (isOutside && !callee.is('call_expression')) return { functions: [], isComplete: true };
    const { sources, unseen } = originsOf(
      program,
      call.child('function'),
      (node) => functionNamedBy(program, node) && true,
    );
    const functions = sources.flatMap((source) => functionNamedBy(program, source) ?? []);
    return { functions, isComplete: unseen.length === 0 && functions.length === sources.length };
  },
);

/** For `ctx.Value(key)`: every value that `context.WithValue` stores under that key. */
function storedInContext(program: Program, call: Node): Node[] {
  const [key] = calledName(call) === 'Value' ? argumentsOf(call) : [];
  const nameIn = (node: Node): Node | undefined =>
    node.find('identifier', 'type_identifier', 'field_identifier').at(-1);
  const name = key && nameIn(key);
  const declared = name && declarationOf(program, name);
  return (declared ? referencesTo(program, declared) : []).flatMap((use) => {
    const argument = use.closest((node) => callTaking(node) !== undefined);
    const storing = argument?.index === 1 ? callTaking(argument) : undefined;
    return (
      (storing && qualifiedName(program, calleeOf(storing)) === 'context.WithValue' && argumentsOf(storing)[2]) || []
    );
  });
}
