import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Project } from './support/project.ts';
import { goFile, numbered, places, pooled } from './support/sources.ts';

const FILES = { 'a/a.go': goFile('a', pooled('One', '1')), 'b/b.go': goFile('b', numbered('Two', 2)) };

test('--select, --ignore and --exclude narrow what is reported and fixed', async () => {
  const project = new Project(FILES);
  expect(places(await project.json('check', '--select', 'Session-Lock,empty-name'))).toEqual(['a/a.go:8 session-lock']);
  expect(places(await project.json('check', '--ignore', 'session-lock', '--exclude', 'b/'))).toEqual([
    'a/a.go:8 magic-key',
  ]);
  await project.argus('fix', '--yes', '--select', 'magic-key', '--exclude', './b');
  expect(places(await project.json('check'))).toEqual(['a/a.go:10 session-lock', 'b/b.go:8 magic-key']);
});

test('--statistics counts by kind and tier', async () => {
  expect((await new Project(FILES).argus('check', '--statistics')).stdout).toMatch(
    /^kind +total +safe +unsafe +manual\nmagic-key +2 +2 +0 +0\nsession-lock +1 +1 +0 +0\n/,
  );
});

test('--since reports what is new, even on a line that nobody touched', async () => {
  const held = `func Held(db *sql.DB, id int64) {
	conn, _ := db.Conn(nil)
	defer conn.Close()
	conn.ExecContext(nil, "SELECT pg_advisory_lock($1)", id)
	defer conn.ExecContext(nil, "SELECT pg_advisory_unlock($1)", id)
	println()
}`;
  const project = new Project({ ...FILES, 'c/c.go': goFile('c', held), 'd/d.go': goFile('d', pooled('Pooled')) });
  await project.commit();
  await project.git('checkout', '-b', 'work');
  await project.git('mv', 'b/b.go', 'b/renamed.go');
  project.write({ 'a/a.go': `// Moved down.\n\n${FILES['a/a.go']}` });
  await project.commit();
  expect(await project.json('check', '--since', 'main')).toMatchObject({ findings: [], known: 4 });

  const withoutUnlock = (name) => project.read(name).replace(/.*unlock.*\n/, '');
  project.write({
    'c/c.go': withoutUnlock('c/c.go'),
    'd/d.go': withoutUnlock('d/d.go'),
    'e/e.go': goFile('e', numbered('New', 5)),
  });
  expect(places(await project.json('check', '--since', 'main'))).toEqual([
    'c/c.go:10 leaked-lock',
    'd/d.go:8 session-lock',
    'e/e.go:8 magic-key',
  ]);
  expect(await project.argus('check', '--since', 'no-such-ref')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--since no-such-ref'),
  });
});

test('a baseline survives moved lines, does not hide a twin, and is pruned only where the run looked', async () => {
  const project = new Project(FILES);
  const check = (...args) => project.json('check', '--baseline', 'baseline.json', ...args);
  const recorded = () => JSON.parse(project.read('baseline.json')).findings.map(({ file, kind }) => `${file} ${kind}`);
  expect((await check('--write-baseline')).findings).toEqual([]);

  const twice = numbered('Two', 2).replace(/\t.*\n/, '$&$&');
  project.write({ 'b/b.go': `// Moved down.\n\n${goFile('b', twice)}` });
  expect(places(await check())).toEqual(['b/b.go:11 magic-key']);

  await project.argus('fix', '--yes', '--select', 'magic-key', 'a');
  await check('--prune-baseline', 'b');
  expect(recorded()).toEqual(['a/a.go magic-key', 'a/a.go session-lock', 'b/b.go magic-key']);
  rmSync(project.path('b'), { recursive: true });
  await check('--prune-baseline');
  expect(recorded()).toEqual(['a/a.go session-lock']);
});

test('a baseline in format 1 keeps matching', async () => {
  const project = new Project({
    ...FILES,
    'baseline.json': `{
  "version": 1,
  "findings": [
    {"file":"a/a.go","kind":"magic-key","function":"One","fingerprint":"2d4c577f720e0a49c27a0ca99c214d4c"},
    {"file":"a/a.go","kind":"session-lock","function":"One","fingerprint":"bf16ed58eabaa25778204a958a8a233b"},
    {"file":"b/b.go","kind":"magic-key","function":"Two","fingerprint":"a19ca41c631fb19fdc6d61a314428eaf"}
  ]
}
`,
  });
  expect(await project.json('check', '--baseline', 'baseline.json')).toMatchObject({ findings: [], known: 3 });
  project.write({ 'baseline.json': '{"version": 2}' });
  expect(await project.argus('check', '--baseline', 'baseline.json')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('needs a newer argus-fix'),
  });
});
