import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { DRIVERS, goFile, openerSource } from './support/drivers.ts';
import { expectCleanGo, GO_ENV } from './support/go.ts';
import { exec, MODULE, Project, ROOT } from './support/project.ts';

async function psql(dsn, input) {
  const { stdout, stderr } = await exec('psql', ['-XAtq', dsn], { input });
  expect(stderr).toBe('');
  return stdout.trim();
}

async function newDatabase(name) {
  await psql(process.env.ARGUS_TEST_DSN, `CREATE DATABASE ${name}`);
  return process.env.ARGUS_TEST_DSN.replace(/\/\w*\?/, `/${name}?`);
}

/** The advisory locks of this database, each with whether its holder keeps a snapshot. */
const HELD =
  `SELECT coalesce(string_agg(concat_ws('/', classid, objid, objsubid, backend_xmin IS NOT NULL), ' ' ORDER BY objid), '')
FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE locktype = 'advisory' AND datname = current_database()`.replace(
    '\n',
    ' ',
  );

test('in a transaction on each driver, a named key takes the same lock and keeps no snapshot that the number did not', async () => {
  const statements = [
    'SELECT pg_advisory_xact_lock(%1)',
    'SELECT pg_advisory_xact_lock(-%1, 2)',
    "SELECT pg_advisory_xact_lock('%1'::text::bigint)",
    'SELECT pg_advisory_xact_lock(4000000%1::oid::int)',
    'DO $$ BEGIN PERFORM pg_advisory_xact_lock(%1); END $$',
  ];
  const files = {};
  let number = 100;
  for (const [name, driver] of Object.entries(DRIVERS)) {
    const quoted = (sql) => JSON.stringify(sql.replace('%1', ++number));
    const locks = [
      ...statements.map((sql) => driver.execErr('tx', quoted(sql), [])),
      `err := ${driver.scan('tx', quoted('SELECT pg_try_advisory_xact_lock(%1)'), [], 'new(bool)')}`,
      driver.execErr('tx', quoted(`SELECT pg_advisory_xact_lock(%1, ${driver.mark(1)})`), ['one']),
      ...(name === 'withbun'
        ? [driver.execErr('tx', quoted('SELECT pg_advisory_xact_lock(%1, ?id)'), ['&row{ID: 3}'])]
        : []),
    ];
    const cases = locks.map(
      (lock, i) => `func case${i}(ctx context.Context, pool ${driver.pool}, held func()) {
${driver.begin ? `tx, failed := pool.${driver.begin}\nmust(failed)` : 'tx := pool.Begin()'}
defer tx.${driver.end('Rollback')}
${lock}
must(err)
held()
}`,
    );
    const run = `const one = 1
type row struct{ ID int }
func Run(dsn string, held func()) {
pool, done := Open(dsn, false)
defer done()
${locks.map((_, i) => `case${i}(context.Background(), pool, held)`).join('\n')}
}`;
    files[`${name}/open.go`] = openerSource(name);
    files[`${name}/cases.go`] = goFile(name, [...cases, run].join('\n\n'), driver.imports);
  }
  const names = Object.keys(DRIVERS);
  files['main.go'] = goFile(
    'main',
    `func main() {
db, _ := sql.Open("postgres", os.Args[1])
${names
  .map(
    (name) => `${name}.Run(os.Args[1], func() {
var held string
err := db.QueryRow(${JSON.stringify(HELD)}).Scan(&held)
fmt.Println("${name}", held, err)
})`,
  )
  .join('\n')}
}`,
    ['os', ...names.map((name) => `${MODULE}/${name}`)],
  );
  const project = new Project(files);
  await project.must('gofmt', ['-w', '.']);
  const dsn = await newDatabase('snapshots');
  const run = () => project.must('go', ['run', '.', dsn], { env: GO_ENV });

  const before = await run();
  expect(before).toContain('pgx5 0/101/1/f <nil>\n');
  expect(before).toContain('pgx5 107/1/2/t <nil>\n');
  const { fixed, findings, errors } = await project.json('fix', '--yes', '--select', 'magic-key');
  expect([fixed.length, findings, errors]).toEqual([number - 100, [], []]);
  expect(await run()).toBe(before);
  await expectCleanGo(project);
});

test('the --sql query marks the lock that the unfixed example leaks, and not the one that fixed code holds', async () => {
  const project = new Project({
    'payout/settle.go': readFileSync(join(ROOT, 'examples/payouts/payout/settle.go'), 'utf8'),
    'main.go': `package main

import (
	"context"
	"fmt"
	"os"

	"${MODULE}/payout"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// atUpdate runs just before the work of a payout, while its lock is held.
type atUpdate func()

func (f atUpdate) TraceQueryStart(ctx context.Context, _ *pgx.Conn, data pgx.TraceQueryStartData) context.Context {
	if len(data.SQL) > 6 && data.SQL[:6] == "UPDATE" {
		f()
	}
	return ctx
}

func (atUpdate) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}

func main() {
	pause := func() {
		fmt.Println()
		os.Stdin.Read([]byte{0})
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	config, _ := pgxpool.ParseConfig(os.Args[1])
	config.ConnConfig.Tracer = map[string]atUpdate{"cancel": atUpdate(cancel), "hold": pause}[os.Args[2]]
	pool, _ := pgxpool.NewWithConfig(context.Background(), config)
	payout.Settle(ctx, pool, 77)
	pause()
}
`,
  });
  const dsn = await newDatabase('leaks');
  await psql(dsn, 'CREATE TABLE payouts (id bigint, sent bool)');
  // The operator's query comes from the code that leaks.
  const { stdout: query } = await project.argus('keys', '--sql');
  const rows = async () =>
    (await psql(dsn, query))
      .split('\n')
      .filter(Boolean)
      .map((row) => {
        const [, key, state, , , , , , connection, , waiters, leak] = row.split('|');
        return { key, state, connection, waiters, leak };
      });
  const eventually = (expected) => vi.waitFor(async () => expect(await rows()).toEqual(expected), { timeout: 120_000 });
  const running = async (mode, look) => {
    await project.must('go', ['build', '-o', 'service', '.'], { env: GO_ENV });
    const service = spawn(project.path('service'), [dsn, mode]);
    try {
      await once(service.stdout, 'data');
      await look();
    } finally {
      service.kill();
    }
    await eventually([]);
  };

  await running('cancel', async () => {
    exec('psql', ['-X', dsn, '-c', 'SELECT pg_advisory_xact_lock(77)']);
    await eventually([
      { key: '77', state: 'holds', connection: 'idle', waiters: '1', leak: 'likely' },
      { key: '77', state: 'awaits', connection: 'active', waiters: '', leak: '' },
    ]);
  });
  expect((await project.argus('fix', '--yes')).code).toBe(0);
  await running('hold', () =>
    eventually([{ key: '77', state: 'holds', connection: 'idle in transaction', waiters: '0', leak: '' }]),
  );
});
