import type { Node } from '../go/node.ts';
import { enclosingFunction, targetsOf } from '../go/syntax.ts';
import { comesOnlyFrom } from '../resolve/origins.ts';
import type { Program } from '../resolve/program.ts';
import { referencesTo } from '../resolve/references.ts';
import { externalName, typeOf } from '../resolve/types.ts';
import { type Life, lifeOf } from './connection.ts';
import type { LockSite } from './sites.ts';

/** Whether a function is what a pgx pool runs on each connection that comes back. */
function isReleaseHook(program: Program, fn: Node): boolean {
  const name = fn.get('name');
  return (name ? referencesTo(program, name) : [fn])
    .flatMap(targetsOf)
    .some(
      (target) =>
        target.get('field')?.text === 'AfterRelease' &&
        /\/pgxpool\.Config$/.test(externalName(typeOf(program, target.child('operand'))) ?? ''),
    );
}

/** Whether a pool is opened and closed by the function that takes a connection from it, so that nothing outlives that call. */
function isPrivate(program: Program, pool: Node): boolean {
  const isOwn = (node: Node): boolean => node.declaration === pool.declaration;
  if (!comesOnlyFrom(program, pool, isOwn)) return false;
  const life = lifeOf(program, pool);
  const closes = life.calls('close').some((call) => isOwn(call) && call.parent?.is('defer_statement'));
  const acquisitions = life.calls('acquire');
  return closes && acquisitions.length === 1 && !acquisitions[0]?.closest((node) => node.is('for_statement'));
}

/** Whether the pool itself sees to it that no lock stays on a connection that comes back. */
export function isEmptiedByPool(program: Program, { sources }: Life, strays: readonly LockSite[]): boolean {
  const hasHook = (driver: unknown, at: Node): boolean =>
    strays.some(({ call, fn, query }) => {
      const hook = fn.action === 'unlock-all' && query.handle.driver === driver ? enclosingFunction(call) : undefined;
      return hook && program.moduleOf(call.file) === program.moduleOf(at.file) && isReleaseHook(program, hook);
    });
  return (
    sources.length > 0 &&
    sources.every(({ call, handle }) => hasHook(handle.driver, call) || isPrivate(program, handle.root))
  );
}
