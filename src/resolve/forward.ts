import { NAME_TYPES } from '../go/file.ts';
import type { Node } from '../go/node.ts';
import {
  argumentsOf,
  asParameter,
  calleeOf,
  callTaking,
  enclosingFunction,
  invocationOf,
  isWritten,
  parametersOf,
  targetsOf,
  wholeName,
} from '../go/syntax.ts';
import { type Program, remembered } from './program.ts';
import { interfaceMethodsOf, namedReferencesTo, referencesTo, referencesWhere } from './references.ts';
import { declarationOf, fieldsOf, functionCalled, referentOf, typeOf, typeOfBraces, underlying } from './types.ts';

/** The references to a field, less those in declarations that only set it in literals, which need not be parsed. */
const possibleReadsOfField = remembered<readonly Node[]>([], (program, field) =>
  referencesWhere(program, field, new RegExp(`(?<!\\w)${field.text}(?!\\w)(?:(?!:)|(?<![{,]\\s*${field.text}))`)),
);

/** The expressions that read a variable, constant or field. */
export function readsOf(program: Program, declared: Node): Node[] {
  const isField = declared.is('field_identifier') && declared.parent?.is('field_declaration');
  return (isField ? possibleReadsOfField : referencesTo)(program, declared)
    .map(wholeName)
    .filter(
      (use) => !isWritten(use) && !(use.field === 'key' && use.is(...NAME_TYPES) && declared.is('field_identifier')),
    );
}

/** The field that an element of a struct literal sets. */
function fieldSetBy(program: Program, element: Node): Node | undefined {
  const parent = element.parent as Node;
  const braces = parent.is('keyed_element') ? (parent.parent as Node) : parent;
  const fields = fieldsOf(underlying(program, typeOfBraces(program, braces)));
  if (braces === parent) return fields[element.index];
  return fields.length > 0 ? declarationOf(program, parent.children[0] as Node) : undefined;
}

/** The parameter that receives an argument, if the function's source is at hand. */
export function parameterReceiving(program: Program, argument: Node): Node | undefined {
  const call = callTaking(argument);
  const fn = call && functionCalled(program, call);
  const parameters = fn ? parametersOf(fn) : [];
  return parameters[Math.min(argument.index, parameters.length - 1)]?.name;
}

/** What a caller passes for an expression that is one of the callee's parameters. */
export function argumentFor(program: Program, expression: Node, call: Node): Node | undefined {
  const declared = referentOf(program, expression);
  const parameter = declared && asParameter(declared);
  const argument =
    parameter && parameter.fn === enclosingFunction(expression) ? argumentsOf(call)[parameter.position] : undefined;
  return argument?.is('variadic_argument') ? undefined : argument;
}

/** Where a value goes next, or undefined if it is used here. A collection stands for its elements. */
function nextHops(program: Program, node: Node): Node[] | undefined {
  const parent = node.parent as Node;
  const reads = (declared: Node | undefined): Node[] => (declared ? readsOf(program, declared) : []);
  if (parent.is('parenthesized_expression') || (parent.operator === '&' && parent.is('unary_expression')))
    return [parent];
  if (parent.is('index_expression') && node.field === 'operand') return [parent];
  if (parent.is('composite_literal')) return [parent];
  const taker = callTaking(node);
  if (taker && calleeOf(taker).text === 'append') return [taker];
  if (parent.is('range_clause')) return reads(parent.list('left')[1]);
  if (parent.is('literal_value') || (parent.is('keyed_element') && node.index === 1)) {
    const field = fieldSetBy(program, node);
    return field ? reads(field) : [parent.is('keyed_element') ? (parent.parent as Node) : parent];
  }
  const [target] = targetsOf(node);
  if (target) return reads(referentOf(program, target.is('index_expression') ? target.child('operand') : target));
  if (!parent.parent?.is('return_statement') || node.index > 0) return undefined;
  return [...callsOf(program, enclosingFunction(node) as Node).direct];
}

