import type { Node } from '../go/node.ts';
import { cached } from '../text/collections.ts';
import { idOf } from './frames.ts';
import { isClosure, type Knowledge, type Value } from './knowledge.ts';

/** The state on one way through the code. `mode` is the state of the machine that is being run. */
export interface Path<Mode extends string> {
  readonly mode: Mode;
  readonly known: Knowledge;
  /** The deferred calls of the current function that matter, the first one first. */
  readonly deferred: readonly Node[];
}

function isSame(a: Value | undefined, b: Value): boolean {
  return isClosure(a) && isClosure(b) ? a.fn === b.fn && a.outer === b.outer : a === b;
}

/** Past this many paths in one mode at one step, only what they all know is kept. That loses no path. */
const MAX_VARIANTS = 6;

/** The paths that have reached each point. It keeps a walk finite, and near to linear in the size of the code. */
export class Visits {
  private readonly seen = new Map<string, { variants: Knowledge[]; isMerged: boolean }>();

  /** The path to go on with, or undefined if an earlier one covers it. */
  admit<Mode extends string>(point: string, path: Path<Mode>): Path<Mode> | undefined {
    const key = `${point} ${path.mode} ${path.deferred.map(idOf)}`;
    const entry = cached(this.seen, key, () => ({ variants: [], isMerged: false }));
    const { known } = path;
    const covers = (earlier: Knowledge): boolean =>
      [...earlier].every(([fact, value]) => isSame(known.get(fact), value));
    if (entry.variants.some(covers)) return undefined;
    entry.isMerged ||= entry.variants.length >= MAX_VARIANTS;
    if (!entry.isMerged) {
      entry.variants.push(known);
      return path;
    }
    const shared = new Map(
      [...known].filter(([fact, value]) => entry.variants.every((other) => isSame(other.get(fact), value))),
    );
    entry.variants = [shared];
    return { ...path, known: shared };
  }
}

/** Equal for two paths that know the same. */
export function signatureOf({ mode, known }: Path<string>): string {
  const spell = (value: Value): string =>
    isClosure(value) ? `${idOf(value.fn)}/${value.outer && idOf(value.outer)}` : `${value}`;
  return [mode, ...[...known].map(([fact, value]) => `${fact}=${spell(value)}`).sort()].join('\n');
}
