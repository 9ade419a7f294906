import { hasNamespace } from '../src/detect/check-names.ts';
import { quote } from '../src/go/literals.ts';
import { Obstacle } from '../src/go/obstacle.ts';
import { suggestedName } from '../src/registry/namer.ts';
import { spellName } from '../src/registry/registry.ts';
import { refuse, type Transform } from '../src/rewrite/fix.ts';
import { replace } from '../src/rewrite/statements.ts';

/** Only a person knows what the lock guards, so a name is never invented. */
export const emptyName: Transform<'empty-name'> = {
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

  naming: ({ argument }, { lockNames }) => ({
    current: lockNames.get(argument) ?? spellName(suggestedName(argument)),
    accept(text) {
      if (!hasNamespace(text)) return 'write it as domain:resource, with text on both sides';
      lockNames.set(argument, text.trim());
      return undefined;
    },
  }),
};
