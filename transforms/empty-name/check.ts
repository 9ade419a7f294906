import type { GoFile } from '../../src/go/file.ts';
import type { Node } from '../../src/go/node.ts';
import { argumentsOf, calledName, invocationOf, parametersOf, wholeName } from '../../src/go/syntax.ts';
import type { Fault } from '../../src/locks/finding.ts';
import { helperNames } from '../../src/project/config.ts';
import type { Program } from '../../src/resolve/program.ts';
import { constantString } from '../../src/resolve/strings.ts';
import { externalName, functionCalled, typeDenoted, typeOf } from '../../src/resolve/types.ts';

/** The argument that names the lock: the helper's first string parameter, or else the first string. */
function nameArgument(program: Program, call: Node): Node | undefined {
  const fn = functionCalled(program, call);
  const position = fn
    ? parametersOf(fn).findIndex(({ type }) => externalName(typeDenoted(program, type)) === 'string')
    : -1;
  const isString = (argument: Node): boolean =>
    externalName(typeOf(program, argument)) === 'string' || constantString(program, argument) !== undefined;
  return argumentsOf(call)[position] ?? argumentsOf(call).find(isString);
}

export function hasNamespace(name: string): boolean {
  return /[^\s:/].*[:/].*[^\s:/]/s.test(name);
}

export function emptyNames(program: Program, file: GoFile, strict: boolean): (Fault & { argument: Node })[] {
  const calls = helperNames(program.scan.configs, file.dir).flatMap((helper) =>
    file
      .mentioning(helper)
      .flatMap((declaration) => declaration.identifiers(helper).flatMap((use) => invocationOf(wholeName(use)) ?? [])),
  );
  return [...new Set(calls)].flatMap((at) => {
    const argument = nameArgument(program, at);
    const name = argument && constantString(program, argument);
    if (!argument || name === undefined) return [];
    const isBlank = name.trim() === '';
    if (!isBlank && (!strict || hasNamespace(name))) return [];
    const message = isBlank
      ? `${calledName(at)} is given an empty lock name, so it shares one lock with every other such call`
      : `${calledName(at)} is given a lock name without a namespace, such as "domain:resource"`;
    return [{ severity: 'high', at, message, subject: `${calledName(at)}(${name})`, argument }];
  });
}
