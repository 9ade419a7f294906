import MagicString from 'magic-string';

/** Offsets count UTF-16 units of the original text. */
export interface Range {
  readonly start: number;
  readonly end: number;
}

export interface Edit extends Range {
  readonly text: string;
}

export function contains(outer: Range, inner: Range): boolean {
  return outer.start <= inner.start && inner.end <= outer.end;
}

/**
 * Puts edits in order, keeps one of identical ones, and drops those inside text that another
 * replaces. Insertions at one offset stay in the order given. Throws if two edits disagree.
 */
export function settle<T extends Edit>(edits: readonly T[]): T[] {
  const isInsertion = (edit: Edit): number => Number(edit.start === edit.end);
  const sorted = edits.toSorted((a, b) => a.start - b.start || isInsertion(b) - isInsertion(a) || b.end - a.end);
  const kept: T[] = [];
  const seen = new Set<string>();
  for (const edit of sorted) {
    const identity = `${edit.start} ${edit.end} ${edit.text}`;
    if (seen.has(identity)) continue;
    seen.add(identity);
    const last = kept.at(-1);
    if (!last || edit.start >= last.end) kept.push(edit);
    else if (edit.end > last.end || contains(edit, last)) throw new Error('two edits overlap');
  }
  return kept;
}

/** The text of `range` with settled edits applied. */
export function applyEdits(
  text: string,
  edits: readonly Edit[],
  range: Range = { start: 0, end: text.length },
): string {
  const edited = new MagicString(text.slice(range.start, range.end));
  for (const edit of edits) {
    const [start, end] = [edit.start - range.start, edit.end - range.start];
    if (start === end) edited.appendLeft(start, edit.text);
    else edited.update(start, end, edit.text);
  }
  return edited.toString();
}
