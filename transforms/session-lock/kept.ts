import { quote } from '../../src/go/literals.ts';
import type { Node } from '../../src/go/node.ts';
import { Obstacle } from '../../src/go/obstacle.ts';
import { enclosingFunction, enclosingStatement } from '../../src/go/syntax.ts';
import { namedKey } from '../../src/keys/changes/named-key.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { firstLock, halvesOf, type Span } from '../../src/locks/spans.ts';
import { attempt, type Context, type Fix, type Imported, refuse } from '../../src/rewrite/fix.ts';
import { meansSameAt } from '../../src/rewrite/names.ts';
import { type Extras, insertBefore, type Part } from '../../src/rewrite/statements.ts';
import { freshLocal } from '../../src/rewrite/symbols.ts';
import { jumpOver, opens } from './anchor.ts';
import { requireOneKey } from './branches.ts';
import { OWN_CONNECTION, requireMovableLock, requirePlainCall } from './calls.ts';
import { commonCaveats, isFreedByItsHolder } from './conditions.ts';
import { spellPool } from './pool.ts';
import { bypassCaveats, sendThrough } from './send.ts';
import { inClosure, releaseInPlace } from './unlock.ts';

/*
 *     lock := argus.NewLockTx(s.db).KeepAs(id)             in Lock
 *     lock.Exec("SELECT pg_advisory_xact_lock($1)", id)
 *     argus.Kept(s.db, id).Unlock()                        in Unlock
 *
 * The generated package keeps the lock transaction under its pool and key, so no signature or
 * struct changes. Every lock and unlock that may meet changes together, or none does.
 */

interface KeptKey extends Required<Pick<Extras, 'uses' | 'keeps'>> {
  readonly text: string;
}

/** The arguments under which both halves find the lock. They are compared by printed value. */
export function keptUnder(context: Context, site: LockSite, allConstant: boolean): KeptKey {
  const { call, keys, query, fn } = site;
  const recipe = 'Pass the key as a bind argument in both functions, then run argus again.';
  if (fn.action === 'unlock-all') refuse(call, 'pg_advisory_unlock_all names no key to find the lock by', recipe);
  const [spread, ...others] = query.args;
  if (spread?.is('variadic_argument') && others.length === 0 && !fn.shared && keys.every(({ shape }) => shape === '?'))
    return { text: spread.text, keeps: [spread], uses: [] };
  const uses: Imported[] = [];
  const parts = keys.flatMap(({ shape, inputs, identity, literal }, index): Part[] => {
    const named = literal && attempt(() => namedKey(context, { site, at: call, keys }, index));
    if (named && !(named instanceof Obstacle)) {
      uses.push(named.argus);
      return [named.text];
    }
    if (literal || (allConstant && shape !== '?') || !shape.includes('?')) return [quote(identity)];
    const isTraced = (input: Node): boolean =>
      input.declaration === call.declaration || meansSameAt(context.program, input, call);
    if (inputs.length !== shape.split('?').length - 1 || !inputs.every(isTraced))
      refuse(call, 'the key cannot be traced to its Go values', recipe);
    // Two statements may hash one id into different locks.
    return shape === '?' ? [...inputs] : [quote(shape), ...inputs];
  });
  if (fn.shared) parts.unshift(quote('shared'));
  return {
    text: parts.map((part) => (typeof part === 'string' ? part : part.text)).join(', '),
    keeps: parts.filter((part) => typeof part !== 'string'),
    uses,
  };
}

export function keptForm(context: Context, span: Span): Fix {
  const { program, analysis } = context;
  const { spans, locks, strays } = halvesOf(analysis.pairing, span);
  const unlocks = [...strays, ...spans.flatMap((each) => each.unlocks)];
  const { driver } = firstLock(span).query.handle;
  for (const site of [...locks, ...unlocks]) {
    const { role, driver: own } = site.query.handle;
    if (role !== 'pool' || own !== driver || analysis.ignored.has(site)) {
      refuse(site.call, 'this half of the lock is ignored, or is not sent to the same kind of pool', OWN_CONNECTION);
    }
    (site.fn.action === 'lock' ? requireMovableLock : requirePlainCall)(context, site);
  }

  requireOneKey(analysis, [...locks, ...unlocks]);

  const allConstant = [...locks, ...unlocks].every(({ keys }) => keys.every(({ isConstant }) => isConstant));
  const half = (site: LockSite) => {
    const spelling = spellPool(program, site, site.call);
    const key = keptUnder(context, site, allConstant);
    return {
      ...spelling,
      key: key.text,
      extras: { uses: [...spelling.extras.uses, ...key.uses], keeps: [...spelling.extras.keeps, ...key.keeps] },
    };
  };
  const edits = [
    ...locks.flatMap((lock) => {
      const { newLock, key, extras } = half(lock);
      const kept = `${newLock}.KeepAs(${key})`;
      const statement = enclosingStatement(lock.call) as Node;
      if (!opens(statement, lock.call) || jumpOver(enclosingFunction(statement) as Node, statement))
        return sendThrough(program, lock, kept, extras);
      const name = freshLocal(program, statement, lock.call.child('function'), ['lock', 'lockTx']);
      return [insertBefore(statement, [`${name} := ${kept}`], extras), ...sendThrough(program, lock, name)];
    }),
    ...unlocks.flatMap((unlock) => {
      const { argus, pool, key, extras } = half(unlock);
      const { expression } = unlock.query.use;
      const edits = releaseInPlace(program, unlock, `${argus.name}.Kept(${pool}, ${key})`, extras);
      // A deferred call would look the lock up at the `defer`, when it may not be held yet.
      return expression.parent?.is('defer_statement') ? [...edits, ...inClosure(program, expression)] : edits;
    }),
  ];
  const caveats = [
    ...isFreedByItsHolder(context, span),
    ...spans.flatMap((each) => commonCaveats(context, each)),
    ...bypassCaveats(program, [...locks, ...unlocks]),
  ];
  return {
    title: 'Keep the lock in a transaction of its own until the unlock',
    edits,
    caveats,
    repairs: locks.map(({ call }) => call),
  };
}
