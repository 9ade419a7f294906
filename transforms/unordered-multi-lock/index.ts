import { descentFrom } from '../../src/flow/calls.ts';
import type { Node } from '../../src/go/node.ts';
import { Obstacle } from '../../src/go/obstacle.ts';
import { enclosingStatement, wholeName } from '../../src/go/syntax.ts';
import { heldLocks, placeIn } from '../../src/locks/held.ts';
import { calleesOf } from '../../src/resolve/origins.ts';
import type { Program } from '../../src/resolve/program.ts';
import { referencesTo } from '../../src/resolve/references.ts';
import { externalName, referentOf, typeDenoted } from '../../src/resolve/types.ts';
import { refuse, type SourceEdit } from '../../src/rewrite/fix.ts';
import { insertBefore, replace } from '../../src/rewrite/statements.ts';
import { freshLocal, imported } from '../../src/rewrite/symbols.ts';
import { about, type Rule } from '../../src/rules/rule.ts';
import { type MapLoop, mapLoopsOf } from './check.ts';

const BY_HAND = 'Collect the keys of the locks in a slice, sort it, and lock in that order, everywhere.';

/** The predeclared type under a type, if `<` orders it. */
function orderedType(program: Program, written: Node): string | undefined {
  const type = typeDenoted(program, written);
  if (type?.kind === 'named') return orderedType(program, type.spec.child('type'));
  return written.is('pointer_type') ? undefined : /^(?:u?int\d*|string)$/.exec(externalName(type) ?? '')?.[0];
}

function inOrder(program: Program, { clause, map }: MapLoop, key: Node): SourceEdit[] {
  const [ranged, type] = [clause.child('right'), map.child('key')];
  const [major = 1, minor = 0] = (program.moduleOf(clause.file)?.goVersion ?? '')
    .split('.')
    .map((part) => Number.parseInt(part, 10));
  const head = (over: string): string => `_, ${key.text} := range ${over}`;
  if (major > 1 || minor >= 23) {
    const uses = ['slices', 'maps'].map((path) => imported(program, clause, path, [path]));
    return replace(clause, head(`${uses[0]?.name}.Sorted(${uses[1]?.name}.Keys(${ranged.text}))`), {
      uses,
      keeps: [ranged],
    });
  }
  if (orderedType(program, type) !== type.text && type.file !== clause.file)
    refuse(ranged, "the type of the map's keys is written in another file", BY_HAND);
  const sort = imported(program, clause, 'sort', ['sort']);
  const keys = freshLocal(program, clause, clause, ['keys', 'sorted']);
  const lines = [
    `${keys} := make([]${type.text}, 0, len(${ranged.text}))`,
    `for ${key.text} := range ${ranged.text} {`,
    `\t${keys} = append(${keys}, ${key.text})`,
    '}',
    `${sort.name}.Slice(${keys}, func(i, j int) bool { return ${keys}[i] < ${keys}[j] })`,
  ];
  return [
    insertBefore(enclosingStatement(clause) as Node, lines, { uses: [sort] }),
    ...replace(clause, head(keys), { keeps: [ranged] }),
  ];
}

export const unorderedMultiLock: Rule<'unordered-multi-lock', { loops: readonly MapLoop[] }> = {
  kind: 'unordered-multi-lock',
  title: 'Several locks are taken in no fixed order',
  harm: 'Go ranges over a map in a different order each time. Two callers with two keys in common can each get one and wait for the other, and PostgreSQL aborts one of them.',
  remedy: 'Sort the keys, and lock in that order.',

  check: (facts) =>
    heldLocks(facts).flatMap((lock) => {
      const loops = mapLoopsOf(facts, lock);
      if (!loops[0]) return [];
      const message = `${lock.site.fn.name} for each entry of a map (${placeIn(loops[0].clause)}): the order is random, so two callers can deadlock`;
      return [{ ...about(lock.site), loops, severity: 'high', message }];
    }),

  fixes({ loops }, { program }) {
    const parts = loops.map((loop) => {
      const { clause, map, isByKey } = loop;
      const [key, value] = clause.list('left');
      const [ranged, body] = [clause.child('right'), (clause.parent as Node).child('body')];
      const declared = referentOf(program, ranged);
      if (!key || !isByKey || !orderedType(program, map.child('key')))
        refuse(clause, "the lock does not follow from the map's key alone, or that key has no order", BY_HAND);
      if (!declared || ranged.find('call_expression').length > 0)
        refuse(ranged, 'the map is computed here', 'Put it in a variable, then run argus again.');
      const first = body.children[0] as Node;
      const isRedeclared = (name: Node): boolean =>
        name.text === value?.text && referentOf(program, name) === name && enclosingStatement(name)?.parent === body;
      if (body.find('identifier').some(isRedeclared))
        refuse(clause, "the loop declares its value's name again", BY_HAND);
      const fetch =
        value && value.text !== '_' ? [insertBefore(first, [`${value.text} := ${ranged.text}[${key.text}]`])] : [];
      const isRead = (use: Node): boolean =>
        use.parent?.is('index_expression') === true && use.field === 'operand' && use.parent.parent?.field !== 'left';
      const below = descentFrom(program, body.find('call_expression')).calls.flatMap(
        (call) => calleesOf(program, call).functions,
      );
      const changing = referencesTo(program, declared)
        .map(wholeName)
        .find((use) => use !== ranged && !isRead(use) && [body, ...below].some((code) => use.within(code)));
      const reason = 'the loop may change the map, and would now visit the keys that it had at the start';
      return {
        edits: [...inOrder(program, loop, key), ...fetch],
        caveats: changing ? [new Obstacle(changing, reason, 'Check that no entry is deleted before its turn.')] : [],
      };
    });
    return [
      {
        title: 'Lock in the order of the keys',
        edits: parts.flatMap(({ edits }) => edits),
        caveats: parts.flatMap(({ caveats }) => caveats),
      },
    ];
  },
};
