import fs from 'node:fs';
import { describe, expect, test } from 'vitest';
import { expectCleanGo, GO_ENV } from './support/go.ts';
import { MODULE, moduleFiles, Project, ROOT } from './support/project.ts';

const LOCK = '"SELECT pg_advisory_xact_lock($1)"';
const TRY = '"SELECT pg_try_advisory_xact_lock($1)"';
const IMPORTS = {
  pgx: 'github.com/jackc/pgx/v5',
  pgxpool: 'github.com/jackc/pgx/v5/pgxpool',
  sql: 'database/sql',
  sqlx: 'github.com/jmoiron/sqlx',
  gorm: 'gorm.io/gorm',
  bun: 'github.com/uptrace/bun',
};

/** A file with one function, which has `db` of a type and the variables ctx, key and got. */
function user(type, body, { home = 'internal/argus', v4 = false } = {}) {
  const paths = Object.entries(IMPORTS).flatMap(([name, path]) =>
    `${type} ${body}`.match(`\\b${name}\\.`) ? path : [],
  );
  const imports = ['context', `${MODULE}/${home}`, ...paths.map((path) => (v4 ? path.replace('/v5', '/v4') : path))];
  return `package app

import (
${imports
  .sort()
  .map((path) => `\t"${path}"\n`)
  .join('')})

const fixed = 7

func Run(ctx context.Context, db ${type}, key int64, got *bool) (err error) {
${body.replace(/^/gm, '\t')}
	return err
}
`;
}

const inline = (make, call) => `lock := argus.${make}(db)\ndefer lock.Unlock()\n${call}`;
const closure = (call) =>
  `err = pgx.BeginFunc(ctx, argus.LockPool(db), func(tx pgx.Tx) error {\n\t${call}\n\treturn err\n})`;
const SHAPES = {
  'pgx closure': ['*pgxpool.Pool', closure(`_, err = tx.Exec(ctx, ${LOCK}, KEY)`)],
  'pgx closure try': ['*pgxpool.Pool', closure(`err = tx.QueryRow(ctx, ${TRY}, KEY).Scan(got)`)],
  pgx: ['*pgxpool.Pool', inline('NewPgxLockTx', `_, err = lock.Exec(ctx, ${LOCK}, KEY)`)],
  'pgx v4': ['*pgxpool.Pool', inline('NewPgxV4LockTx', `err = lock.QueryRow(ctx, ${TRY}, KEY).Scan(got)`), true],
  sql: ['*sql.DB', inline('NewLockTx', `_, err = lock.ExecContext(ctx, ${LOCK}, KEY)`)],
  'sql try': ['*sql.DB', inline('NewLockTx', `err = lock.QueryRowContext(ctx, ${TRY}, KEY).Scan(got)`)],
  sqlx: ['*sqlx.DB', inline('NewSqlxLockTx', `err = lock.GetContext(ctx, got, ${TRY}, KEY)`)],
  gorm: ['*gorm.DB', inline('NewGormLockTx', `err = lock.WithContext(ctx).Raw(${TRY}, KEY).Scan(got).Error`)],
  bun: ['*bun.DB', inline('NewBunLockTx', `_, err = lock.ExecContext(ctx, ${LOCK}, KEY)`)],
};

/** A module with a package of its own for each case, and the number of generated lines in each. */
async function generateEach(cases, files = {}) {
  const project = new Project(files);
  const dirs = Object.keys(cases).map((name) => [name, name.replace(/\W/g, '').toLowerCase()]);
  for (const [name, dir] of dirs) {
    const [type, body, v4] = cases[name];
    project.write({
      [`${dir}/.argus.yaml`]: `fix:\n  package: ${dir}/argus\n`,
      [`${dir}/app.go`]: user(type, `_ = ${LOCK}\n${body}`, { home: `${dir}/argus`, v4 }),
    });
  }
  expect(await project.argus('generate')).toMatchObject({ code: 0, stderr: '' });
  const snapshot = Object.entries(project.snapshot());
  const textIn = (dir) => snapshot.flatMap(([path, text]) => (path.startsWith(`${dir}/argus/`) ? text : [])).join('');
  return { project, texts: Object.fromEntries(dirs.map(([name, dir]) => [name, textIn(dir)])) };
}

const keyed = (label, key) =>
  Object.entries(SHAPES).map(([name, [type, body, v4]]) => [`${name} ${label}`, [type, body.replace('KEY', key), v4]]);
const faultsIn = async (project) =>
  (await project.json('check', '--select', 'generated-package')).findings.map(({ message }) => message);
