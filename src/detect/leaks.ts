import type { Node } from '../go/node.ts';
import { isLocal } from '../go/scope.ts';
import {
  argumentsOf,
  asParameter,
  calledName,
  calleeOf,
  callTaking,
  compact,
  enclosingFunction,
  receiverOf,
  selectionFrom,
  targetsOf,
} from '../go/syntax.ts';
import { readsOf } from '../resolve/forward.ts';
import { handleOf } from '../resolve/handles.ts';
import { originsOf } from '../resolve/origins.ts';
import { qualifiedName } from '../resolve/packages.ts';
import type { Program } from '../resolve/program.ts';
import { functionCalled, referentOf } from '../resolve/types.ts';
import { triggersOf } from './releases.ts';
import { callsIn, canSkip } from './section.ts';
import type { LockSite } from './sites.ts';
import type { Pairing, Span } from './spans.ts';

/** A local variable that holds a connection acquired from a pool. */
export interface Acquired {
  readonly variable: Node;
  /** The calls that give it back to the pool. */
  readonly returns: readonly Node[];
  /** Whether the code already destroys it, or unlocks it through the generated package. */
  readonly isGuarded: boolean;
  /** Whether it is handed to code that may unlock it. */
  readonly isShared: boolean;
}

export function acquiredIn(program: Program, variable: Node): Acquired | undefined {
  const { role, driver } = handleOf(program, variable, 'Exec');
  const method = driver?.support.release?.method;
  if (role !== 'conn' || !method || !isLocal(variable) || asParameter(variable)) return undefined;
  const reads = readsOf(program, variable).map((read) => {
    const inner = selectionFrom(read);
    return inner?.name === 'Conn' && !inner.node.is('call_expression') ? inner.node : read;
  });
  const selections = reads.flatMap((read) => selectionFrom(read) ?? []);
  const closesRaw = selections.some(({ name, node }) => name === 'Conn' && selectionFrom(node)?.name === 'Close');
  const takers = reads.flatMap((read) => callTaking(read) ?? []);
  return {
    variable,
    returns: selections.filter(({ name }) => name === method).map(({ node }) => node),
    isGuarded:
      closesRaw ||
      selections.some(({ name }) => name === 'Raw' || name === 'Hijack') ||
      takers.some((call) => functionCalled(program, call)?.file.isSupport),
    isShared: reads.some((read) => !selectionFrom(read)),
  };
}

const DETACHED = /^context\.(?:Background|TODO|WithoutCancel)$/;
const CANCELLABLE = /^(?:context\.With(?:Cancel|Timeout|Deadline)(?:Cause)?|os\/signal\.NotifyContext)$/;

