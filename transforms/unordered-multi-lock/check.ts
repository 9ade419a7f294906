import { callersOf } from '../../src/flow/calls.ts';
import { stepOf, stepsAfter } from '../../src/flow/graph.ts';
import type { Node } from '../../src/go/node.ts';
import { argumentsOf, asParameter, enclosingFunction, enclosingLoop } from '../../src/go/syntax.ts';
import type { Facts } from '../../src/locks/analyse.ts';
import { lifeOf } from '../../src/locks/connection.ts';
import { type HeldLock, usesGeneratedPackage } from '../../src/locks/held.ts';
import { isPerIteration } from '../../src/locks/spans.ts';
import type { Program } from '../../src/resolve/program.ts';
import { referentOf, typeOf, underlying } from '../../src/resolve/types.ts';
import { onlyValueOf } from '../../src/resolve/writes.ts';
import { reachable } from '../../src/text/collections.ts';

/** A loop over a map that takes one more lock in each round. */
export interface MapLoop {
  readonly clause: Node;
  readonly map: Node;
  /** Whether the lock follows from the map's key, and not from its value. */
  readonly isByKey: boolean;
}

/** The variables that some expressions are computed from. */
function variablesBehind(program: Program, inputs: readonly Node[]): Set<Node> {
  const namedIn = (node: Node | undefined): Node[] =>
    node?.find('identifier').flatMap((name) => referentOf(program, name) ?? []) ?? [];
  return reachable(inputs.flatMap(namedIn), (declared) => namedIn(onlyValueOf(program, declared)));
}

function mapLoopAround(program: Program, call: Node, inputs: readonly Node[]): MapLoop | undefined {
  const loop = enclosingLoop(call);
  const clause = loop?.children.find((child) => child.is('range_clause'));
  const map = clause && underlying(program, typeOf(program, clause.child('right')));
  const step = stepOf(call);
  if (!clause || !map?.is('map_type') || !step) return undefined;
  const variables = variablesBehind(program, inputs);
  const [byKey, byValue] = clause.list('left').map((name) => variables.has(name));
  const goesRound = [...stepsAfter(step)].some((later) => later === loop || later === clause);
  return (byKey || byValue) && goesRound ? { clause, map, isByKey: !byValue } : undefined;
}

export function mapLoopsOf({ program, sites }: Facts, { site, span }: HeldLock): MapLoop[] {
  const { call, fn, keys, query } = site;
  const inputs = keys.flatMap((key) => (key.isConstant ? [] : key.inputs));
  if (fn.isTry || fn.shared || inputs.length === 0) return [];
  const isTransactional = fn.scope === 'transaction';
  if (isTransactional ? query.handle.role !== 'tx' : !span.section.retaken || isPerIteration(span)) return [];

  // A helper that locks in its caller's transaction is judged at each of its calls.
  const owner = enclosingFunction(call);
  const positions = [...variablesBehind(program, inputs)]
    .flatMap((declared) => asParameter(declared) ?? [])
    .filter((parameter) => isTransactional && parameter.fn === owner)
    .map(({ position }) => position);
  const callers = owner && positions.length > 0 ? callersOf(program, owner).callers : [];
  const loops = [
    mapLoopAround(program, call, inputs),
    ...callers
      .filter(({ isHanded, isCertain }) => isCertain && !isHanded)
      .map((caller) =>
        mapLoopAround(
          program,
          caller.call,
          positions.flatMap((i) => argumentsOf(caller.call)[i] ?? []),
        ),
      ),
  ];
  return loops.flatMap((found) => {
    const loop = found?.clause.parent;
    if (!loop || usesGeneratedPackage(program, site)) return [];
    const { sources, calls, uses } = lifeOf(program, query.handle.root);
    const isPerRound =
      sources.some(
        (source) =>
          source.call.within(loop) || (owner && !call.within(loop) && source.call.declaration === owner.declaration),
      ) ||
      calls('end').some((end) => end.within(loop) && stepsAfter(stepOf(end) ?? end).has(stepOf(call) ?? call)) ||
      [...uses].some((use) => use.within(loop) && referentOf(program, use)?.within(loop));
    // One lock that is taken first can keep all other callers out of the loop.
    const isGuarded = sites.some(
      (other) =>
        other.fn.action === 'lock' &&
        !other.fn.shared &&
        other.call.declaration === loop.declaration &&
        other.call.end <= loop.start,
    );
    return isPerRound || isGuarded ? [] : [found];
  });
}
