import { basename, join } from 'node:path';
import { GoFile } from '../go/file.ts';
import { addEntries, type Entry } from '../keys/entries.ts';
import { REGISTRY_FILE, type Registry, readRegistry, registryIn } from '../keys/registry.ts';
import type { Program } from '../resolve/program.ts';
import { type Home, supportSource, writeRank } from '../support/support.ts';
import { compare, groupBy, unique } from '../text/collections.ts';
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
  readonly after: string;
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

function supportChanges(program: Program, home: Home, names: readonly string[]): FileChange[] {
  // Files of an earlier release are brought up to date together.
  const present = program.filesIn(home.dir).filter(({ isSupport }) => isSupport);
  return unique([...names, ...present.map(({ path }) => basename(path))]).flatMap((name) => {
    const path = join(home.dir, name);
    const before = present.find((file) => file.path === path)?.text;
    const after = supportSource(home, name);
    return after === undefined || before?.replaceAll('\r\n', '\n') === after
      ? []
      : [{ path, before, after, isSupport: true }];
  });
}

function registryChange(
  program: Program,
  home: Home,
  entries: readonly Entry[],
  edits: readonly SourceEdit[],
): FileChange[] {
  const path = join(home.dir, REGISTRY_FILE);
  const existing = registryIn(program, home.dir);
  const registry =
    existing ?? (readRegistry(program, new GoFile(path, supportSource(home, REGISTRY_FILE) as string)) as Registry);
  const after = render(registry.file, [...edits, ...addEntries(registry, entries)]);
  return after === existing?.file.text ? [] : [{ path, before: existing?.file.text, after, isSupport: false }];
}

/**
 * The files that a set of edits leads to, with imports, orphans and the generated package seen to.
 * They come in an order that is safe to write: nothing before what it refers to. `only` limits
 * which of the user's files are worked out.
 */
export function compose(
  program: Program,
  edits: readonly SourceEdit[],
  only?: (file: GoFile) => boolean,
): FileChange[] {
  const settled = [...groupBy(edits, ({ file }) => file).values()].flatMap(settleEdits);
  const byFile = groupBy([...settled, ...orphanEdits(program, settled)], ({ file }) => file);

  const needs = groupBy(
    settled.flatMap(({ uses = [] }) => uses.flatMap(({ support }) => support ?? [])),
    ({ home }) => home,
  );
  const generated = [...needs].flatMap(([home, needed]) => {
    const entries = needed.flatMap((need) => need.entries ?? []);
    const registry = registryIn(program, home.dir)?.file;
    const direct = (registry && entries.length > 0 && byFile.get(registry)) || [];
    if (registry && entries.length > 0) byFile.delete(registry);
    const changes = [
      ...registryChange(program, home, entries, direct),
      ...supportChanges(program, home, unique(needed.flatMap(({ files }) => files))),
    ];
    return changes.sort((a, b) => writeRank(basename(a.path)) - writeRank(basename(b.path)));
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
      return { path: file.path, before: file.text, after: render(file, [...imports, ...own]), isSupport: false };
    });
  // A registry that only loses lines goes after the code that stops using them.
  const isRegistry = ({ path }: FileChange): number => Number(basename(path) === REGISTRY_FILE);
  return [...generated, ...edited.sort((a, b) => isRegistry(a) - isRegistry(b) || compare(a.path, b.path))];
}
