import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, test } from 'vitest';
import { expectCleanGo, GO_ENV } from './support/go.ts';
import { moduleFiles, Project } from './support/project.ts';
import { goFile, numbered } from './support/sources.ts';

const REGISTRY = 'internal/argus/keys.go';
const summary = ({ keys }) =>
  keys.map(({ name, source, values, sites, collidesWith }) => [
    values?.join() ?? null,
    name,
    source,
    sites.map(({ file }) => file),
    collidesWith,
  ]);

async function colliding(
  files = { 'a/a.go': goFile('a', numbered('One', 7)), 'b/b.go': goFile('b', numbered('Two', 7)) },
) {
  const project = new Project(files);
  expect(
    (await project.json('fix', '--yes', '--unsafe-fixes')).findings.map(({ kind, fix }) => `${kind} ${fix}`),
  ).toEqual(['key-collision manual', 'key-collision manual']);
  return project;
}

test('keys lists literals, constants, run-time expressions and .sql files across modules', async () => {
  const project = new Project({
    ...moduleFiles('example.com/one', 'one/'),
    ...moduleFiles('example.com/two', 'two/'),
    'one/a.go': goFile(
      'one',
      numbered('Big', '9007199254740993'),
      numbered('Pair', '-1, 2'),
      numbered('Hashed', "hashtext('x')"),
    ),
    'two/a.go': goFile(
      'two',
      'const jobs = 5',
      'func Run(tx *sql.Tx, id int64) {\n\ttx.Exec("SELECT pg_advisory_xact_lock($1)", jobs)\n\ttx.Exec("SELECT pg_advisory_xact_lock($1)", id)\n}',
    ),
    'two/up.sql':
      '\ufeff-- pg_advisory_lock(6)\r\nCREATE FUNCTION f() RETURNS void AS $$\r\nBEGIN PERFORM PG_ADVISORY_XACT_LOCK(5); END $$ LANGUAGE plpgsql;\r\n',
  });
  const report = await project.json('keys');
  expect(summary(report)).toEqual([
    ['5', null, 'literal', ['two/up.sql'], ['jobs']],
    ['5', 'jobs', 'constant', ['two/a.go'], ['two/up.sql:3']],
    ['9007199254740993', null, 'literal', ['one/a.go'], []],
    ['-1,2', null, 'literal', ['one/a.go'], []],
    [null, "hashtext('x')", 'run-time', ['one/a.go'], []],
    [null, 'id', 'run-time', ['two/a.go'], []],
  ]);
  expect(report.keys[2].pgLocks).toEqual({ classid: 2097152, objid: 1, objsubid: 1 });
  expect(await project.argus('keys')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('(-1, 2)  literal; classid 4294967295, objid 2, objsubid 2'),
  });
});

test('the --sql query names what fixed code holds, and LockKey agrees between Go, TypeScript and SQL', async () => {
  const hold = (name, keys) =>
    `func ${name}(db *sql.DB, then func()) {\n\tdb.Exec("SELECT pg_advisory_lock(${keys})")\n\tdefer db.Exec("SELECT pg_advisory_unlock(${keys})")\n\tthen()\n}`;
  const project = new Project({
    'a/a.go': goFile(
      'a',
      hold('Negative', '-9007199254740993'),
      hold('Pair', '-5, 6'),
      hold('Hashed', "hashtext('it''s')"),
    ),
  });
  expect((await project.argus('fix', '--yes')).code).toBe(0);
  project.write({
    'main/main.go': `package main

import (
	"database/sql"
	"fmt"
	"os"

	"example.com/app/a"
	"example.com/app/internal/argus"
	_ "github.com/lib/pq"
)

func main() {
	db, _ := sql.Open("postgres", os.Args[1])
	held := make(chan bool)
	for _, hold := range []func(*sql.DB, func()){a.Negative, a.Pair, a.Hashed} {
		go hold(db, func() { held <- true; select {} })
		<-held
	}
	tx, _ := db.Begin()
	tx.Exec("SELECT pg_advisory_xact_lock($1)", argus.LockKey("支払", "o'clock\\\\"))
	fmt.Println(argus.LockKey("支払", "o'clock\\\\"))
	os.Stdin.Read([]byte{0})
}
`,
  });
  await project.must('go', ['build', '-o', 'holder', './main'], { env: GO_ENV });
  const psql = (dsn, input) =>
    project.must('psql', ['-XAt', '-v', 'ON_ERROR_STOP=1', dsn], {
      input,
      env: { ...process.env, PGCLIENTENCODING: 'UTF8' },
    });
  await psql(process.env.ARGUS_TEST_DSN, 'CREATE DATABASE named_keys');
  const dsn = process.env.ARGUS_TEST_DSN.replace(/\/\w*\?/, '/named_keys?');
  const holder = spawn(project.path('holder'), [dsn]);
  try {
    const inGo = `${(await once(holder.stdout, 'data'))[0]}`.trim();
    const inSql = await psql(
      dsn,
      "SELECT ('x' || left(encode(sha256(convert_to('支払:o''clock\\', 'UTF8')), 'hex'), 16))::bit(64)::bigint",
    );
    const { keys } = await project.json('keys');
    expect([inSql.trim(), keys.find(({ name }) => name.startsWith('支払')).values[0]]).toEqual([inGo, inGo]);

    const rows = (await psql(dsn, (await project.argus('keys', '--sql')).stdout)).trim().split('\n');
    expect(rows.map((row) => row.split('|').slice(0, 3).join('|')).sort()).toEqual([
      'ClassAPair, ObjectAPair|-5, 6|holds',
      'a:negative|-9007199254740993|holds',
      expect.stringMatching(/^hashtext\('it''s'\)\|-?\d+\|holds$/),
      `支払:o'clock\\|${inGo}|holds`,
    ]);
    const shown = await psql(dsn, "SELECT classid, objid, objsubid FROM pg_locks WHERE locktype = 'advisory'");
    for (const { pgLocks } of keys.filter((key) => key.pgLocks))
      expect(shown).toContain(`${Object.values(pgLocks).join('|')}\n`);
  } finally {
    holder.kill();
  }
});

