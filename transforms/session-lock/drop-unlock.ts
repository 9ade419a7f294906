import { commentsOn } from '../../src/go/layout.ts';
import type { Node } from '../../src/go/node.ts';
import { isLocal } from '../../src/go/scope.ts';
import { deferralOf, enclosingFunction, enclosingLoop, enclosingStatement, targetsOf } from '../../src/go/syntax.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { isNeverRead } from '../../src/locks/use.ts';
import { readsOf } from '../../src/resolve/forward.ts';
import type { Program } from '../../src/resolve/program.ts';
import { referencesTo } from '../../src/resolve/references.ts';
import { referentOf } from '../../src/resolve/types.ts';
import { writesTo } from '../../src/resolve/writes.ts';
import { checkAfter, testsError } from '../../src/rewrite/errors.ts';
import { refuse, type SourceEdit } from '../../src/rewrite/fix.ts';
import { isWithinReach } from '../../src/rewrite/ignore-comment.ts';
import { contextSetup } from '../../src/rewrite/orphans.ts';
import { drop, isDirective } from '../../src/rewrite/statements.ts';
import { unique } from '../../src/text/collections.ts';

/* The statements that exist only for an unlock, and go with it when a transaction's end takes its place. */

/** The statement that does nothing but make the call and drop its results. */
function discardingStatement(program: Program, { query: { use } }: LockSite): Node | undefined {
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

/** A call and the `if err != nil { … }` that only handles its failure, as one statement or two. */
function checkingStatements(program: Program, call: Node): Node[] {
  const found = checkAfter(call);
  if (!found) return [];
  const { error, statement, check } = found;
  if (check.get('alternative') || !testsError(program, check.child('condition'), error)) return [];

  // Without the call the variable keeps its earlier value, so nothing may read it before it is set again.
  const declared = referentOf(program, error) as Node;
  const reads = readsOf(program, declared).filter((read) => !read.within(check));
  const isReset = (read: Node): boolean =>
    writesTo(program, declared).some(
      ({ at, value }) =>
        at.start >= check.end &&
        enclosingStatement(at)?.parent === check.parent &&
        (value?.node ?? at).end <= read.start,
    );
  const isSpent =
    isLocal(declared) &&
    declared.parent?.parent?.field !== 'result' &&
    reads.every(
      (read) =>
        enclosingFunction(read) === enclosingFunction(check) &&
        (read.start < statement.start ? !enclosingLoop(check) : declared !== error && isReset(read)),
    );
  const staysUsed =
    declared === error ? referencesTo(program, error).every((name) => name.within(check)) : reads.length > 0;
  return isSpent && staysUsed ? unique([statement, check]) : [];
}

function ownStatements(program: Program, unlock: LockSite): Node[] {
  const discarding = discardingStatement(program, unlock);
  if (discarding) return [discarding];
  const { expression, into } = unlock.query.use;
  const isAnswerRead =
    (into && !isNeverRead(program, into)) ||
    targetsOf(expression)
      .slice(0, -1)
      .some(({ text }) => text !== '_');
  return isAnswerRead ? [] : checkingStatements(program, expression);
}

/** The `defer` of a closure that holds nothing but these statements, and what prepares for them. */
function deferralAround(program: Program, statements: readonly Node[]): Node | undefined {
  const closure = statements[0] && enclosingFunction(statements[0]);
  const deferral = closure?.is('func_literal') ? deferralOf(closure) : undefined;
  if (!closure || !deferral) return undefined;
  const body = closure.list('body');
  const preparing = body.flatMap(
    (other) =>
      contextSetup(program, other) ??
      (other.is('var_declaration') && other.find('call_expression').length === 0 ? [other] : []),
  );
  const hasCalls = (deferral.children[0] as Node)
    .list('arguments')
    .some((argument) => argument.find('call_expression').length > 0);
  return !hasCalls && body.every((other) => statements.includes(other) || preparing.includes(other))
    ? deferral
    : undefined;
}

/** The `defer` that does nothing but unlock, if it can go without a trace: no comment is on it or reaches it. */
export function bareDeferral(program: Program, unlock: LockSite): Node | undefined {
  const statement = discardingStatement(program, unlock);
  const deferral = statement?.is('defer_statement') ? statement : statement && deferralAround(program, [statement]);
  return deferral && commentsOn(deferral).length === 0 && !isWithinReach(deferral.file, deferral.line)
    ? deferral
    : undefined;
}

/** Whether the handler of an unlock's error only passes that error to calls, as logging does, or returns. */
function onlyReports(program: Program, unlock: LockSite): boolean {
  const { error, check } = checkAfter(unlock.query.use.expression) ?? {};
  if (!error || !check) return false;
  const reads = readsOf(program, referentOf(program, error) as Node);
  return check
    .list('consequence')
    .every(
      (statement) =>
        statement.is('return_statement') ||
        ((statement.is('expression_statement') || statement.list('left')[0]?.text === '_') &&
          reads.some((read) => read.within(statement))),
    );
}

/** The statements of an unlock, if nothing that a reader would miss goes with them: no logic, and no comment in prose. */
export function dispensableStatements(program: Program, unlock: LockSite): Node[] {
  const own = ownStatements(program, unlock);
  if (own.length === 0 || !(discardingStatement(program, unlock) || onlyReports(program, unlock))) return [];
  const deferral = deferralAround(program, own);
  const statements = deferral ? [deferral] : own;
  const isBare = (statement: Node): boolean =>
    commentsOn(statement).every((comment) => isDirective(statement.file, comment)) &&
    !isWithinReach(statement.file, statement.line);
  return statements.every(isBare) ? statements : [];
}

const RECIPE = 'Change the lock to its _xact_ function and delete the unlock by hand.';

/** Widens statements to the `defer` or `if` that would be empty without them. */
function withEmptied(program: Program, statements: readonly Node[]): readonly Node[] {
  const deferral = deferralAround(program, statements);
  if (deferral) return withEmptied(program, [deferral]);
  const block = statements[0]?.parent as Node;
  const owner = block.parent as Node;
  if (!owner.is('if_statement') || block.children.length > statements.length) return statements;
  const isPlain =
    owner.field === 'statement' &&
    owner.children.length === 2 &&
    owner.get('condition')?.find('call_expression').length === 0;
  if (!isPlain) refuse(owner, 'this branch would be empty without the unlock', RECIPE);
  return withEmptied(program, [owner]);
}

/** Deletes an unlock that a transaction's end makes needless, with the handling of its error. */
export function dropUnlock(program: Program, unlock: LockSite): SourceEdit[] {
  const own = ownStatements(program, unlock);
  if (own.length === 0 || unlock.query.statement.shape !== 'plain')
    refuse(unlock.call, "the unlock's result is used", RECIPE);
  return withEmptied(program, own).map(drop);
}
