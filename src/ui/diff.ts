import { basename } from 'node:path';
import type { ChangedFile } from '../engine/report.ts';
import { REGISTRY_FILE } from '../keys/registry.ts';
import type { FileChange } from '../rewrite/compose.ts';
import { compare, groupBy } from '../text/collections.ts';
import { hunkHeader, hunksOf } from '../text/diff.ts';
import { type Colors, count, printable } from './terminal.ts';

function paint(line: string, colors: Colors): string {
  const text = printable(line.replace(/\r?\n?$/, ''));
  if (line.startsWith('@@')) return colors.cyan(text);
  if (/^(?:---|\+\+\+) (?:"?[ab]\/|\/dev\/null)/.test(line)) return colors.bold(text);
  return line.startsWith('+') ? colors.green(text) : line.startsWith('-') ? colors.red(text) : text;
}

/** A patch for the eye. Only the unpainted one is for `git apply`. */
export function paintPatch(patch: string, colors: Colors): string {
  return patch.replace(/[^\n]*\n/g, (line) => `${paint(line, colors)}\n`);
}

/** The user's files as diffs. The generated files are the same for everyone, and are only named. */
export function previewText(changes: readonly FileChange[], show: (path: string) => string, colors: Colors): string {
  const own = changes.filter(({ isSupport }) => !isSupport);
  const isBoilerplate = ({ before, after }: FileChange): boolean =>
    before === undefined && !/^const /m.test(after ?? '');
  const rank = ({ path }: FileChange): number =>
    basename(path) === REGISTRY_FILE ? 2 : Number(path.endsWith('_test.go'));
  const diffs = own
    .filter((change) => !isBoilerplate(change))
    .sort((a, b) => rank(a) - rank(b) || compare(a.path, b.path))
    .flatMap(({ path, before, after }) => [
      colors.bold(printable(show(path)) + (before === undefined ? ' (new)' : after === undefined ? ' (deleted)' : '')),
      ...hunksOf(before ?? '', after ?? '').flatMap((hunk) =>
        [hunkHeader(hunk), ...hunk.lines.map(({ mark, text }) => mark + text)].map((line) => paint(line, colors)),
      ),
    ]);
  const generated = changes.filter((change) => change.isSupport || isBoilerplate(change));
  const dir = printable(show(generated[0]?.path ?? '').replace(/[^/]*$/, ''));
  const deleted = generated.filter(({ after }) => after === undefined).length;
  const also = Object.entries({ writes: generated.length - deleted, deletes: deleted }).flatMap(([verb, n]) =>
    n > 0 ? [colors.dim(`Also ${verb} ${count(n, 'generated file')} in ${dir}`)] : [],
  );
  return [...diffs, ...also].join('\n');
}

export function isGenerated({ part }: ChangedFile): boolean {
  return part === 'keys' || part === 'locks';
}

/** Such as `2 files, +10 -3`. */
export function sizeOf(files: readonly ChangedFile[]): string {
  const sum = (side: 'added' | 'removed'): number => files.reduce((total, file) => total + file[side], 0);
  return `${count(files.length, 'file')}, +${sum('added')} -${sum('removed')}`;
}

/** One line for each changed file, then the totals for the user's files and the generated ones. */
export function statText(changed: readonly ChangedFile[], colors: Colors): string {
  const rows = changed.map(({ file, created, deleted, added, removed }) => {
    const counts = `${colors.green(`+${added}`.padStart(6))} ${colors.red(`-${removed}`.padStart(5))}`;
    return `${counts}  ${printable(file)}${created ? ' (new)' : deleted ? ' (deleted)' : ''}\n`;
  });
  const totals = [...groupBy(changed, (file) => (isGenerated(file) ? 'Generated' : 'Yours'))].map(
    ([whose, files]) => `${whose}: ${sizeOf(files)}.`,
  );
  return changed.length > 0 ? `${rows.join('')}${totals.join(' ')}\n\n` : '';
}
