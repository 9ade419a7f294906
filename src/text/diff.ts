import { diffArrays } from 'diff';

export interface DiffLine {
  readonly mark: ' ' | '-' | '+';
  /** With its line ending, if it has one. */
  readonly text: string;
}

export interface Hunk {
  readonly oldStart: number;
  readonly newStart: number;
  readonly lines: readonly DiffLine[];
}

/** Past this many differing lines, a stretch is shown as replaced whole. Myers' search is quadratic in them. */
const MAX_DISTANCE = 1000;

function splitLines(text: string): string[] {
  return text.match(/[^\n]*\n|[^\n]+/g) ?? [];
}

function marked(mark: DiffLine['mark'], lines: readonly string[]): DiffLine[] {
  return lines.map((text) => ({ mark, text }));
}

function diffStretch(before: string[], after: string[]): DiffLine[] {
  if (before.length === after.length && before.every((line, i) => line === after[i])) return marked(' ', before);
  const parts = before.length > 0 ? diffArrays(before, after, { maxEditLength: MAX_DISTANCE }) : undefined;
  if (!parts) return [...marked('-', before), ...marked('+', after)];
  return parts.flatMap(({ added, removed, value }) => marked(added ? '+' : removed ? '-' : ' ', value));
}

/** Compares function by function, so that a file with many changes takes linear time. */
function diffLines(before: string[], after: string[]): DiffLine[] {
  const anchors = new Map(
    after.flatMap((line, index) => (line.startsWith('func ') ? [[line, index] as const] : [])).reverse(),
  );
  const stretches: DiffLine[][] = [];
  let [from, to] = [0, 0];
  for (const [index, line] of before.entries()) {
    const match = anchors.get(line);
    if (match === undefined || match <= to) continue;
    stretches.push(diffStretch(before.slice(from, index), after.slice(to, match)));
    [from, to] = [index, match];
  }
  return [...stretches, diffStretch(before.slice(from), after.slice(to))].flat();
}

export function hunksOf(before: string, after: string, context = 3): Hunk[] {
  const lines = diffLines(splitLines(before), splitLines(after));
  const hunks: { oldStart: number; newStart: number; from: number; to: number }[] = [];
  let [oldLine, newLine] = [1, 1];
  for (const [index, { mark }] of lines.entries()) {
    const last = hunks.at(-1);
    const lead = Math.min(context, index);
    if (mark !== ' ' && last && index - context <= last.to) last.to = index + 1 + context;
    else if (mark !== ' ')
      hunks.push({ oldStart: oldLine - lead, newStart: newLine - lead, from: index - lead, to: index + 1 + context });
    if (mark !== '+') oldLine++;
    if (mark !== '-') newLine++;
  }
  return hunks.map(({ oldStart, newStart, from, to }) => ({ oldStart, newStart, lines: lines.slice(from, to) }));
}

export function hunkHeader({ oldStart, newStart, lines }: Hunk): string {
  const side = (start: number, other: DiffLine['mark']): string => {
    const count = lines.filter(({ mark }) => mark !== other).length;
    return `${count === 0 ? start - 1 : start},${count}`;
  };
  return `@@ -${side(oldStart, '+')} +${side(newStart, '-')} @@`;
}

/** A path as git writes it in a header: quoted if it has odd characters, and ended by a tab if it has spaces. */
function headerPath(path: string): string {
  const escaped = path.replace(/["\\\p{C}]/gu, (char) =>
    [...Buffer.from(char)].map((byte) => `\\${byte.toString(8).padStart(3, '0')}`).join(''),
  );
  return escaped !== path ? `"${escaped}"` : path.includes(' ') ? `${path}\t` : path;
}

/** Without a `diff --git` line, git reads the paths relative to the folder that it is run in. */
export function unifiedDiff(path: string, before: string | undefined, after: string | undefined): string {
  const body = hunksOf(before ?? '', after ?? '').map((hunk) => {
    const lines = hunk.lines.map(
      ({ mark, text }) => mark + (text.endsWith('\n') ? text : `${text}\n\\ No newline at end of file\n`),
    );
    return `${hunkHeader(hunk)}\n${lines.join('')}`;
  });
  const name = (side: string, text: string | undefined): string =>
    text === undefined ? '/dev/null' : headerPath(`${side}/${path}`);
  return `--- ${name('a', before)}\n+++ ${name('b', after)}\n${body.join('')}`;
}