/** Whether an unlock's context can have ended by the time that it runs. */
function isCancellable(program: Program, unlock: LockSite, lock: LockSite): boolean {
  const context =
    unlock.query.method && unlock.query.method.sql > Number(unlock.query.method.into !== undefined)
      ? argumentsOf(unlock.call)[0]
      : undefined;
  if (!context) return false;
  const nameOf = (node: Node): string => (node.is('call_expression') && qualifiedName(program, calleeOf(node))) || '';
  const isFresh = (node: Node): boolean => node.declaration === lock.call.declaration && node.start > lock.call.end;
  const ownParameter = (node: Node): boolean => {
    const declared = referentOf(program, node);
    return declared !== undefined && isFresh(declared) && asParameter(declared) !== undefined;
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

export interface Leak {
  readonly conn: Acquired;
  readonly why: string;
  /** Unlocks that are sent to the pool instead of the connection. */
  readonly misdirected: readonly LockSite[];
  /** Whether it is never unlocked and nothing runs under it, so that the leak is all that keeps it. */
  readonly isRelied: boolean;
}

/** The variable that a lock's connection was acquired into, here or in the only caller. */
function connectionOf(program: Program, { query }: LockSite): Acquired | undefined {
  const declared = referentOf(program, query.handle.root);
  if (!declared || !isLocal(declared)) return undefined;
  const [source, ...others] = asParameter(declared) ? originsOf(program, declared, () => undefined).sources : [];
  const target = source && others.length === 0 ? targetsOf(source)[0] : undefined;
  return acquiredIn(program, (target && referentOf(program, target)) ?? declared);
}

/** How a connection can go back to its pool with this lock still held. */
export function leakOf(program: Program, lock: LockSite, span: Span, pairing: Pairing): Leak | undefined {
  const conn = connectionOf(program, lock);
  const { fn, unlocks, section } = span;
  if (!conn || !fn || conn.isGuarded || conn.returns.length === 0) return undefined;
  const misdirected = unlocks.filter(({ query }) => query.handle.role === 'pool');
  const isIdle = (call: Node): boolean => conn.returns.includes(call) || /^(?:fmt|errors|log|slog)\./.test(call.text);
  const isRelied =
    unlocks.length === 0 && conn.variable.declaration === lock.call.declaration && callsIn(section).every(isIdle);
  const leak = (why: string): Leak => ({ conn, why, misdirected, isRelied });
  if (misdirected[0])
    return leak(`the unlock on line ${misdirected[0].call.line} is sent to the pool, not to this connection`);
  if (conn.isShared && pairing.straysFor(lock).length > 0) return undefined;
  if (conn.variable.declaration !== lock.call.declaration) {
    return unlocks.length === 0 && pairing.straysFor(lock).length === 0 ? leak('nothing unlocks it') : undefined;
  }

  const home = enclosingFunction(conn.variable) as Node;
  const returns = conn.returns.flatMap((call) => {
    const closure = enclosingFunction(call) as Node;
    return closure !== home && canSkip(closure, conn.returns, section) ? [] : triggersOf(program, call, home);
  });
  const onExit = returns.some(
    ({ when, step }) => when === 'deferred' && (step.start < lock.call.start || section.steps.has(step)),
  );
  const early = returns.find(({ when, step }) => when !== 'deferred' && section.steps.has(step));
  const [exit] = section.leaks;
  if (unlocks.length === 0) return early || (onExit && exit) ? leak('nothing unlocks it') : undefined;
  if (early) return leak(`it is given back on line ${early.step.line}, before any unlock`);
  if (onExit && exit)
    return leak(
      exit === fn ? 'the function can end without unlocking it' : `the return on line ${exit.line} skips the unlock`,
    );
  const cancellable = unlocks.find((unlock) => isCancellable(program, unlock, lock));
  return cancellable && leak(`the unlock on line ${cancellable.call.line} is never sent once its context has ended`);
}

/** What the function has already taken from the pool when it sends the pool this lock. */
export function takenBefore(
  program: Program,
  { call, query }: LockSite,
): { variable: Node; role: 'conn' | 'tx' } | undefined {
  const root = compact(query.handle.root);
  for (const taking of enclosingFunction(call)?.find('call_expression') ?? []) {
    const receiver = receiverOf(taking);
    const [target] = targetsOf(taking);
    const variable = target && referentOf(program, target);
    if (
      taking.start >= call.start ||
      !receiver ||
      !variable ||
      !isLocal(variable) ||
      !compact(receiver).startsWith(root)
    )
      continue;
    const { role } = handleOf(program, variable, 'Exec');
    const scope = variable.closest((node) => node.field === 'statement')?.parent;
    const isEnded = readsOf(program, variable).some((read) => {
      const { name = '', node } = selectionFrom(read) ?? {};
      const statement = node?.closest((ancestor) => ancestor.field === 'statement');
      return (
        /^(?:Commit|Rollback|Release|Close)$/.test(name) &&
        read.start < call.start &&
        !statement?.is('defer_statement') &&
        call.within(statement?.parent as Node)
      );
    });
    if ((role === 'conn' || role === 'tx') && scope && call.within(scope) && !isEnded) return { variable, role };
  }
  return undefined;
}
