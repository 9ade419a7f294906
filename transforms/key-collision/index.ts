import { relative, sep } from 'node:path';
import { Obstacle } from '../../src/go/obstacle.ts';
import { mergeKeys, rekey } from '../../src/keys/changes/settle-key.ts';
import { labelOf } from '../../src/keys/uses.ts';
import { refuse } from '../../src/rewrite/fix.ts';
import { homeFor } from '../../src/rewrite/symbols.ts';
import type { Rule } from '../../src/rules/rule.ts';
import { type Collision, keyCollisions } from './check.ts';

/** Whether two names are one lock or two is for a person to say, so neither fix is ever taken in batch. */
export const keyCollision: Rule<'key-collision', Collision> = {
  kind: 'key-collision',
  title: 'Different locks share a key',
  harm: 'Unrelated work that shares a key waits for, or is skipped because of, the other.',
  remedy: 'Merge the names if they are one lock, or give one of them a new key.',
  changesOnlyKeys: true,

  check: ({ program, liveKeys }) => keyCollisions(program, liveKeys),

  fixes({ use, rival, sharers }, context) {
    const [own, other] = [use, rival].map(({ keys }) => (keys.length === 1 ? keys[0]?.registered : undefined));
    if (!own || !other) {
      const { file, line } = rival.at;
      const root = context.program.moduleOf(file)?.root ?? file.dir;
      const where = `${relative(root, file.path).replaceAll(sep, '/')}:${line}`;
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
      ...rekey(context, home, own, use.at),
      ...rekey(context, homeFor(context.program, rival.at), other, use.at),
    ];
    const undecided = new Obstacle(
      rival.at,
      'only you know whether the two names are one lock or two',
      'Choose at the prompt of `argus fix`, or run `argus keys --merge` or `argus keys --rekey`.',
    );
    // One decision for each value in a run: a second could undo the first, or merge into a name that it removed.
    return fixes.map((fix) => ({ ...fix, choice: 'asked', undecided, repairs: sharers }));
  },
};
