import type { GoFile } from '../go/file.ts';
import { gofmt } from '../go/gofmt.ts';
import { lineStart, nextLineStart } from '../go/layout.ts';
import { recent } from '../sql/cache.ts';
import { floorIndex } from '../text/collections.ts';
import { applyEdits, type Edit, type Range, settle } from '../text/edits.ts';

type LineEdit = Edit & { readonly wholeLines?: true };

/** Joins deletions of neighbouring lines, and takes a blank line with them where two would meet or one would open a block. */
function closeGaps(file: GoFile, edits: readonly LineEdit[]): Edit[] {
  const joined: LineEdit[] = [];
  for (const edit of edits) {
    const last = joined.at(-1);
    if (edit.wholeLines && last?.wholeLines && last.end === edit.start)
      joined[joined.length - 1] = { ...last, end: edit.end };
    else joined.push(edit);
  }
  return joined.map((edit, i) => {
    if (!edit.wholeLines) return edit;
    const [previous, next] = [joined[i - 1], joined[i + 1]];
    const above = lineStart(file, edit.start - 1);
    const lineAbove = file.text.slice(above, edit.start).trim();
    const below = { start: edit.end, end: nextLineStart(file, edit.end) };
    const lineBelow = file.text.slice(below.start, below.end).trim();
    const opensBlock = /[{(]$/.test(lineAbove) && file.commentsIn({ start: above, end: edit.start }).length === 0;
    if (opensBlock && lineBelow === '' && previous?.end !== edit.start && (next?.start ?? below.end) >= below.end)
      return { ...edit, end: below.end };
    // What is inserted below may be the end of a block.
    const follower = next?.start === edit.end ? next.text.trim() || lineBelow : lineBelow;
    const isSpare = lineAbove === '' && (previous?.end ?? 0) <= above && /^(?:[})]|$)/.test(follower);
    return isSpare ? { ...edit, start: above } : edit;
  });
}

/** The declarations around an offset that no blank line separates, which gofmt aligns together. */
function paragraphAt(file: GoFile, offset: number): Range | undefined {
  const { declarations, text } = file;
  const touches = (i: number): boolean => {
    const [above, below] = [declarations[i], declarations[i + 1]];
    return above !== undefined && below !== undefined && !/\n\s*\n/.test(text.slice(above.end, below.start));
  };
  let first = floorIndex(declarations, offset, ({ start }) => start);
  let last = first;
  if (first < 0) return undefined;
  while (touches(first - 1)) first--;
  while (touches(last)) last++;
  const range = {
    start: lineStart(file, declarations[first]?.start as number),
    end: nextLineStart(file, (declarations[last]?.end as number) - 1),
  };
  return first > 0 && offset < range.end ? range : undefined;
}

const PRELUDE = 'package p\n\n';
const formatted = recent(gofmt);

/**
 * Edits are written to be clean, but a longer or shorter line can change how gofmt aligns its
 * neighbours. Code that was not gofmt-ed before is left as the edits make it.
 */
function polish(before: string, after: string): string {
  const source = (text: string): string => `${PRELUDE}${text.replaceAll('\r\n', '\n').trimEnd()}\n`;
  const result = after.trim() === '' ? undefined : formatted(source(after));
  if (result === undefined || result === source(after) || formatted(source(before)) !== source(before)) return after;
  const endings = after.match(/\r?\n/g) ?? [];
  let line = 0;
  return (
    result.slice(PRELUDE.length, -1).replace(/\n/g, () => endings[line++] ?? endings[0] ?? '\n') +
    after.slice(after.trimEnd().length)
  );
}

/** A file's text with edits applied. New lines end as their neighbours do. */
export function render(file: GoFile, unsettled: readonly LineEdit[]): string {
  const edits = closeGaps(file, settle(unsettled)).map((edit) => ({
    ...edit,
    text: edit.text.replace(/\r?\n/g, file.lines.endingAt(edit.start)),
  }));
  const pieces: Edit[] = [];
  for (let i = 0; i < edits.length; ) {
    const edit = edits[i] as Edit;
    const paragraph = paragraphAt(file, edit.start);
    let next = i;
    while (
      paragraph &&
      (edits[next]?.end ?? Number.POSITIVE_INFINITY) <= paragraph.end &&
      (edits[next] as Edit).start < paragraph.end
    )
      next++;
    const isWhole =
      paragraph &&
      next > i &&
      paragraph.start >= (pieces.at(-1)?.end ?? 0) &&
      (edits[next]?.start ?? paragraph.end) >= paragraph.end;
    if (isWhole) {
      const text = polish(
        file.text.slice(paragraph.start, paragraph.end),
        applyEdits(file.text, edits.slice(i, next), paragraph),
      );
      pieces.push({ ...paragraph, text });
    } else pieces.push(edit);
    i = isWhole ? next : i + 1;
  }
  return applyEdits(file.text, pieces);
}
