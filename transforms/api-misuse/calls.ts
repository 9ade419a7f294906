import type { Node } from '../../src/go/node.ts';
import { calledName, invocationOf, wholeName } from '../../src/go/syntax.ts';
import type { Facts } from '../../src/locks/analyse.ts';
import { functionCalled } from '../../src/resolve/types.ts';
import { unique } from '../../src/text/collections.ts';

/** The user's calls of a function or method of the generated package. */
export function callsOfSupport({ program, files }: Facts, name: string): Node[] {
  const uses = files.flatMap((file) => file.mentioning(name).flatMap((declaration) => declaration.identifiers(name)));
  return unique(uses.flatMap((use) => invocationOf(wholeName(use)) ?? [])).filter(
    (call) => calledName(call) === name && functionCalled(program, call)?.file.isSupport,
  );
}