const sqlUser = (key = 'fixed') => user(...SHAPES.sql.slice(0, 1), SHAPES.sql[1].replace('KEY', key));

async function generated(files = {}) {
  const project = new Project({ 'app.go': sqlUser(), ...files });
  await project.argus('generate');
  return project;
}

describe('what is generated', { timeout: 600_000 }, () => {
  test('is what the code uses, and builds', async () => {
    const small = {
      key: ['*sql.DB', `_, err = db.Exec(argus.InlineKeys(${LOCK}, argus.LockKey("a", "b")))`],
      'sql leak': ['*sql.Conn', 'argus.UnlockSQLConn(db, "", key)'],
      'pgx leak': ['*pgxpool.Conn', 'argus.UnlockPgxConn(db, "", key)'],
    };
    const shared = ['*sql.DB', SHAPES.sql[1].replace('KEY', 'fixed').replace('_lock(', '_lock_shared(')];
    const { project, texts } = await generateEach({
      ...Object.fromEntries([...keyed('constant', 'fixed'), ...keyed('varying', 'key')]),
      ...small,
      shared,
    });
    await expectCleanGo(project);
    expect(await faultsIn(project)).toEqual([]);

    const lines = Object.fromEntries(Object.entries(texts).map(([name, text]) => [name, text.split('\n').length - 1]));
    for (const name of Object.keys(small)) expect(lines[name], name).toBeLessThanOrEqual(60);
    for (const name of Object.keys(SHAPES)) {
      expect(texts[`${name} constant`], name).not.toContain('MaxLocks');
      expect(texts[`${name} varying`], name).toContain('MaxLocks');
      expect(lines[`${name} constant`], name).toBeLessThanOrEqual(367);
      expect(lines[`${name} varying`], name).toBeLessThanOrEqual(['gorm', 'bun'].includes(name) ? 484 : 451);
    }
    expect(texts.shared).toContain('MaxLocks');
    expect(Object.values(texts).join('')).not.toMatch(/argus:(?:with|prune|keep)|\bquery\b string/);
  });

  const exported = fs
    .readdirSync(`${ROOT}/runtime`)
    .filter((name) => /(?<!_test)\.go$/.test(name))
    .map((name) => fs.readFileSync(`${ROOT}/runtime/${name}`, 'utf8'))
    // These files need modules that only libraries.test.ts has.
    .filter((text) => !/^\/\/go:build ignore/m.test(text))
    .flatMap((text) => text.match(/(?<=^(?:func|var) )[A-Z]\w*/gm) ?? []);
  const v4Twins = exported
    .filter((name) => /Pgx|LockPool/.test(name))
    .map((name) => name.replace(/Pgx|LockPool/, '$&V4'));
  const naming = (names) => ['int', names.map((name) => `_ = argus.${name}`).join('\n')];

  test('builds for each name alone, and for all together', async () => {
    const cases = Object.fromEntries(exported.map((name) => [`only ${name}`, naming([name])]));
    const { project } = await generateEach({ ...cases, all: naming([...exported, ...v4Twins]) });
    await expectCleanGo(project);
  });

  test.each([
    ['v5.3.1', '1.19', ['NewPgxLockTx', 'LockPool']],
    ['v4.18.3', '1.17', ['NewPgxV4LockTx', 'LockPoolV4']],
    ['v4.11.0', '1.16', ['NewPgxV4LockTx', 'NewLockTx', 'Kept', 'LockKey']],
  ])('builds with pgx %s at go %s, leaving go.mod alone', async (version, go, names) => {
    const pgx = `github.com/jackc/pgx/${version.slice(0, 2)}`;
    const project = new Project({
      'go.mod': `module ${MODULE}\n\ngo ${go}\n\nrequire ${pgx} ${version}\n`,
      'pool.go': `package app\n\nimport _ "${pgx}/pgxpool"\n`,
    });
    await project.must('go', ['mod', 'tidy'], { env: GO_ENV });
    const before = project.read('go.mod');
    project.write({ 'app.go': user(...naming(names)) });
    await project.argus('generate');
    await expectCleanGo(project);
    expect(project.read('go.mod')).toBe(before);
  });

  test('excludes other holders when it is written for constant keys', async () => {
    const project = await generated({
      'app_test.go': `package app

import (
	"context"
	"database/sql"
	"os"
	"sync"
	"testing"

	"${MODULE}/internal/argus"
	_ "github.com/lib/pq"
)

func TestCount(t *testing.T) {
	db, _ := sql.Open("postgres", os.Getenv("ARGUS_TEST_DSN"))
	db.SetMaxOpenConns(1)
	var wg sync.WaitGroup
	count := 0
	for range 40 {
		wg.Go(func() {
			lock := argus.NewLockTx(db)
			defer lock.Unlock()
			_, err := lock.ExecContext(context.Background(), "SELECT pg_advisory_xact_lock(-90210)")
			if err != nil || db.QueryRow("SELECT $1::int + 1", count).Scan(&count) != nil {
				t.Error(err)
			}
		})
	}
	if wg.Wait(); count != 40 || db.Stats().MaxOpenConnections != 1 {
		t.Fatal(count, db.Stats())
	}
}
`,
    });
    expect(project.read('internal/argus/lock.go')).not.toContain('MaxLocks');
    await project.must('go', ['test', '-count=1', '.'], { env: GO_ENV });
  });

  test('admits constant keys too where the pool has a limit that it does not report', async () => {
    const project = await generated({ 'db/db.go': 'package db\n\nvar open = stdlib.OpenDBFromPool\n' });
    expect(project.read('internal/argus/lock.go')).toContain('MaxLocks');
    expect(await faultsIn(project)).toEqual([]);
  });

  test('keeps what only a test uses, whichever paths are named', async () => {
    const test = `package other\n\nimport lock "${MODULE}/internal/argus"\n\nvar _ = lock.Kept\n`;
    const project = await generated({ 'other/a_test.go': test, 'empty/a.go': 'package empty\n' });
    expect((await project.argus('generate', 'empty')).stdout).toBe('The generated package is up to date.\n');
    expect(project.read('internal/argus/lock.go')).toContain('func Kept(');
  });
});

