import { RE2JS, RE2JSSyntaxException } from 're2js';
import { STRING_TYPES } from '../go/literals.ts';
import type { Node } from '../go/node.ts';
import { argumentsOf, calleeOf } from '../go/syntax.ts';
import type { LockSite } from '../locks/sites.ts';
import { originsOf } from '../resolve/origins.ts';
import { qualifiedName } from '../resolve/packages.ts';
import type { Program } from '../resolve/program.ts';
import { type Piece, Text, TooLarge, textsOf } from '../resolve/strings.ts';
import { recent } from '../sql/cache.ts';
import { HOLE } from '../sql/placeholders.ts';
import { unique } from '../text/collections.ts';
import { applyEdits, type Edit } from '../text/edits.ts';

/** A piece of an expected statement. `isQuoted` is set inside `regexp.QuoteMeta`. */
type Part = Piece & { readonly isQuoted?: boolean };

/** What a mock expects a statement to be, as written: before `regexp.QuoteMeta` has escaped any of it. */
export class Pattern extends Text {
  constructor(override readonly pieces: readonly Part[]) {
    super(pieces);
  }

  /** The text that the mock receives, after these edits of `value`. A part that is not known stands for anything. */
  received(edits: readonly Edit[] = []): string {
    let start = 0;
    const parts = this.pieces.map(({ text, skip, isQuoted }) => {
      const range = { start, end: start + text.length };
      start = range.end;
      if (skip === undefined) return '.*';
      const own = edits.filter((edit) => range.start <= edit.start && edit.start < range.end);
      const edited = applyEdits(this.value, own, range);
      return isQuoted ? quoteMeta(edited) : edited;
    });
    return parts.join('');
  }
}

function quoteMeta(text: string): string {
  return text.replace(/[\\.+*?()|[\]{}^$]/g, '\\$&');
}

export function isQuoteMeta(program: Program, node: Node): boolean {
  return node.is('call_expression') && qualifiedName(program, calleeOf(node)) === 'regexp.QuoteMeta';
}

const MAX_DEPTH = 8;
const MAX_VARIANTS = 256;

function fold(program: Program, expression: Node, depth: number): Part[][] {
  if (depth > MAX_DEPTH) throw new TooLarge();
  const [quoted] = isQuoteMeta(program, expression) ? argumentsOf(expression) : [];
  if (quoted)
    return fold(program, quoted, depth + 1).map((parts) => parts.map((part) => ({ ...part, isQuoted: true })));

  const isText = (node: Node): true | undefined =>
    node.is(...STRING_TYPES, 'binary_expression') || isQuoteMeta(program, node) || undefined;
  /** A hole may be a helper's parameter, a field of a table's rows, or a call of QuoteMeta. */
  const fill = (piece: Piece): Part[][] => {
    if (piece.skip !== undefined) return [[piece]];
    const { sources } = originsOf(program, piece.node, isText);
    const filled = sources.flatMap((source) => (isText(source) ? fold(program, source, depth + 1) : [[piece]]));
    return filled.length > 0 ? filled : [[piece]];
  };
  return textsOf(program, expression, false).flatMap(({ pieces }) =>
    pieces.map(fill).reduce<Part[][]>(
      (variants, next) => {
        if (variants.length * next.length > MAX_VARIANTS) throw new TooLarge();
        return variants.flatMap((left) => next.map((right) => [...left, ...right]));
      },
      [[]],
    ),
  );
}

/** Each pattern that an expression can be. */
export function patternsOf(program: Program, expression: Node): Pattern[] {
  try {
    return fold(program, expression, 0).map((parts) => new Pattern(parts));
  } catch (error) {
    if (error instanceof TooLarge) return [new Pattern([{ text: HOLE, node: expression }])];
    throw error;
  }
}

/** Both libraries collapse white space before they compare. */
function stripped(text: string): string {
  return text.replace(/\s+/g, ' ').trim();
}

/** The statement as a mock may see it: gorm and sqlx number their `?`, and bun and `Sprintf` write the keys out. */
function spellingsOf({ query, keys }: LockSite): string[] {
  const sql = stripped(query.text.value);
  let [placeholder, key] = [0, 0];
  const values = keys.filter(({ inputs }) => inputs.length > 0).map(({ value }) => value);
  return unique([
    sql,
    sql.replaceAll('?', () => `$${++placeholder}`),
    sql.replace(new RegExp(`\\?|${HOLE}`, 'g'), (mark) => `${values[key++] ?? mark}`),
  ]);
}

export type Matcher = 'text' | 'regexp';

const compiled = recent((expression: string): RE2JS | undefined => {
  try {
    return RE2JS.compile(expression);
  } catch (error) {
    if (!(error instanceof RE2JSSyntaxException)) throw error;
    // It is meant for a matcher that compares text.
    return undefined;
  }
});

/**
 * The ways in which a pattern matches a site's statement. Which matcher a mock was given need not be
 * traced: its test passes, so it is one of these, and an update that suits them all suits it.
 */
export function matchersOf(received: string, site: LockSite): Matcher[] {
  const wanted = stripped(received);
  const spellings = spellingsOf(site);
  const expression = compiled(wanted);
  return [
    ...(spellings.some((sql) => sql.includes(wanted)) ? (['text'] as const) : []),
    ...(spellings.some((sql) => expression?.matcher(sql).find()) ? (['regexp'] as const) : []),
  ];
}

/** Edits of a pattern's value after which it matches the new statement as it did the old; undefined if none are found. */
export function followingEdits(pattern: Pattern, before: LockSite, after: LockSite): Edit[] | undefined {
  const matchers = matchersOf(pattern.received(), before);
  const suits = (edits: readonly Edit[]): boolean => {
    const now = matchersOf(pattern.received(edits), after);
    return matchers.every((matcher) => now.includes(matcher));
  };
  if (suits([])) return [];

  const edits: Edit[] = [];
  const name = /advisory_(?=(?:xact_|un)?l)/i.exec(pattern.value);
  let from = name ? name.index + name[0].length : 0;
  if (name && before.fn.scope !== after.fn.scope)
    edits.push({ start: from, end: from, text: name[0] === 'ADVISORY_' ? 'XACT_' : 'xact_' });
  if (suits(edits)) return edits;

  for (const [index, { literal }] of before.keys.entries()) {
    const range = literal && !literal.inGo ? literal.inSql : undefined;
    const position = after.query.args.indexOf(after.keys[index]?.inputs[0] as Node);
    if (!range || position < 0) continue;
    const placeholder = `$${position + 1}`;
    const number = before.query.text.value.slice(range.start, range.end);
    const start = pattern.value.indexOf(number, from);
    if (start < 0) continue;
    from = start + number.length;
    const part: Part | undefined = pattern.pieceAt(start)?.piece;
    edits.push({
      start,
      end: from,
      text: part?.isQuoted || matchers.includes('text') ? placeholder : quoteMeta(placeholder),
    });
  }
  return suits(edits) ? edits : undefined;
}
