import type { QueryMethod } from '../drivers/driver.ts';
import { likelyQueryMethod, queryMethod } from '../drivers/lookup.ts';
import type { Node } from '../go/node.ts';
import { isLocal } from '../go/scope.ts';
import {
  addressed,
  argumentsOf,
  asParameter,
  calledName,
  callTaking,
  enclosingFunction,
  enclosingStatement,
  ownNodes,
  receiverOf,
  resultsOf,
  targetsOf,
  unparen,
} from '../go/syntax.ts';
import { parameterReceiving, readsOf } from '../resolve/forward.ts';
import { handleOf } from '../resolve/handles.ts';
import { importOf } from '../resolve/packages.ts';
import type { Program } from '../resolve/program.ts';
import { externalName, functionCalled, memberOf, referentOf, typeDenoted, typeOf } from '../resolve/types.ts';
import { writesTo } from '../resolve/writes.ts';
import { finishedUse, useOf } from './use.ts';

/* A relay is a function that sends SQL for its caller: one that sqlc wrote, or a helper that is given the SQL. */

/** An expression of the caller, and the fields that the relay selects from it. */
export interface Value {
  readonly node: Node;
  readonly fields: readonly Node[];
}

/** The library call that a relay makes, in the terms of the relay's caller. */
export interface Relayed {
  readonly name: string;
  readonly method: QueryMethod;
  /** Whether the call returns its handle, which carries the error, as gorm's do. */
  readonly isChained: boolean;
  /** The receiver as the relay spells it, and as its caller would. */
  readonly ownReceiver: Node;
  readonly receiver: Value;
  /** The calls between the receiver and the query, such as gorm's `WithContext(ctx)`. */
  readonly modifiers: readonly { readonly name: string; readonly args: readonly Value[] }[];
  /** The arguments before the SQL, and after it. */
  readonly lead: readonly Value[];
  readonly args: readonly Value[];
  /** What the relay returns: the library's own results, only the error, or the scanned answer and the error. */
  readonly returns: 'results' | 'error' | 'answer' | 'other';
  /** The caller's pointer that the relay scans into, or the type of the answer that it returns. */
  readonly into?: Value;
  readonly answer?: Node;
  /** A statement of a relay that does more than send the SQL and return the outcome. */
  readonly extra?: Node;
}

/** The calls between a handle and a query on it, in the order in which they run. */
export function modifiersOn(call: Node, root: Node): Node[] {
  const link = receiverOf(call);
  return link?.is('call_expression') && link !== root && root.within(link) ? [...modifiersOn(link, root), link] : [];
}

function asValue(expression: Node, fields: readonly Node[] = []): Value {
  const node = unparen(expression);
  const literal = addressed(node) ?? node;
  const [field, ...rest] = fields;
  const element =
    field && literal.is('composite_literal')
      ? literal.list('body').find((each) => each.is('keyed_element') && each.children[0]?.text === field.text)
      : undefined;
  return element ? asValue(element.children[1] as Node, rest) : { node, fields };
}

/** A value of a function in the terms of one call of it. A variadic parameter gives several. */
function lift(program: Program, { node, fields }: Value, call: Node): Value[] | undefined {
  const operand = node.is('selector_expression') ? node.child('operand') : undefined;
  if (operand && !importOf(program, operand))
    return lift(
      program,
      { node: unparen(operand), fields: [referentOf(program, node) ?? node.child('field'), ...fields] },
      call,
    );
  const name = node.is('variadic_argument') ? (node.children[0] as Node) : node;
  const declared = referentOf(program, name);
  if (!declared || !isLocal(declared)) {
    const hasLocals = node.find('identifier').some((each) => isLocal(referentOf(program, each) ?? each));
    return hasLocals ? undefined : [{ node, fields }];
  }
  if (writesTo(program, declared).length > 0) return undefined;
  const receiver = receiverOf(call);
  if (declared.parent?.parent?.field === 'receiver' && receiver) {
    const via = memberOf(program, typeOf(program, receiver), calledName(call), call)?.via ?? [];
    return [{ node: unparen(receiver), fields: [...via, ...fields] }];
  }
  const position = asParameter(declared)?.position;
  if (position === undefined) return undefined;
  const given = argumentsOf(call).slice(position, name === node ? position + 1 : undefined);
  return given.map((argument) => asValue(argument, fields));
}

/** Whether a statement only makes the calls, declares what they fill, or returns their outcome. */
function isPlumbing(statement: Node, calls: readonly Node[]): boolean {
  const [exit, ...others] = statement.list('consequence');
  const isCheck = statement.is('if_statement') && !statement.get('alternative');
  return (
    statement.find('call_expression').every((call) => calls.includes(call)) &&
    (isCheck
      ? exit?.is('return_statement') === true &&
        others.length === 0 &&
        calls.some((call) => call.start < exit.start) &&
        statement.get('condition')?.operator === '!=' &&
        exit.find('nil').every(({ next }) => next)
      : statement.is('var_declaration', 'short_var_declaration', 'return_statement') ||
        calls.some((call) => call.within(statement)))
  );
}

