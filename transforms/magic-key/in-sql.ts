import { relative } from 'node:path';
import type { Node } from '../../src/go/node.ts';
import { Obstacle } from '../../src/go/obstacle.ts';
import { argumentsOf } from '../../src/go/syntax.ts';
import type { NamedKey } from '../../src/keys/changes/named-key.ts';
import { usesGeneratedPackage } from '../../src/locks/held.ts';
import type { Query } from '../../src/locks/queries.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { testsMentioning } from '../../src/project/tests.ts';
import { parameterReceiving } from '../../src/resolve/forward.ts';
import { integerOf } from '../../src/resolve/integers.ts';
import type { Program } from '../../src/resolve/program.ts';
import type { Piece } from '../../src/resolve/text.ts';
import { externalName, typeOf, typeOfDeclared } from '../../src/resolve/types.ts';
import { requireEditable } from '../../src/rewrite/editable.ts';
import { attempt, refuse, type SourceEdit } from '../../src/rewrite/fix.ts';
import { editSql } from '../../src/rewrite/sql-edits.ts';
import { insertAt } from '../../src/rewrite/statements.ts';
import { groupBy } from '../../src/text/collections.ts';
import { contains, type Range } from '../../src/text/edits.ts';

/*
 *     db.Exec("SELECT pg_advisory_xact_lock($1)", key)                       bound
 *     tx.Exec(argus.InlineKeys("SELECT pg_advisory_xact_lock($1)", key))     inlined
 *
 * Drivers send a statement without arguments by the simple protocol. With an argument they use the
 * extended one, and the statement keeps its snapshot until the transaction's next: CREATE INDEX
 * CONCURRENTLY then waits for the holder, and VACUUM cannot clean up. So a key is bound only where
 * that cannot be new. Inlined, the server receives the number in the text, as it did before.
 */

type Literals = readonly (NamedKey & { readonly range: Range })[];

export const BY_HAND = 'Name the key with a constant, and pass it as an argument.';

/** Whether the statement would keep a snapshot with a bound key, and keeps none now. */
function wouldKeepSnapshot(program: Program, site: LockSite): boolean {
  const { fn, query } = site;
  const { args, handle, method, route } = query;
  const driver = handle.driver?.name ?? '';
  // bun writes arguments into the text. pgx has the simple protocol as a default for Exec alone.
  if (args.length > 0 || driver === 'bun' || (driver.startsWith('pgx') && (route === 'batch' || method?.returnsRows)))
    return false;
  // A pool's statement ends with its transaction, or moves to a lock transaction, which drops the snapshot.
  const isOnConnection = fn.scope === 'session' && (handle.role === 'conn' || handle.role === 'dedicated');
  return handle.role !== 'pool' && !isOnConnection && !usesGeneratedPackage(program, site);
}

/** Adds bind arguments. Placeholders that are there keep their numbers. */
function bind(program: Program, query: Query, literals: Literals): SourceEdit[] {
  const { call, statement, args, route, handle, sql, text } = query;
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

/** A test that expects the SQL by its constant's name would expect the `$1` that the server never receives. */
function requireUnnamedInTests(program: Program, { call, text }: Query, edits: readonly SourceEdit[]): void {
  const edited = text.pieces
    .map(({ node }) => node)
    .filter(
      (node) =>
        node.declaration !== call.declaration && edits.some((edit) => edit.file === node.file && contains(node, edit)),
    );
  for (const literal of edited) {
    const name = (literal.closest((node) => node.get('name') !== undefined) ?? literal).get('name')?.text;
    const root = program.moduleOf(literal.file)?.root ?? literal.file.dir;
    const [test] = name === undefined ? [] : testsMentioning(program.scan.workspace, root, name);
    if (test)
      refuse(literal, `${relative(root, test)} may use ${name}, whose text would no longer be what is sent`, BY_HAND);
  }
}

/** Wraps the SQL in InlineKeys, which replaces each `$1`, `$2` and so on in the text. */
function inline(program: Program, query: Query, literals: Literals): SourceEdit[] {
  const { call, sql, text, method, route } = query;
  const mayHoldPlace = ({ node, skip }: Piece): boolean =>
    skip === undefined
      ? integerOf(program, node) === undefined && !/^u?int\d*$/.test(externalName(typeOf(program, node)) ?? '')
      : /\$\d/.test(node.text);
  if (/\$\d/.test(text.value) || text.pieces.some(mayHoldPlace))
    refuse(sql, 'other text in the SQL could be taken for the place of the key', BY_HAND);
  const parameter = parameterReceiving(program, sql);
  const takesString = parameter ? externalName(typeOfDeclared(program, parameter)) === 'string' : method !== undefined;
  if (!takesString || route === 'generated' || sql.declaration !== call.declaration)
    refuse(call, 'the SQL cannot be seen to be taken as a plain string here', BY_HAND);

  const uses = literals.map(({ argus }) => argus);
  const keys = literals.map(({ text: key, type }) => (type === 'int64' ? key : `int64(${key})`));
  const places = literals.map(({ range: { start, end } }, i) => ({ start, end, text: `$${i + 1}` }));
  const edits = editSql(program, query, places);
  requireUnnamedInTests(program, query, edits);
  return [
    insertAt(sql, sql.start, `${uses[0]?.name}.InlineKeys(`, { uses }),
    ...edits,
    insertAt(sql, sql.end, `, ${keys.join(', ')})`),
  ];
}

/** Replaces numbers in a site's SQL with named keys. */
export function passKeys(program: Program, site: LockSite, literals: Literals): SourceEdit[] {
  const { query } = site;
  requireEditable(program, query.call, query.sql.file);
  if (query.varies)
    refuse(
      query.sql,
      'the SQL differs from one path to another',
      'Give each statement a call of its own, then run argus again.',
    );
  const isScript = query.statement.shape === 'script';
  // Away from InlineKeys, a script with `$1` in it would read as one that takes arguments, which none can.
  if (isScript && query.text.pieces.some(({ node }) => node.declaration !== query.call.declaration))
    refuse(
      query.call,
      'a DO block or a string of several statements takes no bind parameters, and this one is written elsewhere',
      'Send the lock as a statement of its own, or write the SQL at this call.',
    );
  if (isScript || wouldKeepSnapshot(program, site)) return inline(program, query, literals);
  const bound = attempt(() => bind(program, query, literals));
  if (!(bound instanceof Obstacle)) return bound;
  const inlined = attempt(() => inline(program, query, literals));
  if (inlined instanceof Obstacle) throw bound;
  return inlined;
}
