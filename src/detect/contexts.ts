import type { Node } from '../go/node.ts';
import { argumentsOf, asParameter, calledName, calleeOf, invocationOf } from '../go/syntax.ts';
import { originsOf } from '../resolve/origins.ts';
import { qualifiedName } from '../resolve/packages.ts';
import type { Program } from '../resolve/program.ts';
import { referentOf } from '../resolve/types.ts';
import type { LockSite } from './sites.ts';

const DETACHED = /^context\.(?:Background|TODO|WithoutCancel)$/;
const CANCELLABLE = /^(?:context\.With(?:Cancel|Timeout|Deadline)(?:Cause)?|os\/signal\.NotifyContext)$/;

/** Whether an unlock's context can have ended by the time that it runs. */
export function isCancellable(program: Program, unlock: LockSite, lock: LockSite): boolean {
  const context =
    unlock.query.method && unlock.query.method.sql > Number(unlock.query.method.into !== undefined)
      ? argumentsOf(unlock.call)[0]
      : undefined;
  if (!context) return false;
  const nameOf = (node: Node): string => (node.is('call_expression') && qualifiedName(program, calleeOf(node))) || '';
  const isFresh = (node: Node): boolean =>
    node.declaration === lock.call.declaration
      ? node.start > lock.call.end
      : node.declaration === unlock.call.declaration;
  // A release closure that takes a context leaves the choice to its caller.
  const ownParameter = (node: Node): boolean => {
    const declared = referentOf(program, node);
    const fn = declared && isFresh(declared) ? asParameter(declared)?.fn : undefined;
    return fn?.is('func_literal') === true && !invocationOf(fn);
  };
  const { sources, unseen } = originsOf(program, context, (node) => {
    const name = nameOf(node);
    if (DETACHED.test(name) || ownParameter(node)) return [];
    return name === 'context.WithValue' || (CANCELLABLE.test(name) && isFresh(node))
      ? argumentsOf(node).slice(0, 1)
      : undefined;
  });
  return (
    unseen.length > 0 ||
    sources.some(
      (source) =>
        CANCELLABLE.test(nameOf(source)) || (source.is('call_expression') && calledName(source) === 'Context'),
    )
  );
}
