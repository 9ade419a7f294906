import { LEASES } from '../../src/drivers/leases.ts';
import type { Frame } from '../../src/flow/frames.ts';
import { firstStep, stepOf } from '../../src/flow/graph.ts';
import type { Node } from '../../src/go/node.ts';
import { isLocal, lookupLocal } from '../../src/go/scope.ts';
import {
  argumentsOf,
  calledName,
  enclosingStatement,
  receiverOf,
  selectionFrom,
  targetsOf,
} from '../../src/go/syntax.ts';
import { relayOf } from '../../src/locks/generated.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { pointsToBool } from '../../src/locks/use.ts';
import { readsOf } from '../../src/resolve/forward.ts';
import type { Program } from '../../src/resolve/program.ts';
import { referentOf } from '../../src/resolve/types.ts';
import { type Context, refuse, type SourceEdit } from '../../src/rewrite/fix.ts';
import { type Extras, replace } from '../../src/rewrite/statements.ts';
import { poolOf } from './behind.ts';
import { LEADER, requirePlainCall } from './calls.ts';
import { keptUnder } from './kept.ts';
import type { Reign } from './lease-tenure.ts';
import { spellPool } from './pool.ts';
import { sendThrough } from './send.ts';

/* How a lease is named, and how a lock or unlock is sent to it. */

export interface Spelt {
  readonly text: string;
  readonly extras: Extras;
}

function typeFor({ call, query }: LockSite): string {
  const name = query.handle.driver?.name ?? '';
  return LEASES[name]?.type ?? refuse(call, `this is a leader's lock, and there is no lease for ${name}`, LEADER);
}

/** `argus.NewLease(db)`. */
export function ownLease(program: Program, site: LockSite, at: Node): Spelt {
  const { argus, pool, extras } = spellPool(program, site, at);
  return { text: `${argus.name}.New${typeFor(site)}(${pool})`, extras };
}

/** `argus.LeaseOf(db, key)`. `respell` gives each piece of the user's code as it is to be written. */
export function sharedLease(
  context: Context,
  site: LockSite,
  allConstant: boolean,
  at: Node = site.call,
  respell = (node: Node): string => node.text,
): Spelt {
  const { argus, pool, extras } = spellPool(context.program, site, at);
  const key = keptUnder(context, site, allConstant);
  const { root } = poolOf(context.program, site);
  // The key's text holds its nodes in order, between quoted strings.
  let rest = key.text;
  const parts = key.keeps.map((node) => {
    const start = `, ${rest}`.indexOf(`, ${node.text}`);
    const part = rest.slice(0, start) + respell(node);
    rest = rest.slice(start + node.text.length);
    return part;
  });
  return {
    text: `${argus.name}.${typeFor(site)}Of(${pool.replace(root.text, () => respell(root))}, ${parts.join('')}${rest})`,
    extras: { uses: [...extras.uses, ...key.uses], keeps: [...extras.keeps, ...key.keeps] },
  };
}

/** An expression of one run of a function, as code at the start of a loop further out would write it. */
function asSeenFrom(program: Program, node: Node, frame: Frame, reign: Reign): string | undefined {
  if (node.is('selector_expression')) {
    const owner = asSeenFrom(program, node.child('operand'), frame, reign);
    return owner && `${owner}.${node.child('field').text}`;
  }
  const { loop } = reign;
  const declared = node.is('identifier') ? referentOf(program, node) : undefined;
  if (!declared || node.file.dir !== loop.file.dir) return node.is('int_literal') ? node.text : undefined;
  const local = isLocal(declared) ? declared : undefined;
  if (lookupLocal(node.text, loop) === local) return node.text;
  const passed = frame.owning(declared)?.argumentFor(declared);
  return passed && asSeenFrom(program, passed.node, passed.frame, reign);
}

