import { commentsOn } from '../../src/go/layout.ts';
import type { Node } from '../../src/go/node.ts';
import {
  argumentsOf,
  callTaking,
  enclosingFunction,
  enclosingStatement,
  parametersOf,
  selectionFrom,
  targetsOf,
} from '../../src/go/syntax.ts';
import { relayOf } from '../../src/locks/generated.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { finishedUse, isNeverRead, pointsToBool, type Use } from '../../src/locks/use.ts';
import { readsOf } from '../../src/resolve/forward.ts';
import type { Program } from '../../src/resolve/program.ts';
import {
  declarationOf,
  externalName,
  functionCalled,
  referentOf,
  typeDenoted,
  underlying,
} from '../../src/resolve/types.ts';
import { requireSteady } from '../../src/rewrite/detach.ts';
import { refuse, type SourceEdit } from '../../src/rewrite/fix.ts';
import { readersOf } from '../../src/rewrite/sql-edits.ts';
import { type Extras, insertAt, isDirective, remove, replace } from '../../src/rewrite/statements.ts';
import { retirement } from './prepared.ts';
import { comesNext, dropsAnswer, withScan } from './results.ts';

/** gorm's `result := db.Exec(…)`, whose only uses are `result.Error`. */
function errorReads(program: Program, target: Node | undefined): Node[] | undefined {
  if (!target || declarationOf(program, target) !== target) return undefined;
  const reads = readsOf(program, target).map(selectionFrom);
  return reads.every((read) => read?.name === 'Error') ? reads.map((read) => read?.node as Node) : undefined;
}

/** Deletes `query = "SELECT pg_advisory_unlock…"`, if only the unlock reads that value. */
function deadAssignment(program: Program, { query }: LockSite): SourceEdit[] {
  const [piece, ...others] = query.varies ? [] : query.text.pieces;
  const statement = piece && others.length === 0 ? piece.node.parent?.parent : undefined;
  const isPlain =
    statement?.is('assignment_statement') && statement.field === 'statement' && statement.list('left').length === 1;
  const isDead =
    piece &&
    statement &&
    isPlain &&
    statement.parent?.children.length !== 1 &&
    readersOf(program, piece.node).length === 1;
  return isDead && commentsOn(statement).length === 0 && statement.declaration === query.call.declaration
    ? [remove(statement)]
    : [];
}

/** Edits that take unlocks away, with the deletion of the SQL and prepared statements that only those needed. */
export function withLeftovers(
  program: Program,
  unlocks: readonly LockSite[],
  edits: readonly SourceEdit[],
): SourceEdit[] {
  const frees = unlocks.flatMap((unlock) => (unlock.query.route === 'prepared' ? [retirement(program, unlock)] : []));
  return [
    ...edits.map((edit) => ({ ...edit, frees })),
    ...unlocks.flatMap((unlock) => deadAssignment(program, unlock)),
  ];
}

/** For `row := db.QueryRow(unlock)`, whose one use is a Scan in the next statement: that statement, and that use. */
function scanOfRow(program: Program, { query }: LockSite): { statement: Node; use: Use } | undefined {
  const use = finishedUse(program, query.use);
  const statement = enclosingStatement(query.use.expression);
  const isNext = use !== query.use && comesNext(statement, use.expression);
  return isNext &&
    statement?.is('short_var_declaration') &&
    query.handle.driver?.name !== 'gorm' &&
    statement.file.commentsIn(statement).length === 0
    ? { statement, use }
    : undefined;
}

/** Moves a deferred call into a closure, so that all of it is evaluated when the function ends. */
export function inClosure(program: Program, call: Node): SourceEdit[] {
  requireSteady(program, call.find('identifier'));
  return [insertAt(call, call.start, 'func() { '), insertAt(call, call.end, ' }()')];
}

/** Go evaluates a deferred call's arguments at once, so `defer check(unlock)` would unlock before the work. */
function deferredWhole(program: Program, unlock: Node): SourceEdit[] {
  const deferral = enclosingStatement(unlock);
  const call = deferral?.is('defer_statement') ? deferral.children[0] : undefined;
  return call && call !== unlock ? inClosure(program, call) : [];
}

