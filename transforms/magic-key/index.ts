import type { Node } from '../../src/go/node.ts';
import { Obstacle } from '../../src/go/obstacle.ts';
import { argumentsOf, callTaking, unparen } from '../../src/go/syntax.ts';
import { identityOf, type Key } from '../../src/keys/key.ts';
import { parseName } from '../../src/keys/namer.ts';
import { spellName } from '../../src/keys/registry.ts';
import type { KeyUse } from '../../src/keys/uses.ts';
import { hasLiteral } from '../../src/keys/uses.ts';
import type { Analysis } from '../../src/locks/analyse.ts';
import type { Query } from '../../src/locks/queries.ts';
import { parameterReceiving } from '../../src/resolve/forward.ts';
import { withoutConversions } from '../../src/resolve/integers.ts';
import { lookup } from '../../src/resolve/packages.ts';
import { type Program, remembered } from '../../src/resolve/program.ts';
import { externalName, typeDenoted } from '../../src/resolve/types.ts';
import { requireEditable } from '../../src/rewrite/editable.ts';
import { attempt, type Context, type Imported, refuse, type SourceEdit } from '../../src/rewrite/fix.ts';
import { editSql } from '../../src/rewrite/sql-edits.ts';
import { insertAt, replace } from '../../src/rewrite/statements.ts';
import { support } from '../../src/rewrite/symbols.ts';
import type { Rule } from '../../src/rules/rule.ts';
import { groupBy } from '../../src/text/collections.ts';
import type { Range } from '../../src/text/edits.ts';
import { magicKeys } from './check.ts';

/*
 *     "SELECT pg_advisory_xact_lock(42)"
 *     "SELECT pg_advisory_xact_lock($1)", argus.LockKey(argus.DomainRates, argus.ResourceSync)
 *
 * The registry pins the name to 42, so the lock is the same one, for old binaries too.
 */

interface Named {
  readonly key: Key;
  readonly text: string;
  readonly argus: Imported;
  readonly type: 'int64' | 'int32';
}

const BY_HAND = 'Bind the key as an argument, or name it with a constant.';

function named({ program, keys }: Context, use: KeyUse, index: number): Named {
  const key = use.keys[index] as Key;
  const bits = use.keys.length === 1 ? 64 : 32;
  if (BigInt.asIntN(bits, key.value as bigint) !== key.value)
    refuse(
      use.at,
      `the number does not fit a signed key of ${bits} bits`,
      'Write the value that PostgreSQL receives, or name it with a constant.',
    );
  const argus = support(program, use.at);
  const { entries, spell } = keys.spelling(use, index);
  return {
    key,
    text: spell(argus.name),
    type: `int${bits}`,
    argus: { ...argus, support: argus.support && { ...argus.support, entries } },
  };
}

/** A Go literal is untyped and the registry's key is not, so a typed parameter may need a conversion. */
function replaceInGo(
  program: Program,
  { call, query }: KeyUse['site'],
  written: Node,
  { text, type, argus }: Named,
): SourceEdit[] {
  const uses = { uses: [argus] };
  const taker = callTaking(written);
  const parameter = taker === call && query.route !== 'generated' ? undefined : parameterReceiving(program, written);
  if (taker === call && !query.handle.driver && !parameter)
    refuse(call, 'the type of the argument cannot be seen', BY_HAND);
  const wanted = parameter?.parent?.get('type');
  const denoted = wanted && typeDenoted(program, wanted);
  const takesAny = wanted ? /^(?:any|interface\{\})$/.test(wanted.text) : !/^strconv\./.test(taker?.text ?? '');
  if (takesAny || externalName(denoted) === type) return replace(written, text, uses);
  const literal = withoutConversions(program, written);
  if (literal !== unparen(written)) return replace(literal, text, uses);

  const meaning = denoted?.kind === 'named' ? denoted.spec.get('name') : undefined;
  const name = meaning?.text ?? /^u?int\d*$/.exec(externalName(denoted) ?? '')?.[0];
  if (name === undefined || lookup(program, name, written) !== meaning)
    refuse(written, 'the parameter has a type that cannot be named here', BY_HAND);
  return replace(written, `${name}(${text})`, uses);
}

