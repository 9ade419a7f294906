import type { Node } from '../../go/node.ts';
import type { Analysis } from '../../locks/analyse.ts';
import type { Position } from '../../text/lines.ts';

/** The code whose keys are listed, and how a path is printed. */
export interface Subject {
  readonly analysis: Analysis;
  show(path: string): string;
}

export interface Place extends Position {
  readonly file: string;
}

export interface KeySite extends Place {
  readonly function: string;
  /** The lock call, if this site only hands it the key. */
  readonly lockedAt?: Place;
}

export type KeySource = 'registry' | 'constant' | 'literal' | 'run-time';

/** One place that speaks of a key. */
export interface Sighting {
  /** Sightings with the same owner and values are one lock. */
  readonly owner: string;
  readonly name: string | undefined;
  readonly source: KeySource;
  /** The number of arguments of the lock function. */
  readonly parts: number;
  readonly values: readonly bigint[] | undefined;
  /** The SQL that computes a key whose values only the server knows. */
  readonly sql?: string;
  readonly site?: KeySite;
  /** Set for a session lock that is sent to a pool. */
  readonly isOnPool?: boolean;
  /** Set for a pin that `--merge` left for other branches. */
  readonly isMerged?: boolean;
  /** The SQL comments beside a lock in a `.sql` file. */
  readonly comment?: string;
}

/** The owner of every number in a `.sql` file. SQL has no names for keys, so one number there is one lock. */
export const SCRIPTS = '.sql';

export function placeOf({ show }: Subject, { file, start }: Node): Place {
  return { file: show(file.path), ...file.lines.position(start) };
}
