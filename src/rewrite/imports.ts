import type { GoFile, Import } from '../go/file.ts';
import { leadingStart, nextLineStart, startsLine } from '../go/layout.ts';
import { quote } from '../go/literals.ts';
import type { Node } from '../go/node.ts';
import { importName } from '../resolve/packages.ts';
import type { Program } from '../resolve/program.ts';
import { compare, uniqueBy } from '../text/collections.ts';
import type { Edit } from '../text/edits.ts';
import type { Imported } from './fix.ts';

function spell({ name, path, support }: Imported): string {
  const isObvious = path.replace(/\/v\d+$/, '').endsWith(`/${name}`) && (!support || name === 'argus');
  return isObvious ? quote(path) : `${name} ${quote(path)}`;
}

function sharedSegments(a: string, b: string): number {
  const theirs = b.split('/');
  const differs = a.split('/').findIndex((segment, i) => segment !== theirs[i]);
  return differs < 0 ? theirs.length : differs;
}

/** Runs of imports between blank lines. */
function groupsOf(specs: readonly Import[]): Import[][] {
  const groups: Import[][] = [];
  for (const [i, found] of specs.entries()) {
    const gap = found.spec.file.text.slice(specs[i - 1]?.spec.end ?? 0, found.spec.start);
    if (i === 0 || /\n\s*\n/.test(gap)) groups.push([]);
    groups.at(-1)?.push(found);
  }
  return groups;
}

/** The group that goimports would put a path in: the one most like it, and never the standard library's. */
function groupFor(groups: readonly Import[][], path: string): Import[] | undefined {
  const likeness = (group: readonly Import[]): number =>
    Math.max(...group.map((other) => sharedSegments(path, other.path) + (/^[^/]*\./.test(other.path) ? 0.5 : 0)));
  return groups
    .filter((group) => likeness(group) > 0)
    .reduce<Import[] | undefined>(
      (best, group) => (best && likeness(best) > likeness(group) ? best : group),
      undefined,
    );
}

/** Adds imports, leaving every other byte as it is. `isRemoved` tells which lines other edits delete. */
export function importEdits(
  program: Program,
  file: GoFile,
  wanted: readonly Imported[],
  isRemoved: (node: Node) => boolean,
): Edit[] {
  const missing = uniqueBy(wanted, spell)
    .filter(
      ({ name, path }) =>
        !file.imports.some((present) => present.path === path && importName(program, present) === name),
    )
    .sort((a, b) => compare(a.path, b.path) || compare(a.name, b.name));
  if (missing.length === 0) return [];
  const at = (start: number, text: string): Edit => ({ start, end: start, text });
  const lines = (imports: readonly Imported[]): string => imports.map((each) => `\t${spell(each)}\n`).join('');

  const heads = file.declarations
    .filter(({ keyword }) => keyword === 'import' || keyword === 'package')
    .flatMap(({ root }) => root ?? []);
  const isOpenBlock = (node: Node): boolean =>
    node.text.endsWith(')') &&
    startsLine(file, node.end - 1) &&
    !isRemoved(node) &&
    node.children.every((spec) => startsLine(file, spec.start) && spec.text !== '"C"');
  const block = heads.find(isOpenBlock);
  if (!block) {
    const last = heads.findLast((node) => !isRemoved(node)) as Node;
    const declaration =
      missing.length === 1 ? `import ${spell(missing[0] as Imported)}\n` : `import (\n${lines(missing)})\n`;
    const next = file.declarations.find(({ start }) => start >= last.end);
    const below = nextLineStart(file, last.end - 1);
    const sharesLine = (next && next.start < below) || file.commentsIn({ start: below - 1, end: below }).length > 0;
    return [sharesLine ? at(last.end, `\n${declaration.trimEnd()}`) : at(below, `\n${declaration}`)];
  }

  const groups = groupsOf(file.imports.filter(({ spec }) => spec.parent === block && !isRemoved(spec)));
  const homeless = missing.filter(({ path }) => !groupFor(groups, path));
  const placed = missing.flatMap((each) => {
    const group = groupFor(groups, each.path);
    const follower = group?.find(({ path, alias = '' }) => (compare(path, each.path) || compare(alias, each.name)) > 0);
    return group
      ? [
          at(
            follower ? leadingStart(follower.spec) : nextLineStart(file, (group.at(-1) as Import).spec.end),
            lines([each]),
          ),
        ]
      : [];
  });
  const closing = file.lines.start(file.lines.lineAt(block.end - 1));
  return homeless.length > 0 ? [...placed, at(closing, (groups.length > 0 ? '\n' : '') + lines(homeless))] : placed;
}
