import type { Node } from '../../src/go/node.ts';
import { calledName, enclosingFunction } from '../../src/go/syntax.ts';
import { lifeOf } from '../../src/locks/connection.ts';
import { type HeldLock, heldLocks, usesGeneratedPackage } from '../../src/locks/held.ts';
import { sqlSentBy } from '../../src/locks/session-state.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { readsOf } from '../../src/resolve/forward.ts';
import type { Program } from '../../src/resolve/program.ts';
import { functionCalled, referentOf } from '../../src/resolve/types.ts';
import { onlyValueOf } from '../../src/resolve/writes.ts';
import { type Context, type Fix, refuse } from '../../src/rewrite/fix.ts';
import { freshLocal } from '../../src/rewrite/symbols.ts';
import { about, type Rule } from '../../src/rules/rule.ts';
import { applyEdits } from '../../src/text/edits.ts';
import {
  anchorFor,
  apartFromWork,
  BY_HAND,
  besideThePool,
  inLockTransaction,
  openingOf,
} from '../holder-needs-pool/lock-transaction.ts';

/** A pooler keeps one server session for the length of a transaction, or of one message. */
function mayStayInOneSession(program: Program, { call, query }: LockSite): boolean {
  if (query.handle.role === 'tx' || query.statement.calls.some(({ fn }) => fn.action !== 'lock')) return true;
  const { calls, sources } = lifeOf(program, query.handle.root);
  const isBefore = (other: Node): boolean => other.declaration === call.declaration && other.end <= call.start;
  const begins = (other: Node): boolean =>
    sqlSentBy(program, other).some(({ transaction }) => transaction.includes('begin'));
  return (
    sources.some(({ effect }) => effect === 'begin') ||
    calls('begin').some(isBefore) ||
    calls('query').filter(isBefore).some(begins)
  );
}

/** The work must stay out of the lock's transaction, so the lock gets a second connection, opened as the first is. */
function onSecondConnection(context: Context, lock: HeldLock): Fix {
  const { program } = context;
  const { root } = lock.site.query.handle;
  const anchor = anchorFor(context, lock);
  const declared = referentOf(program, root);
  const call = declared && onlyValueOf(program, declared);
  const isOwn =
    call?.is('call_expression') && !functionCalled(program, call) && enclosingFunction(call) === lock.span.fn;
  const opening = call && isOwn ? openingOf(program, call) : undefined;
  if (!opening || opening.deferral.parent !== anchor.parent)
    refuse(root, 'the lock needs a second connection, and this function does not show how to open one', BY_HAND);
  const { conn, statement, check, deferral } = opening;
  const roots = [...lock.span.locks, ...lock.span.unlocks].map(({ query }) => query.handle.root);
  const reads = readsOf(program, conn);
  const work = reads.find((read) => !roots.includes(read) && !read.within(deferral));
  if (!work) return inLockTransaction(context, lock, anchor, conn.text);

  const name = freshLocal(program, anchor, conn, ['lockConn']);
  const renamed = (part: Node): string =>
    applyEdits(
      part.file.text,
      [conn, ...reads].filter((use) => use.within(part)).map(({ start, end }) => ({ start, end, text: name })),
      part,
    ).replaceAll('\r', '');
  // The copy is new to a linter, which would object to an error that is dropped without a word.
  const closing = deferral.children[0] as Node;
  const closes = calledName(closing) === 'Close' ? `defer func() { _ = ${renamed(closing)} }()` : renamed(deferral);
  const fix = inLockTransaction(context, lock, anchor, name, [renamed(statement), renamed(check), closes]);
  return { ...fix, caveats: [...fix.caveats, apartFromWork(work)] };
}

export const poolerSessionLock: Rule<'pooler-session-lock', HeldLock> = {
  kind: 'pooler-session-lock',
  title: 'Session advisory lock behind a transaction-mode pooler',
  harm: 'The pooler gives each statement any server session. The lock stays in one that other clients are given too, and the unlock may go to another.',
  remedy: 'Take a transaction lock, or connect past the pooler for this lock.',

  check: (facts) =>
    heldLocks(facts).flatMap(({ site, span }) => {
      const { program } = facts;
      if (site.fn.scope !== 'session' || program.scan.configs.at(site.call.file.dir).pooler !== 'transaction')
        return [];
      if (usesGeneratedPackage(program, site) || mayStayInOneSession(program, site)) return [];
      const message = `${site.fn.name} behind a transaction-mode pooler: the lock stays in a server session that other clients share`;
      return [{ ...about(site), span, severity: 'high', message }];
    }),

  fixes: (finding, context) => [
    finding.site.query.handle.role === 'dedicated'
      ? onSecondConnection(context, finding)
      : besideThePool(context, finding, false),
  ],
};
