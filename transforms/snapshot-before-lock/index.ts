import { leadingStart, nextLineStart } from '../../src/go/layout.ts';
import type { Node } from '../../src/go/node.ts';
import { lookupLocal } from '../../src/go/scope.ts';
import { enclosingFunction, enclosingLoop, enclosingStatement } from '../../src/go/syntax.ts';
import { lifeOf } from '../../src/locks/connection.ts';
import { heldLocks, placeIn } from '../../src/locks/held.ts';
import { writesTo } from '../../src/resolve/writes.ts';
import { checkAfter } from '../../src/rewrite/errors.ts';
import { refuse } from '../../src/rewrite/fix.ts';
import { insertBefore, remove } from '../../src/rewrite/statements.ts';
import { freshLocal, support } from '../../src/rewrite/symbols.ts';
import { about, type Rule } from '../../src/rules/rule.ts';
import { applyEdits } from '../../src/text/edits.ts';
import { apartFromWork, caveatsOfMoving, spelled } from '../holder-needs-pool/lock-transaction.ts';
import { requireMovableLock } from '../session-lock/calls.ts';
import { type StaleRead, staleReadOf } from './check.ts';

const BY_HAND =
  'Take the lock before the transaction begins, in a transaction of its own that ends after this one; or use READ COMMITTED, which reads afresh in each statement.';

export const snapshotBeforeLock: Rule<'snapshot-before-lock', StaleRead> = {
  kind: 'snapshot-before-lock',
  title: 'Snapshot is older than the lock',
  harm: 'Under REPEATABLE READ, the lock statement fixes the snapshot before it waits. The new holder therefore does not see what the last one wrote.',
  remedy: 'Take the lock before the transaction begins, or use READ COMMITTED.',

  check: (facts) =>
    heldLocks(facts).flatMap((lock) => {
      const found = staleReadOf(facts, lock);
      if (!found) return [];
      const message = `${lock.site.fn.name} under REPEATABLE READ: the query at ${placeIn(found.read)} reads from before the wait, and misses what the last holder wrote`;
      return [{ ...about(lock.site), ...found, severity: 'high', message }];
    }),

  fixes({ site, span, source, read }, context) {
    const { program } = context;
    const { call, query, fn } = site;
    const life = lifeOf(program, query.handle.root);
    const begin = enclosingStatement(source.call);
    const owner = enclosingFunction(source.call);
    const isOwn =
      source.handle.role === 'pool' &&
      life.sources.length === 1 &&
      life.calls('end').some((end) => owner && end.within(owner)) &&
      fn.scope === 'transaction' &&
      query.route === 'direct';
    const { statement, check } = checkAfter(call) ?? {};
    if (!isOwn || !begin || enclosingLoop(begin) || statement?.parent !== begin.parent)
      refuse(
        source.call,
        'this function does not begin the transaction on a pool, lock in it and end it, in one block',
        BY_HAND,
      );
    requireMovableLock(context, site);
    const isSameEarlier = (name: Node): boolean => {
      const declared = lookupLocal(name.text, name);
      if (name === query.handle.root || !declared || declared.within(statement as Node)) return true;
      return (
        declared === lookupLocal(name.text, begin) &&
        writesTo(program, declared).every(({ at }) => at.end <= begin.start)
      );
    };
    const late = statement?.find('identifier').find((name) => !isSameEarlier(name));
    if (!statement || statement !== check || late)
      refuse(late ?? call, "the lock's statement depends on code that comes after the transaction begins", BY_HAND);
    if (!statement.list('consequence').at(-1)?.is('return_statement'))
      refuse(statement, 'the function goes on when the lock fails, and would then work without it', BY_HAND);

    const argus = support(program, begin, source.handle.driver);
    const lock = freshLocal(program, begin, span, ['lock', 'lockTx']);
    const { file } = statement;
    const whole = { start: leadingStart(statement), end: nextLineStart(file, statement.end - 1) };
    const { start, end } = query.handle.root;
    const moved = applyEdits(file.text, [{ start, end, text: lock }], whole)
      .replaceAll('\r', '')
      .trim();
    const lines = [
      `${lock} := ${argus.name}.${source.handle.driver?.support.newLockTx}(${spelled(source.handle)})`,
      `defer ${lock}.Unlock()`,
      moved,
    ];
    return [
      {
        title: 'Take the lock before the transaction begins',
        edits: [
          insertBefore(begin, lines, { uses: [argus], keeps: [statement] }),
          { ...remove(statement), ...whole, wholeLines: true },
        ],
        caveats: [...caveatsOfMoving(context, span), apartFromWork(read)],
      },
    ];
  },
};
