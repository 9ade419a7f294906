import type { Node as SqlNode } from 'libpg-query';

type KindOf<N> = N extends unknown ? keyof N : never;
type Kind = KindOf<SqlNode>;
type Fields<K extends Kind> = Extract<SqlNode, Record<K, unknown>>[K];

/** The nodes of one kind in a parse tree or a part of it, outermost first. */
export function nodesIn<K extends Kind>(tree: unknown, kind: K): Fields<K>[] {
  const found: Fields<K>[] = [];
  const queue = [tree];
  for (const value of queue) {
    if (typeof value !== 'object' || value === null) continue;
    if (kind in value) found.push((value as Record<K, Fields<K>>)[kind]);
    for (const child of Object.values(value)) queue.push(child);
  }
  return found;
}

/** The parts of a qualified name, such as that of a function or a type. */
export function namesOf(parts: readonly SqlNode[] | undefined): string[] {
  return nodesIn(parts, 'String').map(({ sval = '' }) => sval);
}
