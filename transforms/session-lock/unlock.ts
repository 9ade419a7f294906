import { firstStep, stepOf } from '../../src/flow/graph.ts';
import { commentsOn } from '../../src/go/layout.ts';
import type { Node } from '../../src/go/node.ts';
import { deferralOf, enclosingFunction, enclosingStatement, selectionFrom, targetsOf } from '../../src/go/syntax.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { isNeverRead, pointsToBool, type Use, useOf } from '../../src/locks/use.ts';
import { readsOf } from '../../src/resolve/forward.ts';
import type { Program } from '../../src/resolve/program.ts';
import { declarationOf } from '../../src/resolve/types.ts';
import { refuse, type SourceEdit } from '../../src/rewrite/fix.ts';
import { isWithinReach } from '../../src/rewrite/ignore-comment.ts';
import { contextSetup } from '../../src/rewrite/orphans.ts';
import { readersOf } from '../../src/rewrite/sql-edits.ts';
import { type Extras, remove, replace } from '../../src/rewrite/statements.ts';

/** The statement that does nothing but make the call and drop its results. */
export function discardingStatement(program: Program, { query: { use } }: LockSite): Node | undefined {
  const { expression, into } = use;
  if (into && !isNeverRead(program, into)) return undefined;
  const targets = targetsOf(expression);
  const isDropped =
    targets.length > 0 && targets.every(({ text }) => text === '_') && expression.parent?.children.length === 1;
  const statement = isDropped ? expression.parent?.parent : expression.parent;
  return statement?.field === 'statement' && (isDropped || statement.is('expression_statement', 'defer_statement'))
    ? statement
    : undefined;
}

/** The `defer` that does nothing but unlock, if it can go without a trace: no comment is on it or reaches it. */
export function bareDeferral(program: Program, unlock: LockSite): Node | undefined {
  const statement = discardingStatement(program, unlock);
  const closure = enclosingFunction(unlock.call) as Node;
  const deferral = statement?.is('defer_statement') ? statement : statement && deferralOf(closure);
  if (!deferral || commentsOn(deferral).length > 0 || isWithinReach(deferral.file, deferral.line)) return undefined;
  if (deferral === statement) return deferral;
  const body = closure.list('body');
  const preparing = body.flatMap(
    (other) =>
      contextSetup(program, other) ??
      (other.is('var_declaration') && other.find('call_expression').length === 0 ? [other] : []),
  );
  const hasArguments = (deferral.children[0] as Node)
    .list('arguments')
    .some((argument) => argument.find('call_expression').length > 0);
  return !hasArguments && body.every((other) => other === statement || preparing.includes(other))
    ? deferral
    : undefined;
}

/** gorm's `result := db.Exec(…)`, whose only uses are `result.Error`. */
function errorReads(program: Program, target: Node | undefined): Node[] | undefined {
  if (!target || declarationOf(program, target) !== target) return undefined;
  const reads = readsOf(program, target).map(selectionFrom);
  return reads.every((read) => read?.name === 'Error') ? reads.map((read) => read?.node as Node) : undefined;
}

/** Deletes `query = "SELECT pg_advisory_unlock…"`, if only the unlock reads that value. */
export function deadAssignment(program: Program, { query }: LockSite): SourceEdit[] {
  const [piece, ...others] = query.text.pieces;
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

/** For `row := db.QueryRow(unlock)`, whose one use is a Scan in the next statement: that statement, and that use. */
function scanOfRow(program: Program, { query: { use, handle } }: LockSite): { statement: Node; use: Use } | undefined {
  const [row, ...others] = use.returnsRows ? targetsOf(use.expression) : [];
  const statement =
    row && others.length === 0 && declarationOf(program, row) === row ? enclosingStatement(row) : undefined;
  const [read, ...more] = row && statement?.is('short_var_declaration') ? readsOf(program, row) : [];
  const scan = read && more.length === 0 ? selectionFrom(read) : undefined;
  const isNext = statement?.next && read && stepOf(read) === firstStep(statement.next);
  if (
    !statement ||
    !isNext ||
    scan?.name !== 'Scan' ||
    handle.driver?.name === 'gorm' ||
    statement.file.commentsIn(statement).length > 0
  )
    return undefined;
  return { statement, use: useOf(read, undefined, false) };
}

/** Turns an unlock into a release of `lock` in the same place. What handles its error stays. */
export function releaseInPlace(program: Program, unlock: LockSite, lock: string, extras: Extras = {}): SourceEdit[] {
  const row = scanOfRow(program, unlock);
  const { expression, yields, into } = row?.use ?? unlock.query.use;
  const answer = into && !isNeverRead(program, into) ? into : undefined;
  const recipe = 'Keep only the error of the unlock, or scan its answer into a bool; then run argus again.';
  if (answer && !pointsToBool(program, answer))
    refuse(answer, "the unlock's answer is read into something other than a bool", recipe);
  const call = answer ? `${lock}.ReleaseInto(${answer.text})` : `${lock}.Release()`;
  const keeps = [...(extras.keeps ?? []), ...(answer ? [answer] : [])];
  const edits = [
    ...replace(expression, call, { ...extras, keeps }),
    ...deadAssignment(program, unlock),
    ...(row ? [remove(row.statement)] : []),
  ];

  const [first, second, ...others] = targetsOf(expression);
  const isStatement = expression.parent?.is('expression_statement', 'defer_statement', 'go_statement');
  if (isStatement || yields === 'error' || (first?.text === '_' && !second)) return edits;
  if (yields === 'result-and-error' && first?.text === '_' && second && others.length === 0) {
    return [...replace(first, '', {}, { start: first.start, end: second.start }), ...edits];
  }
  const reads = second ? undefined : errorReads(program, first);
  if (!reads) refuse(enclosingStatement(expression) ?? expression, "the unlock's result is used", recipe);
  const variable = first as Node;
  const scope = enclosingStatement(variable);
  const name =
    scope?.is('if_statement') && !scope.find('identifier').some(({ text }) => text === 'err') ? 'err' : variable.text;
  return [...edits, ...[variable, ...reads].flatMap((use) => replace(use, name, { keeps: [use] }))];
}
