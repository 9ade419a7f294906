interface Table<K, V> {
  has(key: K): boolean;
  get(key: K): V | undefined;
  set(key: K, value: V): unknown;
}

export function cached<K, V>(table: Table<K, V>, key: K, compute: () => NoInfer<V>): V {
  const known = table.get(key);
  if (known !== undefined || table.has(key)) return known as V;
  const value = compute();
  table.set(key, value);
  return value;
}

/** Adds an item to the list under a key. */
export function append<K, T>(lists: Map<K, T[]>, key: K, item: T): void {
  const list = lists.get(key);
  // Most lists keep one item, and pushing to an empty array would make room for seventeen.
  if (list) list.push(item);
  else lists.set(key, [item]);
}

export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) append(groups, keyOf(item), item);
  return groups;
}

export function unique<T>(items: Iterable<T>): T[] {
  return [...new Set(items)];
}

export function uniqueBy<T>(items: Iterable<T>, keyOf: (item: T) => unknown): T[] {
  return [...groupBy(items, keyOf).values()].map((group) => group[0] as T);
}

export function isDefined<T>(value: T | undefined): value is T {
  return value !== undefined;
}

/** Orders by code unit, so that output does not depend on the locale. */
export function compare(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}

/** The index of the last item whose position is at most `position`, or -1. Items are in order. */
export function floorIndex<T>(items: readonly T[], position: number, positionOf: (item: T) => number): number {
  let low = -1;
  let high = items.length - 1;
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (positionOf(items[middle] as T) <= position) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** The starts, and all that `next` leads to from them. */
export function reachable<T>(starts: Iterable<T>, next: (item: T) => Iterable<T>): Set<T> {
  const found = new Set(starts);
  for (const item of found) for (const other of next(item)) found.add(other);
  return found;
}
