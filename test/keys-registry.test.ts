import { createHash } from 'node:crypto';
import { renameSync, rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { expectCleanGo } from './support/go.ts';
import { Project } from './support/project.ts';
import { goFile, numbered } from './support/sources.ts';

const REGISTRY = 'internal/argus/keys.go';
const valuesOf = ({ keys }) => Object.fromEntries(keys.map(({ name, values }) => [name, values?.join() ?? null]));

/** A module whose registry pins a:one to 7. */
async function pinned() {
  const project = new Project({ 'a/a.go': goFile('a', numbered('One', 7)) });
  expect((await project.argus('fix', '--yes')).code).toBe(0);
  return project;
}

function change(project, file, from, to) {
  expect(project.read(file)).toContain(from);
  project.write({ [file]: project.read(file).replaceAll(from, to) });
}

/** Leaves a conflict between a change on main and one on a branch. */
async function conflict(project, onMain, onSide) {
  await project.commit();
  await project.git('checkout', '-b', 'side');
  await onSide();
  await project.commit();
  await project.git('checkout', 'main');
  await onMain();
  await project.commit();
  await expect(project.git('merge', 'side')).rejects.toThrow('CONFLICT');
}

const addKey = (project) => () => {
  project.write({ 'b/b.go': goFile('b', numbered('Two', 8)) });
  return project.argus('fix', '--yes');
};
const dropPin = (project) => () => change(project, REGISTRY, '\t{DomainA, ResourceOne, 7},\n', '');
const rekey = (project) => () => project.argus('keys', '--rekey', 'a:one');
const rename = (project) => () => {
  for (const file of [REGISTRY, 'a/a.go']) change(project, file, 'ResourceOne', 'ResourceOnly');
};

test.for([
  ['main re-keys', rekey, addKey],
  ['main drops the pin', dropPin, addKey],
  ['the branch drops the pin', addKey, dropPin],
])('--mend keeps the new value when %s and the other side adds the next pin', async ([, onMain, onSide]) => {
  const project = await pinned();
  await conflict(project, onMain(project), onSide(project));
  expect(await project.argus('keys')).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/keys\.go:\d+:1.*has a merge conflict/),
    stdout: expect.stringContaining('unknown  a:one'),
  });
  expect((await project.argus('keys', '--mend')).code).toBe(0);
  const hash = `${createHash('sha256').update('a:one').digest().readBigInt64BE()}`;
  expect(valuesOf(await project.json('keys'))).toEqual({ 'a:one': hash, 'b:two': '8' });
  await expectCleanGo(project);
});

test('--mend refuses when both sides changed one pin, and when git has forgotten the ancestor', async () => {
  const project = await pinned();
  await conflict(project, dropPin(project), rename(project));
  const before = project.snapshot();
  expect(await project.argus('keys', '--mend')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('both sides changed the pin of a:one'),
  });
  await project.commit();
  expect(await project.argus('keys', '--mend')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('no common ancestor'),
  });
  expect(project.snapshot()).toEqual(before);
});

test('a pin has the value that Go gives it, or is an error with its line', async () => {
  const project = await pinned();
  const original = project.read(REGISTRY).replace('package argus\n', 'package argus\n\nimport "math"\n');
  const line = original.split('\n').findIndex((text) => text.includes(', 7},')) + 1;
  const withPin = (pin) => {
    project.write({ [REGISTRY]: original.replace(', 7},', `, ${pin}},`) });
    return project.json('keys');
  };
  expect(valuesOf(await withPin('math.MaxInt32'))).toEqual({ 'a:one': '2147483647' });
  expect(valuesOf(await withPin('math.MinInt64 + int64(^uint32(0))'))).toEqual({ 'a:one': '-9223372032559808513' });
  const unread = await withPin('int64(math.Pow(2, 8))');
  expect(valuesOf(unread)).toEqual({ 'a:one': null });
  expect(unread.errors).toMatchObject([
    { file: REGISTRY, line, message: expect.stringContaining('a pin that cannot be read') },
  ]);
  expect((await withPin('7},\n\t{"a", "one", 8')).errors).toMatchObject([
    { line: line + 1, message: expect.stringContaining('two values') },
  ]);
});

test('a renamed registry is read and added to; a deleted one is an error and is not written anew', async () => {
  const project = await pinned();
  renameSync(project.path(REGISTRY), project.path('internal/argus/pins.go'));
  expect((await addKey(project)()).code).toBe(0);
  expect(valuesOf(await project.json('keys'))).toEqual({ 'a:one': '7', 'b:two': '8' });
  await expectCleanGo(project);

  rmSync(project.path('internal/argus/pins.go'));
  project.write({ 'c/c.go': goFile('c', numbered('Three', 9)) });
  const before = project.snapshot();
  for (const command of [['keys'], ['fix', '--yes'], ['generate']])
    expect(await project.argus(...command)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('keys.go is missing'),
    });
  expect(project.snapshot()).toEqual(before);
});

test('naming a number adds no finding when it also stands in baselined code', async () => {
  const project = new Project({ 'a/old.go': goFile('a', numbered('Old', 7), numbered('OldPair', '1, 2')) });
  await project.argus('check', '--baseline', 'baseline.json', '--write-baseline');
  project.write({ 'a/new.go': goFile('a', numbered('Fresh', 7), numbered('FreshPair', '1, 2')) });
  const report = await project.json('fix', '--yes', '--baseline', 'baseline.json');
  expect([report.fixed.length, report.findings, report.known]).toEqual([2, [], 2]);
  expect((await project.argus('keys')).code).toBe(0);
});

test('a new pin never takes a name that code uses without one', async () => {
  const project = await pinned();
  project.write({
    'b/key.go': 'package b\n\nimport "example.com/app/internal/argus"\n\nvar Key = argus.LockKey("b", "two")\n',
  });
  const before = valuesOf(await project.json('keys'));
  await addKey(project)();
  expect(valuesOf(await project.json('keys'))).toEqual({ ...before, 'b:two-2': '8' });
});

test('proposed names say what the lock guards, in Go spelling', async () => {
  const lock = (key) => `\ttx.Exec("SELECT pg_advisory_xact_lock(${key})")`;
  const project = new Project({
    'cmd/api/main.go': goFile(
      'main',
      'var tx *sql.Tx',
      `func main() {\n${lock(1)}\n\tserveHTTP()\n}`,
      'func serveHTTP() {}',
    ),
    'store/a.go': goFile(
      'store',
      'type Migrator struct{}',
      `func (Migrator) TryLock(tx *sql.Tx) {\n${lock(2)}\n}`,
      numbered('acquireLock', 3),
      'func SyncUserIDs(tx *sql.Tx) { acquireLock(tx) }',
      numbered('WithJSONExportLock', 4),
    ),
  });
  await project.argus('fix', '--yes');
  expect(project.read(REGISTRY).match(/\{Domain.*\}/g)).toEqual([
    '{DomainAPI, ResourceServeHTTP, 1}',
    '{DomainStore, ResourceJSONExport, 4}',
    '{DomainStore, ResourceMigrator, 2}',
    '{DomainStore, ResourceSyncUserIDs, 3}',
  ]);
});
