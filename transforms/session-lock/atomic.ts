import type { Node } from '../../src/go/node.ts';
import { Obstacle } from '../../src/go/obstacle.ts';
import { argumentsOf, calledName, calleeOf, compact, ownNodes, receiverOf } from '../../src/go/syntax.ts';
import { callsIn } from '../../src/locks/section.ts';
import type { Span } from '../../src/locks/spans.ts';
import { parameterReceiving } from '../../src/resolve/forward.ts';
import { handleOf } from '../../src/resolve/handles.ts';
import { qualifiedName } from '../../src/resolve/packages.ts';
import type { Program } from '../../src/resolve/program.ts';
import { constantString } from '../../src/resolve/strings.ts';
import { functionCalled, referentOf, typeOfDeclared, underlying } from '../../src/resolve/types.ts';
import type { Fix } from '../../src/rewrite/fix.ts';
import { replace } from '../../src/rewrite/statements.ts';
import { closureForm, type Wrappable } from './closure.ts';

/*
 * The rule's own solution: one transaction holds the lock and does the work. It is offered only
 * if all of that work can move, since a query left on the pool would starve behind the waiters.
 */

const ON_TX = /^(?:Exec|Query|QueryRow|SendBatch|CopyFrom|Begin)$/;
const NOT_IN_TRANSACTION = /\b(?:concurrently|vacuum|(?:create|drop)\s+database|alter\s+system)\b/i;
const MAX_CALL_DEPTH = 6;

function acceptsTx(program: Program, argument: Node): boolean {
  const parameter = parameterReceiving(program, argument);
  const type = parameter && underlying(program, typeOfDeclared(program, parameter));
  return (
    type?.is('interface_type') === true &&
    type.children.length > 0 &&
    type.children.every((method) => ON_TX.test(method.get('name')?.text ?? ''))
  );
}

/** Whether calls are sure to do no database work, other than on the handles that `isMoved` accepts. */
function staysOffPool(
  program: Program,
  calls: readonly Node[],
  isMoved: (handle: Node) => boolean,
  depth = 0,
): boolean {
  return calls.every((call) => {
    const receiver = receiverOf(call);
    if (argumentsOf(call).some((argument) => NOT_IN_TRANSACTION.test(constantString(program, argument) ?? '')))
      return false;
    if (receiver && isMoved(receiver)) return true;
    const handles = [...(receiver ? [receiver] : []), ...argumentsOf(call)].filter((node) => !isMoved(node));
    if (handles.some((node) => /^(?:pool|mixed)$/.test(handleOf(program, node, 'Exec').role))) return false;

    const fn = functionCalled(program, call);
    if (!fn)
      return (
        !referentOf(program, calleeOf(call)) &&
        !/^(?:database\/sql|github\.com\/jackc\/pgx\/v\d\/pgxpool)\./.test(qualifiedName(program, calleeOf(call)) ?? '')
      );
    const given = argumentsOf(call)
      .filter(isMoved)
      .map((argument) => parameterReceiving(program, argument));
    const isGiven = (node: Node): boolean => given.includes(referentOf(program, node) ?? node);
    const isSequential = fn.find('go_statement').length === 0;
    return (
      fn.is('func_literal') ||
      (depth < MAX_CALL_DEPTH && isSequential && staysOffPool(program, fn.find('call_expression'), isGiven, depth + 1))
    );
  });
}

export function atomicForm(program: Program, span: Span, part: Wrappable, caveats: readonly Obstacle[]): Fix[] {
  const pool = compact(part.lock.query.handle.root);
  const calls = callsIn(span.section);
  const moved = calls.flatMap((call) => [
    ...(ON_TX.test(calledName(call)) ? [receiverOf(call) ?? call] : []).filter(
      (receiver) => compact(receiver) === pool,
    ),
    ...argumentsOf(call).filter((argument) => compact(argument) === pool && acceptsTx(program, argument)),
  ]);
  const isSequential = ownNodes(part.fn, 'go_statement').every(({ start }) => start < part.first.start);
  if (!moved[0] || !isSequential || !staysOffPool(program, calls, (node) => moved.includes(node))) return [];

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
