import { approachTo } from '../../src/flow/calls.ts';
import type { Node } from '../../src/go/node.ts';
import { Obstacle } from '../../src/go/obstacle.ts';
import { isLocal } from '../../src/go/scope.ts';
import { enclosingFunction, enclosingLoop } from '../../src/go/syntax.ts';
import { lifeOf } from '../../src/locks/connection.ts';
import { type Crowd, crowdsAt } from '../../src/locks/crowds.ts';
import { type HeldLock, heldLocks, usesGeneratedPackage } from '../../src/locks/held.ts';
import { workIn } from '../../src/locks/section.ts';
import { endsHolding, escapes } from '../../src/locks/spans.ts';
import { originsOf } from '../../src/resolve/origins.ts';
import type { Program } from '../../src/resolve/program.ts';
import { referentOf } from '../../src/resolve/types.ts';
import { about, type Rule } from '../../src/rules/rule.ts';
import { anchorFor, inLockTransaction } from '../holder-needs-pool/lock-transaction.ts';
import { poolBeside } from './pool.ts';

/** The goroutines that take a lock on one connection, which was opened before any of them began. */
function sharersOf(program: Program, { site, span }: HeldLock): Crowd | undefined {
  const { root, role, driver } = site.query.handle;
  if (site.fn.scope !== 'session' || site.fn.shared || !/^(?:conn|dedicated)$/.test(role)) return undefined;
  if (span.unlocks.length === 0 || endsHolding(span) || escapes(span)) return undefined;
  const { sources } = originsOf(program, root, () => undefined);
  if (sources.length === 0 || sources.some((opening) => enclosingFunction(opening) === span.fn)) return undefined;
  if (workIn(program, span.section).length === 0 || usesGeneratedPackage(program, site)) return undefined;

  const opening = approachTo(program, sources);
  if ([...opening.calls.keys()].some(enclosingLoop)) return undefined;
  const declared = referentOf(program, root);
  // Only database/sql lets goroutines use one connection, so only there can unseen callers be expected to.
  const isOffered =
    declared && (root.is('selector_expression') || !isLocal(declared)) && !driver?.name.startsWith('pgx');
  const opensItsOwn = (at: Node): boolean => opening.calls.has(at) || opening.functions.has(at);
  return crowdsAt(program, site).find(({ at, isSeen }) => (isSeen || isOffered) && !opensItsOwn(at));
}

export const sharedConnection: Rule<'shared-connection', HeldLock> = {
  kind: 'shared-connection',
  title: 'Goroutines share the session that holds the lock',
  harm: 'A session may take its own lock again. Goroutines that share one connection therefore all get the lock at once, and it keeps out only other processes.',
  remedy: 'Give each holder a transaction, or a connection, of its own.',
  isOptIn: true,

  check: (facts) =>
    heldLocks(facts).flatMap((lock) => {
      const crowd = sharersOf(facts.program, lock);
      if (!crowd) return [];
      const who = crowd.isSeen ? 'that goroutines share' : 'that every caller shares';
      const message = `${lock.site.fn.name} on one connection ${who}: they are one session, so all of them get the lock`;
      return [{ ...about(lock.site), ...lock, severity: 'high', message }];
    }),

  fixes(finding, context) {
    const { program } = context;
    const { root } = finding.site.query.handle;
    const anchor = anchorFor(context, finding);
    const { pool, edits } = poolBeside(program, root, lifeOf(program, root));
    const fix = inLockTransaction(context, finding, anchor, pool);
    const caveat = new Obstacle(
      finding.site.call,
      'callers in one process would now wait for each other, and so would a holder that asks for its own lock again',
      'Check that none of them relies on getting in, and delete the shared connection if nothing else uses it.',
    );
    return [{ ...fix, edits: [...edits, ...fix.edits], caveats: [...fix.caveats, caveat] }];
  },
};
