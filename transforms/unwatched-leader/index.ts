import { commentsOn } from '../../src/go/layout.ts';
import type { Node } from '../../src/go/node.ts';
import { enclosingLoop, enclosingStatement, selectionFrom, targetsOf } from '../../src/go/syntax.ts';
import type { Finding } from '../../src/locks/finding.ts';
import { effectOf } from '../../src/resolve/effects.ts';
import { readsOf } from '../../src/resolve/forward.ts';
import type { Program } from '../../src/resolve/program.ts';
import { referentOf } from '../../src/resolve/types.ts';
import { requireEditable } from '../../src/rewrite/editable.ts';
import { type Context, type Fix, refuse, type SourceEdit } from '../../src/rewrite/fix.ts';
import { remove, replace } from '../../src/rewrite/statements.ts';
import type { Rule } from '../../src/rules/rule.ts';
import { ownLease, sendTo } from '../session-lock/lease-calls.ts';
import { whyBlocksClose, whyNumerous } from '../session-lock/lease-conditions.ts';
import { watch } from '../session-lock/lease-gates.ts';
import { comparedToNil } from '../session-lock/lease-loops.ts';
import { startsOf } from '../session-lock/lease-tenure.ts';
import { type Unwatched, unwatchedLeaders } from './check.ts';

/*
 *     conn, err := db.Conn(ctx)    conn := argus.NewLease(db)
 *     if err != nil {
 *         return err
 *     }
 *     defer conn.Close()           defer conn.Unlock()
 *
 * The connection does nothing but lock and unlock, so a lease can stand in for it. A failure to
 * connect becomes the lock's error, and the loop pauses while the lock is lost.
 */

const BY_HAND =
  'Ping the connection on each round and stop the work when that fails, or run the loop under argus.Lead.';

/** Drops the test of the acquisition's error. */
function dropError(program: Program, statement: Node, error: Node | undefined): SourceEdit[] {
  const test = statement.next;
  const tested = comparedToNil(test?.get('condition'), '!=');
  const declared = error && referentOf(program, error);
  const isPlain =
    test?.children.length === 2 &&
    test.list('consequence').at(-1)?.is('return_statement') &&
    commentsOn(test).length === 0;
  if (!isPlain || !declared || !tested || referentOf(program, tested) !== declared)
    refuse(statement, 'a failure to connect is not simply returned here', BY_HAND);
  const isRead = readsOf(program, declared).some((read) => !read.within(test));
  if (!isRead && declared !== error) refuse(test, 'nothing else reads this error', BY_HAND);
  return [remove(test)];
}

/** Turns `conn.Close()`, whose result nobody reads, into `conn.Unlock()`. */
function unlockInstead(use: Node): SourceEdit[] {
  const call = selectionFrom(use)?.node;
  const statement = call && enclosingStatement(call);
  const isDropped = call && targetsOf(call)[0]?.text === '_';
  if (!call || !statement || !(isDropped || call.parent?.is('expression_statement', 'defer_statement')))
    refuse(use, 'the connection is used here in a way that a lease cannot be', BY_HAND);
  return replace(isDropped ? statement : call, `${use.text}.Unlock()`, { keeps: [use] });
}

function toLease({ site, span, tenure, sources, others }: Finding & Unwatched, context: Context): Fix {
  const { program, analysis } = context;
  requireEditable(program, site.call, site.query.sql.file);
  const [source = site.call, ...more] = sources;
  const { effect, handle } = effectOf(program, source) ?? {};
  if (effect !== 'acquire' || !handle?.access || more.length > 0)
    refuse(source, 'the connection does not come from one pool, beside which a lease could open its own', BY_HAND);
  const statement = enclosingStatement(source);
  const [conn, error] = targetsOf(source);
  const sites = [...span.locks, ...span.unlocks];
  const isOwn = (use: Node): boolean => referentOf(program, use) === conn;
  if (
    !conn ||
    !statement?.is('short_var_declaration') ||
    enclosingLoop(source) ||
    !sites.every(({ query }) => isOwn(query.handle.root)) ||
    readsOf(program, conn).length !== sites.length + others.length ||
    !others.every(isOwn)
  )
    refuse(source, 'the connection is not a variable that one function sets once and keeps to itself', BY_HAND);
  if (analysis.verdicts.get(site)?.state !== 'sound') refuse(site.call, 'the lock can also leak', BY_HAND);
  if (span.locks.some(({ fn, query: { use } }) => !fn.isTry && (targetsOf(use.expression).at(-1)?.text ?? '_') === '_'))
    refuse(site.call, "the lock's error is dropped, and a failure to connect would be too", BY_HAND);

  const onPool = { ...site, query: { ...site.query, handle } };
  const made = ownLease(program, onPool, source);
  const lease = { text: conn.text, extras: {} };
  const { edits, caveats } = watch(program, tenure, ({ loop }) =>
    loop.within(statement.parent as Node) ? lease : undefined,
  );
  // The calls stay as they are; this only checks that a lease has them.
  for (const each of sites)
    sendTo(context, { ...each, query: { ...each.query, handle: { ...handle, root: each.query.handle.root } } }, lease);
  return {
    title: 'Hold the lock in a lease, and pause the loop while it is lost',
    edits: [
      ...dropError(program, statement, error),
      ...replace(statement, `${conn.text} := ${made.text}`, { ...made.extras, keeps: [conn, handle.root] }),
      ...others.flatMap(unlockInstead),
      ...edits,
    ],
    caveats: [...caveats, ...whyNumerous(span.locks, startsOf(program, [source])), ...whyBlocksClose(program, onPool)],
  };
}

export const unwatchedLeader: Rule<'unwatched-leader', Unwatched> = {
  kind: 'unwatched-leader',
  title: 'A leader never checks its connection',
  harm: 'When the connection fails, PostgreSQL frees the lock and another process takes it. The first goes on leading too.',
  remedy: 'Check the connection on each round, or hold the lock in a lease.',
  check: unwatchedLeaders,
  fixes: (finding, context) => [toLease(finding, context)],
};
