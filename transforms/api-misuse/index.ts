import type { Node } from '../../src/go/node.ts';
import { Obstacle } from '../../src/go/obstacle.ts';
import { argumentsOf, calledName, compact, enclosingLoop, enclosingStatement, targetsOf } from '../../src/go/syntax.ts';
import type { Facts } from '../../src/locks/analyse.ts';
import type { Fault } from '../../src/locks/finding.ts';
import { constantString } from '../../src/resolve/strings.ts';
import { type Fix, refuse } from '../../src/rewrite/fix.ts';
import { insertBefore } from '../../src/rewrite/statements.ts';
import type { Rule } from '../../src/rules/rule.ts';
import { callsOfSupport } from './calls.ts';
import { keyOfKept, unmatched } from './kept.ts';
import { unreleased } from './unreleased.ts';

interface Misuse {
  readonly how: 'unreleased' | 'unmatched' | 'nameless';
}

function nameless(facts: Facts): Node[] {
  return callsOfSupport(facts, 'LockKey').filter((call) =>
    argumentsOf(call).every((part) => constantString(facts.program, part)?.trim() === ''),
  );
}

function aboutUnmatched(at: Node): Fault & Misuse {
  const key = keyOfKept(at).map(compact).join(', ');
  const isKeeping = calledName(at) === 'KeepAs';
  return {
    how: 'unmatched',
    at,
    severity: isKeeping ? 'critical' : 'high',
    subject: `${calledName(at)}(${key})`,
    message: isKeeping
      ? `no call of Kept has the key of this KeepAs(${key}), so the lock is never released`
      : `no call of KeepAs has the key (${key}) of this Kept, so it releases nothing`,
  };
}

/** Adds `defer lock.Unlock()` below the declaration. */
function deferUnlock(made: Node): Fix {
  const [variable] = targetsOf(made);
  const declaration = enclosingStatement(made);
  const next = declaration?.is('short_var_declaration') ? declaration.next : undefined;
  if (!variable || !next || enclosingLoop(made))
    refuse(made, 'only you know where the work under the lock ends', 'Put it in a variable, and call Unlock there.');
  const reason = 'the fix frees the lock when this function ends, and it may be meant to last longer';
  return {
    title: 'Release the lock when the function ends',
    edits: [insertBefore(next, [`defer ${variable.text}.Unlock()`])],
    caveats: [new Obstacle(made, reason, 'For a lock that is held for good, use a lease instead.')],
  };
}

export const apiMisuse: Rule<'api-misuse', Misuse> = {
  kind: 'api-misuse',
  title: 'The generated package is misused',
  harm: 'A lock transaction that nothing releases blocks every later caller, and a key without a name is shared by unrelated locks.',
  remedy: 'Defer Unlock, give KeepAs and Kept the same key, and give LockKey a domain and a resource.',

  check: (facts) => [
    ...unreleased(facts).map((at): Fault & Misuse => ({
      how: 'unreleased',
      at,
      severity: 'critical',
      subject: `${calledName(at)} without a release`,
      message:
        'this lock transaction is never released, so it keeps its lock and its connection until the process ends',
    })),
    ...unmatched(facts).map(aboutUnmatched),
    ...nameless(facts).map((at): Fault & Misuse => ({
      how: 'nameless',
      at,
      severity: 'high',
      subject: 'LockKey without a name',
      message: 'LockKey is given an empty domain and resource, so it shares one key with every other such call',
    })),
  ],

  fixes({ at, how }) {
    if (how === 'unreleased') return [deferUnlock(at)];
    return how === 'unmatched'
      ? refuse(at, 'only you know which key is right', 'Give KeepAs and Kept the same arguments.')
      : refuse(
          at,
          'a name changes the key, so old and new binaries would not exclude each other',
          'Name the lock, and deploy without running both versions at once.',
        );
  },
};