describe('its life cycle', { timeout: 120_000 }, () => {
  const FILE = 'internal/argus/lock.go';

  test('generate starts a package, and a dry run only prints it', async () => {
    const project = new Project({ 'app.go': 'package app\n' });
    const before = project.snapshot();
    expect((await project.argus('generate', '--dry-run')).stdout).toContain('+func LockKey(');
    expect(project.snapshot()).toEqual(before);
    await project.argus('generate');
    expect(project.read(FILE)).toContain('func WithAdvisoryLock(');
    expect(project.read(FILE)).toMatch(/Release \d+\.\d+\.\d+.* any licence/);
    expect((await project.argus('generate')).stdout).toBe('The generated package is up to date.\n');
  });

  test.each([
    ['edited', (p) => p.write({ [FILE]: p.read(FILE).replace('5 * time', '6 * time') }), /lock\.go was edited/],
    ['deleted', (p) => fs.rmSync(p.path('internal'), { recursive: true }), /lacks NewLockTx/],
    [
      'lacking a method',
      (p) => p.write({ 'app.go': sqlUser().replace('ExecContext(ctx, ', 'Exec(') }),
      /lacks LockTx\.Exec$/,
    ],
    ['written for constant keys', (p) => p.write({ 'app.go': sqlUser('key') }), /may now have many holders/],
    ['without the header', (p) => p.write({ '.argus.yaml': 'fix:\n  header: Copyright\n' }), /fix\.header/],
  ])('check reports a package that is %s, and fix repairs it', async (_, spoil, message) => {
    const project = await generated();
    spoil(project);
    const code = project.read('app.go');
    expect(await faultsIn(project)).toEqual([expect.stringMatching(message)]);
    expect((await project.argus('fix', '--yes')).code).toBe(0);
    expect(await faultsIn(project)).toEqual([]);
    expect(project.read('app.go')).toBe(code);
  });

  test('CRLF, another stamp and parts no longer used are no fault; generate drops those parts', async () => {
    const project = await generated({ 'app.go': sqlUser('key') });
    const text = project.read(FILE).replace(/Release [\d.]+/, 'Release 0.1.9');
    project.write({ 'app.go': sqlUser(), [FILE]: text.replaceAll('\n', '\r\n') });
    expect(await faultsIn(project)).toEqual([]);
    await project.argus('generate');
    expect(project.read(FILE)).not.toContain('MaxLocks');
  });

  test('fix.header stays a comment on every file', async () => {
    const project = await generated({
      '.argus.yaml': 'fix:\n  header: "Copyright */ us\\n\\npackage evil"\n',
      'app.go': sqlUser('argus.LockKey("a", "b")'),
    });
    for (const name of ['lock.go', 'lockkey.go', 'keys.go'])
      expect(project.read(`internal/argus/${name}`)).toMatch(/^\/\/ Copyright \*\/ us\n\/\/\n\/\/ package evil\n\n/);
    expect(await faultsIn(project)).toEqual([]);
  });

  const OLD = '// Code generated by argus fix. DO NOT EDIT.\n\npackage argus\n';
  const firstRelease = {
    'internal/argus/gate.go': `${OLD}\ntype gate struct{}\n`,
    'internal/argus/lock_sql.go': `${OLD}\nfunc NewLockTx() {}\n`,
    'internal/argus/lockkey.go': `${OLD}\nfunc LockKey(domain, resource string) int64\n`,
    'internal/argus/keys.go': fs.readFileSync(`${ROOT}/runtime/keys.go`, 'utf8'),
  };

  test('fix replaces the package of 0.1.0, names its files and leaves the registry', async () => {
    const body = `lock := argus.NewLockTx(argus.AsSQLDB(db)).KeepAs(key)\nrow := lock.QueryRow(${TRY}, key)\nerr = row.Scan(got)\nerr = argus.Kept(db, key).ReleaseInto(got)`;
    const project = new Project({ ...firstRelease, 'app.go': user('*sql.DB', body) });
    expect(await faultsIn(project)).toEqual([expect.stringContaining('is from release 0.1.0')]);
    const { stdout } = await project.argus('fix', '--yes', '--select', 'generated-package');
    expect(stdout).toContain('in place of gate.go, lock_sql.go, lockkey.go');
    expect(fs.readdirSync(project.path('internal/argus'))).toEqual(['keys.go', 'lock.go', 'lockkey.go']);
    expect(project.read('internal/argus/keys.go')).toBe(firstRelease['internal/argus/keys.go']);
    await expectCleanGo(project);
  });

  const { 'internal/argus/keys.go': _, ...withoutRegistry } = firstRelease;
  test.each([
    ['a lost registry', withoutRegistry, /keys\.go is missing/],
    ['a lost package that had names', { 'app.go': sqlUser('argus.LockKey(argus.DomainPay, "b")') }, /uses DomainPay/],
    ['a later release', { [FILE]: OLD.replace('\n', '\n// Release 99.0.0\n') }, /later release 99\.0\.0/],
    ["a file of the user's", { ...firstRelease, [FILE]: 'package argus\n' }, /a file of yours, lock\.go/],
    ['a folder under vendor', { '.argus.yaml': 'fix:\n  package: vendor/argus\n' }, /vendor/],
    [
      'a row that is never scanned',
      { ...firstRelease, 'app.go': user('*sql.DB', `argus.NewLockTx(db).QueryRow(${LOCK}, key)`) },
      /app\.go:\d+: .*Scan cannot be seen/,
    ],
  ])('nothing is written over %s', async (_, files, message) => {
    const project = new Project({ 'app.go': sqlUser(), ...files });
    const before = project.snapshot();
    expect(await project.argus('generate')).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
    await project.argus('fix', '--yes');
    expect(project.snapshot()).toEqual(before);
  });

  test('only generate starts a registry for code that already names keys', async () => {
    const project = new Project({ 'app.go': sqlUser('argus.LockKey("a", "b")') });
    const { findings } = await project.json('check', '--select', 'generated-package');
    expect(findings).toMatchObject([{ fix: 'manual', reason: expect.stringContaining('no registry') }]);
    await project.argus('generate');
    expect(await faultsIn(project)).toEqual([]);
  });

  const pooled = (header = '') => `${header}package app

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"
)

func run(ctx context.Context, pool *pgxpool.Pool, key int64) error {
	if _, err := pool.Exec(ctx, "SELECT pg_advisory_lock($1)", key); err != nil {
		return err
	}
	defer pool.Exec(ctx, "SELECT pg_advisory_unlock($1)", key)
	return nil
}
`;
  test.each([
    ['go.mod', { 'go.mod': `module ${MODULE}\n\ngo 1.22\n`, 'tool.go': pooled('//go:build ignore\n\n') }],
    ['vendor folder', { 'vendor/modules.txt': '', 'app.go': pooled() }],
  ])('there is no fix whose driver the %s lacks', async (place, files) => {
    const { findings } = await new Project(files).json('check');
    expect(findings.map(({ fix, reason }) => [fix, reason])).toEqual([
      ['manual', expect.stringContaining(`${place} lacks`)],
    ]);
  });

  test('a replace line chooses the code for an older pgx', async () => {
    const goMod = `${moduleFiles()['go.mod']}\nreplace github.com/jackc/pgx/v5 => github.com/jackc/pgx/v5 v5.3.1\n`;
    const project = new Project({ 'go.mod': goMod, 'app.go': pooled() });
    await project.argus('fix', '--yes');
    expect(project.read(FILE)).toContain('IsoLevel');
    expect(project.read(FILE)).not.toMatch(/BeginQuery|MinIdleConns/);
  });
});
