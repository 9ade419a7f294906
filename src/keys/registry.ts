import { join } from 'node:path';
import type { GoFile } from '../go/file.ts';
import type { Node } from '../go/node.ts';
import { argumentsOf, calledName } from '../go/syntax.ts';
import { integerOf } from '../resolve/integers.ts';
import { lookupIn, packageOf } from '../resolve/packages.ts';
import { type Program, remembered } from '../resolve/program.ts';
import { constantString } from '../resolve/strings.ts';
import { functionCalled } from '../resolve/types.ts';
import { onlyValueOf } from '../resolve/writes.ts';
import { sha256 } from '../text/hash.ts';

export const REGISTRY_FILE = 'keys.go';

export interface KeyName {
  readonly domain: string;
  readonly resource: string;
}

export interface Pin extends KeyName {
  readonly value: bigint;
  readonly node: Node;
}

/** A registry as it stands in its file, with whatever its users have renamed. */
export interface Registry {
  readonly file: GoFile;
  /** The braces of the list of pins; undefined if the file no longer has it. */
  readonly list: Node | undefined;
  readonly pins: ReadonlyMap<string, Pin>;
}

export function spellName({ domain, resource }: KeyName): string {
  return `${domain}:${resource}`;
}

/** The value of a key without a pin. It must agree with LockKey in runtime/lockkey.go for ever. */
export function hashedKey(name: KeyName): bigint {
  return sha256(spellName(name)).readBigInt64BE();
}

/** The format that a file's header declares, if it is a registry. */
export function registryFormat(file: GoFile): number | undefined {
  const format = /argus lock-key registry, format (\d+)/.exec(file.header)?.[1];
  return format === undefined ? undefined : Number(format);
}

function readPin(program: Program, node: Node): Pin[] {
  const braces = node.is('composite_literal') ? node.list('body') : node.children;
  const [first, second, third] = ['domain', 'resource', 'key'].map((field, position) =>
    braces[0]?.is('keyed_element')
      ? braces.find(({ children }) => children[0]?.text === field)?.children[1]
      : braces[position],
  );
  const domain = first && constantString(program, first);
  const resource = second && constantString(program, second);
  const value = third && integerOf(program, third);
  return domain === undefined || resource === undefined || value === undefined
    ? []
    : [{ domain, resource, value, node }];
}

export const readRegistry = remembered<Registry | undefined, GoFile>(undefined, (program, file) => {
  const declared = lookupIn([file], 'pins', file);
  const list = declared && onlyValueOf(program, declared)?.get('body');
  const pins = (list?.children ?? []).flatMap((node) => readPin(program, node));
  // LockKey takes the first of two pins of one name.
  return { file, list, pins: new Map(pins.reverse().map((pin) => [spellName(pin), pin])) };
});

export function registryIn(program: Program, dir: string): Registry | undefined {
  return program.scan.workspace.has(dir, REGISTRY_FILE)
    ? readRegistry(program, program.file(join(dir, REGISTRY_FILE)))
    : undefined;
}

/** The name and value of a call of a generated `LockKey` with constant arguments. */
export function registeredKey(program: Program, call: Node): (KeyName & { value: bigint; pin?: Pin }) | undefined {
  const home =
    call.is('call_expression') && calledName(call) === 'LockKey' ? functionCalled(program, call)?.file : undefined;
  const [domain, resource] = home?.isSupport
    ? argumentsOf(call).map((argument) => constantString(program, argument))
    : [];
  if (!home || domain === undefined || resource === undefined) return undefined;
  const name = { domain, resource };
  const pin = registryIn(program, home.dir)?.pins.get(spellName(name));
  return { ...name, pin, value: pin?.value ?? hashedKey(name) };
}

/** Whether the generated package already declares a name. */
export function isDeclared(program: Program, registry: Registry, name: string): boolean {
  return lookupIn(packageOf(program, registry.file), name, registry.file) !== undefined;
}
