import type { Node } from '../go/node.ts';
import { argumentsOf, asParameter, calledName, invocationOf, ownNodes, resultsOf, unparen } from '../go/syntax.ts';
import { runsOf } from './forward.ts';
import type { Program } from './program.ts';
import { functionCalled, referentOf, typeOf, underlying } from './types.ts';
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

/** Follows a value backwards through variables, fields, parameters and results. A collection stands for its elements. */
export function originsOf(program: Program, start: Node, guide: Guide): Origins {
  const sources: Node[] = [];
  const unseen: Node[] = [];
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
    if (node.is('nil')) continue;
    const guided = result === 0 ? guide(node) : undefined;
    const declared = guided ? undefined : referentOf(program, node);
    const fn = !guided && node.is('call_expression') ? functionCalled(program, node) : undefined;
    const isCollection = (): boolean =>
      underlying(program, typeOf(program, node))?.is('slice_type', 'array_type', 'map_type') === true;

    if (guided === true) sources.push(node);
    else if (guided) follow(guided);
    else if (declared && !invocationOf(node)) followDeclared(declared);
    else if (fn) {
      if (!seen.has(node)) followResult(fn, result);
      seen.add(node);
    } else if (node.is('index_expression', 'type_assertion_expression', 'unary_expression'))
      follow(node.all('operand'));
    else if (node.is('call_expression') && calledName(node) === 'append') follow(argumentsOf(node));
    else if (node.is('composite_literal') && isCollection()) {
      follow(
        node.list('body').map((element) => (element.is('keyed_element') ? (element.children[1] as Node) : element)),
      );
    } else if (!(node.is('call_expression') && calledName(node) === 'make')) sources.push(node);
  }
  return { sources: [...new Set(sources)], unseen };
}
