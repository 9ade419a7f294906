import { stepOf } from '../../src/flow/graph.ts';
import { commentsOn } from '../../src/go/layout.ts';
import type { Node } from '../../src/go/node.ts';
import { isLocal } from '../../src/go/scope.ts';
import {
  compact,
  deferralOf,
  enclosingFunction,
  enclosingLoop,
  enclosingStatement,
  targetsOf,
} from '../../src/go/syntax.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { readsOf } from '../../src/resolve/forward.ts';
import type { Program } from '../../src/resolve/program.ts';
import { referencesTo } from '../../src/resolve/references.ts';
import { referentOf } from '../../src/resolve/types.ts';
import { writesTo } from '../../src/resolve/writes.ts';
import { refuse, type SourceEdit } from '../../src/rewrite/fix.ts';
import { indentOf, remove } from '../../src/rewrite/statements.ts';
import { unique } from '../../src/text/collections.ts';
import { bareDeferral, discardingStatement } from './unlock.ts';

/** The unlock and the `if err != nil { … }` that only handles its failure, as one statement or two. */
function checkingStatements(program: Program, { query: { use } }: LockSite): Node[] {
  const statement = enclosingStatement(use.expression) as Node;
  const targets = targetsOf(use.expression);
  const error = targets.at(-1);
  const check = statement.is('if_statement') ? statement : statement.next;
  if (!error || use.into || targets.slice(0, -1).some(({ text }) => text !== '_')) return [];
  if (
    !check?.is('if_statement') ||
    check.get('alternative') ||
    compact(check.get('condition') as Node) !== `${error.text}!=nil`
  )
    return [];
  if (check.get('initializer') !== (check === statement ? stepOf(use.expression) : undefined)) return [];

  // Without the unlock the variable keeps its earlier value, so nothing may read it before it is set again.
  const declared = referentOf(program, error);
  const reads = declared ? readsOf(program, declared).filter((read) => !read.within(check)) : [];
  const isReset = (read: Node): boolean =>
    writesTo(program, declared as Node).some(
      ({ at }) =>
        at.start >= check.end &&
        enclosingStatement(at)?.parent === check.parent &&
        (stepOf(at) as Node).end <= read.start,
    );
  const isSpent =
    declared &&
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

/** Deletes an unlock that a transaction's end makes needless, with the handling of its error. */
export function dropUnlock(program: Program, unlock: LockSite): SourceEdit[] {
  const discarding = discardingStatement(program, unlock);
  const own = discarding ? [discarding] : checkingStatements(program, unlock);
  const closure = enclosingFunction(unlock.call) as Node;
  const isWholeClosure = closure.list('body').every((statement) => own.includes(statement));
  const deferral = bareDeferral(program, unlock) ?? (isWholeClosure ? deferralOf(closure) : undefined);
  const statements = deferral ? [deferral] : own;
  if (statements.length === 0 || unlock.query.statement.shape !== 'plain') {
    refuse(
      unlock.call,
      "the unlock's result is used",
      'Change the lock to its _xact_ function and delete the unlock by hand.',
    );
  }
  return statements.map(dropStatement);
}

/** Deletes a statement and keeps its comments. */
function dropStatement(statement: Node): SourceEdit {
  const { file } = statement;
  const removal = remove(statement);
  const inside = file.commentsIn(statement).map(({ start, end }) => file.text.slice(start, end));
  if (commentsOn(statement).length === 0) return removal;
  // A directive left on a line of its own would apply to the next statement.
  const comments = commentsOn(statement).map(({ start, end }) => file.text.slice(start, end));
  if (comments.some((comment) => /^\/[/*]\s*(?:nolint|lint:|#nosec|argus:)/.test(comment))) {
    refuse(
      statement,
      'a linter directive is attached to the unlock, which would go',
      'Delete that comment, then run argus again.',
    );
  }
  const text = inside.map((comment) => `${comment}\n${indentOf(statement)}`).join('');
  return removal.wholeLines && inside.length === 0
    ? removal
    : { file, start: statement.start, end: statement.end, text };
}
