import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { expectCleanGo } from './support/go.ts';
import { Project } from './support/project.ts';
import { goFile, numbered, places, pooled } from './support/sources.ts';
import { Terminal } from './support/terminal.ts';

const NAME = /\? Name \(domain:resource\)/;

test('accepting one fix, skipping one, renaming a key and quitting leaves exactly those changes', async () => {
  const project = new Project({
    'a/a.go': goFile('a', pooled('Accepted'), pooled('Skipped'), numbered('Renamed', 42), pooled('NeverSeen')),
  });
  const terminal = new Terminal(project.dir, ['fix']);
  for (const key of ['y', 'n', 'e']) await terminal.answer(key);
  await terminal.answer('no colon', NAME);
  await terminal.answer('payouts:nightly', /.?/);
  await terminal.until(/\+.*argus\.LockKey\(argus\.DomainPayouts, argus\.ResourceNightly\)/);
  for (const key of ['y', 'q']) await terminal.answer(key);
  expect(await terminal.exited).toBe(1);

  const accepted = `func Accepted(db *sql.DB, id int64) {
	lock := argus.NewLockTx(db)
	defer lock.Unlock()
	lock.Exec("SELECT pg_advisory_xact_lock($1)", id)
	println("Accepted")
}`;
  const renamed = numbered('Renamed', '$1').replace(
    /".*"/,
    'argus.InlineKeys($&, argus.LockKey(argus.DomainPayouts, argus.ResourceNightly))',
  );
  const expected = goFile('a', accepted, pooled('Skipped'), renamed, pooled('NeverSeen'));
  expect(project.read('a/a.go')).toBe(
    expected.replace('"database/sql"\n', '"database/sql"\n\n\t"example.com/app/internal/argus"\n'),
  );
  expect(project.read('internal/argus/keys.go')).toContain('[]pin{\n\t{DomainPayouts, ResourceNightly, 42},\n}');
  expect(terminal.text).toContain('write it as domain:resource');
  expect(terminal.raw).toContain('\x1b[32m+\tlock := argus.NewLockTx(db)');
  await expectCleanGo(project);
});

test('a and d answer for the rest of a file, Enter takes a safe fix and never an unsafe one', async () => {
  const bare = 'func Bare(db *sql.DB, id int64) {\n\tdb.Exec("SELECT pg_advisory_xact_lock($1)", id)\n\tprintln()\n}';
  const project = new Project({
    'a/a.go': goFile('a', pooled('One'), bare, pooled('Two')),
    'a/b.go': goFile('a', pooled('Three'), pooled('Four')),
    'a/c.go': goFile('a', pooled('Five')),
  });
  const terminal = new Terminal(project.dir, ['fix'], { NO_COLOR: '1' });
  for (const key of ['?', 'a', '', 'd', '']) await terminal.answer(key);
  await terminal.exited;
  expect(terminal.text).toContain('skip it and the rest of the file');
  expect(terminal.raw).not.toContain('\x1b[32m');
  expect((await project.json('check')).findings.map(({ file, kind }) => `${file} ${kind}`)).toEqual([
    'a/a.go lock-outside-transaction',
    'a/b.go session-lock',
    'a/b.go session-lock',
  ]);
});

test('typed names and reasons stay text', async () => {
  const helper = 'func TryAdvisoryLock(name string) {}\n\nfunc Unnamed() {\n\tTryAdvisoryLock("")\n}';
  const project = new Project({ 'a/a.go': goFile('a', helper, pooled('Ignored', '5'), numbered('Odd', 6)) });
  const terminal = new Terminal(project.dir, ['fix']);
  await terminal.answer('e');
  await terminal.answer('say:"hi" \\ `there`', NAME);
  await terminal.answer('y');
  await terminal.answer('i');
  await terminal.answer('legacy', /Why is it safe/);
  await terminal.answer('one worker */ only', /.?/);
  await terminal.answer('e');
  await terminal.answer('"};支払:a:b\\', NAME);
  await terminal.answer('y');
  expect(await terminal.exited).toBe(0);
  expect(project.read('a/a.go')).toContain('TryAdvisoryLock("say:\\"hi\\" \\\\ `there`")');
  expect(project.read('a/a.go')).toContain(
    '\t// argus:ignore ARGUS-A09 one worker */ only\n\tdb.Exec("SELECT pg_advisory_lock(5)")',
  );
  expect((await project.json('keys')).keys.map(({ name }) => name)).toEqual([null, '"};支払:a:b\\']);
  await expectCleanGo(project);
});

