import type { QueryMethod } from '../drivers/driver.ts';
import { likelyQueryMethod, queryMethod } from '../drivers/lookup.ts';
import { stringValue } from '../go/literals.ts';
import type { Node } from '../go/node.ts';
import { argumentsOf, calledName, calleeOf, callTaking, receiverOf, selectionFrom } from '../go/syntax.ts';
import { flowFrom } from '../resolve/assembly.ts';
import { destinationsOf, parameterReceiving, readsOf } from '../resolve/forward.ts';
import { type Handle, handleNear, handleOf, mergeHandles } from '../resolve/handles.ts';
import { qualifiedName } from '../resolve/packages.ts';
import { type Program, remembered } from '../resolve/program.ts';
import { constantString, textsOf } from '../resolve/strings.ts';
import { Text, TooLarge } from '../resolve/text.ts';
import { externalName, functionCalled, referentOf, typeOf } from '../resolve/types.ts';
import { onlyValueOf } from '../resolve/writes.ts';
import { parseSql } from '../sql/parser.ts';
import { HOLE } from '../sql/placeholders.ts';
import { readStatement, type Statement } from '../sql/statement.ts';
import { cached } from '../text/collections.ts';
import { LIMITS } from '../text/limits.ts';
import { whyNotSent } from './harmless.ts';
import { type Use, useOf } from './use.ts';

/** A Go call that sends SQL to the server. */
export interface Query {
  readonly call: Node;
  /**
   * - `direct`: a driver's own method, or one that only forwards to it
   * - `prepared`, `batch`: the SQL was given to an earlier call
   * - `indirect`: through a helper, a query builder or another library
   * - `generated`: through a generated function; `call` is its caller's
   */
  readonly route: 'direct' | 'prepared' | 'batch' | 'indirect' | 'generated';
  readonly handle: Handle;
  readonly method: QueryMethod | undefined;
  readonly sql: Node;
  readonly text: Text;
  /** Whether the SQL can be other text on other runs. */
  readonly varies: boolean;
  readonly statement: Statement;
  /** The bind arguments, in order. */
  readonly args: readonly Node[];
  readonly use: Use;
}

type Delivery = Pick<Query, 'call' | 'route' | 'handle' | 'method' | 'args'>;

/** Packages of the standard library that pass text on without sending it. */
const NEVER_QUERIES = /^(?:fmt|io|os|strings|bytes|slices|maps|flag|text\/template|io\/fs)\.\w+$/;
const BUILDER_CLAUSES = /^(?:Select|Columns?|ColumnExpr|Where|Expr|Raw|L|Literal|SelectExpr)$/;
const EXEC_OPTIONS = /\/pgx\/v\d\.(?:QueryExecMode\w+|QuerySimpleProtocol|QueryResultFormats\w*)$/;

function bindArguments(program: Program, args: readonly Node[]): Node[] {
  return args.filter(
    (node) => !EXEC_OPTIONS.test(qualifiedName(program, node.is('call_expression') ? calleeOf(node) : node) ?? ''),
  );
}

/** The calls that run a prepared statement. One bound to a transaction by `tx.Stmt` runs there. */
function preparedRuns(program: Program, prepared: Node, handle: Handle, isBound = false): Delivery[] {
  return destinationsOf(program, prepared).flatMap((statement): Delivery[] => {
    const binder = callTaking(statement);
    if (binder && /^Stmt(?:x)?(?:Context)?$/.test(calledName(binder))) {
      return isBound
        ? []
        : preparedRuns(program, binder, handleOf(program, receiverOf(binder) ?? binder, 'Exec'), true);
    }
    const { name = '', node: call } = selectionFrom(statement) ?? {};
    const method = handle.driver
      ? queryMethod(handle.driver, name)
      : likelyQueryMethod(name, Number(name.endsWith('Context')));
    return call && method
      ? [{ call, route: 'prepared', handle, method, args: argumentsOf(call).slice(method.sql) }]
      : [];
  });
}

