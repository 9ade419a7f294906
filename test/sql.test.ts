import { readFileSync } from 'node:fs';
import { beforeAll, expect, test, vi } from 'vitest';
import { openSession } from '../src/engine/session.ts';
import { schemaOf, setsOff } from '../src/keys/schema.ts';
import { recent } from '../src/sql/cache.ts';
import { sqlEffectsOf } from '../src/sql/effects.ts';
import { loadSqlParser } from '../src/sql/parser.ts';
import { HOLE } from '../src/sql/placeholders.ts';
import { readStatement } from '../src/sql/statement.ts';
import { exec, Project } from './support/project.ts';
import { goFile, numbered } from './support/sources.ts';

vi.mock('../src/text/assets.ts', () => ({ readAsset: (name) => readFileSync(`dist/${name}`) }));
beforeAll(loadSqlParser);

const NOTHING = {
  sessionState: undefined,
  transaction: [],
  isolation: undefined,
  concurrently: false,
  isComplete: true,
};

test.for([
  ['SELECT 1', {}],
  ["UPDATE t SET a = 'SET x = 1; BEGIN' -- ; LISTEN a", { writes: ['t'] }],
  ['SET LOCAL search_path TO a; SET CONSTRAINTS ALL DEFERRED', {}],
  [`set search_path to ${HOLE}`, { sessionState: 'SET search_path' }],
  [`SET ${HOLE}`, { sessionState: 'SET' }],
  ['/* tenant */ SET SESSION app.tenant = ?', { sessionState: 'SET app.tenant' }],
  ["SELECT set_config('a.b', $1, true)", {}],
  ["SELECT pg_catalog.set_config('a.b', f(1, 2), $2)", { sessionState: 'set_config(…, false)' }],
  [`CREATE TEMP TABLE t (${HOLE})`, { sessionState: 'a temporary table' }],
  ['CREATE TABLE pg_temp.t (a int)', { sessionState: 'a temporary table' }],
  ['SELECT 1 INTO TEMP t', { sessionState: 'a temporary table' }],
  ['CREATE TEMP TABLE t (a int) ON COMMIT DROP; INSERT INTO temp VALUES (1)', {}],
  ['PREPARE p AS SELECT 1', { sessionState: 'PREPARE' }],
  ['SELECT 1; LISTEN jobs', { sessionState: 'LISTEN' }],
  ['DO $$ BEGIN IF true THEN SET ROLE a; END IF; END $$', { sessionState: 'SET role' }],
  ["CREATE FUNCTION f() RETURNS void AS 'SET a.b = 1' LANGUAGE sql", {}],
  [
    'BEGIN; SAVEPOINT a; ROLLBACK TO a; RELEASE a; END',
    { transaction: ['begin', 'savepoint', 'rollback-to', 'release', 'commit'] },
  ],
  ['ROLLBACK AND CHAIN', { transaction: ['rollback', 'begin'] }],
  ['START TRANSACTION ISOLATION LEVEL REPEATABLE READ', { transaction: ['begin'], isolation: 'repeatable read' }],
  [`SET TRANSACTION ISOLATION LEVEL ${HOLE}`, { isolation: 'unknown' }],
  [
    "SET default_transaction_isolation = 'SERIALIZABLE'",
    { sessionState: 'SET default_transaction_isolation', isolation: 'serializable' },
  ],
  [`CREATE UNIQUE INDEX CONCURRENTLY ${HOLE}`, { concurrently: true }],
  ['REFRESH MATERIALIZED VIEW CONCURRENTLY v', {}],
  ['TRUNCATE ONLY s.a, "B"; SELECT 1 FROM c FOR UPDATE; DELETE FROM d', { writes: ['a', 'B', 'd'] }],
  [`INSERT INTO ${HOLE} VALUES (1)`, { isComplete: false }],
  [`${HOLE} search_path`, { isComplete: false }],
  ["SELECT 'unclosed", { isComplete: false }],
])('the effects of %s', ([sql, effects]) => {
  expect(sqlEffectsOf(sql)).toMatchObject({ ...NOTHING, ...effects });
});

