import { approachTo } from '../../src/flow/calls.ts';
import type { Node } from '../../src/go/node.ts';
import { argumentsOf, enclosingFunction } from '../../src/go/syntax.ts';
import { identityOf } from '../../src/keys/key.ts';
import type { Facts } from '../../src/locks/analyse.ts';
import { birthOf, lifeOf, type Source } from '../../src/locks/connection.ts';
import { type HeldLock, sqlOf, usesGeneratedPackage, type Work, workUnder } from '../../src/locks/held.ts';
import { sqlSentBy } from '../../src/locks/session-state.ts';
import { effectOf } from '../../src/resolve/effects.ts';
import { comesOnlyFrom } from '../../src/resolve/origins.ts';
import { qualifiedName } from '../../src/resolve/packages.ts';
import type { Program } from '../../src/resolve/program.ts';
import { externalName, typeOf } from '../../src/resolve/types.ts';
import { readStatement } from '../../src/sql/statement.ts';
import { nodesIn } from '../../src/sql/tree.ts';

export interface StaleRead extends HeldLock {
  readonly source: Source;
  /** A query under the lock that reads from the old snapshot. */
  readonly read: Node;
}

const REPEATABLE_READ =
  /^(?:database\/sql\.Level(?:RepeatableRead|Snapshot)|github\.com\/jackc\/pgx\/v\d\.RepeatableRead)$/;

function asksForRepeatableRead(program: Program, { call, subject }: Source): boolean {
  const isLevel = (node: Node): boolean => REPEATABLE_READ.test(qualifiedName(program, node) ?? '');
  const hasLevel = (options: Node): boolean =>
    options.is('composite_literal') &&
    options
      .list('body')
      .some((element) =>
        comesOnlyFrom(program, element.is('keyed_element') ? (element.children[1] as Node) : element, isLevel),
      );
  return argumentsOf(call)
    .filter((argument) => argument !== subject && !argument.is('func_literal') && !isContext(program, argument))
    .some((options) => comesOnlyFrom(program, options, hasLevel));
}

/** Only spares following a context back to every place that makes one. */
function isContext(program: Program, node: Node): boolean {
  return externalName(typeOf(program, node)) === 'context.Context';
}

/** Whether a call sends a SELECT from a table that locks no rows. One that does fails if they have changed, and is not misled. */
function readsTable(program: Program, call: Node, work: Work): boolean {
  return sqlOf(program, call, work)
    .flatMap((value) => nodesIn(readStatement(value).tree, 'SelectStmt'))
    .some(({ fromClause, lockingClause }) => !lockingClause && nodesIn(fromClause, 'RangeVar').length > 0);
}

export function staleReadOf(facts: Facts, { site, span }: HeldLock): StaleRead | undefined {
  const { program } = facts;
  const { call, fn, query, keys } = site;
  if (fn.isTry || query.handle.role !== 'tx' || usesGeneratedPackage(program, site)) return undefined;
  const { sources } = birthOf(program, query.handle.root);
  const isBefore = (other: Node): boolean => other.declaration === call.declaration && other.end <= call.start;
  const isOnIt = (other: Node): boolean => effectOf(program, other)?.handle.root.text === query.handle.root.text;
  const set = (span.fn?.find('call_expression') ?? [])
    .filter((other) => isBefore(other) && isOnIt(other))
    .flatMap((other) => sqlSentBy(program, other))
    .flatMap(({ isolation }) => isolation ?? []);
  const repeatable = sources.filter((source) =>
    set.length > 0 ? set.every((level) => level === 'repeatable read') : asksForRepeatableRead(program, source),
  );
  if (repeatable.length === 0) return undefined;
  // A caller that has the lock already does not wait for it.
  if (
    facts.sites.some(
      (other) => other.fn.action === 'lock' && isBefore(other.call) && identityOf(other.keys) === identityOf(keys),
    )
  )
    return undefined;

  const work = workUnder(facts, { site, span });
  const queries = lifeOf(program, query.handle.root).calls('query');
  const reads = work.all.filter((each) => queries.includes(each) && readsTable(program, each, work));
  // Where transactions of several levels come here, the lock and the read must both be in reach of the one at fault.
  const { functions } = approachTo(program, [call]);
  for (const source of repeatable) {
    const owner = source.callback ?? enclosingFunction(source.call);
    const isOwn = (through: Node): boolean =>
      repeatable.length === sources.length ||
      (owner !== undefined &&
        functions.has(owner) &&
        [owner, span.fn].includes(enclosingFunction(through)) &&
        sources.every((other) => repeatable.includes(other) || !other.call.within(owner)));
    const read = reads.find((each) => {
      const through = work.through(each);
      return through && isOwn(through);
    });
    if (read) return { site, span, source, read };
  }
  return undefined;
}
