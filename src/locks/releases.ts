import { stepOf } from '../flow/graph.ts';
import type { Node } from '../go/node.ts';
import { isLocal } from '../go/scope.ts';
import { enclosingFunction, invocationOf, targetsOf } from '../go/syntax.ts';
import { readsOf } from '../resolve/forward.ts';
import type { Program } from '../resolve/program.ts';
import { referentOf } from '../resolve/types.ts';

/** A step of a function at which a call is made, or arranged for. */
export interface Trigger {
  readonly step: Node;
  /** `returned` and `stored`: it sits in a closure that outlives the function, or may. */
  readonly when: 'now' | 'deferred' | 'returned' | 'stored';
  /** The step runs a closure that defers the call, and does its work before that runs. */
  readonly isAfterWork?: true;
}

/** The steps of `fn` that lead to a call written in it, perhaps inside closures. */
export function triggersOf(program: Program, call: Node, fn: Node, seen = new Set<Node>()): Trigger[] {
  const owner = enclosingFunction(call);
  if (owner && owner !== fn) {
    const triggers = triggersOfClosure(program, owner, fn, seen);
    const wrapsWork = stepOf(call)?.is('defer_statement') && invocationOf(owner);
    return triggers.map((trigger) =>
      wrapsWork && trigger.when === 'now' ? { ...trigger, isAfterWork: true } : trigger,
    );
  }
  const step = stepOf(call);
  if (!step) return [];
  return [{ step, when: step.is('defer_statement') ? 'deferred' : step.is('go_statement') ? 'stored' : 'now' }];
}

/** The steps of `fn` that run a function value, or pass it out of sight. */
function triggersOfClosure(program: Program, value: Node, fn: Node, seen = new Set<Node>()): Trigger[] {
  if (seen.has(value)) return [];
  seen.add(value);
  const call = invocationOf(value);
  if (call || enclosingFunction(value) !== fn)
    return value.within(fn) ? triggersOf(program, call ?? value, fn, seen) : [];
  const step = stepOf(value) as Node;
  const [target] = targetsOf(value);
  const variable = target && referentOf(program, target);
  if (variable?.parent?.parent?.field === 'result') return [{ step, when: 'returned' }];
  if (variable && isLocal(variable))
    return readsOf(program, variable).flatMap((read) => triggersOfClosure(program, read, fn, seen));
  return [
    { step, when: step.is('return_statement') ? 'returned' : step.is('defer_statement') ? 'deferred' : 'stored' },
  ];
}
