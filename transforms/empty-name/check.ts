import type { GoFile } from '../../src/go/file.ts';
import type { Node } from '../../src/go/node.ts';
import { argumentsOf, calledName, invocationOf, parametersOf, unparen, wholeName } from '../../src/go/syntax.ts';
import { homesIn } from '../../src/keys/homes.ts';
import { namedLocksIn } from '../../src/keys/named.ts';
import type { Facts } from '../../src/locks/analyse.ts';
import type { Fault } from '../../src/locks/finding.ts';
import { helperNames } from '../../src/project/config.ts';
import type { Program } from '../../src/resolve/program.ts';
import { constantString, TooLarge, textsOf } from '../../src/resolve/strings.ts';
import { externalName, functionCalled, typeDenoted, typeOf } from '../../src/resolve/types.ts';
import { HOLE } from '../../src/sql/placeholders.ts';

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

export interface EmptyName {
  readonly argument: Node;
  /** Whether part of the name is filled in at run time. */
  readonly varies: boolean;
}

function helperCalls(program: Program, file: GoFile): Node[] {
  return helperNames(program.scan.configs, file.dir).flatMap((helper) =>
    file
      .mentioning(helper)
      .flatMap((declaration) => declaration.identifiers(helper).flatMap((use) => invocationOf(wholeName(use)) ?? [])),
  );
}

/** A name that is formatted or joined at run time, with HOLE for each value. One that comes whole from elsewhere has none. */
function patternsOf(program: Program, argument: Node): string[] {
  try {
    const texts = textsOf(program, argument, false);
    return texts
      .filter(
        ({ pieces }) =>
          pieces.some(({ skip }) => skip !== undefined) || !unparen(argument).within(pieces[0]?.node ?? argument),
      )
      .map(({ value }) => value);
  } catch (error) {
    if (error instanceof TooLarge) return [];
    throw error;
  }
}

export function emptyNames({ program, files, strict }: Facts): (Fault & EmptyName)[] {
  const homes = program.scan.withLocks.length > 0 ? homesIn(program) : [];
  const calls = [
    ...files.flatMap((file) => helperCalls(program, file)),
    ...homes.flatMap((home) => namedLocksIn(program, home).map(({ call }) => call)),
  ];
  return [...new Set(calls)].flatMap((at) => {
    const argument = nameArgument(program, at);
    if (!argument) return [];
    const constant = constantString(program, argument);
    const isBlank = constant?.trim() === '';
    const name = isBlank
      ? constant
      : strict
        ? patternsOf(program, argument).find((text) => !hasNamespace(text))
        : undefined;
    if (name === undefined) return [];
    const message = isBlank
      ? `${calledName(at)} is given an empty lock name, so it shares one lock with every other such call`
      : `${calledName(at)} is given a lock name without a namespace, such as "domain:resource"`;
    const subject = `${calledName(at)}(${name.replaceAll(HOLE, '?')})`;
    return [{ severity: 'high', at, message, subject, argument, varies: constant === undefined }];
  });
}
