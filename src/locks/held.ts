import type { Node } from '../go/node.ts';
import { isLocal } from '../go/scope.ts';
import {
  calledName,
  compact,
  enclosingFunction,
  enclosingStatement,
  invocationOf,
  ownNodes,
  parametersOf,
  receiverOf,
  selectionFrom,
  targetsOf,
} from '../go/syntax.ts';
import { callsOf, readsOf } from '../resolve/forward.ts';
import { handleOf } from '../resolve/handles.ts';
import { type Program, remembered } from '../resolve/program.ts';
import { functionCalled, referentOf } from '../resolve/types.ts';

/* A lock transaction takes a connection of its own, so it matters which others are out at the time. */

/** A variable that keeps a connection out of a pool. */
export interface Held {
  readonly variable: Node;
  readonly role: 'conn' | 'tx' | 'rows';
  /** The handle that it was taken from, if it was in this function. */
  readonly from?: Node;
}

/** Calls are followed this many functions up or down. */
const MAX_CALL_DEPTH = 3;
const TAKES_CONNECTION = /^(?:Acquire|Connx?|(?:Must)?Begin\w*)$/;
const OPENS_ROWS = /^(?:Queryx?(?:Context)?|Rows)$/;

function roleOf(program: Program, variable: Node): Held['role'] | undefined {
  const { role } = handleOf(program, variable, 'Exec');
  return role === 'conn' || role === 'tx' ? role : undefined;
}

const takenIn = remembered<readonly Held[]>([], (program, fn) => {
  const given = parametersOf(fn).flatMap(({ name: variable, type }): Held[] => {
    const role = variable && /Tx|Conn|DB/.test(type.text) ? roleOf(program, variable) : undefined;
    return variable && role ? [{ variable, role }] : [];
  });
  const taken = ownNodes(fn, 'call_expression').flatMap((call): Held[] => {
    const [receiver, name, [target]] = [receiverOf(call), calledName(call), targetsOf(call)];
    const variable =
      target && (TAKES_CONNECTION.test(name) || OPENS_ROWS.test(name)) ? referentOf(program, target) : undefined;
    if (!receiver || !variable || !isLocal(variable)) return [];
    const role = OPENS_ROWS.test(name) ? 'rows' : roleOf(program, variable);
    return role ? [{ variable, role, from: handleOf(program, receiver, name).root }] : [];
  });
  return [...given, ...taken];
});

function isOutAt(program: Program, { variable, role, from }: Held, call: Node): boolean {
  if (role === 'rows') {
    return (
      call.closest(
        (node) => node.is('for_statement') && compact(node.children[0] as Node) === `${variable.text}.Next()`,
      ) !== undefined
    );
  }
  if (
    from &&
    (from.end >= call.start ||
      call.within(from.parent?.parent as Node) ||
      !call.within(enclosingStatement(variable)?.parent ?? from))
  )
    return false;
  return !readsOf(program, variable).some((read) => {
    const statement = enclosingStatement(read);
    const ends = /^(?:Commit|Rollback|Release|Close)$/.test(selectionFrom(read)?.name ?? '') && read.start < call.start;
    return ends && !statement?.is('defer_statement') && call.within(statement?.parent as Node);
  });
}

/** What the function around a call, and those around that, hold while it runs. */
export function heldAt(program: Program, call: Node): Held[] {
  const found: Held[] = [];
  for (
    let fn = enclosingFunction(call);
    fn;
    fn = invocationOf(fn)?.parent?.is('go_statement') ? undefined : enclosingFunction(fn)
  ) {
    found.push(...takenIn(program, fn).filter((held) => isOutAt(program, held, call)));
  }
  return found;
}

/** A connection that the function or one of its callers holds while a call runs. */
export function heldAbove(program: Program, call: Node): Held | undefined {
  const depths = new Map([[call, 0]]);
  for (const [each, depth] of depths) {
    const [held] = heldAt(program, each);
    if (held) return held;
    const fn = depth < MAX_CALL_DEPTH && !each.parent?.is('go_statement') ? enclosingFunction(each) : undefined;
    for (const caller of fn ? callsOf(program, fn).direct : []) if (!depths.has(caller)) depths.set(caller, depth + 1);
  }
  return undefined;
}

/** These calls, and those in the functions that they can be seen to run. */
export function callsBelow(program: Program, calls: readonly Node[]): Node[] {
  const found = [...calls];
  const seen = new Set<Node>();
  for (let depth = 0, from = 0; depth < MAX_CALL_DEPTH; depth++) {
    const callees = found.slice(from).flatMap((call) => functionCalled(program, call) ?? []);
    from = found.length;
    for (const fn of callees) {
      if (!seen.has(fn) && !fn.is('func_literal')) for (const call of fn.find('call_expression')) found.push(call);
      seen.add(fn);
    }
  }
  return found;
}

function isOnPool(program: Program, call: Node): boolean {
  const receiver = receiverOf(call);
  return receiver !== undefined && handleOf(program, receiver, calledName(call)).role === 'pool';
}

/** Among calls, one that goes to a pool while its function holds a connection that it took from one. */
export function secondConnection(program: Program, calls: readonly Node[]): Node | undefined {
  const usesPool = (call: Node): boolean =>
    /^(?:Exec|Query|Get|Select|Raw|Begin|Acquire)/.test(calledName(call)) && isOnPool(program, call);
  const isFromPool = ({ from }: Held): boolean => from !== undefined && handleOf(program, from, 'Exec').role === 'pool';
  return callsBelow(program, calls).find(
    (call) => heldAt(program, call).some(isFromPool) && callsBelow(program, [call]).some(usesPool),
  );
}
