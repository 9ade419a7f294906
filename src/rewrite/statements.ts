import { leadingStart, lineStart, nextLineStart, standsAlone, startsLine } from '../go/layout.ts';
import type { Node } from '../go/node.ts';
import { enclosingStatement } from '../go/syntax.ts';
import { contains, type Range } from '../text/edits.ts';
import type { SourceEdit } from './fix.ts';

export type Extras = Pick<SourceEdit, 'uses' | 'keeps'>;

export function insertAt(near: Node, offset: number, text: string, extras: Extras = {}): SourceEdit {
  return { file: near.file, start: offset, end: offset, text, ...extras };
}

export function indentOf({ file, start }: Node): string {
  return file.lines.indentAt(start);
}

/** Statements before another, above the comments that belong to it. */
export function insertBefore(statement: Node, lines: readonly string[], extras: Extras = {}): SourceEdit {
  if (!startsLine(statement.file, statement.start)) {
    return insertAt(statement, statement.start, lines.map((line) => `${line}; `).join(''), extras);
  }
  // gofmt sets a label one level out.
  const indent = indentOf(statement) + (statement.is('labeled_statement') ? '\t' : '');
  return insertAt(statement, leadingStart(statement), lines.map((line) => `${indent}${line}\n`).join(''), extras);
}

/** A statement at the end of a block that is not empty. */
export function append(block: Node, line: string): SourceEdit {
  const last = block.children.at(-1) as Node;
  if (!startsLine(block.file, block.end - 1)) return insertAt(block, last.end, `; ${line}`);
  return insertAt(block, lineStart(block.file, block.end - 1), `${indentOf(last)}${line}\n`);
}

/** Comments in a range that is going away, set on lines of their own above `anchor`. */
function rescued(anchor: Node, range: Range, kept: readonly Node[]): SourceEdit[] {
  const { file } = anchor;
  const comments = file.commentsIn(range).filter((comment) => !kept.some((node) => contains(node, comment)));
  const lines = comments.map(({ start, end }) => `${indentOf(anchor)}${file.text.slice(start, end)}\n`);
  return lines.length > 0 ? [insertAt(anchor, lineStart(file, anchor.start), lines.join(''))] : [];
}

/** Replaces a node, or a range that starts in it. Comments inside move above the statement. */
export function replace(node: Node, text: string, extras: Extras = {}, range: Range = node): SourceEdit[] {
  const edit = { file: node.file, start: range.start, end: range.end, text, ...extras };
  return [...rescued(enclosingStatement(node) ?? node, range, extras.keeps ?? []), edit];
}

/** Deletes a statement or spec that has no comments on it. */
export function remove(node: Node): SourceEdit {
  const { file, start, end } = node;
  if (standsAlone(node))
    return { file, start: lineStart(file, start), end: nextLineStart(file, end - 1), text: '', wholeLines: true };
  return { file, start, end: end + (/^[ \t]*;[ \t]*/.exec(file.text.slice(end, end + 16))?.[0].length ?? 0), text: '' };
}

/** Indents the lines of a range one level more. Blank lines and the inside of raw strings stay. */
export function indent(within: Node, range: Range, unit: string): SourceEdit[] {
  const { lines } = within.file;
  const raw = within.find('raw_string_literal').filter(({ text }) => text.includes('\n'));
  const edits: SourceEdit[] = [];
  for (let line = lines.lineAt(range.start); lines.start(line) < range.end; line++) {
    const start = lines.start(line);
    const isInString = raw.some((literal) => literal.start < start && start < literal.end);
    if (!isInString && lines.content(line).trim() !== '') edits.push(insertAt(within, start, unit));
  }
  return edits;
}
