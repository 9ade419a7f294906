import { basename, join } from 'node:path';
import type { GoFile } from '../go/file.ts';
import type { Node } from '../go/node.ts';
import { ParseFailure } from '../go/parser.ts';
import { argumentsOf, calledName } from '../go/syntax.ts';
import type { Failure } from '../locks/sites.ts';
import { integerOf } from '../resolve/integers.ts';
import { lookupIn, packageOf } from '../resolve/packages.ts';
import { type Program, remembered } from '../resolve/program.ts';
import { constantString } from '../resolve/strings.ts';
import { functionCalled } from '../resolve/types.ts';
import { onlyValueOf } from '../resolve/writes.ts';
import { cached } from '../text/collections.ts';
import { sha256 } from '../text/hash.ts';

export const REGISTRY_FILE = 'keys.go';

/** Marks, in a comment, the pin of a name that was merged into another. */
export const MERGED = 'merged into';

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
  /** While it has any, the value of a name without a readable pin is unknown. */
  readonly faults: readonly RegistryFault[];
}

/** Why a registry cannot be trusted, and what to do about it. */
export interface RegistryFault extends Failure {
  readonly recipe: string;
}

export function spellName({ domain, resource }: KeyName): string {
  return `${domain}:${resource}`;
}

/** The value of a key without a pin. It must agree with LockKey in the generated package for ever. */
export function hashedKey(name: KeyName): bigint {
  return sha256(spellName(name)).readBigInt64BE();
}

/** The format that a file's header declares, if it is a registry. */
export function registryFormat(file: GoFile): number | undefined {
  const format = /argus lock-key registry, format (\d+)/.exec(file.header)?.[1];
  return format === undefined ? undefined : Number(format);
}

/** The expressions for a pin's domain, resource and key. */
export function fieldsOfPin(node: Node): (Node | undefined)[] {
  const braces = node.is('composite_literal') ? node.list('body') : node.children;
  return ['domain', 'resource', 'key'].map((field, position) =>
    braces[0]?.is('keyed_element')
      ? braces.find(({ children }) => children[0]?.text === field)?.children[1]
      : braces[position],
  );
}

function readPin(program: Program, node: Node): Pin | undefined {
  const [first, second, third] = fieldsOfPin(node);
  const domain = first && constantString(program, first);
  const resource = second && constantString(program, second);
  const value = third && integerOf(program, third);
  return domain === undefined || resource === undefined || value === undefined
    ? undefined
    : { domain, resource, value, node };
}

function faultAt(file: GoFile, offset: number, reason: string, recipe: string): RegistryFault {
  return { path: file.path, place: { file, offset }, reason: `the registry ${basename(file.path)} ${reason}`, recipe };
}

/** Where git's first conflict marker stands, or -1. */
export function conflictAt({ text }: GoFile): number {
  return text.search(/^<{7}/m);
}

/** What keeps a registry from being read at all. */
function faultOfFile(file: GoFile): RegistryFault | undefined {
  if (conflictAt(file) >= 0) return faultAt(file, conflictAt(file), 'has a merge conflict', 'Run `argus keys --mend`.');
  if ((registryFormat(file) ?? 1) > 1)
    return faultAt(file, 0, 'is in a newer format than this release reads', 'Upgrade argus-fix.');
  const failure = file.declarations.map(({ parsed }) => parsed).find((parsed) => parsed instanceof ParseFailure);
  return (
    failure && faultAt(file, failure.offset, 'does not parse', 'Correct the file, or restore it from version control.')
  );
}

export const readRegistry = remembered<Registry | undefined, GoFile>(undefined, (program, file) => {
  const pins = new Map<string, Pin>();
  const unreadable = faultOfFile(file);
  const declared = unreadable ? undefined : lookupIn([file], 'pins', file);
  const list = declared && onlyValueOf(program, declared)?.get('body');
  if (!list?.is('literal_value')) {
    const recipe = 'Write them as `var pins = []pin{…}`, and change that variable nowhere else.';
    return {
      file,
      list: undefined,
      pins,
      faults: [unreadable ?? faultAt(file, declared?.start ?? 0, 'has no fixed list of pins', recipe)],
    };
  }
  const faults = list.children.flatMap((node) => {
    const pin = readPin(program, node);
    if (!pin)
      return faultAt(file, node.start, 'has a pin that cannot be read', 'Write it with string constants and a number.');
    const earlier = cached(pins, spellName(pin), () => pin);
    const recipe = 'LockKey takes the first. Give the second lock another name.';
    return earlier.value === pin.value ? [] : faultAt(file, node.start, `gives ${spellName(pin)} two values`, recipe);
  });
  return { file, list, pins, faults };
});

const registryAmong = remembered<Registry | undefined, readonly GoFile[]>(undefined, (program, files) => {
  const own = files.filter(({ isSupport }) => !isSupport);
  const file =
    own.find((each) => each.declaring('pins').some(({ keyword }) => keyword === 'var')) ??
    own.find((each) => registryFormat(each) !== undefined || basename(each.path) === REGISTRY_FILE);
  return file && readRegistry(program, file);
});

/** The registry of the generated package in a folder: the file that declares the pins, whatever it is called. */
export function registryIn(program: Program, dir: string): Registry | undefined {
  return registryAmong(program, program.filesIn(dir));
}

/** What is wrong with the registry of the generated package in a folder. A package that has LockKey needs one. */
export function registryFaults(program: Program, dir: string): readonly RegistryFault[] {
  const registry = registryIn(program, dir);
  if (registry || !program.filesIn(dir).some((file) => file.isSupport && file.declaring('LockKey').length > 0))
    return registry?.faults ?? [];
  const recipe = 'Restore it from version control: a new one would not have its pins, so keys would change.';
  return [{ path: join(dir, REGISTRY_FILE), reason: `the registry ${REGISTRY_FILE} is missing`, recipe }];
}

/** What LockKey returns for a name in the generated package in a folder. Undefined if a fault may hide its pin. */
export function valueOfName(program: Program, dir: string, name: KeyName): bigint | undefined {
  const pin = registryIn(program, dir)?.pins.get(spellName(name));
  return pin?.value ?? (registryFaults(program, dir).length > 0 ? undefined : hashedKey(name));
}

/** The name and value of a call of a generated `LockKey` with constant arguments. */
export function registeredKey(program: Program, call: Node): { name: KeyName; value: bigint | undefined } | undefined {
  const home =
    call.is('call_expression') && calledName(call) === 'LockKey' ? functionCalled(program, call)?.file : undefined;
  const [domain, resource] = home?.isSupport
    ? argumentsOf(call).map((argument) => constantString(program, argument))
    : [];
  if (!home || domain === undefined || resource === undefined) return undefined;
  const name = { domain, resource };
  return { name, value: valueOfName(program, home.dir, name) };
}

/** Whether the generated package already declares a name. */
export function isDeclared(program: Program, registry: Registry, name: string): boolean {
  return lookupIn(packageOf(program, registry.file), name, registry.file) !== undefined;
}
