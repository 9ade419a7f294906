import { firstStep, stepOf } from '../../src/flow/graph.ts';
import type { Node } from '../../src/go/node.ts';
import { isLocal, lookupLocal } from '../../src/go/scope.ts';
import { enclosingLoop, enclosingStatement, targetsOf } from '../../src/go/syntax.ts';
import { lookup } from '../../src/resolve/packages.ts';
import type { Program } from '../../src/resolve/program.ts';
import { referentOf } from '../../src/resolve/types.ts';
import { writesTo } from '../../src/resolve/writes.ts';
import { refuse, type SourceEdit } from '../../src/rewrite/fix.ts';
import { indentOf, insertAt, replace } from '../../src/rewrite/statements.ts';
import { freshLocal } from '../../src/rewrite/symbols.ts';

/* Fits the statement around a call to the results of the call that replaces it. */

function refuseShape(call: Node): never {
  return refuse(
    call,
    "the call's results are passed straight on",
    'Assign them to variables in a statement of their own, then run argus again.',
  );
}

/** The `return` that returns just this call's results. */
function returnOf(call: Node): Node | undefined {
  const exit = call.parent?.parent;
  return exit?.is('return_statement') && call.parent?.children.length === 1 ? exit : undefined;
}

export function isDropped(call: Node): boolean {
  return call.parent?.is('expression_statement', 'defer_statement', 'go_statement') === true;
}

/** Turns `return call` into `<opening>call` and a return of `results`. */
function splitReturn(exit: Node, call: Node, opening: readonly string[], results: string): SourceEdit[] {
  const newline = `\n${indentOf(exit)}`;
  return [
    ...replace(exit, opening.join(newline), {}, { start: exit.start, end: call.start }),
    insertAt(exit, exit.end, `${newline}return ${results}`),
  ];
}

/** A name for the error that a `return` passed on. */
function errorName(program: Program, exit: Node): string {
  return lookupLocal('err', exit) ? freshLocal(program, exit, exit, ['lockErr']) : 'err';
}

/** For a call that returned only an error, and will return a result before it. */
export function withResult(program: Program, call: Node): SourceEdit[] {
  const exit = returnOf(call);
  const [target] = call.parent?.children.length === 1 ? targetsOf(call) : [];
  if (isDropped(call)) return [];
  if (target && !target.parent?.get('type')) return [insertAt(target, target.start, '_, ')];
  if (!exit) refuseShape(call);
  const error = errorName(program, exit);
  return splitReturn(exit, call, [`_, ${error} := `], error);
}

/** For a call that returned an answer and an error, and will scan the answer into `pointer` and return the error. */
export function withScan(program: Program, call: Node, name: string): { pointer: string; edits: SourceEdit[] } {
  const exit = returnOf(call);
  if (exit) {
    const [answer, error] = [freshLocal(program, exit, call, [name]), errorName(program, exit)];
    const edits = splitReturn(exit, call, [`var ${answer} bool`, `${error} := `], `${answer}, ${error}`);
    return { pointer: `&${answer}`, edits };
  }
  const [answer, error] = targetsOf(call);
  const assignment = answer?.parent?.parent;
  const statement = enclosingStatement(call) as Node;
  if (!answer || !error || !assignment?.is('short_var_declaration', 'assignment_statement')) refuseShape(call);
  const declares = (target: Node): boolean => lookupLocal(target.text, target) === target;
  const rest = `${error.text} ${declares(error) ? ':=' : '='} `;
  const edits = replace(answer, rest, { keeps: [answer, error] }, { start: answer.start, end: call.start });
  if (!declares(answer)) {
    // A failed Scan leaves its destination as it was, where the call used to return false.
    const variable = referentOf(program, answer);
    const isFresh =
      variable?.parent?.is('var_spec') &&
      isLocal(variable) &&
      writesTo(program, variable).length === 1 &&
      !enclosingLoop(call);
    if (!isFresh && statement !== assignment && statement.get('initializer') !== assignment) refuseShape(call);
    const reset = isFresh
      ? []
      : [insertAt(statement, statement.start, `${answer.text} = false\n${indentOf(statement)}`)];
    return { pointer: `&${answer.text}`, edits: [...reset, ...edits] };
  }

  // A variable of an `if` is declared before it, where its name must be free.
  const isFree =
    !lookup(program, answer.text, statement) &&
    call.declaration.identifiers(answer.text).every((other) => other.within(statement));
  if (statement !== assignment && !(statement.get('initializer') === assignment && isFree)) refuseShape(call);
  const declaration = `var ${answer.text} bool\n${indentOf(statement)}`;
  return { pointer: `&${answer.text}`, edits: [insertAt(statement, statement.start, declaration), ...edits] };
}

/** Whether a call's first result goes unread. */
export function dropsAnswer(call: Node): boolean {
  return isDropped(call) || targetsOf(call)[0]?.text === '_';
}

/** Whether a library's method returns a row, whose Scan gives the error. */
export function readsOneRow(method: string): boolean {
  return method.startsWith('QueryRow');
}

/** Whether a node is evaluated straight after a statement, with only variables declared in between. */
export function comesNext(statement: Node | undefined, node: Node): boolean {
  let next = statement?.next;
  while (next?.is('var_declaration') && next.children.every((spec) => !spec.get('value'))) next = next.next;
  return next !== undefined && stepOf(node) === firstStep(next);
}