/** Whether a call's result and error go to a function of the user's that ignores the result and accepts nil for it. */
function resultIsIgnored(program: Program, call: Node): boolean {
  const wrapper = callTaking(call);
  const fn = wrapper && argumentsOf(wrapper).length === 1 ? functionCalled(program, wrapper) : undefined;
  const [result, ...others] = fn ? parametersOf(fn) : [];
  if (
    !result ||
    others.length !== 1 ||
    (result.name && result.name.text !== '_' && readsOf(program, result.name).length > 0)
  )
    return false;
  const type = typeDenoted(program, result.type);
  return (
    ['any', 'database/sql.Result'].includes(externalName(type) ?? '') ||
    underlying(program, type)?.is('interface_type') === true
  );
}

/** For `_, err := unlock` and then `return err`: the edits that return the unlock's error at once. */
function returnedAtOnce(program: Program, unlock: Node, error: Node, reads: readonly Node[]): SourceEdit[] | undefined {
  const statement = enclosingStatement(unlock) as Node;
  const exit = statement.next;
  const isOnlyReturned =
    statement === unlock.parent?.parent &&
    declarationOf(program, error) === error &&
    exit?.is('return_statement') &&
    exit.children[0]?.children.length === 1 &&
    reads.length === 1 &&
    reads[0]?.parent === exit.children[0];
  if (!exit || !isOnlyReturned || exit.file.commentsIn({ start: statement.end, end: exit.end }).length > 0)
    return undefined;
  return [
    ...replace(statement, 'return ', {}, { start: statement.start, end: unlock.start }),
    ...replace(exit, '', {}, { start: statement.end, end: exit.end }),
  ];
}

/** Turns an unlock into a release of `lock` in the same place. What handles its error stays. */
export function releaseInPlace(program: Program, unlock: LockSite, lock: string, extras: Extras = {}): SourceEdit[] {
  const answerType = relayOf(program, unlock.query)?.answer;
  if (answerType && externalName(typeDenoted(program, answerType)) === 'bool' && !dropsAnswer(unlock.call)) {
    const { pointer, edits } = withScan(program, unlock.call, 'released');
    return [...edits, ...replace(unlock.call, `${lock}.ReleaseInto(${pointer})`, extras)];
  }
  const row = scanOfRow(program, unlock);
  const { expression, yields, into } = row?.use ?? unlock.query.use;
  const answer = into && !isNeverRead(program, into) ? into : undefined;
  const recipe = 'Keep only the error of the unlock, or scan its answer into a bool; then run argus again.';
  if (answer && !pointsToBool(program, answer))
    refuse(answer, "the unlock's answer is read into something other than a bool", recipe);
  const isStatement = expression.parent?.is('expression_statement', 'defer_statement', 'go_statement');
  // A linter directive on the statement would be left with nothing to suppress.
  const isExcused = commentsOn(expression.parent as Node).some((comment) => isDirective(expression.file, comment));
  const release = isStatement && !isExcused ? 'Unlock' : 'Release';
  const call = answer ? `${lock}.ReleaseInto(${answer.text})` : `${lock}.${release}()`;
  const keeps = [...(extras.keeps ?? []), ...(answer ? [answer] : [])];
  const edits = [
    ...withLeftovers(program, [unlock], replace(expression, call, { ...extras, keeps })),
    ...(row ? [remove(row.statement)] : []),
    ...deferredWhole(program, expression),
  ];

  const [first, second, ...others] = targetsOf(expression);
  if (isStatement || yields === 'error' || (first?.text === '_' && !second)) return edits;
  if (yields === 'result-and-error' && first?.text === '_' && second && others.length === 0) {
    const declared = referentOf(program, second);
    const returned = declared && returnedAtOnce(program, expression, second, readsOf(program, declared));
    return [...(returned ?? replace(first, '', {}, { start: first.start, end: second.start })), ...edits];
  }
  if (yields === 'result-and-error' && resultIsIgnored(program, expression))
    return [insertAt(expression, expression.start, 'nil, '), ...edits];
  const reads = second ? undefined : errorReads(program, first);
  if (!reads) refuse(enclosingStatement(expression) ?? expression, "the unlock's result is used", recipe);
  const variable = first as Node;
  const returned = returnedAtOnce(program, expression, variable, reads);
  if (returned) return [...returned, ...edits];
  const statement = enclosingStatement(variable) as Node;
  const scope = statement.is('if_statement') ? statement : (enclosingFunction(variable) as Node);
  const name = scope.find('identifier').some(({ text }) => text === 'err') ? variable.text : 'err';
  return [...edits, ...[variable, ...reads].flatMap((use) => replace(use, name, { keeps: [use] }))];
}
