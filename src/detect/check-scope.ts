import type { Node } from '../go/node.ts';
import { argumentsOf, asParameter, calledName, enclosingFunction, receiverOf, targetsOf } from '../go/syntax.ts';
import { callsOf, readsOf } from '../resolve/forward.ts';
import { handleOf } from '../resolve/handles.ts';
import { originsOf } from '../resolve/origins.ts';
import { limitOfOne } from '../resolve/pool-size.ts';
import type { Program } from '../resolve/program.ts';
import { constantString } from '../resolve/strings.ts';
import { referentOf } from '../resolve/types.ts';
import type { Finding, Severity } from './finding.ts';
import { argumentFor } from './generated.ts';
import { identityOf } from './keys.ts';
import { connectionExpression, leakOf } from './leaks.ts';
import type { LockSite } from './sites.ts';
import type { Pairing, Span } from './spans.ts';
import { whyUnheld } from './unheld.ts';
import { isNeverRead } from './use.ts';

/** Findings about how long a lock is held, or why there is none. */
export interface Verdict {
  readonly findings: readonly Finding[];
  readonly why: string;
  /** For an unlock, the lock whose verdict it shares. */
  readonly lock?: LockSite;
}

const fine = (why: string): Verdict => ({ findings: [], why });
const flagged = (finding: Finding): Verdict => ({ findings: [finding], why: finding.message });

function about(site: LockSite): { site: LockSite; at: Node; subject: string } {
  return { site, at: site.call, subject: `${site.fn.name}(${identityOf(site.keys)})` };
}

export function sessionFinding(
  site: LockSite,
  span: Span | undefined,
  severity: Severity,
  message: string,
  isSound = false,
): Finding {
  const { subject, ...place } = about(site);
  const unlocked = span?.unlocks.length === 0 ? ' without an unlock' : '';
  return { ...place, subject: subject + unlocked, kind: 'session-lock', severity, message, span, isSound };
}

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
  const report = (severity: Severity, message: string): Verdict =>
    flagged(sessionFinding(site, span, severity, message));
  switch (site.query.handle.role) {
    case 'pool':
      if (isPoolOfOne(program, site)) return fine('the pool has one connection, so every call shares a session');
      return report(
        'critical',
        `${name} on a pool: the lock stays with one pooled connection, and the unlock may go to another`,
      );
    case 'mixed':
      return report(
        'critical',
        `${name} on a handle that can be a pool, where the unlock may go to another connection`,
      );
    case 'unknown':
      return report('high', `${name} on a handle of unknown type: on a pool, the unlock may go to another connection`);
    case 'tx':
      if (outlivesItsTransaction(program, site, span, pairing))
        return fine('the transaction runs on a connection that is held for the lock');
      return report(
        'critical',
        `${name} in a transaction: the lock outlives it, and can go back to the pool with the connection`,
      );
    case 'dedicated':
    case 'conn': {
      if (!connectionExpression(program, site)) return fine('it is held on a dedicated connection');
      const leak = leakOf(program, site, span, pairing);
      if (!leak) return fine('it is held on one acquired connection');
      const message = `the connection can go back to the pool locked: ${leak.why}`;
      return flagged({ ...about(site), kind: 'leaked-lock', severity: 'critical', message, leak });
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

function judgeTransactionLock(program: Program, site: LockSite, span: Span): Verdict {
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
  return flagged({ ...about(site), kind: 'lock-outside-transaction', severity: 'critical', message, span });
}

export function judgeLock(program: Program, site: LockSite, pairing: Pairing): Verdict {
  const span = pairing.spanOf.get(site) as Span;
  const cause = whyUnheld(program, site, span);
  if (cause) {
    const message = `${site.fn.name} is not held while the work runs, so it guards nothing`;
    return flagged({ ...about(site), kind: 'unheld-lock', severity: 'critical', message, cause });
  }
  return site.fn.scope === 'session'
    ? judgeSessionLock(program, site, span, pairing)
    : judgeTransactionLock(program, site, span);
}

export function judgeLoneUnlock(program: Program, site: LockSite): Verdict {
  if (site.query.handle.role !== 'pool' || isPoolOfOne(program, site))
    return fine('it is an unlock that is not sent to a pool of several connections');
  return flagged(
    sessionFinding(
      site,
      undefined,
      'critical',
      `${site.fn.name} on a pool, with no lock of the same key and mode to pair with`,
    ),
  );
}

function discardsAnswer(program: Program, { call, query }: LockSite): boolean {
  const { use, route, method, statement } = query;
  if (statement.shape !== 'plain' || (!method && route !== 'generated')) return false;
  if (route === 'generated')
    return !use.returnsRows || targetsOf(call)[0]?.text === '_' || call.parent?.is('expression_statement') === true;
  if (!use.into) return !use.returnsRows || use.expression.parent?.is('expression_statement') === true;
  return isNeverRead(program, use.into);
}

export function ignoredTry(program: Program, site: LockSite): Finding[] {
  if (!site.fn.isTry || !discardsAnswer(program, site)) return [];
  const message = `the answer of ${site.fn.name} is discarded, so the code runs on whether or not it got the lock`;
  return [{ ...about(site), kind: 'ignored-try', severity: 'high', message }];
}
