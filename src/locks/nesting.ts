import { approachTo, type Lead } from '../flow/calls.ts';
import { evaluatedBy } from '../flow/graph.ts';
import type { Node } from '../go/node.ts';
import type { Program } from '../resolve/program.ts';
import { cached } from '../text/collections.ts';
import type { LockSite } from './sites.ts';
import type { Pairing, Span } from './spans.ts';

/** A lock that can be asked for while another is held. */
export interface Nest extends Lead {
  readonly outer: Span;
  readonly inner: LockSite;
  /** The call under the outer lock that leads to it. */
  readonly through: Node;
}

/** Climbs from each lock to its callers, looking for one that runs under the lock of one of the spans. */
export function findNests(program: Program, pairing: Pairing, outers: readonly Span[]): Nest[] {
  const holders = new Map<Node, Span[]>();
  for (const span of outers) {
    for (const code of [...pairing.stepsUnder(span)].flatMap(evaluatedBy)) cached(holders, code, () => []).push(span);
  }
  const modules = new Set(
    outers
      .flatMap(({ fn }) => (fn && program.moduleOf(fn.file)) ?? [])
      .flatMap((module) => program.scan.modules.visibleFrom(module)),
  );

  return [...pairing.spanOf.keys()].flatMap((inner) => {
    const module = program.moduleOf(inner.call.file);
    if (module && !modules.has(module)) return [];
    const nests = new Map<Span, Nest>();
    for (const [through, lead] of approachTo(program, [inner.call]).calls) {
      for (let node: Node | undefined = through; node; node = node.parent) {
        for (const outer of holders.get(node) ?? []) cached(nests, outer, () => ({ outer, inner, through, ...lead }));
      }
    }
    return [...nests.values()];
  });
}
