import type { Range } from '../text/edits.ts';
import type { GoFile } from './file.ts';
import type { Node } from './node.ts';

export function lineStart(file: GoFile, offset: number): number {
  return file.lines.start(file.lines.lineAt(offset));
}

export function nextLineStart(file: GoFile, offset: number): number {
  return file.lines.start(file.lines.lineAt(offset) + 1);
}

export function startsLine(file: GoFile, offset: number): boolean {
  return file.text.slice(lineStart(file, offset), offset).trim() === '';
}

/** Whether nothing else, not even a comment, shares the node's lines. */
export function standsAlone({ file, start, end }: Node): boolean {
  return startsLine(file, start) && /^[\s;]*$/.test(file.text.slice(end, nextLineStart(file, end - 1)));
}

/** The start of the node's line, or of the comment lines directly above it, which belong to it. */
export function leadingStart({ file, start }: Node): number {
  for (let top = lineStart(file, start); ; ) {
    const above = top > 1 ? file.commentsIn({ start: lineStart(file, top - 1), end: top }).at(-1) : undefined;
    if (!above || above.end > top || !startsLine(file, above.start) || file.text.slice(above.end, top).trim() !== '')
      return top;
    top = lineStart(file, above.start);
  }
}

/** The comments above, inside and after a node. */
export function commentsOn(node: Node): readonly Range[] {
  return node.file.commentsIn({ start: leadingStart(node), end: nextLineStart(node.file, node.end - 1) });
}