test('--merge makes two names one lock, and keeps the value', async () => {
  const project = await colliding();
  expect((await project.argus('keys', '--merge', 'a:one', '--into', 'b:two')).code).toBe(0);
  expect(summary(await project.json('keys'))).toEqual([['7', 'b:two', 'registry', ['a/a.go', 'b/b.go'], []]]);
  expect(project.read(REGISTRY)).toContain('{DomainA, ResourceOne, 7}, // merged into "b:two"');
  await expectCleanGo(project);
});

test('--merge works across modules', async () => {
  const project = await colliding({
    ...moduleFiles('example.com/one', 'one/'),
    ...moduleFiles('example.com/two', 'two/'),
    'one/a.go': goFile('one', numbered('Run', 7)),
    'two/a.go': goFile('two', numbered('Run', 7)),
  });
  await project.argus('keys', '--merge', 'one:run', '--into', 'two:run');
  expect(summary(await project.json('keys'))).toEqual([['7', 'two:run', 'registry', ['one/a.go', 'two/a.go'], []]]);
  await expectCleanGo(project, 'one');
});

test('--rekey gives one name its hash, and says what that means for a deploy', async () => {
  const project = await colliding({
    'orders/a.go': goFile('orders', numbered('Processing', 7)),
    'b/b.go': goFile('b', numbered('Two', 7)),
  });
  const before = project.snapshot();
  expect((await project.argus('keys', '--rekey', 'orders:processing', '--dry-run')).stdout).toContain(
    '-\t{DomainOrders, ResourceProcessing, 7},',
  );
  expect(project.snapshot()).toEqual(before);
  expect((await project.argus('keys', '--rekey', 'orders:processing')).stdout).toContain(
    'old and new binaries will not exclude each other',
  );
  expect(summary(await project.json('keys')).map(([value]) => value)).toEqual(['-4736635737349304978', '7']);
  expect(await project.argus('keys', '--merge', 'b:two', '--into', 'orders:processing')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('only keys of one value'),
  });
  await expectCleanGo(project);
});

test.for([
  ['a registry', true],
  ['no registry yet', false],
])('two branches that each add a key to %s merge after --mend', async ([, hasRegistry]) => {
  const project = new Project({ 'a/a.go': goFile('a', numbered('Base', 1)) });
  const addKey = async (name, key) => {
    project.write({ [`${name}/a.go`]: goFile(name, numbered('Run', key)) });
    await project.argus('fix', '--yes', name);
    project.write({ [REGISTRY]: project.read(REGISTRY).replace(`${key}},`, `${key}}, // owned by ${name}`) });
    await project.commit();
  };
  if (hasRegistry) await project.argus('fix', '--yes');
  await project.commit();
  await project.git('checkout', '-b', 'side');
  await addKey('x', 2);
  await project.git('checkout', 'main');
  await addKey('y', 3);
  await expect(project.git('merge', 'side')).rejects.toThrow('CONFLICT');

  project.write({ 'z/a.go': goFile('z', numbered('Run', 4)) });
  expect((await project.json('fix', '--yes', 'z')).findings).toMatchObject([
    { recipe: expect.stringContaining('argus keys --mend') },
  ]);
  expect((await project.argus('keys', '--mend')).code).toBe(0);
  expect(project.read(REGISTRY)).toContain(
    '\t{DomainX, ResourceRun, 2}, // owned by x\n\t{DomainY, ResourceRun, 3}, // owned by y\n}',
  );
  await expectCleanGo(project);
});

test("a user's rename survives, and later sites of that number use it", async () => {
  const project = new Project({ 'a/a.go': goFile('a', numbered('One', 7)) });
  await project.argus('fix', '--yes');
  const rename = (text) => text.replaceAll('ResourceOne', 'Payouts').replace('"one"', '"payouts"');
  project.write({
    'a/a.go': rename(project.read('a/a.go')),
    [REGISTRY]: rename(project.read(REGISTRY)),
    'a/b.go': goFile('a', numbered('Two', 7)),
  });
  const registry = project.read(REGISTRY);
  expect((await project.argus('fix', '--yes')).code).toBe(0);
  expect(project.read(REGISTRY)).toBe(registry);
  expect(project.read('a/b.go')).toContain('argus.LockKey(argus.DomainA, argus.Payouts)');
});