/** Far more than a lock's SQL or callback passes through. */
const MAX_HOPS = 20_000;

/**
 * The expressions at which a value ends up being used, followed through variables, fields and
 * results. `carriedBy` names a larger expression that carries the value on.
 */
export function destinationsOf(program: Program, value: Node, carriedBy?: (node: Node) => Node | undefined): Node[] {
  const seen = new Set([value]);
  const destinations: Node[] = [];
  for (const node of seen) {
    const carrier = carriedBy?.(node);
    const hops = carrier ? [carrier] : nextHops(program, node);
    if (!hops) destinations.push(node);
    else if (seen.size < MAX_HOPS) for (const hop of hops) seen.add(hop);
  }
  return destinations;
}

export interface Calls {
  /** Calls that run the function. */
  readonly direct: readonly Node[];
  /** Calls that are handed the function as an argument. */
  readonly handedTo: readonly Node[];
  /** Calls that run it or hand it on, inside the functions that were handed it. */
  readonly asCallback: readonly Node[];
}

const NO_CALLS: Calls = { direct: [], handedTo: [], asCallback: [] };

function callsOfValues(program: Program, values: readonly Node[]): Calls {
  const uses = values.flatMap((value) => (invocationOf(value) ? [value] : destinationsOf(program, value)));
  const inner = uses
    .flatMap((use) => parameterReceiving(program, use) ?? [])
    .map((name) => callsOfParameter(program, name));
  return {
    direct: uses.flatMap((use) => invocationOf(use) ?? []),
    handedTo: uses.flatMap((use) => callTaking(use) ?? []),
    asCallback: [
      ...new Set(inner.flatMap(({ direct, handedTo, asCallback }) => [...direct, ...handedTo, ...asCallback])),
    ],
  };
}

const callsOfParameter: (program: Program, name: Node) => Calls = remembered(NO_CALLS, (program, name) =>
  callsOfValues(program, readsOf(program, name)),
);

/** How a function, a function literal or an interface's method comes to be run under its own name. */
export const namedCallsOf: (program: Program, fn: Node) => Calls = remembered(NO_CALLS, (program, fn) => {
  const name = fn.get('name');
  const instantiated = (use: Node): Node =>
    use.field === 'operand' && use.parent?.is('index_expression') ? use.parent : use;
  return callsOfValues(program, name ? namedReferencesTo(program, name).map(wholeName).map(instantiated) : [fn]);
});

/** How a function comes to be run, under its own name or through any interface that it fits. */
export const callsOf: (program: Program, fn: Node) => Calls = remembered(NO_CALLS, (program, fn) => {
  const all = [fn, ...interfaceMethodsOf(program, fn).map(({ parent }) => parent as Node)].map((each) =>
    namedCallsOf(program, each),
  );
  // Thousands of methods can fit one interface, so they share its list where they add nothing to it.
  const joined = (part: keyof Calls): readonly Node[] => {
    const [first = [], ...others] = all.map((calls) => calls[part]).filter(({ length }) => length > 0);
    return others.length === 0 ? first : first.concat(...others);
  };
  return { direct: joined('direct'), handedTo: joined('handedTo'), asCallback: joined('asCallback') };
});

/** The calls that can be seen to run a function, as itself or as a callback, and whether it goes nowhere else. */
export function runsOf(program: Program, fn: Node): { calls: readonly Node[]; isComplete: boolean } {
  const { direct, handedTo, asCallback } = callsOf(program, fn);
  const isRun = (call: Node): boolean =>
    !functionCalled(program, call) && typeOf(program, call.child('function')) !== undefined;
  const calls = asCallback.length === 0 ? direct : [...direct, ...asCallback.filter(isRun)];
  const leaves = [...handedTo, ...asCallback].some((call) => !functionCalled(program, call) && !calls.includes(call));
  return { calls, isComplete: calls.length > 0 && !leaves };
}
