import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { LEASES } from '../src/drivers/leases.ts';
import { expectCleanGo, GO_ENV } from './support/go.ts';
import { MODULE, moduleFiles, Project, ROOT } from './support/project.ts';

const page = readFileSync(join(ROOT, 'docs/new-locks.md'), 'utf8');
const examples = [...page.matchAll(/^```go\n(.*?)^```/gms)].map(([, code]) => code);

const EXAMPLES = `package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"${MODULE}/internal/argus"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

${examples.join('\n')}`;

const MAIN = `package main

import (
	"context"
	"fmt"
	"os"
	"sync"

	"github.com/jackc/pgx/v5/pgxpool"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func main() {
	ctx, cancel := context.WithCancel(context.Background())
	pool := must(pgxpool.New(ctx, os.Getenv("ARGUS_TEST_DSN")+"&search_path=new_locks"))
	defer pool.Close()
	must(pool.Exec(ctx, "CREATE SCHEMA new_locks CREATE TABLE shipments (id text) CREATE TABLE payments (payout text)"))

	first, second := must(pool.Begin(ctx)), must(pool.Begin(ctx))
	fmt.Println(Ship(ctx, first, "7"), "/", Ship(ctx, second, "7"), "/", first.Commit(ctx), second.Commit(ctx))

	var payers sync.WaitGroup
	for range 20 {
		payers.Go(func() { must(0, Pay(ctx, pool, "9")) })
	}
	payers.Wait()
	fmt.Println("payments:", must(pool.Exec(ctx, "SELECT FROM payments")).RowsAffected())

	var ticks [2]int
	var schedulers sync.WaitGroup
	for i := range ticks {
		schedulers.Go(func() {
			_ = Schedule(ctx, pool, func() {
				if ticks[i]++; ticks[i] == 3 {
					cancel()
				}
			})
		})
	}
	schedulers.Wait()
	fmt.Println("ticks:", min(ticks[0], ticks[1]), max(ticks[0], ticks[1]))
}
`;

test('the examples of "Writing a new lock" run once `argus generate` has started the package', async () => {
  const project = new Project({ 'examples.go': EXAMPLES, 'main.go': MAIN });
  expect((await project.argus('generate')).code).toBe(0);
  await expectCleanGo(project);
  expect((await project.json('check')).findings).toEqual([]);
  expect(await project.must('go', ['run', '.'], { env: GO_ENV })).toBe(
    '<nil> / order 7 is being shipped / <nil> <nil>\npayments: 1\nticks: 0 3\n',
  );
});

const MISUSES = `package app

import (
	"database/sql"

	"${MODULE}/internal/argus"
)

const take = "SELECT pg_advisory_xact_lock($1)"

func Forgets(db *sql.DB, id int64) error {
	lock := argus.NewLockTx(db) // want unsafe
	_, err := lock.Exec(take, id)
	return err
}

func Drops(db *sql.DB, id int64) error {
	_, err := argus.NewLockTx(db).Exec(take, id) // want manual
	return err
}

func Releases(db *sql.DB, id int64, work func()) error {
	lock := argus.NewLockTx(db)
	defer lock.Unlock()
	_, err := lock.Exec(take, id)
	work()
	return err
}

func Returns(db *sql.DB, id int64) (*argus.LockTx, error) {
	lock := argus.NewLockTx(db)
	_, err := lock.Exec(take, id)
	return lock, err
}

func LockOrder(db *sql.DB, id int64) error {
	_, err := argus.NewLockTx(db).KeepAs("order", id).Exec(take, id) // want manual
	return err
}

func LockUser(db *sql.DB, id int64) error {
	_, err := argus.NewLockTx(db).KeepAs("user", id).Exec(take, id)
	return err
}
`;

// It has no lock text.
const UNLOCKS = `package app

import (
	"database/sql"

	"${MODULE}/internal/argus"
)

var (
	Nameless = argus.LockKey("", "") // want manual
	Named    = argus.LockKey("app", "")
)

func UnlockOrder(db *sql.DB, id int64) { argus.Kept(db, "orders", id).Unlock() }

func UnlockUser(db *sql.DB, id int64) { argus.Kept(db, "user", id).Unlock() }
`;

