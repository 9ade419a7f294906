import { nextLineStart } from '../../src/go/layout.ts';
import { Obstacle } from '../../src/go/obstacle.ts';
import { calledName, calleeOf, targetsOf } from '../../src/go/syntax.ts';
import { type HeldLock, heldLocks, placeIn } from '../../src/locks/held.ts';
import { referencesTo } from '../../src/resolve/references.ts';
import { referentOf } from '../../src/resolve/types.ts';
import { checkAfter, testsError } from '../../src/rewrite/errors.ts';
import { refuse } from '../../src/rewrite/fix.ts';
import { editSql } from '../../src/rewrite/sql-edits.ts';
import { indentOf, insertAt, insertBefore, replace } from '../../src/rewrite/statements.ts';
import { freshLocal, imported } from '../../src/rewrite/symbols.ts';
import { about, type Rule } from '../../src/rules/rule.ts';
import { concurrentBuildUnder } from './check.ts';

const BY_HAND = 'Call pg_try_advisory_lock in a loop, outside any transaction, and sleep in Go between the tries.';

export const waiterIndexDeadlock: Rule<'waiter-index-deadlock', HeldLock> = {
  kind: 'waiter-index-deadlock',
  title: "A waiter deadlocks the holder's concurrent index build",
  harm: 'A statement that waits for the lock keeps a snapshot, and CONCURRENTLY waits for every older snapshot. The holder and the waiter wait for each other, and the index can be left invalid.',
  remedy: 'Wait in Go, by trying the lock again and again, so that no statement waits at the server.',

  check: (facts) =>
    heldLocks(facts).flatMap(({ site, span }) => {
      const { fn } = site;
      const build = concurrentBuildUnder(facts, { site, span });
      if (!build) return [];
      const message = `a second caller waits in ${fn.name} with a snapshot, and the holder's CONCURRENTLY statement (${placeIn(build)}) waits for it`;
      return [{ ...about(site), span, severity: 'high', message }];
    }),

  fixes({ site, span }, { program }) {
    const { call, query, fn, at } = site;
    const method = calledName(call);
    const isPlain =
      query.route === 'direct' && query.statement.shape === 'plain' && query.method?.yields === 'result-and-error';
    if (fn.scope !== 'session' || query.handle.role === 'tx' || !isPlain || !/^Exec(?:Context)?$/.test(method))
      refuse(call, 'it is not a session lock that is sent alone, with Exec, to a connection', BY_HAND);
    const [result] = targetsOf(call);
    const { error, statement, check } = checkAfter(call) ?? {};
    const isChecked =
      error &&
      check &&
      result?.text === '_' &&
      testsError(program, check.child('condition'), error) &&
      !check.get('alternative') &&
      check.list('consequence').at(-1)?.is('return_statement');
    if (
      !statement ||
      !isChecked ||
      (referentOf(program, error) === error && referencesTo(program, error).some((use) => !use.within(check)))
    )
      refuse(call, 'its error is not just checked and returned here, so the statement cannot go into a loop', BY_HAND);

    const locked = freshLocal(program, call, span, ['locked', 'gotLock']);
    const time = imported(program, call, 'time', ['time']);
    const start = at + 'pg_'.length;
    const tail = [`\tif ${locked} {`, '\t\tbreak', '\t}', `\t${time.name}.Sleep(100 * ${time.name}.Millisecond)`, '}'];
    const edits = [
      insertBefore(statement, [
        '// A statement that waited at the server would block CONCURRENTLY, so the wait is here.',
        'for {',
        `\tvar ${locked} bool`,
      ]),
      ...replace(result, '', {}, { start: result.start, end: error.start }),
      ...replace(calleeOf(call).child('field'), method.replace('Exec', 'QueryRow')),
      ...editSql(program, query, [{ start, end: start, text: query.text.value[at] === 'P' ? 'TRY_' : 'try_' }]),
      insertAt(call, call.end, `.Scan(&${locked})`),
      insertAt(
        check,
        nextLineStart(check.file, check.end - 1),
        tail.map((line) => `${indentOf(check)}${line}\n`).join(''),
        { uses: [time] },
      ),
    ];
    const caveat = new Obstacle(
      call,
      "the server's lock_timeout and statement_timeout would no longer end this wait, and waiters would not be served in order",
      'Check that the context bounds the wait, if anything must.',
    );
    return [{ title: 'Try the lock until it is free', edits, caveats: [caveat] }];
  },
};
