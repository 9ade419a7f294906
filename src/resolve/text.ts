import { offsetInString } from '../go/literals.ts';
import type { Node } from '../go/node.ts';
import { HOLE } from '../sql/placeholders.ts';
import { unique, uniqueBy } from '../text/collections.ts';
import type { Range } from '../text/edits.ts';
import { LIMITS } from '../text/limits.ts';

/**
 * A stretch of a string: part of a literal from `skip` on, part of a file that the variable `node`
 * embeds, text that `node` implies, or a hole that `node` fills at run time.
 */
export interface Piece {
  readonly text: string;
  readonly node: Node;
  readonly skip?: number;
  readonly embedded?: { readonly path: string; readonly skip: number };
}

/** A string as far as it is known before run time, with the source of each part. */
export class Text {
  readonly value: string;

  constructor(readonly pieces: readonly Piece[]) {
    this.value = pieces.map(({ text }) => text).join('');
  }

  get isConstant(): boolean {
    return this.pieces.every(({ skip }) => skip !== undefined);
  }

  /** The piece that holds an offset, and the offset within it. */
  pieceAt(offset: number): { piece: Piece; within: number } | undefined {
    let within = offset;
    for (const piece of this.pieces) {
      if (within < piece.text.length) return { piece, within };
      within -= piece.text.length;
    }
    return undefined;
  }

  /** Where a range is written, if one literal holds all of it. */
  sourceOf({ start, end }: Range): (Range & { literal: Node }) | undefined {
    const { piece, within = 0 } = this.pieceAt(start) ?? {};
    if (piece?.skip === undefined || within + end - start > piece.text.length) return undefined;
    const from = piece.skip + within;
    return {
      literal: piece.node,
      start: offsetInString(piece.node, from),
      end: offsetInString(piece.node, from + end - start),
    };
  }
}

/** Folding a string has reached a limit, so its value is unknown. */
export class TooLarge extends Error {}

/** The strings that an expression can be, each as its pieces. */
export type Variants = readonly (readonly Piece[])[];

export const EMPTY: Variants = [[]];

export function hole(node: Node): Variants {
  return [[{ text: HOLE, node }]];
}

export function isHole({ text, skip }: Piece): boolean {
  return skip === undefined && text === HOLE;
}

export function speaksOfLock({ text }: Piece): boolean {
  return /advisory/i.test(text);
}

/** Past this many spellings, only those that differ in their lock calls are told apart. */
const MAX_VARIANTS = 16;

/** Keeps a list short without losing a lock. A hole stands for the spellings that are left out. */
export function capped(variants: Variants): Variants {
  if (variants.length <= MAX_VARIANTS) return variants;
  const placeOf = ({ node, skip, embedded }: Piece): string =>
    `${embedded?.path ?? node.file.path} ${node.start} ${skip ?? embedded?.skip}`;
  const placesIn = (pieces: readonly Piece[]): string[] => pieces.filter(speaksOfLock).map(placeOf);
  const withLocks = variants.flatMap((pieces) => placesIn(pieces).map((place) => ({ place, pieces })));
  const needed = uniqueBy(withLocks, ({ place }) => place).map(({ pieces }) => pieces);
  const kept = unique([...needed, ...variants.slice(0, MAX_VARIANTS - 1)]);
  if (kept.length > LIMITS.spellings) throw new TooLarge();
  const lost = variants.findLast((pieces) => pieces.length > 0 && !kept.includes(pieces))?.at(-1);
  return lost ? [...kept, ...hole(lost.node)] : kept;
}

/** Every string made of one variant of each part, in order. */
export function concatenated(parts: readonly Variants[]): Variants {
  return parts.reduce((left, right) => {
    const joined = capped(left.flatMap((a) => right.map((b) => a.concat(b))));
    const isTooLarge = (pieces: readonly Piece[]): boolean =>
      pieces.length > LIMITS.foldSteps || pieces.reduce((sum, { text }) => sum + text.length, 0) > LIMITS.sqlChars;
    if (joined.some(isTooLarge)) throw new TooLarge();
    return joined;
  }, EMPTY);
}

/** The pieces that make up a range of a string. */
function slice(pieces: readonly Piece[], start: number, end: number): Piece[] {
  let at = 0;
  return pieces.flatMap((piece) => {
    const [from, to] = [Math.max(start - at, 0), Math.min(end - at, piece.text.length)];
    at += piece.text.length;
    if (from >= to) return [];
    const { skip, embedded } = piece;
    return {
      ...piece,
      text: piece.text.slice(from, to),
      skip: skip === undefined ? undefined : skip + from,
      embedded: embedded && { ...embedded, skip: embedded.skip + from },
    };
  });
}

/** A string with some ranges, which are in order, replaced. */
export function spliced(pieces: readonly Piece[], changes: readonly (Range & { readonly by: Variants })[]): Variants {
  if (changes.length > LIMITS.foldSteps) throw new TooLarge();
  const before = (i: number): Variants => [
    slice(pieces, changes[i - 1]?.end ?? 0, changes[i]?.start ?? Number.POSITIVE_INFINITY),
  ];
  return concatenated([...changes.flatMap(({ by }, i) => [before(i), by]), before(changes.length)]);
}
