import type { Obstacle } from '../go/obstacle.ts';
import type { Context } from './fix.ts';

/**
 * Something that must hold for a fix to be safe. It returns nothing if it is proved, and otherwise the
 * code that refutes it or leaves it unknown. It calls `refuse` if the fix would certainly do harm.
 */
export type Condition<Subject> = (context: Context, subject: Subject) => readonly Obstacle[];

/** The caveats of a fix: one for each place at which one of its conditions is not proved. */
export function unproved<Subject>(
  conditions: readonly Condition<Subject>[],
  context: Context,
  subject: Subject,
): Obstacle[] {
  return conditions.flatMap((condition) => condition(context, subject));
}
