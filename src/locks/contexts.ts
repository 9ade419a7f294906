import type { Node } from '../go/node.ts';
import {
  argumentsOf,
  asParameter,
  calledName,
  calleeOf,
  deferralOf,
  enclosingFunction,
  enclosingStatement,
  invocationOf,
  ownNodes,
} from '../go/syntax.ts';
import { isInert } from '../resolve/effects.ts';
import { originsOf } from '../resolve/origins.ts';
import { qualifiedName } from '../resolve/packages.ts';
import type { Program } from '../resolve/program.ts';
import { functionCalled, referentOf } from '../resolve/types.ts';
import type { LockSite } from './sites.ts';

const DETACHED = /^context\.(?:Background|TODO|WithoutCancel)$/;
const CANCELLABLE = /^(?:context\.With(?:Cancel|Timeout|Deadline)(?:Cause)?|os\/signal\.NotifyContext)$/;

/** Whether a context is made just before the unlock is sent, so that no work can outlast it. */
function isMadeFor(program: Program, { call }: LockSite, made: Node): boolean {
  const fn = enclosingFunction(call) as Node;
  const statement = enclosingStatement(call) as Node;
  const isWork = (other: Node): boolean =>
    other.start >= made.end && other.end <= statement.start && !deferralOf(other) && !isInert(program, other);
  return enclosingFunction(made) === fn && !deferralOf(call) && !ownNodes(fn, 'call_expression').some(isWork);
}

/** Whether an unlock's context can have ended by the time that it runs. */
export function isCancellable(program: Program, unlock: LockSite, lock: LockSite): boolean {
  const context =
    unlock.query.method && unlock.query.method.sql > Number(unlock.query.method.into !== undefined)
      ? argumentsOf(unlock.call)[0]
      : undefined;
  if (!context) return false;
  const nameOf = (node: Node): string => (node.is('call_expression') && qualifiedName(program, calleeOf(node))) || '';
  // A release closure that takes a context leaves the choice to its caller.
  const ownParameter = (node: Node): boolean => {
    const declared = referentOf(program, node);
    const fn = declared && asParameter(declared)?.fn;
    return fn?.is('func_literal') === true && !invocationOf(fn) && unlock.call.within(fn) && !lock.call.within(fn);
  };
  // A helper that is called just before the unlock makes its context then.
  const makers: Node[] = [];
  const isFresh = (node: Node): boolean => isMadeFor(program, unlock, node) || makers.some((fn) => node.within(fn));
  const { sources, unseen } = originsOf(program, context, (node) => {
    const name = nameOf(node);
    if (DETACHED.test(name) || ownParameter(node)) return [];
    const maker = node.is('call_expression') && isFresh(node) ? functionCalled(program, node) : undefined;
    if (maker) makers.push(maker);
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
