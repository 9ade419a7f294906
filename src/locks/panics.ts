import type { Node } from '../go/node.ts';
import { calledName, enclosingFunction, ownNodes } from '../go/syntax.ts';
import { isLibraryFunction } from '../resolve/audience.ts';
import { runsOf } from '../resolve/forward.ts';
import type { Program } from '../resolve/program.ts';
import { functionCalled } from '../resolve/types.ts';
import type { Trigger } from './releases.ts';
import { callsIn, isReporting, type Section } from './section.ts';

/** Deferred calls whose source is not at hand, and which only clean up. */
const CLEANS_UP = /^(?:stop|close|done|r?unlock|release|rollback|end|sync|flush|shutdown)$|cancel/i;

function mayRecover(program: Program, deferral: Node): boolean {
  const call = deferral.children[0] as Node;
  const fn = functionCalled(program, call);
  return fn
    ? ownNodes(fn, 'call_expression').some((inner) => calledName(inner) === 'recover')
    : !CLEANS_UP.test(calledName(call));
}

/**
 * Whether the program may live on after a panic in a function. If every chain of callers can be seen
 * to start at `main` or a `go` statement, with no `recover` on the way, it ends, and its locks with it.
 */
function maySurvivePanic(program: Program, start: Node): boolean {
  const fns = new Set([start]);
  for (const fn of fns) {
    if (ownNodes(fn, 'defer_statement').some((deferral) => mayRecover(program, deferral))) return true;
    if (fn.is('function_declaration') && fn.file.packageName === 'main' && fn.get('name')?.text === 'main') continue;
    const { calls, isComplete } = runsOf(program, fn);
    if (!isComplete || isLibraryFunction(program, fn)) return true;
    for (const call of calls) {
      const caller = call.parent?.is('go_statement') ? undefined : enclosingFunction(call);
      if (caller) fns.add(caller);
    }
  }
  return false;
}

/** Whether a panic in the work can skip unlocks that are not deferred, and leave the program running. */
export function canPanicPast(program: Program, fn: Node, section: Section, triggers: readonly Trigger[]): boolean {
  const isCovered = (call: Node): boolean => triggers.some(({ step, isAfterWork }) => isAfterWork && call.within(step));
  return callsIn(section).some((call) => !isReporting(call) && !isCovered(call)) && maySurvivePanic(program, fn);
}
