import { quote } from '../../src/go/literals.ts';
import type { Node } from '../../src/go/node.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { halvesOf, type Span } from '../../src/locks/spans.ts';
import { type Context, type Fix, refuse } from '../../src/rewrite/fix.ts';
import { renameToTransactionLock } from '../../src/rewrite/sql-edits.ts';
import { replace } from '../../src/rewrite/statements.ts';
import { OWN_CONNECTION, requireMovableLock, requirePlainCall } from './calls.ts';
import { commonCaveats, isFreedByItsHolder } from './conditions.ts';
import { spellPool } from './pool.ts';
import { releaseInPlace } from './unlock.ts';

/*
 *     argus.NewLockTx(s.db).KeepAs(id).Exec("SELECT pg_advisory_xact_lock($1)", id)    in Lock
 *     argus.Kept(s.db, id).Release()                                                   in Unlock
 *
 * The generated package keeps the lock transaction under its pool and key, so no signature or
 * struct changes. Every lock and unlock that may meet changes together, or none does.
 */

/** The arguments under which both halves find the lock. They are compared by printed value. */
export function keptUnder({ call, keys, query, fn }: LockSite, allConstant: boolean): { text: string; keeps: Node[] } {
  const recipe = 'Pass the key as a bind argument in both functions, then run argus again.';
  if (fn.action === 'unlock-all') refuse(call, 'pg_advisory_unlock_all names no key to find the lock by', recipe);
  const [spread, ...others] = query.args;
  if (spread?.is('variadic_argument') && others.length === 0 && !fn.shared && keys.every(({ shape }) => shape === '?'))
    return { text: spread.text, keeps: [spread] };
  const parts = keys.flatMap(({ shape, inputs, identity, literal }): (Node | string)[] => {
    if (literal || (allConstant && shape !== '?') || !shape.includes('?')) return [quote(identity)];
    if (inputs.length !== shape.split('?').length - 1)
      refuse(call, 'the key cannot be traced to its Go values', recipe);
    // Two statements may hash one id into different locks.
    return shape === '?' ? [...inputs] : [quote(shape), ...inputs];
  });
  if (fn.shared) parts.unshift(quote('shared'));
  return {
    text: parts.map((part) => (typeof part === 'string' ? part : part.text)).join(', '),
    keeps: parts.filter((part) => typeof part !== 'string'),
  };
}

export function keptForm(context: Context, span: Span): Fix {
  const { program, analysis } = context;
  const { spans, locks, strays } = halvesOf(analysis.pairing, span);
  const unlocks = [...strays, ...spans.flatMap((each) => each.unlocks)];
  const { driver } = (span.locks[0] as LockSite).query.handle;
  for (const site of [...locks, ...unlocks]) {
    const { role, driver: own } = site.query.handle;
    if (role !== 'pool' || own !== driver || analysis.ignored.has(site)) {
      refuse(site.call, 'this half of the lock is ignored, or is not sent to the same kind of pool', OWN_CONNECTION);
    }
    (site.fn.action === 'lock' ? requireMovableLock : requirePlainCall)(context, site);
  }

  const allConstant = [...locks, ...unlocks].every(({ keys }) => keys.every(({ isConstant }) => isConstant));
  const half = (site: LockSite) => {
    const spelling = spellPool(program, site, site.call);
    const key = keptUnder(site, allConstant);
    return {
      ...spelling,
      key: key.text,
      extras: { ...spelling.extras, keeps: [...spelling.extras.keeps, ...key.keeps] },
    };
  };
  const edits = [
    ...locks.flatMap((lock) => {
      const { newLock, key, extras } = half(lock);
      return [
        ...replace(lock.query.handle.root, `${newLock}.KeepAs(${key})`, extras),
        ...renameToTransactionLock(program, lock),
      ];
    }),
    ...unlocks.flatMap((unlock) => {
      const { argus, pool, key, extras } = half(unlock);
      const deferral = unlock.query.use.expression.parent;
      if (deferral?.is('defer_statement'))
        refuse(
          deferral,
          'a deferred call would look the lock up too early',
          'Wrap the unlock in `defer func() { … }()`, then run argus again.',
        );
      return releaseInPlace(program, unlock, `${argus.name}.Kept(${pool}, ${key})`, extras);
    }),
  ];
  const caveats = [...isFreedByItsHolder(context, span), ...spans.flatMap((each) => commonCaveats(context, each))];
  return {
    title: 'Keep the lock in a transaction of its own until the unlock',
    edits,
    caveats,
    repairs: locks.map(({ call }) => call),
  };
}
