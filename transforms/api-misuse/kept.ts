import type { Node } from '../../src/go/node.ts';
import { argumentsOf, calledName, receiverOf, selectionFrom } from '../../src/go/syntax.ts';
import { keyFromGo } from '../../src/keys/key.ts';
import type { Facts } from '../../src/locks/analyse.ts';
import type { Program } from '../../src/resolve/program.ts';
import { constantString } from '../../src/resolve/strings.ts';
import { callsOfSupport } from './calls.ts';

export function keyOfKept(call: Node): readonly Node[] {
  return argumentsOf(call).slice(calledName(call) === 'Kept' ? 1 : 0);
}

/** Keys compare by printed value, so two differ for certain only in their length or in a constant. */
function mayMatch(program: Program, one: Node, other: Node): boolean {
  const printed = (part: Node): string | undefined =>
    constantString(program, part) ?? keyFromGo(program, part).value?.toString();
  const [a, b] = [keyOfKept(one), keyOfKept(other)];
  if (program.moduleOf(one.file) !== program.moduleOf(other.file)) return false;
  if ([...a, ...b].some((part) => part.is('variadic_argument'))) return true;
  const [left, right] = [a.map(printed), b.map(printed)];
  return a.length === b.length && left.every((value, i) => value === undefined || (right[i] ?? value) === value);
}

/** Each KeepAs that no Kept can find, and each other Kept that has nothing to find. */
export function unmatched(facts: Facts): Node[] {
  const [keeping, finding] = [callsOfSupport(facts, 'KeepAs'), callsOfSupport(facts, 'Kept')];
  const lacking = (calls: readonly Node[], others: readonly Node[]): Node[] =>
    calls.filter((call) => !others.some((other) => mayMatch(facts.program, call, other)));
  // A lock transaction that is also in a variable can be released through that.
  const lost = lacking(keeping, finding).filter(
    (call) => receiverOf(call)?.is('call_expression') && selectionFrom(call),
  );
  const idle = lacking(finding, keeping).filter(({ file }) => !lost.some((call) => call.file.dir === file.dir));
  return [...lost, ...idle];
}
