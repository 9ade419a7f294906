import type { FileChange } from '../rewrite/compose.ts';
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
  const isBoilerplate = ({ before, after }: FileChange): boolean => before === undefined && !/^const /m.test(after);
  const diffs = own
    .filter((change) => !isBoilerplate(change))
    .reverse()
    .flatMap(({ path, before, after }) => [
      colors.bold(printable(show(path)) + (before === undefined ? ' (new)' : '')),
      ...hunksOf(before ?? '', after).flatMap((hunk) =>
        [hunkHeader(hunk), ...hunk.lines.map(({ mark, text }) => mark + text)].map((line) => paint(line, colors)),
      ),
    ]);
  const generated = changes.filter((change) => change.isSupport || isBoilerplate(change));
  const dir = generated[0] && show(generated[0].path).replace(/[^/]*$/, '');
  return [
    ...diffs,
    ...(dir === undefined
      ? []
      : [colors.dim(`Also writes ${count(generated.length, 'generated file')} in ${printable(dir)}`)]),
  ].join('\n');
}