const IDLE = `package idle

import (
	"database/sql"

	"${MODULE}/internal/argus"
)

func Unlock(db *sql.DB, id int64) { argus.Kept(db, id).Unlock() } // want manual
`;

test('misuse of the generated package is reported, and a missing release can be added', async () => {
  const files = { 'app/locks.go': MISUSES, 'app/unlocks.go': UNLOCKS, 'idle/idle.go': IDLE };
  const project = new Project(files);
  expect((await project.argus('generate')).code).toBe(0);
  const wanted = Object.entries(files).flatMap(([name, text]) =>
    text
      .split('\n')
      .flatMap((line, i) => (line.includes('// want') ? `${name}:${i + 1} ${line.split(' ').at(-1)}` : [])),
  );
  const { findings } = await project.json('check', '--select', 'api-misuse');
  expect(findings.map(({ file, line, fix }) => `${file}:${line} ${fix}`)).toEqual(wanted);

  await project.json('fix', '--yes', '--unsafe-fixes', '--select', 'api-misuse');
  expect(project.read('app/locks.go')).toContain('// want unsafe\n\tdefer lock.Unlock()\n');
  await expectCleanGo(project);
});

const POOLS = {
  'database/sql': ['database/sql', '*sql.DB'],
  sqlx: ['github.com/jmoiron/sqlx', '*sqlx.DB'],
  'pgx v5': ['github.com/jackc/pgx/v5/pgxpool', '*pgxpool.Pool'],
  'pgx v4': ['github.com/jackc/pgx/v4/pgxpool', '*pgxpool.Pool'],
  gorm: ['gorm.io/gorm', '*gorm.DB'],
  bun: ['github.com/uptrace/bun', '*bun.DB'],
};

/** A chain of a lease's methods, with arguments of the right types. */
function spellChain(driver, chain) {
  const spell = (name) => {
    const isOfBunRaw = chain.startsWith('NewRaw.') && name !== 'NewRaw';
    const takesContext = name.endsWith('Context') || isOfBunRaw || (driver.startsWith('pgx') && name !== 'Scan');
    const takesSql = !isOfBunRaw && !['Scan', 'Row', 'WithContext'].includes(name);
    const args = [takesContext && 'ctx', /^(?:Scan|Get)/.test(name) && 'new(bool)', takesSql && '""'];
    return name === 'Error' ? 'Error.Error()' : `${name}(${args.filter(Boolean).join(', ')})`;
  };
  return chain.split('.').map(spell).join('.');
}

test('each way to use a lease compiles, as Go 1.16, with only the declarations that it reaches', async () => {
  const uses = Object.entries(POOLS).flatMap(([driver, pool]) => {
    const { type, chains } = LEASES[driver];
    const own = chains.filter((chain) => driver !== 'sqlx' || !LEASES['database/sql'].chains.includes(chain));
    return [
      ...own.map((chain) => `argus.New${type}(db).${spellChain(driver, chain)}`),
      `argus.${type}Of(db, 1).Wait(ctx)`,
      `argus.Lead(ctx, argus.New${type}(db), "a:b", nil)`,
    ].map((code) => [code, ...pool]);
  });
  // Each use is a module while its package is generated, and then a folder of one module that is built once.
  const goMod = (i) => `module ${MODULE}/use${i}\n\ngo 1.16\n`;
  const source = ([code, path, type], i) =>
    `package use\n\nimport (\n"context"\n"${path}"\n"${MODULE}/use${i}/internal/argus"\n)\n\nfunc Use(ctx context.Context, db ${type}) { ${code} }\n`;
  const project = new Project({
    ...moduleFiles(),
    ...Object.fromEntries(uses.map((use, i) => [`use${i}/use.go`, source(use, i)])),
    ...Object.fromEntries(uses.map((_, i) => [`use${i}/go.mod`, goMod(i)])),
  });
  const { code, stderr } = await project.argus('generate', ...uses.map((_, i) => `use${i}`));
  expect(code, stderr).toBe(0);
  for (const i of uses.keys()) rmSync(project.path(`use${i}/go.mod`));
  await project.must('go', ['build', '-gcflags=-lang=go1.16', './...'], { env: GO_ENV });
});
