import type { Driver, Effect, LibraryType, QueryMethod } from './driver.ts';
import { DRIVERS } from './table.ts';

export interface DriverType extends LibraryType {
  readonly driver: Driver;
}

const TYPES = new Map(
  DRIVERS.flatMap((driver) => Object.entries(driver.types).map(([name, type]) => [name, { ...type, driver }] as const)),
);
const CONSTRUCTORS = new Map(DRIVERS.flatMap((driver) => Object.entries(driver.constructors)));

/** Interfaces of the libraries that a pool, a connection and a transaction all satisfy. */
const HANDLE_INTERFACES =
  /^(?:github\.com\/uptrace\/bun\.(?:IDB|IConn)|github\.com\/jmoiron\/sqlx\.(?:Ext|Execer|Queryer)(?:Context)?)$/;

function own<T>(record: Readonly<Partial<Record<string, T>>> | undefined, key: string): T | undefined {
  return record && Object.hasOwn(record, key) ? record[key] : undefined;
}

export function driverType(name: string): DriverType | undefined {
  return TYPES.get(name);
}

export function isHandleInterface(name: string): boolean {
  return HANDLE_INTERFACES.test(name);
}

export function constructedType(fn: string): string | undefined {
  return CONSTRUCTORS.get(fn);
}

/** The last part of `import/path.Name`. */
function bareName(name: string): string {
  return name.slice(name.lastIndexOf('.') + 1);
}

/** The type of a field of a library's type, or of the first result of its method. */
export function memberType(owner: string, member: string): string | undefined {
  const type = TYPES.get(owner);
  const direct = own(type?.members, member);
  if (direct || !type?.embeds) return direct;
  return bareName(type.embeds) === member ? type.embeds : memberType(type.embeds, member);
}

export function queryMethod(driver: Driver, name: string): QueryMethod | undefined {
  return own(driver.queries, name);
}

/** A method's effect on a handle of this role. Where the role is in doubt, only what holds for every role counts. */
export function methodEffect(driver: Driver, role: string, name: string): Effect | undefined {
  return (
    own(own(driver.effects, role), name) ?? own(driver.effects.any, name) ?? (queryMethod(driver, name) && 'query')
  );
}

/** The method that has an effect on a handle of this role. A wrapper's own is listed after the one that it inherits. */
export function methodWith(driver: Driver, role: string, effect: Effect): string | undefined {
  return Object.entries({ ...own(driver.effects, role), ...driver.effects.any }).findLast(
    ([, has]) => has === effect,
  )?.[0];
}

const FUNCTIONS = new Map(DRIVERS.flatMap(({ functions = {} }) => Object.entries(functions)));

export function functionEffect(name: string): { effect: Effect; handle: number } | undefined {
  return FUNCTIONS.get(name);
}

function namesWithEffects({ effects, queries }: Driver): string[] {
  return [...Object.values(effects), queries].flatMap(Object.keys);
}

const EFFECT_NAMES = new Map(DRIVERS.map((driver) => [driver, new Set(namesWithEffects(driver))]));
const ANY_EFFECT_NAME = new Set([...DRIVERS.flatMap(namesWithEffects), ...[...FUNCTIONS.keys()].map(bareName)]);

/** Whether any library has a method or function of this name. It spares resolving the others. */
export function mayHaveEffect(name: string): boolean {
  return ANY_EFFECT_NAME.has(name);
}

/** Whether the table knows this field or method of a library's type. */
export function hasMember(owner: string, member: string): boolean {
  const driver = TYPES.get(owner)?.driver;
  if (!driver) return false;
  return (
    memberType(owner, member) !== undefined || EFFECT_NAMES.get(driver)?.has(member) || member === 'SetMaxOpenConns'
  );
}

/** How any driver's method of this name takes SQL at this position, for a receiver of unknown type. */
export function likelyQueryMethod(name: string, sqlPosition: number): QueryMethod | undefined {
  return DRIVERS.map((driver) => queryMethod(driver, name)).find((method) => method?.sql === sqlPosition);
}
