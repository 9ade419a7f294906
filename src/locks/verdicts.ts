import type { Obstacle } from '../go/obstacle.ts';
import { argumentsOf, asParameter, calledName, enclosingFunction, receiverOf } from '../go/syntax.ts';
import { argumentFor, callsOf, readsOf } from '../resolve/forward.ts';
import { handleOf } from '../resolve/handles.ts';
import { originsOf } from '../resolve/origins.ts';
import { limitOfOne } from '../resolve/pool-size.ts';
import type { Program } from '../resolve/program.ts';
import { constantString } from '../resolve/strings.ts';
import { referentOf } from '../resolve/types.ts';
import { connectionExpression, type Leak, leakOf } from './leaks.ts';
import type { LockSite } from './sites.ts';
import type { Pairing, Span } from './spans.ts';
import { whyUnheld } from './unheld.ts';

/** How long a lock is really held, or for an unlock, whether it reaches its lock. */
export type Verdict = { readonly why: string; readonly lock?: LockSite } & (
  | { readonly state: 'sound' }
  /** A session lock, or an unlock, whose session the code does not control. */
  | { readonly state: 'uncontrolled' }
  /** A transaction lock whose transaction ends before the work. */
  | { readonly state: 'momentary' }
  | { readonly state: 'leaked'; readonly leak: Leak }
  | { readonly state: 'unheld'; readonly cause: Obstacle }
);

const fine = (why: string): Verdict => ({ state: 'sound', why });
const report = (why: string): Verdict => ({ state: 'uncontrolled', why });

/** The roles of the handles that a transaction can have been begun on. */
export function begunOn(program: Program, { query }: LockSite): string[] {
  const { sources, unseen } = originsOf(program, query.handle.root, () => undefined);
  const roles = sources.map((source) => {
    const receiver = source.is('call_expression') ? receiverOf(source) : undefined;
    return receiver ? handleOf(program, receiver, 'Exec').role : 'unknown';
  });
  return unseen.length > 0 ? [...roles, 'unknown'] : roles;
}

function outlivesItsTransaction(program: Program, site: LockSite, span: Span, pairing: Pairing): boolean {
  const roles = begunOn(program, site);
  if (roles.length > 0 && roles.every((role) => role === 'dedicated')) return true;
  const unlocks = [...span.unlocks, ...pairing.straysFor(site)];
  return !roles.includes('pool') && unlocks.some(({ query }) => /^(?:conn|dedicated)$/.test(query.handle.role));
}

function isPoolOfOne(program: Program, { query }: LockSite): boolean {
  return limitOfOne(program, query.handle.root)?.certain === true;
}

function judgeSessionLock(program: Program, site: LockSite, span: Span, pairing: Pairing): Verdict {
  const { name } = site.fn;
  switch (site.query.handle.role) {
    case 'pool':
      if (isPoolOfOne(program, site)) return fine('the pool has one connection, so every call shares a session');
      return report(`${name} on a pool: the lock stays with one pooled connection, and the unlock may go to another`);
    case 'mixed':
      return report(`${name} on a handle that can be a pool, where the unlock may go to another connection`);
    case 'unknown':
      return report(`${name} on a handle of unknown type: on a pool, the unlock may go to another connection`);
    case 'tx':
      if (outlivesItsTransaction(program, site, span, pairing))
        return fine('the transaction runs on a connection that is held for the lock');
      return report(`${name} in a transaction: the lock outlives it, and can go back to the pool with the connection`);
    case 'dedicated':
    case 'conn': {
      if (!connectionExpression(program, site)) return fine('it is held on a dedicated connection');
      const leak = leakOf(program, site, span, pairing);
      if (!leak) return fine('it is held on one acquired connection');
      const message = `the connection can go back to the pool locked: ${leak.why}`;
      return { state: 'leaked', why: message, leak };
    }
  }
}

/** Whether the handle is a parameter for which some caller passes a pool. */
function isGivenPool(program: Program, { call, query }: LockSite): boolean {
  const fn = enclosingFunction(call);
  return (fn ? callsOf(program, fn).direct : []).some((caller) => {
    const argument = argumentFor(program, query.handle.root, caller);
    const given = argument && handleOf(program, argument, calledName(call));
    return given?.role === 'pool' && !given.assumed;
  });
}

/** Whether the code may have opened a transaction on the lock's connection, by method or by `BEGIN`. */
function mayBeInTransaction(program: Program, { call, query }: LockSite): boolean {
  const declared = referentOf(program, query.handle.root);
  if (!declared || declared.declaration !== call.declaration || asParameter(declared)) return true;
  return readsOf(program, declared).some((read) => {
    const use = read.parent?.parent;
    if (read.start >= call.start) return false;
    if (!use?.is('call_expression') || receiverOf(use) !== read) return true;
    return (
      /^Begin/.test(calledName(use)) ||
      argumentsOf(use).some((argument) => /^\s*(?:begin|start)\b/i.test(constantString(program, argument) ?? ''))
    );
  });
}

function judgeTransactionLock(program: Program, site: LockSite): Verdict {
  const { handle, statement, route } = site.query;
  if (handle.role === 'tx') return fine('it is a transaction lock in a transaction');
  if (statement.doesWork) return fine('the work is in the same SQL as the lock');
  if (route === 'batch') return fine('a batch runs in one transaction');
  const isBare =
    handle.role === 'pool'
      ? !handle.assumed
      : handle.role === 'mixed'
        ? isGivenPool(program, site)
        : /^(?:conn|dedicated)$/.test(handle.role) && !mayBeInTransaction(program, site);
  if (!isBare || (route === 'prepared' && !site.query.method))
    return fine('it is a transaction lock, on a handle that may be in a transaction');
  const message = `${site.fn.name} outside a transaction: the lock ends with this statement and guards nothing`;
  return { state: 'momentary', why: message };
}

export function judgeLock(program: Program, site: LockSite, pairing: Pairing): Verdict {
  const span = pairing.spanOf.get(site) as Span;
  const cause = whyUnheld(program, site, span);
  if (cause) {
    const message = `${site.fn.name} is not held while the work runs, so it guards nothing`;
    return { state: 'unheld', why: message, cause };
  }
  return site.fn.scope === 'session'
    ? judgeSessionLock(program, site, span, pairing)
    : judgeTransactionLock(program, site);
}

export function judgeLoneUnlock(program: Program, site: LockSite): Verdict {
  if (site.query.handle.role !== 'pool' || isPoolOfOne(program, site))
    return fine('it is an unlock that is not sent to a pool of several connections');
  return report(`${site.fn.name} on a pool, with no lock of the same key and mode to pair with`);
}
