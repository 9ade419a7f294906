import type { Node } from '../go/node.ts';
import { addressed, calleeOf, enclosingFunction, enclosingStatement, targetsOf, unparen } from '../go/syntax.ts';
import { qualifiedName } from '../resolve/packages.ts';
import type { Program } from '../resolve/program.ts';
import { referencesTo } from '../resolve/references.ts';
import { externalName, referentOf, typeDenoted, typeOfDeclared } from '../resolve/types.ts';

/* How Go code receives, checks and builds errors. */

export function isErrorType(program: Program, type: Node | undefined): boolean {
  return type !== undefined && externalName(typeDenoted(program, type)) === 'error';
}

/** Whether a variable is an `error`. A library's results have no known type, and there Go's convention puts it last. */
export function isErrorVariable(program: Program, declared: Node): boolean {
  const type = typeOfDeclared(program, declared);
  return type ? externalName(type) === 'error' : declared.parent?.field === 'left' && !declared.next;
}

/** Whether a closure or a pointer lets other code see a local variable. */
export function isCaptured(program: Program, declared: Node): boolean {
  return referencesTo(program, declared).some(
    (use) => enclosingFunction(use) !== enclosingFunction(declared) || addressed(use.parent as Node),
  );
}

/** Whether a call only builds an error. */
export function buildsError(program: Program, call: Node): boolean {
  const name = qualifiedName(program, calleeOf(call)) ?? '';
  return name === 'fmt.Errorf' || name.startsWith('errors.') || name.startsWith('github.com/pkg/errors.');
}

/** Whether a condition is `error != nil`. */
export function testsError(program: Program, condition: Node, error: Node): boolean {
  const { operator, children } = unparen(condition);
  const declared = referentOf(program, error);
  return (
    operator === '!=' &&
    declared !== undefined &&
    children.some((operand) => operand.is('nil')) &&
    children.some((operand) => referentOf(program, operand) === declared)
  );
}

/** The `if` that comes straight after a call's error is assigned, in the same statement or the next. */
export function checkAfter(call: Node): { error: Node; statement: Node; check: Node } | undefined {
  const error = targetsOf(call).at(-1);
  const assignment = error?.parent?.parent;
  const statement = enclosingStatement(call);
  const check = statement === assignment ? statement?.next : statement;
  if (!error || !statement || !check?.is('if_statement')) return undefined;
  return check.get('initializer') === (check === statement ? assignment : undefined)
    ? { error, statement, check }
    : undefined;
}