/** What a function makes of the outcome of a call in it. */
function outcomeOf(
  program: Program,
  fn: Node,
  inner: Node,
  sent: Relayed,
): Pick<Relayed, 'returns' | 'into' | 'answer' | 'extra'> {
  const isRaw = sent.returns === 'results';
  const { expression, into: pointer } = finishedUse(
    program,
    useOf(inner, isRaw ? sent.method : undefined, isRaw && sent.isChained),
  );
  const calls = [
    ...modifiersOn(inner, sent.ownReceiver),
    inner,
    ...expression.find('call_expression').filter((call) => call.end > inner.end),
  ];
  const body = fn.file.generated ? [] : fn.list('body');
  const dropsError = expression.parent?.is('expression_statement') || targetsOf(expression).at(-1)?.text === '_';
  const extra = sent.extra ?? (dropsError ? enclosingStatement(inner) : body.find((each) => !isPlumbing(each, calls)));
  const exit = enclosingStatement(inner);
  const results = resultsOf(fn).map(({ type }) => type);
  const into = pointer && sent.method.into === undefined ? asValue(pointer) : sent.into;
  if (exit?.is('return_statement') && exit.children[0]?.children.length === 1 && inner.parent === exit.children[0])
    return { ...sent, extra };
  const last = results.at(-1);
  if (!last || externalName(typeDenoted(program, last)) !== 'error') return { returns: 'other', extra };
  if (results.length === 1) return { returns: 'error', into, extra };
  const scanned = into && referentOf(program, addressed(into.node) ?? into.node);
  const returned = ownNodes(fn, 'return_statement').at(-1)?.children[0]?.children[0];
  const isAnswer = results.length === 2 && scanned && returned && referentOf(program, returned) === scanned;
  return isAnswer ? { returns: 'answer', answer: results[0], extra } : { returns: 'other', extra };
}

/** What the call that takes `sql` sends, as seen by a caller of the function that it stands in. */
export function relayedTo(program: Program, sql: Node, call: Node, open: readonly Node[] = []): Relayed | undefined {
  const sent = relayedBy(program, sql, open);
  const fn = enclosingFunction(sql);
  if (!sent || !fn || fn !== sql.declaration.root) return undefined;
  const { returns, answer, extra, into: pointer } = outcomeOf(program, fn, callTaking(sql) as Node, sent);
  const liftAll = (values: readonly Value[]): Value[] | undefined => {
    const lifted = values.map((value) => lift(program, value, call));
    return lifted.includes(undefined) ? undefined : lifted.flatMap((each) => each ?? []);
  };
  const [receiver] = liftAll([sent.receiver]) ?? [];
  const [lead, args, into] = [sent.lead, sent.args, pointer ? [pointer] : []].map(liftAll);
  const modifiers = sent.modifiers.flatMap(({ name, args: own }) => {
    const lifted = liftAll(own);
    return lifted ? [{ name, args: lifted }] : [];
  });
  if (modifiers.length < sent.modifiers.length) return undefined;
  return (
    receiver &&
    lead &&
    args &&
    into && { ...sent, receiver, modifiers, lead, args, returns, answer, extra, into: into[0] }
  );
}

/** What the call that takes `sql` sends, be it a library's or a helper's. Undefined if that cannot be put in one call. */
export function relayedBy(program: Program, sql: Node, open: readonly Node[] = []): Relayed | undefined {
  const call = callTaking(sql);
  if (!call) return undefined;
  if (functionCalled(program, call)) {
    const parameter = parameterReceiving(program, sql);
    if (!parameter || open.includes(parameter) || writesTo(program, parameter).length > 0) return undefined;
    const [only, ...others] = readsOf(program, parameter).filter((read) =>
      relayedBy(program, read, [...open, parameter]),
    );
    return only && others.length === 0 ? relayedTo(program, only, call, [...open, parameter]) : undefined;
  }
  const [name, receiver] = [calledName(call), receiverOf(call)];
  const likely = receiver && likelyQueryMethod(name, sql.index);
  if (!receiver || !likely || likely.defers) return undefined;
  const { driver, root } = handleOf(program, receiver, name);
  const values = argumentsOf(call).map((argument) => asValue(argument));
  return {
    name,
    method: (driver && queryMethod(driver, name)) ?? likely,
    isChained: driver !== undefined && Object.values(driver.types).some(({ role }) => role === 'session'),
    ownReceiver: root,
    receiver: asValue(root),
    modifiers: modifiersOn(call, root).map((link) => ({
      name: calledName(link),
      args: argumentsOf(link).map((each) => asValue(each)),
    })),
    lead: values.slice(0, sql.index),
    args: values.slice(sql.index + 1),
    returns: 'results',
  };
}
