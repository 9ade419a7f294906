import type { Node } from '../go/node.ts';
import { calledName, enclosingFunction, ownNodes } from '../go/syntax.ts';
import { isCallableFromOutside, runsOf } from '../resolve/forward.ts';
import type { Program } from '../resolve/program.ts';
import { functionCalled } from '../resolve/types.ts';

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
export function maySurvivePanic(program: Program, start: Node): boolean {
  const fns = new Set([start]);
  for (const fn of fns) {
    if (ownNodes(fn, 'defer_statement').some((deferral) => mayRecover(program, deferral))) return true;
    if (fn.is('function_declaration') && fn.file.packageName === 'main' && fn.get('name')?.text === 'main') continue;
    const { calls, isComplete } = runsOf(program, fn);
    if (!isComplete || isCallableFromOutside(program, fn)) return true;
    for (const call of calls) {
      const caller = call.parent?.is('go_statement') ? undefined : enclosingFunction(call);
      if (caller) fns.add(caller);
    }
  }
  return false;
}
