import type { Node } from '../../src/go/node.ts';
import { argumentsOf } from '../../src/go/syntax.ts';
import type { NamedKey } from '../../src/keys/changes/named-key.ts';
import type { Query } from '../../src/locks/queries.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import type { Program } from '../../src/resolve/program.ts';
import { requireEditable } from '../../src/rewrite/editable.ts';
import { refuse, type SourceEdit } from '../../src/rewrite/fix.ts';
import { editSql } from '../../src/rewrite/sql-edits.ts';
import { insertAt } from '../../src/rewrite/statements.ts';
import { groupBy } from '../../src/text/collections.ts';
import type { Range } from '../../src/text/edits.ts';

type Literals = readonly (NamedKey & { readonly range: Range })[];

export const BY_HAND = 'Name the key with a constant, and pass it as an argument.';

/** Adds bind arguments. Placeholders that are there keep their numbers. */
function bind(program: Program, query: Query, literals: Literals): SourceEdit[] {
  const { call, statement, args, route, handle, sql, text } = query;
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
  // Named placeholders are looked up in an argument that has to be the only one.
  const hasNamed = style === '?' && statement.placeholders.some(({ binds }) => typeof binds === 'string');
  if (bound !== args.length || args.at(-1)?.is('variadic_argument') || strayMarks || hasNamed) {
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

/** Replaces numbers in a site's SQL with named keys. */
export function passKeys(program: Program, site: LockSite, literals: Literals): SourceEdit[] {
  const { query } = site;
  requireEditable(program, query.call, query.sql.file);
  return bind(program, query, literals);
}
