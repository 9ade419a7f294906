import type { GoFile } from '../go/file.ts';
import type { Node } from '../go/node.ts';
import { Obstacle } from '../go/obstacle.ts';
import type { KeyBook } from '../keys/changes/key-book.ts';
import type { Entry } from '../keys/entries.ts';
import type { Analysis } from '../locks/analyse.ts';
import type { Program } from '../resolve/program.ts';
import type { Home } from '../support/support.ts';
import type { Edit } from '../text/edits.ts';

/** A package that new code names. If it is the generated one, what must be in it. */
export interface Imported {
  readonly name: string;
  readonly path: string;
  readonly support?: { readonly home: Home; readonly entries?: readonly Entry[] };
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
  /** Code elsewhere that the new text is made from. A later fix of that code has to wait, and work on the copy. */
  readonly copies?: readonly Node[];
  /** It writes shared SQL out in place, with these changes. Such edits of one range combine. */
  readonly sql?: { readonly value: string; readonly edits: readonly Edit[] };
  readonly frees?: readonly Retirement[];
  /** It deletes whole lines, so a blank line beside it may have to go too. */
  readonly wholeLines?: true;
}

/** Deletions that are due once every one of `users` has been deleted, by one fix or by several. */
export interface Retirement {
  readonly users: readonly Node[];
  readonly edits: readonly SourceEdit[];
}

/** Edits that apply as one. */
export interface Fix {
  readonly title: string;
  readonly edits: readonly SourceEdit[];
  /** What a person must judge. A fix with none is safe. */
  readonly caveats: readonly Obstacle[];
  /** The calls whose finding of this kind it repairs, if more than the finding's own. */
  readonly repairs?: readonly Node[];
  /** `atomic` and `connection` are taken by the options of those names; `asked` only by a person at the prompt. */
  readonly choice?: 'atomic' | 'connection' | 'asked';
  /** The question that only a person can answer. It makes the finding manual, although there are fixes to choose from. */
  readonly undecided?: Obstacle;
  /** What the fixed code pays at run time, in one sentence for the preview. */
  readonly cost?: string;
  /** Set if it only adds ignore comments, whose reach is meant to change. */
  readonly isComment?: true;
}

/** Lets a person name what a fix writes. */
export interface Naming {
  readonly current: string;
  /** Set if there is no fix until a name is given. */
  readonly makesFix?: true;
  /** Takes the name for the next run of the transform, or says what is wrong with it. */
  accept(text: string): string | undefined;
}

export interface Context {
  readonly program: Program;
  readonly analysis: Analysis;
  readonly keys: KeyBook;
  /** Names that a person has given, by the argument that they replace. */
  readonly lockNames: Map<Node, string>;
  /** Whether anyone can choose another fix than the best for a finding here. If not, a rule need not work the others out. */
  wantsAlternatives(at: Node): boolean;
}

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
