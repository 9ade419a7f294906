import { basename, join } from 'node:path';
import { GoFile } from '../go/file.ts';
import { addEntries, type Entry } from '../keys/entries.ts';
import { REGISTRY_FILE, type Registry, readRegistry, registryIn } from '../keys/registry.ts';
import type { Program } from '../resolve/program.ts';
import { draftOf, generate, headerFor } from '../support/generate.ts';
import { type Home, KEY_FILES } from '../support/support.ts';
import { needsOf, surveyOf, usesIn } from '../support/usage.ts';
import { readAsset } from '../text/assets.ts';
import { compare, groupBy } from '../text/collections.ts';
import { contains, settle } from '../text/edits.ts';
import type { SourceEdit } from './fix.ts';
import { importEdits } from './imports.ts';
import { orphanEdits } from './orphans.ts';
import { render } from './render.ts';
import { writtenOut } from './sql-edits.ts';

export interface FileChange {
  readonly path: string;
  /** Undefined for a new file. */
  readonly before: string | undefined;
  /** Undefined for a file that is deleted. */
  readonly after: string | undefined;
  /** Generated as a whole, and the same for every fix. */
  readonly isSupport: boolean;
}

/** Puts one file's edits in order. Throws if two of them disagree. */
export function settleEdits(edits: readonly SourceEdit[]): SourceEdit[] {
  const inPlace = edits.filter(({ sql }) => !sql);
  const combined = [
    ...groupBy(
      edits.filter(({ sql }) => sql),
      ({ start }) => start,
    ).values(),
  ].map((same): SourceEdit => {
    const first = same[0] as SourceEdit;
    return {
      ...first,
      text: writtenOut(
        first.sql?.value ?? '',
        same.flatMap(({ sql }) => sql?.edits ?? []),
      ),
    };
  });
  return settle([...inPlace, ...combined]);
}

function registryChange(
  program: Program,
  home: Home,
  entries: readonly Entry[],
  edits: readonly SourceEdit[],
): FileChange[] {
  const existing = registryIn(program, home.dir);
  const fresh = (): GoFile =>
    new GoFile(join(home.dir, REGISTRY_FILE), headerFor(program, home) + readAsset(`runtime/${REGISTRY_FILE}`));
  const registry = existing ?? (readRegistry(program, fresh()) as Registry);
  const after = render(registry.file, [...edits, ...addEntries(registry, entries)]);
  const before = existing?.file.text;
  return after === before ? [] : [{ path: registry.file.path, before, after, isSupport: false }];
}

function programAfter(program: Program, edited: readonly FileChange[]): Program {
  return program.with(new Map(edited.map(({ path, after }) => [path, after ?? null])));
}

/** The generated package that the module's code needs once some of its files have changed. */
export function packageChanges(
  program: Program,
  home: Home,
  edited: readonly FileChange[],
  { entries = [], edits = [], names = [] }: PackageExtras = {},
  after = programAfter(program, edited),
): FileChange[] {
  const { users, hidesLimit } = surveyOf(program, home);
  const uses = [
    ...users.flatMap((file) => (after.file(file.path).text !== file.text ? [] : usesIn(program, home, file))),
    ...edited.flatMap((change) =>
      change.after?.includes(home.importPath) ? usesIn(after, home, after.file(change.path)) : [],
    ),
  ];
  const found = needsOf(uses);
  const needs = {
    ...found,
    varying: hidesLimit ? found.names : found.varying,
    names: [...found.names, ...names, ...(entries.length > 0 ? ['LockKey'] : [])],
  };
  const hasKeys = draftOf(program, home, needs).files.has(KEY_FILES[0] as string);
  return [
    ...(hasKeys ? registryChange(program, home, entries, edits) : []),
    ...generate(program, home, needs).map((change) => ({ ...change, isSupport: true })),
  ];
}

interface PackageExtras {
  /** New lines for the registry, and other edits of it. */
  readonly entries?: readonly Entry[];
  readonly edits?: readonly SourceEdit[];
  /** Names to write although no code uses them. */
  readonly names?: readonly string[];
}

/**
 * The files that a set of edits leads to, with imports, orphans and the generated package seen to.
 * They come in an order that is safe to write: nothing before what it refers to. `only` limits
 * which of the user's files are worked out. An edit that changes nothing only asks for what it uses.
 */
export function compose(
  program: Program,
  edits: readonly SourceEdit[],
  only?: (file: GoFile) => boolean,
): FileChange[] {
  const isEmpty = ({ start, end, text, sql }: SourceEdit): boolean => start === end && text === '' && !sql;
  const real = edits.filter((edit) => !isEmpty(edit));
  const settled = [...groupBy(real, ({ file }) => file).values()].flatMap(settleEdits);
  const byFile = groupBy([...settled, ...orphanEdits(program, settled)], ({ file }) => file);

  const needs = groupBy(
    [...settled, ...edits.filter(isEmpty)].flatMap(({ uses = [] }) => uses.flatMap(({ support }) => support ?? [])),
    ({ home }) => home,
  );
  const extras = [...needs].map(([home, needed]) => {
    const entries = needed.flatMap((need) => need.entries ?? []);
    const registry = entries.length > 0 ? registryIn(program, home.dir)?.file : undefined;
    const direct = registry && byFile.get(registry);
    if (registry) byFile.delete(registry);
    return { home, entries, edits: direct };
  });

  const edited = [...byFile]
    .filter(([file]) => only?.(file) ?? true)
    .map(([file, own]): FileChange => {
      const imports = importEdits(
        program,
        file,
        own.flatMap(({ uses = [] }) => uses),
        (node) => own.some((edit) => contains(edit, node)),
      );
      const before = program.scan.workspace.has(file.dir, basename(file.path)) ? file.text : undefined;
      return { path: file.path, before, after: render(file, [...imports, ...own]), isSupport: false };
    });
  const after = extras.length > 0 ? programAfter(program, edited) : program;
  const generated = extras.flatMap((extra) => packageChanges(program, extra.home, edited, extra, after));
  // A registry that only loses lines goes after the code that stops using them.
  const isRegistry = ({ path }: FileChange): number => Number(basename(path) === REGISTRY_FILE);
  return [...generated, ...edited.sort((a, b) => isRegistry(a) - isRegistry(b) || compare(a.path, b.path))];
}
