import { expect, test } from 'vitest';
import { exec, Project } from './support/project.ts';
import { goFile, numbered } from './support/sources.ts';

const DSN = process.env.ARGUS_TEST_DSN;
const sitesOf = ({ keys }) =>
  keys.map(({ name, values, sites }) => `${values ?? name} ${sites.map(({ file, line }) => `${file}:${line}`)}`);

async function psql(dsn, input) {
  const { stdout, stderr } = await exec('psql', ['-XAtq', dsn], { input });
  expect(stderr).toBe('');
  return stdout.trim();
}

test("the keys of pg_dump's output are listed, whatever its rows hold and however it is saved", async () => {
  await psql(DSN, 'CREATE DATABASE dumped');
  const dsn = DSN.replace(/\/\w*\?/, '/dumped?');
  await psql(
    dsn,
    `CREATE TABLE notes (id uuid, body text);
     INSERT INTO notes VALUES ('1e3a0c52-0000-4000-8000-000000000000', E'it''s $$ /* \\\\.\\nSELECT pg_advisory_lock(9);');
     CREATE FUNCTION plain() RETURNS void LANGUAGE plpgsql AS 'BEGIN RAISE NOTICE ''$$''; PERFORM pg_advisory_xact_lock(11); END';
     CREATE FUNCTION atomic() RETURNS void BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; SELECT pg_advisory_xact_lock(4000000000); END;
     COMMENT ON FUNCTION plain IS 'calls pg_advisory_lock(8)';
     CREATE FUNCTION dynamic() RETURNS void LANGUAGE plpgsql AS $$ BEGIN EXECUTE 'SELECT pg_advisory_lock(-1, 2)'; END $$;
     CREATE FUNCTION locked() RETURNS bool LANGUAGE sql AS 'SELECT true';
     CREATE POLICY free ON notes USING (pg_try_advisory_xact_lock(12));`,
  );
  const dumps = await Promise.all([[], ['--inserts']].map((flags) => exec('pg_dump', [...flags, dsn])));
  const dump = `\\restrict 1abc'\n${dumps[0].stdout}`;
  const files = {
    'copy.sql': dump,
    'inserts.sql': dumps[1].stdout,
    'crlf.SQL': `\ufeff${dump.replaceAll('\n', '\r\n')}`,
    'little.sql': Buffer.from(`\ufeff${dump}`, 'utf16le'),
    'big.sql': Buffer.from(dump, 'utf16le').swap16(),
    'large.sql': dump.replace(/^1e3a.*\n/m, (row) => row.repeat(25e6 / row.length)),
  };
  const report = await new Project({ 'a.go': 'package a\n', ...files }).json('keys');
  const names = Object.keys(files).sort();
  expect(report.errors).toEqual([]);
  expect(report.keys.map(({ values, sites }) => [`${values}`, sites.map(({ file }) => file).sort()])).toEqual(
    ['11', '12', '4000000000', '-1,2'].map((value) => [value, names]),
  );
  const { line, column } = report.keys[0].sites.find(({ file }) => file === 'copy.sql');
  expect(dump.split('\n')[line - 1].slice(column - 1)).toMatch(/^pg_advisory_xact_lock\(11\)/);
});

test('a statement that cannot be read is an error that names its file, and the rest is listed', async () => {
  const project = new Project({
    'a.go': 'package a\n',
    'up.sql':
      "SELECT pg_advisory_lock(1) \\gset\n\\copy t from stdin\no'clock\n\\.\nSELECT pg_advisory_lock(2), 'open;\n",
  });
  const report = await project.json('keys');
  expect(sitesOf(report)).toEqual(['1 up.sql:1']);
  expect(report.errors).toMatchObject([{ file: 'up.sql', line: 5 }]);
  expect((await project.argus('keys')).code).toBe(2);
});

test("migrations that share a number are one lock, which is Go's once a comment says so", async () => {
  const migration = 'SELECT pg_advisory_xact_lock(42);\n';
  const project = new Project({ 'a.go': 'package a\n', 'm/1.sql': migration, 'm/2.sql': migration });
  expect(sitesOf(await project.json('keys'))).toEqual(['42 m/1.sql:1,m/2.sql:1']);
  expect((await project.argus('keys')).code).toBe(0);
  project.write({ 'db/a.go': goFile('db', numbered('Migrate', 42)) });
  await project.argus('fix', '--yes');
  expect((await project.argus('keys')).code).toBe(1);
  project.write({ 'm/3.sql': `-- db:migrate\n${migration}` });
  expect((await project.json('keys')).keys).toMatchObject([
    { name: 'db:migrate', collisions: 0, sites: { length: 4 } },
  ]);
});

