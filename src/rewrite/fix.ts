import type { Analysis } from '../detect/analyse.ts';
import type { Finding, Kind } from '../detect/finding.ts';
import type { GoFile } from '../go/file.ts';
import type { Node } from '../go/node.ts';
import { Obstacle } from '../go/obstacle.ts';
import type { Entry } from '../registry/entries.ts';
import type { Home } from '../registry/support.ts';
import type { Program } from '../resolve/program.ts';
import type { Edit } from '../text/edits.ts';
import type { KeyBook } from './key-book.ts';

/** A package that new code names. If it is the generated one, what must be in it. */
export interface Imported {
  readonly name: string;
  readonly path: string;
  readonly support?: { readonly home: Home; readonly files: readonly string[]; readonly entries?: readonly Entry[] };
}

/**
 * An edit by the original's offsets, with LF line endings. What it needs goes with it, so that an
 * edit swallowed by a larger one leaves no import or key behind.
 */
export interface SourceEdit extends Edit {
  readonly file: GoFile;
  readonly uses?: readonly Imported[];
  /** Code in the replaced range that the new text repeats. */
  readonly keeps?: readonly Node[];
  /** It writes shared SQL out in place, with these changes. Such edits of one range combine. */
  readonly sql?: { readonly value: string; readonly edits: readonly Edit[] };
  /** It deletes whole lines, so a blank line beside it may have to go too. */
  readonly wholeLines?: true;
}

/** Edits that apply as one. */
export interface Fix {
  readonly title: string;
  readonly edits: readonly SourceEdit[];
  /** What a person must judge. A fix with none is safe. */
  readonly caveats: readonly Obstacle[];
  /** The calls whose finding of this kind it repairs, if more than the finding's own. */
  readonly repairs?: readonly Node[];
  /** `atomic` is taken by --atomic; `asked` only by a person at the prompt. */
  readonly choice?: 'atomic' | 'asked';
}

/** Lets a person name what a fix writes. */
export interface Naming {
  readonly current: string;
  /** Takes the name for the next run of the transform, or says what is wrong with it. */
  accept(text: string): string | undefined;
}

export interface Context {
  readonly program: Program;
  readonly analysis: Analysis;
  readonly keys: KeyBook;
  /** Names that a person has given, by the argument that they replace. */
  readonly lockNames: Map<Node, string>;
}

export interface Transform<K extends Kind> {
  /** The best fix first, then its alternatives. Throws an Obstacle if there is none. */
  fixes(finding: Finding<K>, context: Context): readonly Fix[];
  naming?(finding: Finding<K>, context: Context): Naming | undefined;
}

export type Transforms = { readonly [K in Kind]: Transform<K> };

export function refuse(at: Node, reason: string, recipe: string): never {
  throw new Obstacle(at, reason, recipe);
}

export function attempt<T>(build: () => T): T | Obstacle {
  try {
    return build();
  } catch (thrown) {
    if (thrown instanceof Obstacle) return thrown;
    throw thrown;
  }
}
