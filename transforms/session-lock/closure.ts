import { firstStep, jumpTarget, stepOf } from '../../src/flow/graph.ts';
import { leadingStart, lineStart, startsLine } from '../../src/go/layout.ts';
import type { Node } from '../../src/go/node.ts';
import { lookupLocal } from '../../src/go/scope.ts';
import { argumentsOf, calleeOf, enclosingLoop, enclosingStatement, ownNodes, resultsOf } from '../../src/go/syntax.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import type { Span } from '../../src/locks/spans.ts';
import { readsOf } from '../../src/resolve/forward.ts';
import { importName } from '../../src/resolve/packages.ts';
import type { Program } from '../../src/resolve/program.ts';
import { referentOf } from '../../src/resolve/types.ts';
import { buildsError, isCaptured, isErrorVariable } from '../../src/rewrite/errors.ts';
import type { SourceEdit } from '../../src/rewrite/fix.ts';
import { drop, indent, indentOf, insertAt } from '../../src/rewrite/statements.ts';
import { freshLocal, imported } from '../../src/rewrite/symbols.ts';
import { withDeclarations } from './anchor.ts';
import { dispensableStatements } from './drop-unlock.ts';
import { spellPool } from './pool.ts';
import { type Returns, returnsThroughClosure } from './returns.ts';
import { contextOf, sendThrough } from './send.ts';
import { withLeftovers } from './unlock.ts';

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
  /** More than one if the call's SQL is chosen in branches. */
  readonly locks: readonly LockSite[];
  readonly unlocks: readonly LockSite[];
  readonly first: Node;
  /** The statements of the unlocks, which go. */
  readonly dropped: readonly Node[];
  readonly returns: Returns;
}

type Hazard = (program: Program, part: Wrappable) => boolean;

/** The `defer` statements that move into the closure. */
function deferralsKept({ fn, first, dropped }: Wrappable): Node[] {
  return ownNodes(fn, 'defer_statement').filter((node) => node.start >= first.start && !dropped.includes(node));
}

/** The closure's end must free the lock when the unlock did: after the same work and the same deferred calls. */
const unlocksEarlier: Hazard = (program, part) => {
  const { fn, lock, dropped } = part;
  const last = dropped.at(-1) as Node;
  if (dropped.some((node) => node.parent?.children.every((other) => dropped.includes(other)))) return true;
  if (ownNodes(fn, 'defer_statement').includes(last))
    return (
      dropped.length > 1 ||
      last.start < lock.call.start ||
      enclosingLoop(last) !== undefined ||
      deferralsKept(part).some(({ start }) => start < last.start)
    );
  const leavesAtOnce = ({ next }: Node): boolean =>
    next !== undefined &&
    (dropped.includes(next) ||
      (ownNodes(fn, 'return_statement').includes(next) &&
        next.find('call_expression').every((call) => buildsError(program, call)) &&
        next.find('unary_expression').every(({ operator }) => operator !== '<-')));
  return deferralsKept(part).length > 0 || !dropped.every(leavesAtOnce);
};

/** The closure's returns bypass a named result, which calls that it defers may read or set. */
const defersOnResult: Hazard = (program, part) =>
  deferralsKept(part).length > 0 && resultsOf(part.fn).some(({ name }) => name && isCaptured(program, name));

/** A `:=` that assigned an outer variable would declare a new one. For an error that nothing else sees, that is the same. */
const redeclares: Hazard = (program, { fn, first }) =>
  fn
    .list('body')
    .filter(({ start }) => start >= first.start)
    .flatMap((statement) => (statement.is('labeled_statement') ? statement.children : [statement]))
    .flatMap((statement) => (statement.is('short_var_declaration') ? statement.list('left') : []))
    .some((name) => {
      const outer = lookupLocal(name.text, name);
      if (!outer || outer.start >= first.start) return false;
      const reads = readsOf(program, outer);
      const bothStayUsed =
        (outer.parent?.is('parameter_declaration') || reads.some(({ start }) => start < name.start)) &&
        reads.some(({ start }) => start >= (enclosingStatement(name) as Node).end);
      return (
        !bothStayUsed ||
        isCaptured(program, outer) ||
        ![outer, name].every((variable) => isErrorVariable(program, variable))
      );
    });