/** Where a batch is sent. */
function batchHandle(program: Program, batch: Node): Handle {
  const declared = referentOf(program, batch);
  const senders = (declared ? readsOf(program, declared) : [])
    .flatMap((read) => destinationsOf(program, read))
    .flatMap((use) => callTaking(use) ?? [])
    .filter((call) => calledName(call) === 'SendBatch');
  return mergeHandles(
    batch,
    senders.map((call) => handleOf(program, receiverOf(call) ?? call, 'SendBatch')),
    true,
  );
}

/** Whether a value is a prepared statement, all of whose arguments are values. */
function isPrepared(program: Program, value: Node): boolean {
  if (externalName(typeOf(program, value)) === 'database/sql.Stmt') return true;
  const declared = referentOf(program, value);
  const call = declared && onlyValueOf(program, declared);
  const receiver = call?.is('call_expression') ? receiverOf(call) : undefined;
  const driver = call && receiver && handleOf(program, receiver, calledName(call)).driver;
  return driver !== undefined && queryMethod(driver, calledName(call as Node))?.defers === 'prepare';
}

/** Whether an argument stands after the SQL of its call, so that the driver sends it as a value. */
export function isBoundValue(program: Program, argument: Node): boolean {
  const call = callTaking(argument);
  const receiver = call && !qualifiedName(program, calleeOf(call)) ? receiverOf(call) : undefined;
  if (!call || !receiver || functionCalled(program, call)) return false;
  const name = calledName(call);
  const { driver } = likelyQueryMethod(name, 0) || argument.index > 0 ? handleOf(program, receiver, name) : {};
  const known = driver && queryMethod(driver, name);
  if (known) return known.sql < argument.index;
  if (isPrepared(program, receiver)) return true;
  // Where the method is not known, SQL with placeholders before the argument shows the same.
  return argumentsOf(call)
    .slice(0, argument.index)
    .some((earlier) => readStatement(constantString(program, earlier) ?? '').placeholders.length > 0);
}

/** `entered` holds the parameters of the helpers that have been looked into. */
function deliveriesOf(program: Program, sql: Node, entered = new Set<Node>()): Delivery[] {
  const call = callTaking(sql);
  if (!call || NEVER_QUERIES.test(qualifiedName(program, calleeOf(call)) ?? '')) return [];
  if (whyNotSent(program, sql) || isBoundValue(program, sql)) return [];
  const name = calledName(call);
  const receiver = qualifiedName(program, calleeOf(call)) ? undefined : receiverOf(call);
  const args = bindArguments(program, argumentsOf(call).slice(sql.index + 1));
  const parameter = parameterReceiving(program, sql);

  if (receiver && likelyQueryMethod(name, sql.index)) {
    const handle = name === 'Queue' ? batchHandle(program, receiver) : handleOf(program, receiver, name);
    const known = handle.driver && queryMethod(handle.driver, name);
    const method = known?.sql === sql.index ? known : likelyQueryMethod(name, sql.index);
    if (method?.defers === 'queue') return [{ call, route: 'batch', handle, method: undefined, args }];
    if (method?.defers || name === 'Prepare') {
      const runs = method?.defers ? preparedRuns(program, call, handle) : [];
      return runs.length > 0 ? runs : [{ call, route: 'prepared', handle, method: undefined, args: [] }];
    }
    const isDirect = !parameter || handle.access !== undefined || handle.role === 'tx';
    return [{ call, route: isDirect ? 'direct' : 'indirect', handle, method, args }];
  }
  if (!parameter) return [{ call, route: 'indirect', handle: handleNear(program, call), method: undefined, args }];

  if (entered.has(parameter)) return [];
  if (entered.add(parameter).size > LIMITS.depth) throw new TooLarge();
  const inner = flowFrom(program, readsOf(program, parameter)).uses.flatMap((use) =>
    deliveriesOf(program, use, entered),
  );
  const queries = inner.filter(({ route, handle }) => route !== 'indirect' || handle.role !== 'unknown');
  if (queries.length === 0) return [];
  // A helper that is handed its handle is judged by what this caller hands it.
  const given = argumentsOf(call)
    .map((argument) => handleOf(program, argument, 'Exec'))
    .find(({ role }) => role !== 'unknown');
  const { access: _, ...handle } =
    given ??
    mergeHandles(
      receiver ?? call,
      queries.map((query) => query.handle),
      true,
    );
  const runs = queries.some(({ route }) => route === 'prepared') ? preparedRuns(program, call, handle) : [];
  return runs.length > 0 ? runs : [{ call, route: 'indirect', handle, method: undefined, args }];
}

