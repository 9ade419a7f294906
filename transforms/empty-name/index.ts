import { quote } from '../../src/go/literals.ts';
import { Obstacle } from '../../src/go/obstacle.ts';
import { suggestedName } from '../../src/keys/names.ts';
import { spellName } from '../../src/keys/registry.ts';
import { refuse } from '../../src/rewrite/fix.ts';
import { replace } from '../../src/rewrite/statements.ts';
import type { Rule } from '../../src/rules/rule.ts';
import { type EmptyName, emptyNames, hasNamespace } from './check.ts';

/** Only a person knows what the lock guards, so a name is never invented. */
export const emptyName: Rule<'empty-name', EmptyName> = {
  kind: 'empty-name',
  title: 'Empty advisory-lock name',
  harm: 'Every caller that passes an empty name takes the same lock.',
  remedy: 'Name the lock after what it guards, as in "billing:settle".',
  changesOnlyKeys: true,

  check: emptyNames,

  fixes({ argument }, { lockNames }) {
    const name = lockNames.get(argument);
    if (name === undefined)
      refuse(
        argument,
        'only you know what this lock guards',
        'Name it, as in "orders:processing", by hand or at the prompt of `argus fix`.',
      );
    const changed = new Obstacle(
      argument,
      'a new name is a new lock, so old and new binaries will not exclude each other',
      'Stop the old binaries before the new ones start.',
    );
    return [{ title: 'Name the lock', edits: replace(argument, quote(name)), caveats: [changed], choice: 'asked' }];
  },

  naming: ({ argument, varies }, { program, lockNames }) =>
    varies
      ? undefined
      : {
          current: lockNames.get(argument) ?? spellName(suggestedName(program, argument)),
          makesFix: true,
          accept(text) {
            if (!hasNamespace(text)) return 'write it as domain:resource, with text on both sides';
            lockNames.set(argument, text.trim());
            return undefined;
          },
        },
};
