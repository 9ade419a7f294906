import { cached } from '../text/collections.ts';
import type { NodeType } from './grammar.ts';
import type { Node } from './node.ts';

export const FUNCTION_TYPES: readonly NodeType[] = ['function_declaration', 'method_declaration', 'func_literal'];
export const CASE_TYPES: readonly NodeType[] = ['expression_case', 'type_case', 'communication_case', 'default_case'];

export function unparen(node: Node): Node {
  let inner = node;
  while (inner.is('parenthesized_expression', 'parenthesized_type')) inner = inner.children[0] as Node;
  return inner;
}

export function isExported(name: string): boolean {
  return /^\p{Lu}/u.test(name);
}

/** The function whose body holds the node. */
export function enclosingFunction(node: Node): Node | undefined {
  return node.parent?.closest((ancestor) => ancestor.is(...FUNCTION_TYPES));
}

/** The innermost statement that holds the node and stands directly in a block or case. */
export function enclosingStatement(node: Node): Node | undefined {
  return node.closest((ancestor) => ancestor.field === 'statement');
}

/** The innermost loop of the node's own function that repeats it. */
export function enclosingLoop(node: Node): Node | undefined {
  const found = node.parent?.closest((ancestor) => ancestor.is('for_statement', ...FUNCTION_TYPES));
  return found?.is('for_statement') ? found : undefined;
}

/** The loops of the node's own function that repeat it, from the innermost out. */
export function loopsAround(node: Node): Node[] {
  const loop = enclosingLoop(node);
  return loop ? [loop, ...loopsAround(loop)] : [];
}

/** The name of the top-level declaration that holds the node, with the receiver's type for a method. */
export function declarationName(node: Node): string {
  const { root, names } = node.declaration;
  const receiver = root && receiverTypeName(root);
  return `${receiver ? `${receiver}.` : ''}${names[0] ?? ''}`;
}

export function receiverTypeName(fn: Node): string | undefined {
  return fn.get('receiver')?.find('type_identifier')[0]?.text;
}

/** What a call invokes, without type arguments. */
export function calleeOf(call: Node): Node {
  const callee = unparen(call.child('function'));
  return callee.is('index_expression') ? unparen(callee.child('operand')) : callee;
}

export function argumentsOf(call: Node): readonly Node[] {
  return call.list('arguments');
}

/** The last name of what is called: `Exec` in `s.db.Exec(…)`. */
export function calledName(call: Node): string {
  const callee = calleeOf(call);
  return callee.is('identifier') ? callee.text : (callee.get('field')?.text ?? '');
}

/** `s.db` in `s.db.Exec(…)`. */
export function receiverOf(call: Node): Node | undefined {
  const callee = calleeOf(call);
  return callee.is('selector_expression') ? callee.get('operand') : undefined;
}

/** The call that invokes this expression, if it is being called. */
export function invocationOf(node: Node): Node | undefined {
  const { parent } = node;
  if (parent?.is('parenthesized_expression')) return invocationOf(parent);
  return node.field === 'function' ? parent : undefined;
}

/** The call that takes this expression as an argument. */
export function callTaking(node: Node): Node | undefined {
  return node.parent?.is('argument_list') ? node.parent.parent : undefined;
}

/** `x.Name` or `x.Name(…)`, given `x`. */
export function selectionFrom(node: Node): { name: string; node: Node } | undefined {
  const selector = node.parent;
  if (node.field !== 'operand' || !selector?.is('selector_expression')) return undefined;
  return { name: selector.child('field').text, node: invocationOf(selector) ?? selector };
}

/** The whole expression that a name ends: `s.db` for `db`. */
export function wholeName(name: Node): Node {
  return name.field === 'field' ? (name.parent as Node) : name;
}

export interface Parameter {
  readonly name: Node | undefined;
  readonly type: Node;
}

function parametersIn(list: Node | undefined): Parameter[] {
  if (!list) return [];
  if (!list.is('parameter_list')) return [{ name: undefined, type: list }];
  return list.children.flatMap((declaration): Parameter[] => {
    const type = declaration.child('type');
    const names = declaration.all('name');
    return names.length > 0 ? names.map((name) => ({ name, type })) : [{ name: undefined, type }];
  });
}

const parameterLists = new WeakMap<Node, Parameter[]>();

export function parametersOf(fn: Node): readonly Parameter[] {
  return cached(parameterLists, fn, () => parametersIn(fn.get('parameters')));
}

export function resultsOf(fn: Node): Parameter[] {
  return parametersIn(fn.get('result'));
}

/** For the name of a parameter: its function and position. */
export function asParameter(name: Node): { fn: Node; position: number } | undefined {
  const list = name.parent?.parent;
  if (list?.field !== 'parameters') return undefined;
  const fn = list.parent as Node;
  return { fn, position: parametersOf(fn).findIndex((parameter) => parameter.name === name) };
}

export function isReceiver(declared: Node): boolean {
  return declared.parent?.parent?.field === 'receiver';
}

/** Nodes of the given types in a function's own body, leaving out the functions nested in it. */
export function ownNodes(fn: Node, ...types: NodeType[]): Node[] {
  return (fn.get('body')?.find(...types) ?? []).filter((node) => enclosingFunction(node) === fn);
}

/** The two sides of an assignment or of a declaration with values. */
export function sidesOf(node: Node): { targets: readonly Node[]; values: readonly Node[] } | undefined {
  if (node.is('var_spec', 'const_spec')) return { targets: node.all('name'), values: node.list('value') };
  if (!node.is('short_var_declaration', 'assignment_statement')) return undefined;
  return { targets: node.list('left'), values: node.list('right') };
}

/** What an expression is assigned to: one target, or several if it has several results. */
export function targetsOf(value: Node): readonly Node[] {
  const owner = value.parent?.is('expression_list') && value.parent.field !== 'left' && value.parent.parent;
  const sides = owner ? sidesOf(owner) : undefined;
  if (!sides) return [];
  return sides.values.length === 1 ? sides.targets : sides.targets.slice(value.index, value.index + 1);
}

/** Whether a name is being declared or plainly assigned here, which Go does not count as a use. */
export function isWritten(name: Node): boolean {
  if (name.field === 'name') return true;
  const owner = name.parent?.field === 'left' && name.parent.is('expression_list') ? name.parent.parent : undefined;
  return owner !== undefined && (!owner.is('assignment_statement') || owner.operator === '=');
}

/** `x` in `&x`. */
export function addressed(node: Node): Node | undefined {
  return node.is('unary_expression') && node.operator === '&' ? unparen(node.child('operand')) : undefined;
}

/** The statement that defers this call or function literal. */
export function deferralOf(node: Node): Node | undefined {
  const call = node.is('func_literal') ? invocationOf(node) : node;
  return call?.parent?.is('defer_statement') ? call.parent : undefined;
}

/** An expression's text without its spacing, to compare two spellings. */
export function compact(node: Node): string {
  return node.text.replace(/("(?:[^"\\]|\\.)*"|`[^`]*`)|\s+/g, '$1');
}