/** The shared lease as a loop in another function names it, if its pool and key can be named there. */
export function sharedLeaseIn(context: Context, reign: Reign, allConstant: boolean): Spelt | undefined {
  const { site, frame } = reign.taken;
  let isNamed = true;
  const { text, extras } = sharedLease(context, site, allConstant, reign.loop, (node) => {
    const seen = asSeenFrom(context.program, node, frame, reign);
    isNamed &&= seen !== undefined;
    return seen ?? '';
  });
  return isNamed ? { text, extras: { uses: extras.uses } } : undefined;
}

/** For `row := db.QueryRow(…)`: its one use, if that is a Scan in the next statement. */
function scanOfRow(program: Program, { query: { use } }: LockSite): Node | undefined {
  const [row] = use.returnsRows ? targetsOf(use.expression) : [];
  const statement = row && referentOf(program, row) === row ? enclosingStatement(row) : undefined;
  const [read, ...others] = row && statement?.is('short_var_declaration') ? readsOf(program, row) : [];
  const isNext = read && others.length === 0 && statement?.next && stepOf(read) === firstStep(statement.next);
  const scan = isNext ? selectionFrom(read) : undefined;
  return scan?.name === 'Scan' ? scan.node : undefined;
}

/** The names that the lease will be asked for, as `QueryRow.Scan`, and the pointer that takes the answer. */
function chainOf(program: Program, site: LockSite): { chain: string; into: Node | undefined } {
  const { call, query } = site;
  const relay = relayOf(program, query);
  const scan = relay && relay.returns !== 'results' ? undefined : scanOfRow(program, site);
  const names = scan ? ['Scan'] : [];
  const start = query.route === 'direct' ? query.handle.root : call.child('function');
  for (let link: Node | undefined = query.use.expression; link && !link.within(start); ) {
    const isCall: boolean = link.is('call_expression');
    names.unshift(link === call && relay ? relay.name : isCall ? calledName(link) : link.child('field').text);
    link = isCall ? receiverOf(link) : link.get('operand');
  }
  if (relay && relay.returns !== 'results' && relay.method.returnsRows) names.push('Scan');
  return { chain: names.join('.'), into: scan ? argumentsOf(scan)[0] : (query.use.into ?? relay?.into?.node) };
}

/** For `_, err := db.Query(…)`, whose rows nobody reads or closes: the edit that makes it an Exec. */
function rowsDropped({ call, query }: LockSite): SourceEdit[] | undefined {
  const name = call.get('function')?.get('field');
  const isDropped = targetsOf(call)[0]?.text === '_' && query.use.expression === call;
  return name && isDropped && /^Query(?:Context)?$/.test(name.text)
    ? replace(name, name.text.replace('Query', 'Exec'))
    : undefined;
}

/** Sends a lock or unlock to a lease. Its SQL and the handling of its result stay as they are. */
export function sendTo(context: Context, site: LockSite, lease: Spelt): SourceEdit[] {
  const { program } = context;
  const { call, fn, query } = site;
  requirePlainCall(context, site);
  const recipe = 'Send the lock function alone, with Exec or with QueryRow(…).Scan into a bool; then run argus again.';
  const cannot = (at: Node, why: string): never => refuse(at, `this is a leader's lock, and a lease ${why}`, recipe);
  if (query.statement.shape !== 'plain') cannot(call, 'takes only a plain call of the lock function');
  const toExec = query.route === 'direct' ? rowsDropped(site) : undefined;
  const { chain, into } = chainOf(program, site);
  if (!toExec && !LEASES[query.handle.driver?.name ?? '']?.chains.includes(chain)) cannot(call, `has no ${chain}`);
  const isBool = into ? pointsToBool(program, into) : relayOf(program, query)?.answer !== undefined;
  if (fn.isTry ? !isBool : into && (fn.action === 'lock' || !isBool))
    cannot(into ?? call, 'gives its answer as a bool');
  // What sends a session lock renames it, and leaves a transaction lock as it is.
  const unchanged = { ...site, fn: { ...fn, scope: 'transaction' as const } };
  return [...sendThrough(program, unchanged, lease.text, lease.extras), ...(toExec ?? [])];
}
