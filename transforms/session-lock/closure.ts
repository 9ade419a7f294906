import { firstStep, jumpTarget, stepOf } from '../../src/flow/graph.ts';
import { leadingStart, lineStart, startsLine } from '../../src/go/layout.ts';
import type { Node } from '../../src/go/node.ts';
import { lookupLocal } from '../../src/go/scope.ts';
import { argumentsOf, calledName, enclosingStatement, ownNodes, resultsOf } from '../../src/go/syntax.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import type { Span } from '../../src/locks/spans.ts';
import { lookup } from '../../src/resolve/packages.ts';
import type { Program } from '../../src/resolve/program.ts';
import { referencesTo } from '../../src/resolve/references.ts';
import type { SourceEdit } from '../../src/rewrite/fix.ts';
import { renameToTransactionLock } from '../../src/rewrite/sql-edits.ts';
import { indent, indentOf, insertAt, remove, replace } from '../../src/rewrite/statements.ts';
import { freshLocal, imported } from '../../src/rewrite/symbols.ts';
import { movableDeferral } from './inline.ts';
import { spellPool } from './pool.ts';

/*
 *     return pgx.BeginFunc(ctx, argus.LockPool(pool), func(tx pgx.Tx) error {
 *         if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock($1)", id); err != nil {
 *             return err
 *         }
 *         return settle(ctx, pool, id)
 *     })
 *
 * The rest of the function moves into a closure. Its queries stay on the pool, so they commit as
 * before. Wrapping often compiles and yet changes meaning, so each way in which it can is ruled out.
 */

/** The part of a function, from the lock's statement to its end, that a closure can take over. */
export interface Wrappable {
  readonly fn: Node;
  readonly lock: LockSite;
  readonly first: Node;
  readonly deferral: Node;
}

type Hazard = (program: Program, part: Wrappable) => boolean;

const returnsMoreThanError: Hazard = (program, { fn, first }) => {
  const results = resultsOf(fn);
  return results.length !== 1 || results[0]?.type.text !== 'error' || lookup(program, 'error', first) !== undefined;
};

/** The closure's returns would bypass a named result, which deferred calls may read or set. */
const usesNamedResult: Hazard = (program, { fn, first }) => {
  const name = resultsOf(fn)[0]?.name;
  const hasBareReturn = ownNodes(fn, 'return_statement').some(
    ({ start, children }) => start >= first.start && children.length === 0,
  );
  return name !== undefined && (hasBareReturn || referencesTo(program, name).some(({ start }) => start >= first.start));
};

/** A `:=` that assigned an outer variable would declare a new one. */
const redeclares: Hazard = (_, { fn, first }) =>
  fn
    .list('body')
    .filter(({ start }) => start >= first.start)
    .flatMap((statement) => (statement.is('labeled_statement') ? statement.children : [statement]))
    .flatMap((statement) => (statement.is('short_var_declaration') ? statement.list('left') : []))
    .some((name) => name.text !== '_' && (lookupLocal(name.text, name) ?? name).start < first.start);

const recovers: Hazard = (_, { fn, first }) =>
  fn.find('call_expression').some((call) => call.start >= first.start && calledName(call) === 'recover');

const jumpsAcross: Hazard = (_, { fn, first }) =>
  ownNodes(fn, 'goto_statement').some(
    (jump) => jump.start < first.start !== (jumpTarget(jump) ?? jump).start < first.start,
  );

/** The context is evaluated once more, for BeginFunc. */
const buildsContext: Hazard = (_, { lock }) =>
  (argumentsOf(lock.call)[0] as Node).find('call_expression').some((call) => argumentsOf(call).length > 0);

const sharesLines: Hazard = (_, { fn, first }) => !startsLine(fn.file, first.start) || !startsLine(fn.file, fn.end - 1);

const HAZARDS = [returnsMoreThanError, usesNamedResult, redeclares, recovers, jumpsAcross, buildsContext, sharesLines];

export function wrappable(program: Program, span: Span): Wrappable | undefined {
  const {
    fn,
    locks: [lock, ...others],
  } = span;
  const closure = lock?.query.handle.driver?.support.closure;
  const first = lock && enclosingStatement(lock.call);
  if (!fn || !closure || !first || others.length > 0 || first.parent !== fn.get('body')) return undefined;
  if (first.is('labeled_statement', 'for_statement') || firstStep(first) !== stepOf(lock.call) || span.section.retaken)
    return undefined;
  if (closure.requires && !program.moduleOf(fn.file)?.requires.has(closure.requires)) return undefined;
  const deferral = movableDeferral(program, span, first);
  const part = deferral?.parent === first.parent ? { fn, lock, first, deferral: deferral as Node } : undefined;
  return part && !HAZARDS.some((hazard) => hazard(program, part)) ? part : undefined;
}

/** With `onPool`, a plain transaction of the pool: the caller must move all database work to `tx`. */
export function closureForm(program: Program, part: Wrappable, onPool = false): { edits: SourceEdit[]; tx: string } {
  const { fn, lock, first, deferral } = part;
  const { driver, argus, pool, extras } = spellPool(program, lock, first);
  const { path, lockPool, isMethod } = driver.support.closure as NonNullable<typeof driver.support.closure>;
  const pgx = imported(program, first, path, ['pgx', `pgx${path.slice(-2)}`]);
  const tx = freshLocal(program, first, lock, ['tx', 'lockTx']);
  const context = (argumentsOf(lock.call)[0] as Node).text;
  const beginner = onPool ? pool : `${argus.name}.${lockPool}(${pool})`;
  const opening = isMethod ? `${beginner}.BeginFunc(${context}` : `${pgx.name}.BeginFunc(${context}, ${beginner}`;
  const uses = onPool && !lock.query.handle.access?.viaInterface ? [pgx] : [pgx, argus];

  const outer = indentOf(first);
  const range = { start: leadingStart(first), end: lineStart(fn.file, fn.end - 1) };
  const removal = remove(deferral);
  const indents = indent(fn, range, outer.slice(fn.file.lines.indentAt(fn.end - 1).length) || '\t');
  const edits = [
    insertAt(fn, range.start, `${outer}return ${opening}, func(${tx} ${pgx.name}.Tx) error {\n`, { ...extras, uses }),
    ...indents.filter(({ start }) => start < removal.start || start >= removal.end),
    ...replace(lock.query.handle.root, tx),
    ...renameToTransactionLock(program, lock),
    removal,
    insertAt(fn, range.end, `${outer}})\n`),
  ];
  return { edits, tx };
}
