import type { Node } from '../../src/go/node.ts';
import { Obstacle } from '../../src/go/obstacle.ts';
import { calleeOf, callTaking, unparen } from '../../src/go/syntax.ts';
import { type NamedKey, namedKey } from '../../src/keys/changes/named-key.ts';
import { identityOf } from '../../src/keys/key.ts';
import { parseName } from '../../src/keys/names.ts';
import { spellName } from '../../src/keys/registry.ts';
import type { KeyUse } from '../../src/keys/uses.ts';
import { hasLiteral } from '../../src/keys/uses.ts';
import type { Analysis } from '../../src/locks/analyse.ts';
import { parameterReceiving } from '../../src/resolve/forward.ts';
import { withoutConversions } from '../../src/resolve/integers.ts';
import { lookup, qualifiedName } from '../../src/resolve/packages.ts';
import { type Program, remembered } from '../../src/resolve/program.ts';
import { externalName, typeDenoted, underlying } from '../../src/resolve/types.ts';
import { requireEditable } from '../../src/rewrite/editable.ts';
import { attempt, type Context, refuse, type SourceEdit } from '../../src/rewrite/fix.ts';
import { replace } from '../../src/rewrite/statements.ts';
import type { Rule } from '../../src/rules/rule.ts';
import { groupBy } from '../../src/text/collections.ts';
import { magicKeys } from './check.ts';
import { BY_HAND, passKeys } from './in-sql.ts';

/*
 *     "SELECT pg_advisory_xact_lock(42)"
 *     "SELECT pg_advisory_xact_lock($1)", argus.LockKey(argus.DomainRates, argus.ResourceSync)
 *
 * The registry pins the name to 42, so the lock is the same one, for old binaries too.
 */

/** A Go literal is untyped and the registry's key is not, so a typed parameter may need a conversion. */
function replaceInGo(
  program: Program,
  { call, query }: KeyUse['site'],
  written: Node,
  { text, type, argus }: NamedKey,
): SourceEdit[] {
  const uses = { uses: [argus] };
  const taker = callTaking(written);
  const parameter = taker === call && query.route !== 'generated' ? undefined : parameterReceiving(program, written);
  if (taker === call && !query.handle.driver && !parameter)
    refuse(call, 'the type of the argument cannot be seen', BY_HAND);
  const wanted = parameter?.parent?.get('type');
  const denoted = wanted && typeDenoted(program, wanted);
  const takesAny = wanted
    ? externalName(denoted) === 'any' || underlying(program, denoted)?.is('interface_type')
    : !(taker && qualifiedName(program, calleeOf(taker))?.startsWith('strconv.'));
  if (takesAny || externalName(denoted) === type) return replace(written, text, uses);
  const literal = withoutConversions(program, written);
  if (literal !== unparen(written)) return replace(literal, text, uses);

  const meaning = denoted?.kind === 'named' ? denoted.spec.get('name') : undefined;
  const name = meaning?.text ?? /^u?int\d*$/.exec(externalName(denoted) ?? '')?.[0];
  if (name === undefined || lookup(program, name, written) !== meaning)
    refuse(written, 'the parameter has a type that cannot be named here', BY_HAND);
  return replace(written, `${name}(${text})`, uses);
}

function editsFor(context: Context, uses: readonly KeyUse[]): SourceEdit[] {
  const { program } = context;
  const literals = uses.flatMap((use) =>
    use.keys.flatMap(({ literal }, index) => (literal ? [{ use, literal, index }] : [])),
  );
  const inGo = literals.flatMap(({ use, literal: { inGo: written }, index }) => {
    if (written && written.declaration !== use.at.declaration)
      refuse(written, 'the number is written in another declaration', BY_HAND);
    return written ? replaceInGo(program, use.site, written, namedKey(context, use, index)) : [];
  });
  const inSql = literals.flatMap(({ use, literal, index }) =>
    literal.inGo ? [] : [{ ...namedKey(context, use, index), range: literal.inSql }],
  );
  return [...inGo, ...(uses[0] && inSql.length > 0 ? passKeys(program, uses[0].site, inSql) : [])];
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
  changesOnlyKeys: true,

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
