import { basename } from 'node:path';
import { labelOf } from '../src/detect/key-uses.ts';
import { refuse, type Transform } from '../src/rewrite/fix.ts';
import { mergeKeys, unpinKey } from '../src/rewrite/settle-key.ts';
import { homeFor } from '../src/rewrite/symbols.ts';

/** Whether two names are one lock or two is for a person to say, so neither fix is ever taken in batch. */
export const keyCollision: Transform<'key-collision'> = {
  fixes({ use, rival, sharers }, context) {
    const [own, other] = [use, rival].map(({ keys }) => (keys.length === 1 ? keys[0]?.registered : undefined));
    if (!own || !other) {
      const where = `${basename(rival.at.file.path)}:${rival.at.line}`;
      const literals = [use, rival].some(({ keys }) => keys.length === 1 && keys[0]?.literal);
      const recipe = literals
        ? 'Let `argus fix` name the numbers, then merge or re-key them.'
        : 'If they are one lock, use one name in both places. If they are two, change one value.';
      refuse(
        rival.at,
        `only you know whether ${labelOf(use) ?? 'this'} and the lock at ${where} are one lock or two`,
        recipe,
      );
    }
    const home = homeFor(context.program, use.at);
    const fixes = [
      mergeKeys(context, home, own, other, use.at),
      ...unpinKey(context, home, own, use.at),
      ...unpinKey(context, homeFor(context.program, rival.at), other, use.at),
    ];
    // One decision for each value in a run: a second could undo the first, or merge into a name that it removed.
    return fixes.map((fix) => ({ ...fix, choice: 'asked', repairs: sharers }));
  },
};
