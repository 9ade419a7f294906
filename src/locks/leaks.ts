import { stepOf } from '../flow/graph.ts';
import type { Node } from '../go/node.ts';
import { isLocal } from '../go/scope.ts';
import {
  addressed,
  asParameter,
  calledName,
  callTaking,
  deferralOf,
  enclosingFunction,
  ownNodes,
  receiverOf,
  selectionFrom,
  targetsOf,
} from '../go/syntax.ts';
import { readsOf } from '../resolve/forward.ts';
import { handleOf } from '../resolve/handles.ts';
import { originsOf } from '../resolve/origins.ts';
import type { Program } from '../resolve/program.ts';
import { functionCalled, referentOf } from '../resolve/types.ts';
import { isCancellable } from './contexts.ts';
import { triggersOf } from './releases.ts';
import { callsIn, canSkip, isReporting } from './section.ts';
import type { LockSite } from './sites.ts';
import type { Pairing, Span } from './spans.ts';
import { isNeverSent } from './unheld.ts';

/** A local variable that holds a connection acquired from a pool. */
export interface Acquired {
  readonly variable: Node;
  /** The calls that give it back to the pool, or the method values that will. */
  readonly returns: readonly Node[];
  /** Whether the code already destroys it, or unlocks it through the generated package. */
  readonly isGuarded: boolean;
  /** Whether it is handed to code that may unlock it. */
  readonly isShared: boolean;
  /** The functions that it is passed to. */
  readonly takers: readonly Node[];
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
  const destroys = ({ name, node }: { name: string; node: Node }): boolean =>
    name === 'Raw' ||
    name === 'Hijack' ||
    (name === 'Conn' && /^(?:Close|PgConn)$/.test(selectionFrom(node)?.name ?? ''));
  const takers = reads.flatMap((read) => callTaking(read) ?? []).flatMap((call) => functionCalled(program, call) ?? []);
  return {
    variable,
    returns: selections.filter(({ name }) => name === method).map(({ node }) => node),
    isGuarded:
      selections.some(destroys) ||
      takers.some((fn) => fn.file.isSupport || /\.(?:Raw|Hijack)\(|\.Conn\(\)\.Close\(/.test(fn.text)),
    isShared: reads.some(
      (read) =>
        !selectionFrom(read) || (selectionFrom(read)?.name === 'Conn' && callTaking(selectionFrom(read)?.node as Node)),
    ),
    takers,
  };
}

export interface Leak {
  readonly why: string;
  /** Undefined if the code that gives the connection back is out of sight. */
  readonly conn: Acquired | undefined;
  /** Unlocks in the function that are sent to the pool instead of the connection. */
  readonly misdirected: readonly LockSite[];
  /** Whether the function seems to mean the lock to outlast it, so that the leak is all that keeps it. */
  readonly isRelied: boolean;
}

/** The acquired connection that a lock is sent to, even if it goes to the `Conn()` inside. */
export function connectionExpression(program: Program, { query: { handle } }: LockSite): Node | undefined {
  if (handle.role === 'conn') return handle.root;
  const outer =
    handle.root.is('call_expression') && calledName(handle.root) === 'Conn' ? receiverOf(handle.root) : undefined;
  return outer && handleOf(program, outer, 'Exec').role === 'conn' ? outer : undefined;
}

/** The variable that a connection was acquired into, here or in the only caller. */
function acquisitionOf(program: Program, declared: Node): Acquired | undefined {
  const [source, ...others] = asParameter(declared) ? originsOf(program, declared, () => undefined).sources : [];
  const target = source && others.length === 0 ? targetsOf(source)[0] : undefined;
  return acquiredIn(program, (target && referentOf(program, target)) ?? declared);
}

function whySkipped({
  fn,
  unlocks,
  section: {
    leaks: [exit],
  },
}: Span): string | undefined {
  if (!exit) return undefined;
  if (unlocks.length === 0) return 'nothing unlocks it';
  return exit === fn ? 'the function can end without unlocking it' : `the return on line ${exit.line} skips the unlock`;
}

/** Whether a call is a plain statement of a block in which another comes later. */
function alwaysPrecedes(first: Node, second: Node): boolean {
  const statement = stepOf(first) as Node;
  return (
    first.is('call_expression') &&
    !deferralOf(first) &&
    enclosingFunction(first) === enclosingFunction(second) &&
    statement.end <= second.start &&
    second.within(statement.parent as Node)
  );
}

function whyLeaked(
  program: Program,
  lock: LockSite,
  span: Span,
  conn: Acquired,
  strays: readonly LockSite[],
): string | undefined {
  const { unlocks, section, triggers } = span;
  const isLocalToLock = conn.variable.declaration === lock.call.declaration;
  if (!isLocalToLock) return unlocks.length + strays.length === 0 ? 'nothing unlocks it' : undefined;
  const inHelpers = strays.filter(({ call }) => conn.takers.some((fn) => call.within(fn)));
  const cancellable = [...unlocks, ...inHelpers].find((unlock) => isCancellable(program, unlock, lock));
  const lost = cancellable && `the unlock on line ${cancellable.call.line} is never sent once its context has ended`;
  if (conn.isShared && strays.length > 0) return lost;

  const home = enclosingFunction(conn.variable) as Node;
  const returns = conn.returns.flatMap((call) => {
    const closure = enclosingFunction(call) as Node;
    return closure !== home && canSkip(closure, conn.returns, section) ? [] : triggersOf(program, call, home);
  });
  const deferredUnlock = triggers.find(({ when }) => when === 'deferred')?.step;
  // Deferred calls run last to first.
  const early = returns.find(
    ({ when, step }) =>
      section.steps.has(step) && (when !== 'deferred' || (deferredUnlock && step.start > deferredUnlock.start)),
  );
  if (early)
    return unlocks.length === 0
      ? 'nothing unlocks it'
      : `it is given back on line ${early.step.line}, before any unlock`;
  const late = unlocks.find(({ call }) => conn.returns.some((back) => alwaysPrecedes(back, call)));
  if (late) return `it is given back before the unlock on line ${late.call.line}`;
  const onExit = returns.some(
    ({ when, step }) => when === 'deferred' && (step.start < lock.call.start || section.steps.has(step)),
  );
  return (onExit ? whySkipped(span) : undefined) ?? lost;
}

function seemsMeantToLast(program: Program, lock: LockSite, span: Span, conn: Acquired): boolean {
  const into = lock.query.use.into && addressed(lock.query.use.into);
  const isReturned =
    into &&
    ownNodes(span.fn as Node, 'return_statement').some((exit) =>
      exit.find('identifier').some((name) => referentOf(program, name) === referentOf(program, into)),
    );
  return isReturned || callsIn(span.section).every((call) => conn.returns.includes(call) || isReporting(call));
}

/** How a connection can go back to its pool with this lock still held. */
export function leakOf(program: Program, lock: LockSite, span: Span, pairing: Pairing): Leak | undefined {
  const root = connectionExpression(program, lock);
  const declared = root && referentOf(program, root);
  if (!declared || !span.fn) return undefined;
  const found = isLocal(declared) ? acquisitionOf(program, declared) : undefined;
  if (found?.isGuarded) return undefined;
  const conn = found?.returns.length ? found : undefined;
  const strays = pairing.straysFor(lock);
  const isToPool = ({ query }: LockSite): boolean => query.handle.role === 'pool';
  const misdirected = span.unlocks.filter(isToPool);
  const astray = misdirected[0] ?? (span.unlocks.length === 0 && strays.every(isToPool) ? strays[0] : undefined);
  // AcquireFunc and gorm's Connection give the connection back when their callback ends.
  const isCallback =
    asParameter(declared)?.fn === span.fn &&
    /^(?:AcquireFunc|Connection)$/.test(calledName(callTaking(span.fn) ?? lock.call));
  const unsent = span.unlocks.find((unlock) => isNeverSent(program, unlock));
  const why =
    (astray && `the unlock on line ${astray.call.line} is sent to the pool, not to this connection`) ??
    (unsent && `the unlock on line ${unsent.call.line} is only built, and never sent`) ??
    (conn
      ? whyLeaked(program, lock, span, conn, strays)
      : isCallback && strays.length === 0
        ? whySkipped(span)
        : undefined);
  if (why === undefined) return undefined;
  const isOwn =
    conn?.variable.declaration === lock.call.declaration &&
    span.unlocks.length === 0 &&
    conn.takers.every((fn) => !strays.some(({ call }) => call.within(fn)));
  return {
    why,
    conn,
    misdirected,
    isRelied: isOwn && (strays.length > 0 || seemsMeantToLast(program, lock, span, conn)),
  };
}
