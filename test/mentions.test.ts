import { beforeAll, describe, expect, test } from 'vitest';
import { GO_ENV } from './support/go.ts';
import { Project } from './support/project.ts';
import { goFile, places } from './support/sources.ts';
import { filesOf, HARMLESS, SENT, UNKNOWN } from './support/sql-routes.ts';

const ALL = { ...SENT, ...HARMLESS, ...UNKNOWN };
const dirOf = (name) => name.replace(/\W+/g, '-').toLowerCase();

describe('a mention of a lock function', () => {
  let project;
  let report;
  beforeAll(async () => {
    project = new Project(
      Object.assign({}, ...Object.entries(ALL).map(([name, route]) => filesOf(dirOf(name), route))),
    );
    report = await project.json('check');
  });
  const about = (name) => {
    const own = (list) => list.filter(({ file }) => file.startsWith(`${dirOf(name)}/`));
    return { findings: own(report.findings), errors: own(report.errors), mentions: own(report.mentions) };
  };

  test('is in code that Go builds', () => project.must('go', ['build', './...'], { env: GO_ENV }).then(() => {}));

  test.for(Object.keys(SENT))('is a finding when sent through %s', (name) => {
    const { findings, errors } = about(name);
    expect([findings.map(({ kind }) => kind), errors]).toEqual([['session-lock'], []]);
  });

  test.for(Object.keys(HARMLESS))('is harmless in %s', (name) => {
    const { findings, errors, mentions } = about(name);
    expect([findings, errors]).toEqual([[], []]);
    expect(mentions).toMatchObject([{ status: 'not-a-query', reason: expect.stringContaining(HARMLESS[name].why) }]);
  });

  test.for(Object.keys(UNKNOWN))('is an error in %s', (name) => {
    const { errors, mentions } = about(name);
    expect(errors).toMatchObject([{ message: expect.stringContaining(UNKNOWN[name].why) }]);
    expect(mentions).toMatchObject([{ status: 'not-analysed' }]);
  });

  test('is left building, and no worse understood, by every fix', async () => {
    const fixed = await project.json('fix', '--yes', '--unsafe-fixes');
    expect(fixed.errors.map(({ file }) => file)).toEqual(report.errors.map(({ file }) => file));
    await project.must('go', ['build', './...'], { env: GO_ENV });
  });
});

const LOST = 'func Run(_ *sql.DB, c chan string) {\n\tq := "SELECT pg_advisory_lock(1)"\n\n\n\n\n\tc <- q\n}';

test.concurrent.for(['text', 'json', 'sarif', 'github', 'gitlab', 'rdjson', 'markdown'])(
  'one that is not understood exits 2 and is in the %s format',
  async (format, { expect }) => {
    const { code, stdout, stderr } = await new Project({ 'a/a.go': goFile('a', LOST) }).argus(
      'check',
      '--format',
      format,
    );
    expect([code, format === 'text' ? stderr : stdout]).toEqual([2, expect.stringContaining('cannot be followed')]);
  },
);

test.concurrent.for([
  ['the string', LOST.replace('\tq :=', '\t// argus:ignore A09 sent to a queue\n\tq :=')],
  ['its use', LOST.replace('c <- q', 'c <- q // argus:ignore A09 sent to a queue')],
  [
    'code that does not parse',
    'func Run(_ *sql.DB) {\n\t) "pg_advisory_lock(1)" ( // argus:ignore A09 half written\n}',
  ],
])('an ignore comment at %s settles it', async ([, source], { expect }) => {
  const { code, stdout } = await new Project({ 'a/a.go': goFile('a', source) }).argus('check', '--verbose');
  expect([code, stdout]).toEqual([0, expect.stringContaining('pg_advisory_lock: ignored')]);
});

test('a lock among more spellings than are told apart is still found', async () => {
  const branches = Array.from({ length: 40 }, (_, i) => `\tif n == ${i} {\n\t\tq += " /* ${i} */"\n\t}\n`);
  const lock = '\tif n < 0 {\n\t\tq += ", pg_advisory_lock($1)"\n\t}\n';
  const body = (parts) => `(db *sql.DB, n int) {\n\tq := "SELECT 1"\n${parts.join('')}\tdb.Exec(q, n)\n}`;
  const project = new Project({
    'a/a.go': goFile('a', `func Last${body([...branches, lock])}`),
    'b/b.go': goFile('b', `func First${body([lock, ...branches])}`),
  });
  const report = await project.json('check');
  expect([places(report), report.errors]).toEqual([['a/a.go:132 session-lock', 'b/b.go:132 session-lock'], []]);
});

test('SQL in an embedded file is never edited, and a change to it is new under --since', async () => {
  const files = filesOf('a', SENT['an embedded string']);
  const project = new Project({ ...files, 'a/lock.sql': 'SELECT $1' });
  await project.commit();
  project.write(files);
  const report = await project.json('fix', '--yes', '--since', 'main');
  expect([report.findings.map(({ kind, fix }) => `${kind} ${fix}`), report.changed]).toEqual([
    ['session-lock manual'],
    [],
  ]);
});

test.concurrent.for([
  ['pg_advisory_xact_lock', 0],
  ['pg_advisory_lock', 2],
])('%s in a migration that goose runs exits %i', async ([name, exit], { expect }) => {
  const project = new Project({
    'a/sql/1.sql': `-- +goose Up\nSELECT ${name}(1);\n`,
    'a/a.go': `package a

import (
	"embed"
	"io/fs"

	"github.com/pressly/goose/v3"
)

//go:embed sql
var files embed.FS

func init() {
	migrations, _ := fs.Sub(files, "sql")
	goose.SetBaseFS(migrations)
}
`,
  });
  const { code, stdout } = await project.argus('check', '--verbose');
  expect([code, stdout]).toEqual([exit, expect.stringContaining('sql/1.sql:2: ')]);
});