test('keys that come through a constructor, a field or ten calls are listed by value', async () => {
  const hops = Array.from({ length: 10 }, (_, i) => `func hop${i + 1}(tx *sql.Tx, k int64) { hop${i}(tx, k) }`);
  const project = new Project({
    'a.go': goFile(
      'a',
      'type Locker struct{ key uint32; class, id int32; name string; counter int64 }',
      'func New(key uint32) *Locker { return &Locker{key: key} }',
      'const jobs = 4000000000',
      'var all = []*Locker{New(jobs), {class: 1, id: 2}, {class: 3, id: 4}, {name: "it\'s"}}',
      `func (l *Locker) Lock(tx *sql.Tx) {
	tx.Exec("SELECT pg_advisory_xact_lock($1)", int32(l.key))
	tx.Exec("SELECT pg_advisory_xact_lock($1, $2)", l.class, l.id)
	tx.Exec("SELECT pg_advisory_xact_lock(hashtext($1))", l.name)
	l.counter += 5
	tx.Exec("SELECT pg_advisory_xact_lock($1)", l.counter)
}`,
    ),
    'b.go': goFile(
      'a',
      'func Run(tx *sql.Tx) { hop10(tx, 6) }',
      'func hop0(tx *sql.Tx, k int64) { tx.Exec("SELECT pg_advisory_xact_lock($1)", k) }',
      ...hops,
    ),
  });
  const report = await project.json('keys');
  expect(sitesOf(report)).toEqual([
    '-294967296 a.go:13',
    '6 b.go:7',
    '1,2 a.go:13',
    '3,4 a.go:13',
    "hashtext('it''s') a.go:13",
    'l.counter a.go:20',
  ]);
  expect(report.keys[0]).toMatchObject({ name: 'jobs', sites: [{ lockedAt: { file: 'a.go', line: 16 } }] });
  expect((await project.json('check')).findings).toMatchObject([{ kind: 'magic-key', file: 'b.go', line: 7 }]);
});

test('the --sql query names a text with an apostrophe, and survives a number that PostgreSQL rejects', async () => {
  const project = new Project({
    'a.go': goFile(
      'a',
      numbered('Huge', '9223372036854775808'),
      numbered('Least', '-9223372036854775808'),
      'func Named(tx *sql.Tx) { tx.Exec("SELECT pg_advisory_xact_lock(hashtext($1), 1)", "o\'clock, \\\\\\n") }',
    ),
  });
  const { stdout: query } = await project.argus('keys', '--sql');
  const held =
    "SELECT pg_advisory_lock(hashtext(E'o''clock, \\\\\\n'), 1), pg_advisory_lock(-9223372036854775808) \\gset";
  const names = (await psql(DSN, `${held}\n${query}`)).split('\n').map((row) => row.split('|')[0]);
  expect(names.filter(Boolean)).toEqual(['a.go:12', expect.stringContaining("hashtext(E'o''clock")]);
});

test('--strict reports a name that is formatted without a namespace', async () => {
  const project = new Project({
    'a.go': `package a

import "fmt"

func WithAdvisoryLock(name string) {}

func Run(id int, name string) {
	WithAdvisoryLock(fmt.Sprintf("order%d", id))
	WithAdvisoryLock(fmt.Sprintf("%d", id))
	WithAdvisoryLock(fmt.Sprintf("orders:%d", id))
	WithAdvisoryLock(name)
}
`,
  });
  expect((await project.json('check')).findings).toEqual([]);
  expect((await project.json('check', '--strict')).findings.map(({ line, fix }) => `${line} ${fix}`)).toEqual([
    '8 manual',
    '9 manual',
  ]);
});

test("the generated package's named locks are listed with their pins, and need a name", async () => {
  const project = new Project({ 'a/a.go': goFile('a', numbered('One', 7)) });
  await project.argus('fix', '--yes');
  project.write({
    'b/b.go': `package b

import "example.com/app/internal/argus"

func Run(name string) {
	argus.WithAdvisoryLock(nil, nil, "a:one", true, nil)
	argus.ExecuteLockedSQLTx(nil, nil, "orders:processing", nil)
	argus.ExecuteLockedSQLTx(nil, nil, name, nil)
}
`,
    'c/c.go': 'package c\n\nimport "example.com/app/internal/argus"\n\nvar _ = argus.Lead(nil, nil, " ", nil)\n',
  });
  expect((await project.argus('generate')).code).toBe(0);
  expect(sitesOf(await project.json('keys', 'a', 'b'))).toEqual([
    '-4736635737349304978 b/b.go:7',
    '7 a/a.go:10,b/b.go:6',
    'name b/b.go:8',
  ]);
  expect((await project.json('check', '--select', 'empty-name')).findings).toMatchObject([{ file: 'c/c.go' }]);
});
