import type { Effect } from '../drivers/driver.ts';
import type { Node } from '../go/node.ts';
import { asParameter, callTaking, selectionFrom } from '../go/syntax.ts';
import { type CallEffect, effectOf } from '../resolve/effects.ts';
import { callsOf, destinationsOf, parameterReceiving, readsOf } from '../resolve/forward.ts';
import { type Origins, originsOf } from '../resolve/origins.ts';
import { type Program, remembered } from '../resolve/program.ts';
import { functionCalled, referentOf } from '../resolve/types.ts';
import { reachable } from '../text/collections.ts';

/** A call that begins a handle's life: it takes a connection or begins a transaction, or lends one to a callback. */
export interface Source extends CallEffect {
  readonly call: Node;
  /** The callback that the handle lasts for. */
  readonly callback?: Node;
}

/** A connection or transaction, followed through variables, fields, maps, results, closures and contexts. */
export interface Life {
  readonly sources: readonly Source[];
  /** False if it can also come from somewhere else. */
  readonly isComplete: boolean;
  /** The expressions that stand for it. */
  readonly uses: ReadonlySet<Node>;
  /** The calls and method values that have one of these effects on it. */
  calls(...effects: Effect[]): Node[];
  /** The calls that hand it to the generated package, which frees its locks. */
  readonly guards: readonly Node[];
}

/** `conn.Conn()`, and an embedded `conn.Conn`, stand for the same session as `conn`. */
function unwrapped(program: Program, node: Node): Node | undefined {
  if (!node.is('call_expression', 'selector_expression')) return undefined;
  const { effect, subject, handle } = effectOf(program, node) ?? {};
  const isEmbedded =
    node.is('selector_expression') && !referentOf(program, node) && node.field !== 'function' && effect === undefined;
  if (isEmbedded && /^(?:Conn|Tx)$/.test(node.child('field').text)) return node.child('operand');
  return effect === 'unwrap' && handle ? subject : undefined;
}

function sourceAt(program: Program, call: Node, effects: readonly Effect[], callback?: Node): Source[] {
  const found = call.is('call_expression') ? effectOf(program, call) : undefined;
  return found && effects.includes(found.effect) ? [{ ...found, call, callback }] : [];
}

/** Where a handle comes from. This costs far less than its whole life, which follows it forwards too. */
export function birthOf(program: Program, handle: Node): Pick<Life, 'sources' | 'isComplete'> & { origins: Origins } {
  const origins = originsOf(program, handle, (node) => {
    const inner = unwrapped(program, node);
    return inner && [inner];
  });
  const made = origins.sources.flatMap((node) => sourceAt(program, node, ['acquire', 'begin']));
  const lent = origins.unseen.map((declared) => {
    const fn = asParameter(declared)?.fn;
    const { handedTo = [], asCallback = [] } = fn ? callsOf(program, fn) : {};
    return [...handedTo, ...asCallback].flatMap((call) => sourceAt(program, call, ['lend', 'transact'], fn));
  });
  const isComplete = made.length === origins.sources.length && lent.every((sources) => sources.length > 0);
  return { sources: [...made, ...lent.flat()], isComplete, origins };
}

export const lifeOf = remembered<Life | undefined>(undefined, (program, handle): Life => {
  const { sources, isComplete, origins } = birthOf(program, handle);
  const carrying = (node: Node): Node | undefined => {
    const outer = selectionFrom(node)?.node;
    return outer && unwrapped(program, outer) ? outer : undefined;
  };
  const starts = [...origins.sources, ...origins.unseen.flatMap((declared) => readsOf(program, declared)), handle];
  const uses = reachable(starts, (node) => {
    const parameter = parameterReceiving(program, node);
    const outer = carrying(node);
    const next = parameter && !parameter.file.isSupport ? readsOf(program, parameter) : outer ? [outer] : [];
    return [...next, ...destinationsOf(program, node)];
  });
  const acting = [...uses].flatMap((use) => {
    const node = selectionFrom(use)?.node ?? callTaking(use);
    const found = node && effectOf(program, node);
    return node && found?.subject === use ? [{ node, effect: found.effect }] : [];
  });
  return {
    sources,
    isComplete,
    uses,
    calls: (...effects) => acting.filter(({ effect }) => effects.includes(effect)).map(({ node }) => node),
    guards: [...uses]
      .flatMap((use) => callTaking(use) ?? [])
      .filter((call) => functionCalled(program, call)?.file.isSupport),
  };
}) as (program: Program, handle: Node) => Life;
