import type { GoFile } from '../go/file.ts';
import { commentsOn, leadingStart, lineStart, nextLineStart, standsAlone, startsLine } from '../go/layout.ts';
import type { Node } from '../go/node.ts';
import { enclosingStatement } from '../go/syntax.ts';
import { contains, type Range } from '../text/edits.ts';
import type { SourceEdit } from './fix.ts';

export type Extras = Pick<SourceEdit, 'uses' | 'keeps' | 'copies' | 'frees'>;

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

/** New text, or code of the original. */
export type Part = string | Node;

/** Replaces a node. Parts of it that come in their own order stay in place, so that other fixes can still edit them. */
export function splice(node: Node, parts: readonly Part[], extras: Extras = {}): SourceEdit[] {
  const keeps = [...(extras.keeps ?? []), ...parts.filter((part) => typeof part !== 'string')];
  const edits: SourceEdit[] = [];
  let [start, text] = [node.start, ''];
  for (const part of parts) {
    if (typeof part === 'string' || !part.within(node) || part.start < start) {
      text += typeof part === 'string' ? part : part.text;
      continue;
    }
    edits.push(...replace(node, text, { ...extras, keeps }, { start, end: part.start }));
    [start, text] = [part.end, ''];
  }
  return [...edits, ...replace(node, text, { ...extras, keeps }, { start, end: node.end })];
}

/** Deletes an element of a list, with its comma. */
export function removeElement(element: Node): SourceEdit {
  const { file, start, end, next } = element;
  const rest = nextLineStart(file, end);
  if (startsLine(file, start) && file.text.slice(end, rest).trim() === ',')
    return { file, start: lineStart(file, start), end: rest, text: '', wholeLines: true };
  const comma = /^\s*,\s*/.exec(file.text.slice(end, next?.start ?? element.parent?.end));
  // A comma that stays behind the element before is legal, and gofmt takes it out.
  return { file, start, end: end + (comma?.[0].length ?? 0), text: '' };
}

/** Deletes a statement or spec that has no comments on it. */
export function remove(node: Node): SourceEdit {
  const { file, start, end } = node;
  if (standsAlone(node))
    return { file, start: lineStart(file, start), end: nextLineStart(file, end - 1), text: '', wholeLines: true };
  return { file, start, end: end + (/^[ \t]*;[ \t]*/.exec(file.text.slice(end, end + 16))?.[0].length ?? 0), text: '' };
}

/** Whether a comment speaks to a Go linter about its line. */
export function isDirective(file: GoFile, { start, end }: Range): boolean {
  return /^\/[/*]\s*(?:nolint\b|lint:ignore\b|#nosec\b|gosec:disable\b)/.test(file.text.slice(start, end));
}

/** Deletes a statement. Its linter directives go with it, as they would apply to the next one; other comments stay. */
export function drop(statement: Node): SourceEdit {
  const { file } = statement;
  const comments = commentsOn(statement);
  const range = { start: leadingStart(statement), end: nextLineStart(file, statement.end - 1) };
  const trailing = comments.find(({ start }) => start >= statement.end);
  const ownsLines =
    startsLine(file, statement.start) &&
    comments.every(({ end }) => end <= range.end) &&
    file.text.slice(statement.end, trailing?.start ?? range.end).trim() === '' &&
    file.text.slice(trailing?.end ?? range.end, range.end).trim() === '';
  const prose = (ownsLines ? comments : file.commentsIn(statement))
    .filter((comment) => !isDirective(file, comment))
    .map(({ start, end }) => file.text.slice(start, end).trimEnd());
  const indent = indentOf(statement);
  if (!ownsLines) return { ...remove(statement), text: prose.map((comment) => `${comment}\n${indent}`).join('') };
  const text = prose.map((comment) => `${indent}${comment}\n`).join('');
  return { file, ...range, text, ...(text === '' && { wholeLines: true }) };
}

/**
 * Indents the lines of a range one level more, and gives `edits` of that range to match. Blank lines
 * and the inside of raw strings stay.
 */
export function indent(within: Node, range: Range, unit: string, edits: readonly SourceEdit[]): SourceEdit[] {
  const { file } = within;
  const raw = within.find('raw_string_literal').filter(({ text }) => text.includes('\n'));
  const isInside = (edit: SourceEdit): boolean => edit.file === file && contains(range, edit);
  const indents: SourceEdit[] = [];
  for (let line = file.lines.lineAt(range.start); file.lines.start(line) < range.end; line++) {
    const start = file.lines.start(line);
    const isInString = raw.some((literal) => literal.start < start && start < literal.end);
    const isReplaced = edits.some((edit) => isInside(edit) && edit.start <= start && start < edit.end);
    if (!isInString && !isReplaced && file.lines.content(line).trim() !== '')
      indents.push(insertAt(within, start, unit));
  }
  const deepened = (edit: SourceEdit): SourceEdit => ({
    ...edit,
    text: edit.text.replace(/\n(?=[ \t])/g, `\n${unit}`),
  });
  return [...indents, ...edits.map((edit) => (isInside(edit) ? deepened(edit) : edit))];
}
