import { ENT_DIALECT, ENT_SQL } from '../../src/drivers/ent.ts';
import { GoFile } from '../../src/go/file.ts';
import type { Node } from '../../src/go/node.ts';
import { isExported, parametersOf, receiverTypeName } from '../../src/go/syntax.ts';
import { childPath } from '../../src/project/workspace.ts';
import { readsOf } from '../../src/resolve/forward.ts';
import { packageOf } from '../../src/resolve/packages.ts';
import { type Program, remembered } from '../../src/resolve/program.ts';
import { externalName, memberOf, referentOf, typeDenoted } from '../../src/resolve/types.ts';
import type { SourceEdit } from '../../src/rewrite/fix.ts';

/* sqlc and ent keep the pool in a private field. A file of the user's beside their output hands it out. */

export const ACCESSOR = 'DB';
const FILE = 'db_accessor.go';

type Edits = readonly SourceEdit[] | undefined;

function onlyReturns(program: Program, method: Node, field: Node): boolean {
  const [only, ...others] = method.list('body');
  const [returned, ...more] =
    only?.is('return_statement') && others.length === 0 ? (only.children[0]?.children ?? []) : [];
  return (
    returned !== undefined &&
    more.length === 0 &&
    parametersOf(method).length === 0 &&
    referentOf(program, returned) === field
  );
}

/** The call of an exported method that does nothing but return a private field of its receiver. */
export function getterOf(program: Program, field: Node): string | undefined {
  const owner = field.closest((node) => node.is('type_spec'))?.get('name')?.text;
  const getter = readsOf(program, field)
    .flatMap(({ declaration }) => declaration.root ?? [])
    .find(
      (method) =>
        receiverTypeName(method) === owner &&
        isExported(method.child('name').text) &&
        onlyReturns(program, method, field),
    );
  return owner && getter && `${getter.child('name').text}()`;
}

/** The file that gives a type its accessor: none if `fits` accepts the one that it has, and undefined if the name is taken. */
function accessor(program: Program, spec: Node, fits: (method: Node) => boolean, lines: readonly string[]): Edits {
  const { dir, packageName } = spec.file;
  const existing = memberOf(program, { kind: 'named', spec }, ACCESSOR, spec)?.declared?.parent;
  if (existing) return fits(existing) ? [] : undefined;
  if (program.scan.workspace.has(dir, FILE)) return undefined;
  // A linter passes over generated files, and asks the first of the user's for the package's comment.
  const isFirst = packageOf(program, spec.file).every(({ generated }) => generated);
  const comment = isFirst ? [`// Package ${packageName} is generated, apart from this file.`] : [];
  const text = [...comment, `package ${packageName}`, '', ...lines, ''].join('\n');
  return [{ file: new GoFile(childPath(dir, FILE), ''), start: 0, end: 0, text }];
}

export const sqlcAccessor = remembered<Edits>(undefined, (program, field) => {
  const spec = field.closest((node) => node.is('type_spec'));
  return (
    spec &&
    accessor(program, spec, (method) => onlyReturns(program, method, field), [
      `// ${ACCESSOR} returns the pool, connection or transaction that the queries are sent to.`,
      `func (q *${spec.child('name').text}) ${ACCESSOR}() ${field.parent?.get('type')?.text} { return q.${field.text} }`,
    ])
  );
});

export const entAccessor = remembered<Edits>(undefined, (program, spec) => {
  const returnsPool = (method: Node): boolean => {
    const result = method.is('method_declaration') ? method.get('result') : undefined;
    return result !== undefined && externalName(typeDenoted(program, result)) === 'database/sql.DB';
  };
  return accessor(program, spec, returnsPool, [
    'import (',
    '\t"database/sql"',
    '',
    `\t"${ENT_DIALECT}"`,
    `\tentsql "${ENT_SQL}"`,
    ')',
    '',
    `// ${ACCESSOR} returns the pool behind a client. A transaction's client has none, and must not be asked.`,
    `func (c *${spec.child('name').text}) ${ACCESSOR}() *sql.DB {`,
    '\tfor driver := c.driver; ; {',
    '\t\tdebug, ok := driver.(*dialect.DebugDriver)',
    '\t\tif !ok {',
    '\t\t\treturn driver.(*entsql.Driver).DB()',
    '\t\t}',
    '\t\tdriver = debug.Driver',
    '\t}',
    '}',
  ]);
});