/** Messages mention lock functions too. A string that goes somewhere unknown counts only if it reads as SQL. */
function isSql({ call, method, route }: Delivery, text: Text, statement: Statement): boolean {
  if (statement.calls.length === 0) return false;
  if (method || route !== 'indirect' || statement.shape !== 'fragment') return true;
  return BUILDER_CLAUSES.test(calledName(call)) && parseSql(`SELECT ${text.value.replaceAll('?', '1')}`) !== undefined;
}

/** The expressions at which a string literal is used, alone or as part of a larger string. */
export const usesOfLiteral = remembered<readonly Node[]>([], (program, literal) => flowFrom(program, [literal]).uses);

/** Whether an expression is, or may be, the SQL of a call. */
export function isDelivered(program: Program, sql: Node): boolean {
  return deliveriesOf(program, sql).length > 0;
}

const sending = new WeakMap<Program, Map<Node, readonly Query[]>>();

/** The queries that send an expression as their SQL. Throws TooLarge if it folds past the limits. */
export function queriesSending(program: Program, sql: Node): readonly Query[] {
  return cached(
    cached(sending, program, () => new Map()),
    sql,
    () => {
      const texts = isDelivered(program, sql) ? textsOf(program, sql) : [];
      return queriesWith(program, sql, texts, texts.length > 1);
    },
  );
}

/** The queries that send an expression whose value is one of these texts. */
export function queriesWith(program: Program, sql: Node, texts: readonly Text[], varies: boolean): Query[] {
  const deliveries = texts.length > 0 ? deliveriesOf(program, sql) : [];
  return texts.flatMap((text) => {
    const statement = readStatement(text.value);
    return deliveries
      .filter((delivery) => isSql(delivery, text, statement))
      .map((delivery) => {
        const use = useOf(
          delivery.call,
          delivery.method,
          delivery.handle.driver?.name === 'gorm' || calledName(delivery.call) === 'Raw',
        );
        return { ...delivery, sql, text, statement, use, varies };
      });
  });
}

/** For a lock function's bare name given to a query builder, as in `goqu.Func(name, key)`: where the built SQL is sent. */
export function queriesBuiltFrom(program: Program, name: Node): Query[] {
  const isSent = (node: Node): boolean => {
    const call = callTaking(node);
    return (
      call !== undefined &&
      handleNear(program, call).role !== 'unknown' &&
      likelyQueryMethod(calledName(call), node.index) !== undefined
    );
  };
  const builtInto = (node: Node): Node | undefined => {
    const call = callTaking(node) ?? selectionFrom(node)?.node;
    const isBuilder = call?.is('call_expression') && !isSent(node) && !functionCalled(program, call);
    return isBuilder &&
      !whyNotSent(program, node) &&
      !NEVER_QUERIES.test(qualifiedName(program, calleeOf(call as Node)) ?? '')
      ? call
      : undefined;
  };
  const builder = builtInto(name);
  if (!builder) return [];
  const text = new Text([
    { text: 'SELECT ', node: builder },
    { text: stringValue(name), node: name, skip: 0 },
    { text: `(${HOLE})`, node: builder },
  ]);
  return destinationsOf(program, builder, builtInto)
    .filter(isSent)
    .flatMap((sql) =>
      deliveriesOf(program, sql).map((delivery): Query => {
        const use = useOf(delivery.call, delivery.method, false);
        return { ...delivery, route: 'indirect', sql, text, statement: readStatement(text.value), use, varies: false };
      }),
    );
}
