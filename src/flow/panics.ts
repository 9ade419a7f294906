import type { Node } from '../go/node.ts';
import { argumentsOf, calledName, calleeOf, enclosingFunction, ownNodes, receiverOf } from '../go/syntax.ts';
import { effectOf } from '../resolve/effects.ts';
import { calleesOf, comesOnlyFrom } from '../resolve/origins.ts';
import { qualifiedName } from '../resolve/packages.ts';
import { type Program, remembered } from '../resolve/program.ts';
import { externalName, functionCalled, referentOf, typeOf } from '../resolve/types.ts';
import { reachable } from '../text/collections.ts';
import { type Approach, callersOf } from './calls.ts';
import { callsInSteps } from './graph.ts';

/** Import paths of the standard library have no dot before their first slash. */
const IN_STANDARD_LIBRARY = /^[^./]+(?:\/[^.]+)?\.\w+$/;

/** Whether a value, or a function, comes from the standard library, none of whose deferred calls recovers. */
function isStandard(program: Program, node: Node): boolean {
  if (IN_STANDARD_LIBRARY.test(qualifiedName(program, node) ?? externalName(typeOf(program, node)) ?? '')) return true;
  const isMadeThere = (source: Node): boolean =>
    source.is('call_expression') && IN_STANDARD_LIBRARY.test(qualifiedName(program, calleeOf(source)) ?? '');
  return comesOnlyFrom(program, node, isMadeThere);
}

function mayRecover(program: Program, deferral: Node): boolean {
  const call = deferral.children[0] as Node;
  const fn = functionCalled(program, call);
  if (fn) return ownNodes(fn, 'call_expression').some((inner) => calledName(inner) === 'recover');
  const callee = calleeOf(call);
  const isBuiltIn = callee.is('identifier') && !referentOf(program, callee);
  return (
    !isBuiltIn &&
    !effectOf(program, call) &&
    ![callee, receiverOf(call)].some((node) => node && isStandard(program, node))
  );
}

/**
 * Whether the program may live on after a panic in a function. If every chain of callers can be seen
 * to start at `main` or a `go` statement, with no `recover` on the way, it ends, and its locks with it.
 */
export const maySurvivePanic = remembered<boolean>(true, (program, start) => {
  const onTheStack = reachable([start], (fn) =>
    callersOf(program, fn).callers.flatMap(
      ({ call }) => (!call.parent?.is('go_statement') && enclosingFunction(call)) || [],
    ),
  );
  return [...onTheStack].some(
    (fn) =>
      !callersOf(program, fn).isComplete ||
      ownNodes(fn, 'defer_statement').some((deferral) => mayRecover(program, deferral)),
  );
});

/** Whether a step runs some of the program's own code, other than the calls that are followed. A library is taken not to panic. */
export function mayPanic(program: Program, step: Node, followed: Approach): boolean {
  return (
    !step.is('defer_statement') &&
    callsInSteps([step]).some((call) => {
      if (followed.calls.has(call) || enclosingFunction(call) !== enclosingFunction(step)) return false;
      const { functions, isComplete } = calleesOf(program, call);
      return (
        !isComplete ||
        functions.some(({ file }) => !file.isSupport) ||
        argumentsOf(call).some((argument) => argument.is('func_literal'))
      );
    })
  );
}
