import type { QueryMethod } from './driver.ts';

/** A method and its `…Context` twin, which takes a context first. */
export function withContextTwin(
  name: string,
  method: QueryMethod,
  twin = `${name}Context`,
): Record<string, QueryMethod> {
  const into = method.into === undefined ? {} : { into: method.into + 1 };
  return { [name]: method, [twin]: { ...method, ...into, sql: method.sql + 1 } };
}

/** The same value under each of the names. */
export function each<const T>(value: T, ...names: string[]): Record<string, T> {
  return Object.fromEntries(names.map((name) => [name, value]));
}