const recovers: Hazard = (program, { fn, first }) =>
  fn
    .find('call_expression')
    .map(calleeOf)
    .some((callee) => callee.start >= first.start && callee.text === 'recover' && !referentOf(program, callee));

const jumpsAcross: Hazard = (_, { fn, first }) =>
  ownNodes(fn, 'goto_statement').some(
    (jump) => jump.start < first.start !== (jumpTarget(jump) ?? jump).start < first.start,
  );

/** The context is evaluated once more, for BeginFunc. */
const buildsContext: Hazard = (program, { lock }) =>
  contextOf(program, lock)
    ?.find('call_expression')
    .some((call) => argumentsOf(call).length > 0) ?? true;

const sharesLines: Hazard = (_, { fn, first }) => !startsLine(fn.file, first.start) || !startsLine(fn.file, fn.end - 1);

/** The closure names pgx, which would have to be imported a second time. */
const hidesDriver: Hazard = (program, { fn, lock, first }) =>
  fn.file.imports.some(
    (spec) =>
      spec.path === lock.query.handle.driver?.support.closure?.path && lookupLocal(importName(program, spec), first),
  );

const HAZARDS = [
  hidesDriver,
  unlocksEarlier,
  defersOnResult,
  redeclares,
  recovers,
  jumpsAcross,
  buildsContext,
  sharesLines,
];

export function wrappable(program: Program, span: Span): Wrappable | undefined {
  const { fn, locks, unlocks } = span;
  const [lock] = locks;
  const closure = lock?.query.handle.driver?.support.closure;
  const statement = lock && enclosingStatement(lock.call);
  if (!fn || !closure || !statement || statement.parent !== fn.get('body')) return undefined;
  if (locks.some(({ call }) => call !== lock.call) || span.section.retaken) return undefined;
  if (statement.is('labeled_statement', 'for_statement') || firstStep(statement) !== stepOf(lock.call))
    return undefined;
  if (closure.requires && !program.moduleOf(fn.file)?.requires.has(closure.requires)) return undefined;
  const each = unlocks.map((unlock) => dispensableStatements(program, unlock));
  if (each.length === 0 || each.some(({ length }) => length === 0)) return undefined;
  const first = withDeclarations(statement);
  const returns = returnsThroughClosure(program, fn, first);
  const part = returns && { fn, lock, locks, unlocks, first, dropped: [...new Set(each.flat())], returns };
  return part && !HAZARDS.some((hazard) => hazard(program, part)) ? part : undefined;
}

/** With `onPool`, a plain transaction of the pool: the caller must move all database work to `tx`. */
export function closureForm(program: Program, part: Wrappable, onPool = false): { edits: SourceEdit[]; tx: string } {
  const { fn, lock, locks, unlocks, first, dropped, returns } = part;
  const { driver, argus, pool, extras } = spellPool(program, lock, first);
  const { path, lockPool, isMethod } = driver.support.closure as NonNullable<typeof driver.support.closure>;
  const pgx = imported(program, first, path, ['pgx', `pgx${path.slice(-2)}`]);
  const tx = freshLocal(program, first, lock, ['tx', 'lockTx']);
  const context = (contextOf(program, lock) as Node).text;
  const beginner = onPool ? pool : `${argus.name}.${lockPool}(${pool})`;
  const opening = isMethod ? `${beginner}.BeginFunc(${context}` : `${pgx.name}.BeginFunc(${context}, ${beginner}`;
  const uses = onPool ? [pgx] : [pgx, argus];

  const outer = indentOf(first);
  const lines = (texts: readonly string[]): string => texts.map((text) => `${outer}${text}\n`).join('');
  const range = { start: leadingStart(first), end: lineStart(fn.file, fn.end - 1) };
  const inner = [
    ...locks.flatMap((each) => sendThrough(program, each, tx)),
    ...withLeftovers(program, unlocks, dropped.map(drop)),
    ...returns.edits,
  ];
  const head = [...returns.before, `${returns.receiver} ${opening}, func(${tx} ${pgx.name}.Tx) error {`];
  const unit = outer.slice(fn.file.lines.indentAt(fn.end - 1).length) || '\t';
  const edits = [
    insertAt(fn, range.start, lines(head), { ...extras, uses }),
    ...indent(fn, range, unit, inner),
    insertAt(fn, range.end, lines(['})', ...returns.after])),
  ];
  return { edits, tx };
}