/** Adds bind arguments for literals in the SQL. Placeholders that are there keep their numbers. */
function bind(program: Program, query: Query, literals: readonly (Named & { range: Range })[]): SourceEdit[] {
  const { call, statement, args, route, handle, sql, text } = query;
  requireEditable(program, call, sql.file);
  if (statement.shape === 'script')
    refuse(
      call,
      'a DO block, DDL or a string of several statements takes no bind parameters',
      'Send the lock as a statement of its own.',
    );
  if (route !== 'direct' && route !== 'batch') refuse(call, 'the arguments are not passed with the SQL here', BY_HAND);
  if (!handle.driver)
    refuse(handle.root, "its type cannot be seen, nor therefore the driver's placeholder style", BY_HAND);
  const numbered = statement.placeholders.filter((word) => /^[$?]\d/.test(word.text));
  const plain =
    args.length > 0 || handle.driver.placeholder === '?'
      ? statement.placeholders.filter((word) => word.text === '?' && numbered.length === 0)
      : [];
  const style = numbered[0]?.text[0] ?? (plain.length > 0 ? '?' : handle.driver.placeholder);
  const bound = numbered.length > 0 ? Math.max(...numbered.map(({ binds }) => Number(binds))) + 1 : plain.length;
  const strayMarks =
    handle.driver.placeholder === '?' && numbered.length === 0 && text.value.split('?').length - 1 !== plain.length;
  if (bound !== args.length || args.at(-1)?.is('variadic_argument') || strayMarks) {
    refuse(call, 'the arguments cannot be matched to the placeholders by position', BY_HAND);
  }
  const changes = literals.map(({ range }, i) => ({
    ...range,
    text: numbered.length > 0 || style === '$' ? style + (bound + i + Number(style === '$')) : '?',
  }));
  const added = literals.map(({ range, text: key, argus }) => {
    const before = plain.filter(({ start }) => start < range.start).length;
    const after = plain.length > 0 ? (args[before - 1] ?? sql) : (argumentsOf(call).at(-1) as Node);
    return insertAt(call, after.end, `, ${key}`, { uses: [argus] });
  });
  // Two equal arguments at one place must not be taken for one edit made twice.
  const merged = [...groupBy(added, ({ start }) => start).values()].map((same) => ({
    ...(same[0] as SourceEdit),
    text: same.map((edit) => edit.text).join(''),
    uses: same.flatMap(({ uses = [] }) => uses),
  }));
  return [...editSql(program, query, changes), ...merged];
}

function editsFor(context: Context, uses: readonly KeyUse[]): SourceEdit[] {
  const { program } = context;
  const literals = uses.flatMap((use) =>
    use.keys.flatMap(({ literal }, index) => (literal ? [{ use, literal, ...named(context, use, index) }] : [])),
  );
  const inSql = literals.flatMap(({ literal, ...rest }) => (literal.inGo ? [] : [{ ...rest, range: literal.inSql }]));
  const inGo = literals.flatMap((found) => {
    const written = found.literal.inGo;
    if (written && written.declaration !== found.use.at.declaration)
      refuse(written, 'the number is written in another declaration', BY_HAND);
    return written ? replaceInGo(program, found.use.site, written, found) : [];
  });
  return [...inGo, ...(inSql[0] ? bind(program, inSql[0].use.site.query, inSql) : [])];
}

const literalUses = remembered<Map<string, KeyUse[]>, Analysis>(new Map(), (_, { keyUses }) =>
  groupBy(keyUses.filter(hasLiteral), ({ at, keys }) => `${at.file.dir} ${identityOf(keys)}`),
);

/** The package's unlocks of the same number: in this function, or in one with no such lock of its own. */
function unlocksOf({ program, analysis }: Context, { at, keys }: KeyUse): KeyUse[] {
  const same = groupBy(
    literalUses(program, analysis).get(`${at.file.dir} ${identityOf(keys)}`) ?? [],
    (use) => use.at.declaration,
  );
  const mine = [...same].filter(
    ([declaration, uses]) => declaration === at.declaration || uses.every(({ site }) => site.fn.action !== 'lock'),
  );
  return mine
    .flatMap(([, uses]) => uses)
    .filter(({ site }) => site.fn.action !== 'lock' && !analysis.ignored.has(site));
}

export const magicKey: Rule<'magic-key', { uses: readonly KeyUse[] }> = {
  kind: 'magic-key',
  title: 'Integer literal as an advisory-lock key',
  harm: 'All keys of a database share one space, and a bare number does not say who else uses it.',
  remedy: 'Give the key a name in the registry, keeping its value.',

  check: ({ liveKeys }) => magicKeys(liveKeys),

  fixes({ at, uses }, context) {
    const unlocks = uses.flatMap((use) => unlocksOf(context, use));
    const together = [...uses, ...unlocks.filter((unlock) => unlock.at === at)].sort((a, b) => a.site.at - b.site.at);
    const edits = editsFor(context, together);
    // An unlock that cannot change still frees the lock, since the value stays.
    const apart = [
      ...groupBy(
        unlocks.filter((unlock) => unlock.at !== at),
        (unlock) => unlock.at,
      ).values(),
    ].flatMap((same) => {
      const tried = attempt(() => {
        const own = editsFor(context, [...new Set(same)]);
        for (const { file } of own) requireEditable(context.program, at, file);
        return own;
      });
      return tried instanceof Obstacle ? [] : tried;
    });
    const first = uses[0] as KeyUse;
    const { name } = context.keys.spelling(
      first,
      first.keys.findIndex(({ literal }) => literal),
    );
    return [{ title: `Name the key ${spellName(name)}, keeping its value`, edits: [...edits, ...apart], caveats: [] }];
  },

  naming({ uses }, { keys }) {
    const use = uses[0] as KeyUse;
    return {
      current: spellName(
        keys.spelling(
          use,
          use.keys.findIndex(({ literal }) => literal),
        ).name,
      ),
      accept(text) {
        const name = parseName(text);
        return typeof name === 'string' ? name : keys.rename(use, name);
      },
    };
  },
};
