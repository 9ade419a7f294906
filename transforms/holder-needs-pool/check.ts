import { approachTo, callersOf } from '../../src/flow/calls.ts';
import type { Node } from '../../src/go/node.ts';
import { argumentsOf, calleeOf, callTaking, enclosingFunction, selectionFrom } from '../../src/go/syntax.ts';
import type { Facts } from '../../src/locks/analyse.ts';
import { birthOf, lifeOf, type Source } from '../../src/locks/connection.ts';
import { crowdsAt } from '../../src/locks/crowds.ts';
import { type HeldLock, usesGeneratedPackage, workUnder } from '../../src/locks/held.ts';
import { effectOf } from '../../src/resolve/effects.ts';
import type { Handle } from '../../src/resolve/handles.ts';
import { integerOf } from '../../src/resolve/integers.ts';
import { qualifiedName } from '../../src/resolve/packages.ts';
import { openingsOf } from '../../src/resolve/pool-size.ts';
import type { Program } from '../../src/resolve/program.ts';
import { referentOf } from '../../src/resolve/types.ts';
import { unique } from '../../src/text/collections.ts';

export interface Starvation extends HeldLock {
  /** Where the holder's connection comes from. */
  readonly source: Source;
  /** The first call found that asks the same pool for another, and the holder's own call that leads to it. */
  readonly second: Node;
  readonly through: Node;
}

/** Whether a call that opens a pool runs once in a process: no command has two ways to its function. */
function opensOnce(program: Program, opening: Node): boolean {
  const fn = enclosingFunction(opening);
  const files = (fn ? callersOf(program, fn).callers : []).map(({ call }) => call.file);
  const commands = unique(files.filter(({ packageName }) => packageName === 'main').map(({ dir }) => dir));
  return files.length <= 1 || commands.length === files.length;
}

function isSamePool(program: Program, a: Node, b: Node): boolean {
  const declared = referentOf(program, a);
  const isSameName = declared !== undefined && declared === referentOf(program, b);
  if (isSameName && a.text === b.text) return true;
  const [ours = [], theirs = []] = [a, b].map((pool) => {
    const { sources, unseen } = openingsOf(program, pool);
    return sources.length > 0 ? sources : unseen;
  });
  return (
    ours.length > 0 &&
    ours.length === theirs.length &&
    unique(ours.map(({ file }) => file.dir)).length === ours.length &&
    ours.every((opening) => theirs.includes(opening) && opensOnce(program, opening))
  );
}

/** A pgx pool always has a limit. One of database/sql has none unless it is given one. */
function isLimited(program: Program, handle: Handle): boolean {
  if (handle.driver?.name.startsWith('pgx')) return true;
  return [...lifeOf(program, handle.root).uses].some((use) => {
    const { name, node } = selectionFrom(use) ?? {};
    const [size] = node && name === 'SetMaxOpenConns' ? argumentsOf(node) : [];
    return size !== undefined && (integerOf(program, size) ?? 1n) > 0n;
  });
}

/** Whether code on the way to a call can tell that there is a holder, and so may go to the pool only when there is none. */
function mayPreferHolder(program: Program, holder: Node, second: Node, through: Node): boolean {
  if (second === through) return false;
  const { functions } = approachTo(program, [second]);
  return [...lifeOf(program, holder).uses].some((use) => {
    const taking = callTaking(use);
    if (taking && qualifiedName(program, calleeOf(taking)) === 'context.WithValue') return true;
    const fn = enclosingFunction(use);
    return use.parent?.is('binary_expression', 'type_assertion_expression') && fn && functions.has(fn);
  });
}

/** The call at which a holder would hang, if its lock's connection came from one of `pools`. `holder` is that connection. */
export function hangOf(
  facts: Facts,
  lock: HeldLock,
  pools: readonly Handle[],
  holder?: Node,
): Pick<Starvation, 'second' | 'through'> | undefined {
  const { program } = facts;
  const [pool] = pools;
  if (!pool || lock.site.fn.isTry || lock.site.fn.shared) return undefined;
  const work = workUnder(facts, lock);
  for (const second of work.all) {
    const { effect = '', handle } = effectOf(program, second) ?? {};
    if (handle?.role !== 'pool' || handle.assumed || !/^(?:query|begin|acquire|lend|transact)$/.test(effect)) continue;
    if (!pools.every(({ root }) => root !== handle.root && isSamePool(program, root, handle.root))) continue;
    const through = work.through(second);
    if (!through || (holder && mayPreferHolder(program, holder, second, through))) continue;
    return crowdsAt(program, lock.site).length > 0 && isLimited(program, pool) ? { second, through } : undefined;
  }
  return undefined;
}

export function starvationOf(facts: Facts, lock: HeldLock): Starvation | undefined {
  const { program } = facts;
  const { fn, query } = lock.site;
  const { role, driver, root } = query.handle;
  const mayHaveLimit = driver?.name.startsWith('pgx') || program.scan.sizingPools.length > 0;
  if (fn.isTry || !/^(?:conn|tx)$/.test(role) || !mayHaveLimit || usesGeneratedPackage(program, lock.site))
    return undefined;
  const sources = birthOf(program, root).sources.filter(({ handle }) => handle.role === 'pool' && !handle.assumed);
  const hang = hangOf(
    facts,
    lock,
    sources.map(({ handle }) => handle),
    root,
  );
  return hang && { ...lock, ...hang, source: sources[0] as Source };
}
