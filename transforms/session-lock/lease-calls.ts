import { LEASES } from '../../src/drivers/leases.ts';
import type { Frame } from '../../src/flow/frames.ts';
import type { Node } from '../../src/go/node.ts';
import { isLocal, lookupLocal } from '../../src/go/scope.ts';
import { calledName, receiverOf, targetsOf } from '../../src/go/syntax.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { pointsToBool } from '../../src/locks/use.ts';
import type { Program } from '../../src/resolve/program.ts';
import { referentOf } from '../../src/resolve/types.ts';
import { type Context, refuse, type SourceEdit } from '../../src/rewrite/fix.ts';
import { type Extras, replace } from '../../src/rewrite/statements.ts';
import { LEADER, requirePlainCall } from './calls.ts';
import { keptUnder } from './kept.ts';
import type { Asking, Reign } from './lease-tenure.ts';
import { spellPool } from './pool.ts';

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
  program: Program,
  site: LockSite,
  allConstant: boolean,
  at: Node = site.call,
  respell = (node: Node): string => node.text,
): Spelt {
  const { argus, pool, extras } = spellPool(program, site, at);
  const key = keptUnder(site, allConstant);
  const { root } = site.query.handle;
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
    extras: { ...extras, keeps: [...extras.keeps, ...key.keeps] },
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
export function sharedLeaseIn(program: Program, reign: Reign, allConstant: boolean): Spelt | undefined {
  const { site, frame }: Asking = reign.taken;
  let isNamed = true;
  const { text, extras } = sharedLease(program, site, allConstant, reign.loop, (node) => {
    const seen = asSeenFrom(program, node, frame, reign);
    isNamed &&= seen !== undefined;
    return seen ?? '';
  });
  return isNamed ? { text, extras: { uses: extras.uses } } : undefined;
}

/** The names that follow the handle, as `QueryRow.Scan`. */
function chainOf({ query: { handle, use } }: LockSite): string {
  const names: string[] = [];
  for (let link: Node | undefined = use.expression; link && !link.within(handle.root); ) {
    const isCall: boolean = link.is('call_expression');
    names.unshift(isCall ? calledName(link) : (link.get('field')?.text ?? ''));
    link = isCall ? receiverOf(link) : link.get('operand');
  }
  return names.join('.');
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
  const { call, fn, query } = site;
  requirePlainCall(context, site);
  const recipe = 'Send the lock function alone, with Exec or with QueryRow(…).Scan into a bool; then run argus again.';
  if (query.route !== 'direct' || query.statement.shape !== 'plain')
    refuse(call, "this is a leader's lock, and a lease takes only a plain call of the lock function", recipe);
  const toExec = rowsDropped(site);
  const chain = chainOf(site);
  if (!toExec && !LEASES[query.handle.driver?.name ?? '']?.chains.includes(chain))
    refuse(call, `this is a leader's lock, and a lease has no ${chain}`, recipe);
  const { into } = query.use;
  const isAnswered = into !== undefined && pointsToBool(context.program, into);
  if (fn.isTry ? !isAnswered : into && (fn.action === 'lock' || !isAnswered))
    refuse(into ?? call, "this is a leader's lock, and a lease gives its answer as a bool", recipe);
  return [...replace(query.handle.root, lease.text, lease.extras), ...(toExec ?? [])];
}
