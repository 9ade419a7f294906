import type { GoFile } from '../go/file.ts';
import { leadingStart, nextLineStart } from '../go/layout.ts';
import { quote } from '../go/literals.ts';
import type { Node } from '../go/node.ts';
import { compare, uniqueBy } from '../text/collections.ts';
import type { Edit } from '../text/edits.ts';
import { type KeyName, type Registry, spellName } from './registry.ts';

/** What a fix needs in the registry. `key` orders the entries of a kind and tells them apart. */
export interface Entry {
  readonly kind: 'constant' | 'pin';
  readonly key: string;
  /** Its line, after the comment above it if it has one. */
  readonly line: string;
}

/** Linters ask for a comment on each exported constant: `meaning` ends the sentence that starts with its name. */
export function constantEntry(name: string, value: string | bigint, meaning: string): Entry {
  const declared = typeof value === 'string' ? `= ${quote(value)}` : `int32 = ${value}`;
  return { kind: 'constant', key: name, line: `// ${name} ${meaning}.\nconst ${name} ${declared}` };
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

/** The first of the existing entries that sorts after each new one. Sorted entries, each on its own lines, merge well in git. */
function followersOf(
  entries: readonly Entry[],
  existing: readonly { key: string; node: Node }[],
): (Node | undefined)[] {
  let next = 0;
  return entries.map(({ key }) => {
    while (next < existing.length && compare(existing[next]?.key as string, key) < 0) next++;
    return existing[next]?.node;
  });
}

function at(start: number, text: string): Edit {
  return { start, end: start, text };
}

/** Each constant stands between blank lines, as gofmt wants of a declaration with a comment. */
function addConstants(file: GoFile, entries: readonly Entry[], pins: Node): Edit[] {
  const constants = constantsIn(file);
  const last = constants.at(-1)?.node;
  const followers = followersOf(entries, constants);
  return entries.map(({ line }, i) => {
    const follower = followers[i];
    if (!follower && last) return at(nextLineStart(file, last.end - 1), `\n${line}\n`);
    const start = leadingStart(follower ?? pins);
    const isSetOff = followers[i - 1] === follower || file.lines.content(file.lines.lineAt(start) - 1).trim() === '';
    return at(start, `${isSetOff ? '' : '\n'}${line}\n\n`);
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
  const declared = addConstants(file, sorted('constant'), braces.declaration.root as Node);

  const added = sorted('pin');
  const closing = file.lines.lineAt(braces.end - 1);
  if (added.length === 0) return declared;
  if (file.lines.content(closing).trim().startsWith('}')) {
    const listed = [...pins].map(([key, { node }]) => ({ key, node })).sort((a, b) => a.node.start - b.node.start);
    const starts = followersOf(added, listed).map((node) => (node ? leadingStart(node) : file.lines.start(closing)));
    return [...declared, ...added.map(({ line }, i) => at(starts[i] as number, `\t${line}\n`))];
  }
  const lines = added.map(({ line }) => `\t${line}\n`).join('');
  const rest =
    braces.children.length > 0 ? [at(braces.start + 1, '\t'), at(braces.children.at(-1)?.end as number, ',\n')] : [];
  return [...declared, at(braces.start + 1, `\n${lines}`), ...rest];
}
