import type { GoFile } from '../go/file.ts';
import { leadingStart } from '../go/layout.ts';
import { quote } from '../go/literals.ts';
import type { Node } from '../go/node.ts';
import { compare, uniqueBy } from '../text/collections.ts';
import type { Edit } from '../text/edits.ts';
import { type KeyName, type Registry, spellName } from './registry.ts';

/** A line that a fix needs in the registry. `key` orders the lines of a kind and tells them apart. */
export interface Entry {
  readonly kind: 'constant' | 'pin';
  readonly key: string;
  readonly line: string;
}

export function stringConstant(name: string, value: string): Entry {
  return { kind: 'constant', key: name, line: `const ${name} = ${quote(value)}` };
}

export function int32Constant(name: string, value: bigint): Entry {
  return { kind: 'constant', key: name, line: `const ${name} int32 = ${value}` };
}

export function pinEntry(name: KeyName, constants: readonly string[], value: bigint): Entry {
  return { kind: 'pin', key: spellName(name), line: `{${constants.join(', ')}, ${value}},` };
}

/** The registry's constants that stand on lines of their own. */
export function constantsIn(file: GoFile): { key: string; node: Node }[] {
  return file.declarations.flatMap(({ keyword, names: [key], root: node }) =>
    keyword === 'const' && key && node ? [{ key, node }] : [],
  );
}

/** Puts each entry before the first line that sorts after it. One line each, unaligned, merges well in git. */
function insertions(
  entries: readonly Entry[],
  existing: readonly { key: string; node: Node }[],
  end: number,
  indent: string,
): Edit[] {
  let next = 0;
  return entries.map(({ key, line }) => {
    while (next < existing.length && compare(existing[next]?.key as string, key) < 0) next++;
    const follower = existing[next]?.node;
    const start = follower ? leadingStart(follower) : end;
    return { start, end: start, text: `${indent}${line}\n` };
  });
}

/** The edits that add entries to a registry whose list of pins is intact. */
export function addEntries({ file, list, pins }: Registry, entries: readonly Entry[]): Edit[] {
  const braces = list as Node;
  const sorted = (kind: Entry['kind']): Entry[] =>
    uniqueBy(
      entries.filter((entry) => entry.kind === kind),
      ({ key }) => key,
    ).sort((a, b) => compare(a.key, b.key));
  const at = (start: number, text: string): Edit => ({ start, end: start, text });
  const lineAfter = (offset: number): number => file.lines.start(file.lines.lineAt(offset) + 1);

  const constants = constantsIn(file);
  const last = constants.at(-1)?.node;
  const end = last ? lineAfter(last.end) : leadingStart(braces.declaration.root as Node);
  const declared = insertions(sorted('constant'), constants, end, '');
  if (!last && declared.length > 0) declared.push(at(end, '\n'));

  const added = sorted('pin');
  const closing = file.lines.lineAt(braces.end - 1);
  if (added.length === 0) return declared;
  if (file.lines.content(closing).trim().startsWith('}')) {
    const listed = [...pins].map(([key, { node }]) => ({ key, node })).sort((a, b) => a.node.start - b.node.start);
    return [...declared, ...insertions(added, listed, file.lines.start(closing), '\t')];
  }
  const lines = added.map(({ line }) => `\t${line}\n`).join('');
  const rest =
    braces.children.length > 0 ? [at(braces.start + 1, '\t'), at(braces.children.at(-1)?.end as number, ',\n')] : [];
  return [...declared, at(braces.start + 1, `\n${lines}`), ...rest];
}
