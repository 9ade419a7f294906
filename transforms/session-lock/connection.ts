import type { QueryMethod } from '../../src/drivers/driver.ts';
import { methodWith } from '../../src/drivers/lookup.ts';
import type { Node } from '../../src/go/node.ts';
import { Obstacle } from '../../src/go/obstacle.ts';
import { lookupLocal } from '../../src/go/scope.ts';
import { enclosingFunction, enclosingLoop, resultsOf } from '../../src/go/syntax.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { escapes, type Span } from '../../src/locks/spans.ts';
import { possibleLimitOfOne } from '../../src/resolve/pool-size.ts';
import type { Program } from '../../src/resolve/program.ts';
import { referentOf } from '../../src/resolve/types.ts';
import { contextGiven, detachUnlock, withContext } from '../../src/rewrite/detach.ts';
import { checkAfter, isErrorType } from '../../src/rewrite/errors.ts';
import { attempt, type Fix } from '../../src/rewrite/fix.ts';
import { meansSameAt } from '../../src/rewrite/names.ts';
import { indentOf, insertBefore, replace } from '../../src/rewrite/statements.ts';
import { freshLocal, imported } from '../../src/rewrite/symbols.ts';
import { applyEdits } from '../../src/text/edits.ts';
import { anchorOf, withDeclarations } from './anchor.ts';
import { poolOf } from './behind.ts';

/*
 *     conn, err := pool.Acquire(ctx)
 *     if err != nil {
 *         return err
 *     }
 *     defer conn.Release()
 *     if _, err := conn.Exec(ctx, "SELECT pg_advisory_lock($1)", id); err != nil { … }
 *     defer func() { … conn.Exec(unlockCtx, "SELECT pg_advisory_unlock($1)", id) }()
 *
 * The form that needs no generated package. The session lock stays, on one connection of the pool.
 */

const COST =
  'Each caller keeps a connection of the pool while it waits and while it works, so as many callers as the pool has connections leave none for the work; and a session lock does not hold behind PgBouncer in transaction mode.';

/** The lines that handle a failure to get the connection: those of the lock's own failure, or else a plain return. */
function failure(program: Program, { fn, locks, unlocks }: Span, anchor: Node, name: string): string[] | undefined {
  const results = resultsOf(fn as Node);
  const { error, check } = checkAfter((locks[0] as LockSite).query.use.expression) ?? {};
  const statements = check?.list('consequence') ?? [];
  const declared = error && referentOf(program, error);
  const names = statements.flatMap((statement) => statement.find('identifier'));
  const errors = names.filter((each) => declared && referentOf(program, each) === declared);
  const last = statements.at(-1);
  const isCopyable =
    last?.is('return_statement') &&
    (last.children.length > 0 || results.length === 0) &&
    (errors.length > 0 || !isErrorType(program, results.at(-1)?.type)) &&
    !unlocks.some(({ call }) => call.within(check as Node)) &&
    statements.every((statement) => statement.find('raw_string_literal').length === 0) &&
    names.every((each) => {
      const local = lookupLocal(each.text, each);
      return (
        errors.includes(each) ||
        local?.within(check?.get('consequence') as Node) ||
        local === lookupLocal(each.text, anchor)
      );
    });
  if (!isCopyable)
    return results.length === 1 && isErrorType(program, results[0]?.type) ? [`return ${name}`] : undefined;
  return statements.flatMap((statement) => {
    const renames = errors
      .filter((each) => each.within(statement))
      .map(({ start, end }) => ({ start, end, text: name }));
    return applyEdits(statement.file.text, renames, statement)
      .split(/\r?\n/)
      .map((line) => line.replace(indentOf(statement), ''));
  });
}

/** Builders and methods that panic exist only on a pool, or have no twin there that takes a context. */
function isOnConnections(method: QueryMethod | undefined): boolean {
  return method?.onLockTx === true && !method.builds && (method.yields !== 'other' || method.returnsRows === true);
}

function pinned(program: Program, span: Span, caveats: readonly Obstacle[]): Fix[] {
  const { locks, unlocks, section } = span;
  const first = locks[0] as LockSite;
  const { driver, root, access } = poolOf(program, first);
  const acquire = methodWith(driver, 'pool', 'acquire');
  const release = methodWith(driver, 'conn', 'release');
  const isPlain = ({ call, query }: LockSite): boolean =>
    query.route === 'direct' && isOnConnections(query.method) && !enclosingLoop(call);
  // The connection goes back to the pool when the function ends, so every path must have unlocked by then, a panic's too.
  const endsUnlocked =
    span.triggers.some(({ when }) => when === 'deferred') &&
    section.leaks.length === 0 &&
    !escapes(span) &&
    !span.conditionalUnlock &&
    !section.unknown;
  if (
    !acquire ||
    !release ||
    driver.acquiresLazily ||
    access.viaInterface ||
    !endsUnlocked ||
    ![...locks, ...unlocks].every(isPlain)
  )
    return [];
  if (locks.some(({ call }) => enclosingFunction(call) !== span.fn)) return [];

  const anchor = withDeclarations(anchorOf(program, span, false));
  const given = contextGiven(first);
  const background = imported(program, anchor, 'context', ['context', 'stdcontext']);
  const isReusable =
    given &&
    (given.is('call_expression')
      ? given.list('arguments').length === 0 &&
        given.find('identifier').every(({ text }) => lookupLocal(text, given) === lookupLocal(text, anchor))
      : meansSameAt(program, given, anchor));
  if (given && !isReusable) return [];
  const context = given?.text ?? `${background.name}.Background()`;
  const extras = { uses: given ? [] : [background], keeps: [root] };

  const conn = freshLocal(program, anchor, first.call, ['conn', 'lockConn']);
  const block = anchor.parent as Node;
  const isErrFree =
    !lookupLocal('err', anchor) &&
    !block.children.some((later) => lookupLocal('err', later)) &&
    !block.children.at(-1)?.is('short_var_declaration');
  const error = isErrFree ? 'err' : freshLocal(program, anchor, root, ['connErr']);
  const handler = failure(program, span, anchor, error);
  if (!handler) return [];
  const opening = [
    `${conn}, ${error} := ${root.text}${access.suffix}.${acquire}(${context})`,
    `if ${error} != nil {`,
    ...handler.map((line) => `\t${line}`),
    '}',
    release === 'Close' ? `defer func() { _ = ${conn}.Close() }()` : `defer ${conn}.${release}()`,
  ];
  const limit = possibleLimitOfOne(program, root);
  const starves =
    limit &&
    new Obstacle(
      limit,
      'the pool may be limited to one connection here, which the lock would keep from the work',
      'Check that the pool has at least two connections wherever this lock is taken.',
    );
  const edits = [
    insertBefore(anchor, opening, extras),
    ...locks.flatMap((lock) =>
      contextGiven(lock) ? [] : withContext(lock, `${background.name}.Background()`, { uses: [background] }),
    ),
    ...unlocks.flatMap((unlock) => detachUnlock(program, unlock)),
    ...[...locks, ...unlocks].flatMap(({ query }) => replace(query.handle.root, conn)),
  ];
  return [
    {
      title: 'Lock and unlock on one connection of the pool',
      choice: 'connection',
      cost: COST,
      edits,
      caveats: starves ? [starves, ...caveats] : caveats,
      repairs: locks.map(({ call }) => call),
    },
  ];
}

/** The fix of `--connection`, where it fits. */
export function connectionForm(program: Program, span: Span, caveats: readonly Obstacle[]): Fix[] {
  const fixes = attempt(() => pinned(program, span, caveats));
  return fixes instanceof Obstacle ? [] : fixes;
}