test('s switches to the atomic form, and between merging and re-keying', async () => {
  const atomic = `package c

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"
)

func Run(ctx context.Context, pool *pgxpool.Pool, id int64) error {
	pool.Exec(ctx, "SELECT pg_advisory_lock($1)", id)
	defer pool.Exec(ctx, "SELECT pg_advisory_unlock($1)", id)
	_, err := pool.Exec(ctx, "DELETE FROM t")
	return err
}
`;
  const project = new Project({ 'a/a.go': goFile('a', numbered('One', 7)), 'b/b.go': goFile('b', numbered('Two', 7)) });
  await project.argus('fix', '--yes');
  project.write({ 'c/c.go': atomic });
  const terminal = new Terminal(project.dir, ['fix']);
  await terminal.until(/merge a:one into b:two/);
  await terminal.answer('s');
  await terminal.until(/old and new binaries will not exclude each other/);
  for (const key of ['y', 's', 'y']) await terminal.answer(key);
  expect(await terminal.exited).toBe(0);
  expect(project.read('c/c.go')).toContain('tx.Exec(ctx, "DELETE FROM t")');
  expect(project.read('internal/argus/keys.go')).toMatch(
    /\{DomainA, ResourceOne, -?\d{10,}\},\n\t\{DomainB, ResourceTwo, 7\},\n\}/,
  );
  await expectCleanGo(project);
});

test('a save made while the prompt waits survives, and the other files are fixed', async () => {
  const project = new Project({ 'a/a.go': goFile('a', pooled('One')), 'a/b.go': goFile('a', pooled('Two')) });
  const terminal = new Terminal(project.dir, ['fix']);
  await terminal.answer('y');
  const saved = `${project.read('a/a.go')}\n// Saved meanwhile.\n`;
  project.write({ 'a/a.go': saved });
  await terminal.answer('y');
  expect(await terminal.exited).toBe(2);
  expect(terminal.text).toContain('a/a.go: the file has changed since it was read');
  expect(project.read('a/a.go')).toBe(saved);
  expect(places(await project.json('check'))).toEqual(['a/a.go:8 session-lock']);
});

test('a file deleted while the prompt waits does not cost the other answers', async () => {
  const project = new Project({ 'a/a.go': goFile('a', pooled('One')), 'a/b.go': goFile('a', pooled('Two')) });
  const terminal = new Terminal(project.dir, ['fix']);
  await terminal.answer('y');
  rmSync(project.path('a/a.go'));
  await terminal.answer('y');
  expect(await terminal.exited).toBe(2);
  expect(terminal.text).toContain('fix withheld: a/a.go');
  expect(await project.json('check')).toMatchObject({ findings: [], filesScanned: expect.any(Number) });
  expect(project.read('a/b.go')).toContain('pg_advisory_xact_lock');
});

test('a collision is settled in the sitting that names its keys, with the names that were typed', async () => {
  const project = new Project({
    'a/a.go': goFile('a', numbered('One', 7)),
    'b/b.go': goFile('b', numbered('Two', 7)),
    'c/c.go': goFile('c', pooled('Skipped')),
  });
  const terminal = new Terminal(project.dir, ['fix']);
  for (const name of ['payouts:nightly', 'rates:sync']) {
    await terminal.answer('e');
    await terminal.answer(name, NAME);
    for (const key of ['y', 'n']) await terminal.answer(key);
  }
  await terminal.answer('n');
  await terminal.until(/merge payouts:nightly into rates:sync/);
  await terminal.answer('y');
  expect(await terminal.exited).toBe(1);
  expect((await project.json('keys')).keys.map(({ name }) => name)).toEqual(['rates:sync', 'id']);
  expect(places(await project.json('check'))).toEqual(['c/c.go:8 session-lock']);
  await expectCleanGo(project);
});

test('Ctrl-C at the prompt writes nothing', async () => {
  const project = new Project({ 'a/a.go': goFile('a', pooled('One'), pooled('Two')) });
  const before = project.snapshot();
  const terminal = new Terminal(project.dir, ['fix']);
  await terminal.answer('y');
  await terminal.until(/\(y\)/);
  terminal.child.write('\x03');
  expect(await terminal.exited).toBe(130);
  expect(project.snapshot()).toEqual(before);
});

test("escape sequences in users' files do not reach the terminal", async () => {
  const project = new Project({
    'a/\x1b]0;x\x07.go': goFile('a', pooled('One').replace('id)\n', 'id) // \x1b[2J\u202e\n')),
  });
  for (const args of [['check', '--verbose'], ['fix', '--dry-run'], ['keys']]) {
    const terminal = new Terminal(project.dir, args);
    await terminal.exited;
    expect(terminal.raw).toContain('.go');
    for (const sequence of ['\x1b]0;', '\x1b[2J', '\u202e']) expect(terminal.raw).not.toContain(sequence);
  }
});
