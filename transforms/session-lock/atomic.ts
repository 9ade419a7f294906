import { descentFrom, startsGoroutine } from '../../src/flow/calls.ts';
import type { Node } from '../../src/go/node.ts';
import { Obstacle } from '../../src/go/obstacle.ts';
import { argumentsOf, calledName, receiverOf } from '../../src/go/syntax.ts';
import { callsIn } from '../../src/locks/section.ts';
import type { Span } from '../../src/locks/spans.ts';
import { parameterReceiving } from '../../src/resolve/forward.ts';
import { handleOf } from '../../src/resolve/handles.ts';
import { calleesOf } from '../../src/resolve/origins.ts';
import type { Program } from '../../src/resolve/program.ts';
import { constantString } from '../../src/resolve/strings.ts';
import { referentOf, typeOfDeclared, underlying } from '../../src/resolve/types.ts';
import { writesTo } from '../../src/resolve/writes.ts';
import type { Fix } from '../../src/rewrite/fix.ts';
import { isSameName } from '../../src/rewrite/names.ts';
import { replace } from '../../src/rewrite/statements.ts';
import { parseSql } from '../../src/sql/parser.ts';
import { closureForm, type Wrappable } from './closure.ts';

/*
 * The rule's own solution: one transaction holds the lock and does the work. It is offered only
 * if all of that work can move, since a query left on the pool would starve behind the waiters.
 */

/** The methods of a pool that `pgx.Tx` has too. */
const ON_TX = ['Exec', 'Query', 'QueryRow', 'SendBatch', 'CopyFrom', 'Begin'];
const NOT_IN_TRANSACTION = [
  'VacuumStmt',
  'CreatedbStmt',
  'DropdbStmt',
  'AlterSystemStmt',
  'ReindexStmt',
  'TransactionStmt',
];

function cannotRunInTransaction(sql: string | undefined): boolean {
  const statements = (sql && parseSql(sql)?.stmts) || [];
  return statements.some(({ stmt = {} }) =>
    Object.entries<object>(stmt).some(([type, body]) => NOT_IN_TRANSACTION.includes(type) || 'concurrent' in body),
  );
}

function acceptsTx(program: Program, argument: Node): boolean {
  const parameter = parameterReceiving(program, argument);
  const type = parameter && underlying(program, typeOfDeclared(program, parameter));
  return (
    type?.is('interface_type') === true &&
    type.children.length > 0 &&
    type.children.every((method) => ON_TX.includes(method.get('name')?.text ?? ''))
  );
}

/** Whether calls, and all that they lead to, are sure to do database work only on the handles in `moved`. */
function staysOffPool(program: Program, starts: readonly Node[], moved: readonly Node[]): boolean {
  const { calls } = descentFrom(program, starts);
  const isMoved = (node: Node, open: readonly Node[] = []): boolean => {
    if (moved.includes(node)) return true;
    const declared = referentOf(program, node);
    if (!declared || open.includes(declared) || writesTo(program, declared).length > 0) return false;
    const given = calls.flatMap(argumentsOf).filter((argument) => parameterReceiving(program, argument) === declared);
    return given.length > 0 && given.every((argument) => isMoved(argument, [...open, declared]));
  };
  return calls.every((call) => {
    const receiver = receiverOf(call);
    if (startsGoroutine(program, call)) return false;
    if (argumentsOf(call).some((argument) => cannotRunInTransaction(constantString(program, argument)))) return false;
    if (receiver && isMoved(receiver)) return true;
    const handles = [...(receiver ? [receiver] : []), ...argumentsOf(call)].filter((node) => !isMoved(node));
    return (
      calleesOf(program, call).isComplete &&
      !handles.some((node) => ['pool', 'mixed'].includes(handleOf(program, node, 'Exec').role))
    );
  });
}

export function atomicForm(program: Program, span: Span, part: Wrappable, caveats: readonly Obstacle[]): Fix[] {
  const { route, handle } = part.lock.query;
  const isPool = (node: Node): boolean => isSameName(program, node, handle.root);
  const calls = callsIn(span.section);
  const moved = calls.flatMap((call) => [
    ...(ON_TX.includes(calledName(call)) ? [receiverOf(call) ?? call] : []).filter(isPool),
    ...argumentsOf(call).filter((argument) => isPool(argument) && acceptsTx(program, argument)),
  ]);
  if (!moved[0] || route !== 'direct' || handle.access?.viaInterface || !staysOffPool(program, calls, moved)) return [];

  const { edits, tx } = closureForm(program, part, true);
  const changed = new Obstacle(
    moved[0],
    'the work joins the transaction: a returned error undoes its writes, and a SQL error aborts the rest and frees the lock',
    'Check that no write must survive an error, that no SQL error is tolerated, and that rows are closed before the next query.',
  );
  return [
    {
      title: 'Do the work in the transaction that holds the lock',
      choice: 'atomic',
      caveats: [changed, ...caveats],
      edits: [...edits, ...moved.flatMap((node) => replace(node, tx))],
    },
  ];
}
