import type { Node } from '../go/node.ts';
import { argumentsOf, invocationOf, wholeName } from '../go/syntax.ts';
import type { Program } from '../resolve/program.ts';
import { referencesTo } from '../resolve/references.ts';
import { constantString } from '../resolve/strings.ts';
import type { Home } from '../support/support.ts';
import { type KeyName, registeredKey, registryIn, spellName, valueOfName } from './registry.ts';

/** A call that takes a lock by its name, as WithAdvisoryLock does. */
export interface NamedLock {
  readonly call: Node;
  readonly argument: Node;
  /** Undefined if it is only known at run time. */
  readonly name: KeyName | undefined;
}

/** The generated functions whose third argument is a lock's name. */
const TAKES_NAME = /^(?:WithAdvisoryLock|ExecuteLocked\w*Tx|Lead)$/;

/** The user's calls of the generated functions whose names match. */
function callsOfGenerated(program: Program, home: Home, pattern: RegExp): Node[] {
  return program
    .filesIn(home.dir)
    .filter(({ isSupport }) => isSupport)
    .flatMap(({ declarations }) =>
      declarations.filter(({ keyword, names }) => keyword === 'func' && pattern.test(names[0] ?? '')),
    )
    .flatMap(({ root }) => root?.all('name') ?? [])
    .flatMap((name) => referencesTo(program, name))
    .flatMap((use) => (use.file.isSupport ? [] : (invocationOf(wholeName(use)) ?? [])));
}

/** The calls of LockKey, whether or not they can be traced to a lock. */
export function lockKeyCallsIn(program: Program, home: Home): { call: Node; name: KeyName | undefined }[] {
  return callsOfGenerated(program, home, /^LockKey$/).map((call) => ({
    call,
    name: registeredKey(program, call)?.name,
  }));
}

/** The generated package splits a name at its first colon. */
export function namedLocksIn(program: Program, home: Home): NamedLock[] {
  return callsOfGenerated(program, home, TAKES_NAME).flatMap((call) => {
    const argument = argumentsOf(call)[2];
    const [domain, ...rest] = (argument && constantString(program, argument))?.split(':') ?? [];
    const name = domain === undefined ? undefined : { domain, resource: rest.join(':') };
    return argument ? [{ call, argument, name }] : [];
  });
}

/** The names that a registry pins or its module's code uses, with their values. */
export function namesInUse(program: Program, home: Home): Map<string, bigint | undefined> {
  const used = [...lockKeyCallsIn(program, home), ...namedLocksIn(program, home)].flatMap(({ name }) => name ?? []);
  const names = [...used, ...(registryIn(program, home.dir)?.pins.values() ?? [])];
  return new Map(names.map((name) => [spellName(name), valueOfName(program, home.dir, name)]));
}