test('a literal key has the value that PostgreSQL locks, or none where PostgreSQL rejects it', async () => {
  const numbers = ['0', '63', "'63'", "'101'", '-5', "'-5'", '(-5)', '70000', '4000000000', '9223372036854775808'];
  const types = ['bigint', 'int', 'smallint', 'text', 'oid', 'bit(3)', 'bit(32)', 'numeric'];
  const casts = ['', ...types.flatMap((a) => [`::${a}`, ...['bigint', 'int'].map((b) => `::${a}::${b}`)])];
  const keys = [
    ...numbers.flatMap((number) => casts.map((cast) => number + cast)),
    'CAST(7 AS int)',
    '-9223372036854775808',
  ];
  const calls = keys.flatMap((key) => [`pg_advisory_xact_lock(${key})`, `pg_advisory_xact_lock(0, ${key})`]);
  const { stdout, stderr } = await exec('psql', ['-XAtq', process.env.ARGUS_TEST_DSN], {
    input: `CREATE FUNCTION pg_temp.locked(call text) RETURNS text LANGUAGE plpgsql AS $$
      BEGIN
        EXECUTE 'SELECT ' || call;
        RETURN (SELECT CASE objsubid WHEN 1 THEN classid::bigint << 32 | objid::bigint ELSE objid::int END
                FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid());
      EXCEPTION WHEN OTHERS THEN RETURN 'undefined';
      END $$;
      ${calls.map((call) => `SELECT pg_temp.locked($$${call}$$);`).join('\n')}`,
  });
  expect(stderr).toBe('');
  const locked = stdout.split('\n');
  const read = calls.map((call) => `${call} ${readStatement(`SELECT ${call}`).calls[0].keys.at(-1).literal.value}`);
  expect(read).toEqual(calls.map((call, i) => `${call} ${locked[i]}`));
});

test('what is remembered of SQL texts does not grow with their number', () => {
  let reads = 0;
  const read = recent(() => reads++);
  expect([read('first'), read('first')]).toEqual([0, 0]);
  for (let i = 0; i < 5000; i++) read(`text ${i}`);
  expect(read('first')).toBe(5001);
});

test("a module's schema gives its locks, and the calls and writes that lead to them", async () => {
  const project = new Project({
    'a.go': goFile(
      'app',
      numbered('Run', 1),
      'func schema(name string) string { return "CREATE PROCEDURE " + name + `.grow() LANGUAGE sql BEGIN ATOMIC SELECT 1;\nSELECT pg_advisory_xact_lock(500); END` }',
    ),
    'up/1.sql': `SELECT pg_advisory_xact_lock(2);
CREATE FUNCTION s.guard(account bigint) RETURNS void AS 'SELECT ''a'';
  SELECT pg_advisory_xact_lock(account)' LANGUAGE sql;`,
    'up/2.sql': `CREATE FUNCTION on_entry() RETURNS trigger AS $f$ BEGIN PERFORM s.guard(NEW.id); END $f$ LANGUAGE plpgsql;
CREATE FUNCTION post() RETURNS void AS $$ INSERT INTO ledger VALUES (1) $$ LANGUAGE sql;`,
    'b.go':
      'package app\n\nconst trigger = "CREATE TRIGGER t BEFORE INSERT OR UPDATE ON s.ledger FOR EACH ROW EXECUTE FUNCTION on_entry()"\n',
  });
  const { program } = (await openSession({ cwd: project.dir }, [])).analysis;
  const { locks, unread } = schemaOf(program, program.scan.scanned[0]);
  expect(unread).toEqual([]);
  expect(locks).toMatchObject([
    {
      routine: 'guard',
      keys: [{ isConstant: false }],
      path: project.path('up/1.sql'),
      line: 3,
      routines: new Set(['guard', 'on_entry', 'post']),
      tables: new Set(['ledger']),
    },
    { routine: 'grow', keys: [{ value: 500n }], path: project.path('a.go'), line: 12, tables: new Set() },
  ]);
  const sent = ['UPDATE ledger SET a = 1', 'SELECT post()', 'SELECT * FROM ledger', 'CALL grow()'];
  expect(
    sent.map((sql) => locks.filter((lock) => setsOff(sqlEffectsOf(sql), lock)).map(({ routine }) => routine)),
  ).toEqual([['guard'], ['guard'], [], ['grow']]);
});
