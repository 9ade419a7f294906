import type { GoFile, Import } from '../go/file.ts';
import { leadingStart, nextLineStart, startsLine } from '../go/layout.ts';
import { quote } from '../go/literals.ts';
import type { Node } from '../go/node.ts';
import type { Module } from '../project/modules.ts';
import { importName } from '../resolve/packages.ts';
import { type Program, remembered } from '../resolve/program.ts';
import { compare, groupBy, uniqueBy } from '../text/collections.ts';
import type { Edit } from '../text/edits.ts';
import type { Imported } from './fix.ts';

function spell({ name, path, support }: Imported): string {
  const isObvious = `/${path}`.replace(/\/v\d+$/, '').endsWith(`/${name}`) && (!support || name === 'argus');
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

/** Import groups come in this order unless a project shows another. */
const ORIGINS = ['standard', 'foreign', 'own'] as const;
type Origin = (typeof ORIGINS)[number];

function originOf(module: Module | undefined, path: string): Origin {
  if (module && `${path}/`.startsWith(`${module.path}/`)) return 'own';
  return path.split('/')[0]?.includes('.') ? 'foreign' : 'standard';
}

/** How many files are read to learn a project's habit. Past that, goimports' own layout is used. */
const SAMPLE = 40;

/** The order of a project's import groups. Its own packages have no place in it if they share the group of other modules. */
const habitAround = remembered<readonly Origin[], GoFile>([], (program, file) => {
  const module = program.moduleOf(file);
  const { imports, importers } = program.scan.graph;
  let read = 0;
  for (const dir of new Set([
    file.dir,
    ...[...(importers.get(file.dir) ?? [])].sort(),
    ...[...imports.keys()].sort(),
  ])) {
    if (!imports.has(dir) || program.scan.modules.containing(dir) !== module) continue;
    for (const other of program.filesIn(dir).filter(({ generated }) => !generated)) {
      if (read++ > SAMPLE) return ['standard', 'foreign'];
      const groups = groupsOf(other.imports).map((group) => group.map(({ path }) => originOf(module, path)));
      const [own, foreign] = (['own', 'foreign'] as const).map((origin) =>
        groups.findIndex((group) => group.includes(origin)),
      ) as [number, number];
      if (own < 0 || foreign < 0) continue;
      return own === foreign ? ['standard', 'foreign'] : own < foreign ? ['standard', 'own', 'foreign'] : ORIGINS;
    }
  }
  return ['standard', 'foreign'];
});

interface Arrangement {
  readonly joining: readonly { each: Imported; group: readonly Import[] }[];
  readonly founding: readonly { members: readonly Imported[]; before: readonly Import[] | undefined }[];
}

/** Where imports go among a file's groups: into the most alike of their origin, or into new ones. */
function arrange(
  program: Program,
  file: GoFile,
  groups: readonly Import[][],
  missing: readonly Imported[],
): Arrangement {
  const module = program.moduleOf(file);
  const origins = [...groups.flat(), ...missing].map(({ path }) => originOf(module, path));
  const rankOf = (path: string): number => {
    // Habits differ only in how own and foreign packages stand to each other, and learning one reads other files.
    const habit: readonly Origin[] =
      origins.includes('own') && origins.includes('foreign') ? habitAround(program, file) : ORIGINS;
    const origin = originOf(module, path);
    return habit.indexOf(habit.includes(origin) ? origin : 'foreign');
  };
  const groupFor = (path: string): Import[] | undefined => {
    const likeness = (group: readonly Import[]): number =>
      Math.max(...group.map((other) => sharedSegments(path, other.path)));
    const holding = <T>(kindOf: (path: string) => T): Import[][] =>
      groups.filter((group) => group.some((other) => kindOf(other.path) === kindOf(path)));
    const alike = holding((other) => originOf(module, other));
    return (alike.length > 0 ? alike : holding(rankOf)).toSorted((a, b) => likeness(a) - likeness(b)).at(-1);
  };
  const homeless = groupBy(
    missing.filter(({ path }) => !groupFor(path)),
    ({ path }) => rankOf(path),
  );
  return {
    joining: missing.flatMap((each) => {
      const group = groupFor(each.path);
      return group ? [{ each, group }] : [];
    }),
    founding: [...homeless]
      .sort(([a], [b]) => a - b)
      .map(([rank, members]) => ({
        members,
        before: groups.find((group) => group.every(({ path }) => rankOf(path) > rank)),
      })),
  };
}

function byPath(a: Imported, b: Imported): number {
  return compare(a.path, b.path) || compare(a.name, b.name);
}

/** The import of a declaration such as `import "fmt"`, if it has its line to itself and so can grow into a block. */
function loneImport(file: GoFile, declaration: Node): Imported | undefined {
  const { path } = file.imports.find(({ spec }) => spec.parent === declaration) ?? {};
  if (!path || path === 'C') return undefined;
  const line = file.lines.content(declaration.line);
  const name = path
    .replace(/\/v\d+$/, '')
    .split('/')
    .at(-1) as string;
  return line.trim() === `import ${quote(path)}` ? { name, path } : undefined;
}

/** Adds imports, and moves none. `isRemoved` tells which lines other edits delete. */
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
    .sort(byPath);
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
    const blockOf = (imports: readonly Imported[]): string =>
      `import (\n${arrange(program, file, [], imports)
        .founding.map(({ members }) => lines(members))
        .join('\n')})`;
    const lone = loneImport(file, last);
    if (lone) return [{ start: last.start, end: last.end, text: blockOf([lone, ...missing].sort(byPath)) }];
    const declaration = `${missing.length === 1 ? `import ${spell(missing[0] as Imported)}` : blockOf(missing)}\n`;
    const next = file.declarations.find(({ start }) => start >= last.end);
    const below = nextLineStart(file, last.end - 1);
    const sharesLine = (next && next.start < below) || file.commentsIn({ start: below - 1, end: below }).length > 0;
    return [sharesLine ? at(last.end, `\n${declaration.trimEnd()}`) : at(below, `\n${declaration}`)];
  }

  const groups = groupsOf(file.imports.filter(({ spec }) => spec.parent === block && !isRemoved(spec)));
  const { joining, founding } = arrange(program, file, groups, missing);
  const closing = file.lines.start(file.lines.lineAt(block.end - 1));
  return [
    ...founding.flatMap(({ members, before }) =>
      before?.[0] ? [at(leadingStart(before[0].spec), `${lines(members)}\n`)] : [],
    ),
    ...joining.map(({ each, group }) => {
      const follower = group.find(
        ({ path, alias = '' }) => (compare(path, each.path) || compare(alias, each.name)) > 0,
      );
      return at(
        follower ? leadingStart(follower.spec) : nextLineStart(file, (group.at(-1) as Import).spec.end),
        lines([each]),
      );
    }),
    ...founding
      .filter(({ before }) => !before)
      .map(({ members }, i) => at(closing, (groups.length + i > 0 ? '\n' : '') + lines(members))),
  ];
}
