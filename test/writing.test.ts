import * as fs from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { commit } from '../src/engine/commit.ts';
import { expectCleanGo, GO_ENV } from './support/go.ts';
import { CLI, Project, ROOT } from './support/project.ts';
import { goFile, numbered, places, pooled } from './support/sources.ts';

const FILES = Object.fromEntries(
  ['a', 'b', 'c'].map((name, i) => [`${name}/${name}.go`, goFile(name, pooled('Run', `${i}`))]),
);

/** In a fault, `a`, `b` or `c` stands for the turn of that package's file. */
function withFault(project, fault, env = {}) {
  const FAULT = fault.replace(/ ([abc]) /, (_, name) => ` ${count - 'cba'.indexOf(name)} `);
  return project.exec(process.execPath, ['--require', join(ROOT, 'test/support/fault.cjs'), CLI, 'fix', '--yes'], {
    env: { ...process.env, FAULT, ...env },
  });
}

let untouched;
let finished;
/** How many files the fix writes: the generated ones, then the three above. */
let count;
beforeAll(async () => {
  const project = new Project(FILES);
  untouched = project.snapshot();
  count = (await project.json('fix', '--yes')).changed.length;
  finished = project.snapshot();
});

describe.concurrent('a write lands whole or not at all', () => {
  test.for(['fsyncSync 1 ENOSPC', 'fsyncSync c ENOSPC', 'renameSync 3 EIO', 'renameSync b EACCES'])(
    '%s',
    async (fault, { expect }) => {
      const project = new Project(FILES);
      const { code, stderr } = await withFault(project, fault);
      expect([code, stderr]).toEqual([2, expect.stringMatching(/^argus: cannot write .*No file was changed\.\n$/)]);
      expect(project.snapshot()).toEqual(untouched);
      expect(fs.existsSync(project.path('internal'))).toBe(false);
    },
  );

  test('the system refuses a large file', async ({ expect }) => {
    const project = new Project(FILES);
    const { code, stderr } = await project.exec('bash', [
      '-c',
      'ulimit -f 4; exec "$0" "$1" fix --yes',
      process.execPath,
      CLI,
    ]);
    expect([code, stderr]).toEqual([2, expect.stringContaining('EFBIG')]);
    expect(project.snapshot()).toEqual(untouched);
  });

  test.for(['SIGINT', 'SIGTERM', 'SIGHUP'])('%s waits for the write to end', async (signal, { expect }) => {
    const project = new Project(FILES);
    expect((await withFault(project, `renameSync b ${signal}`)).signal).toBe(signal);
    expect(project.snapshot()).toEqual(finished);
  });

  test.for(['fsyncSync 4', ...[1, 2, 3, 4, 5, 'a', 'b', 'c'].map((n) => `renameSync ${n}`)])(
    'after a kill at %s the module builds, and the next run finishes',
    async (point, { expect }) => {
      const project = new Project(FILES);
      expect((await withFault(project, `${point} SIGKILL`)).signal).toBe('SIGKILL');
      await project.must('go', ['vet', './...'], { env: GO_ENV });
      expect((await project.argus('fix', '--yes')).code).toBe(0);
      expect(project.snapshot()).toEqual(finished);
    },
  );

  test('a closed pipe does not stop it', async ({ expect }) => {
    const project = new Project(FILES);
    expect(
      (await project.exec('bash', ['-c', '"$0" "$1" fix --yes | true; exit "$PIPESTATUS"', process.execPath, CLI]))
        .code,
    ).toBe(0);
    expect(project.snapshot()).toEqual(finished);
  });

  test('a second argus keeps out while the first writes', async ({ expect }) => {
    const project = new Project(FILES);
    const RESUME = new Project({}, { bare: true }).path('resume');
    const first = withFault(project, 'renameSync b pause', { RESUME });
    await vi.waitUntil(() => project.read('a/a.go') !== FILES['a/a.go'], { timeout: 60_000 });
    const second = await project.argus('fix', '--yes');
    fs.writeFileSync(RESUME, '');
    expect([second.code, second.stderr]).toEqual([2, expect.stringContaining('another argus is writing')]);
    expect((await first).code).toBe(0);
    expect(project.snapshot()).toEqual(finished);
  });
});

describe.concurrent('after a kill between two files, the next fix says what it did', () => {
  const NOTE = '// A note.\n';
  const edit = (project, name) => project.write({ [name]: NOTE + project.read(name) });
  const without = (snapshot, name) => ({ ...snapshot, [name]: snapshot[name].replace(NOTE, '') });

  /** a/a.go has been written; b/b.go and c/c.go have not. */
  async function killed() {
    const project = new Project(FILES);
    expect((await withFault(project, 'renameSync b SIGKILL')).signal).toBe('SIGKILL');
    return project;
  }
  /** Settles the write, and fixes nothing more. */
  const settle = (project) => project.argus('fix', '--yes', '--select', 'empty-name');

  test('untouched, the write is finished; a check only tells of it', async ({ expect }) => {
    const project = await killed();
    const left = project.snapshot();
    expect((await project.argus('check')).stderr).toContain('cut short');
    expect(project.snapshot()).toEqual(left);
    expect((await settle(project)).stderr).toContain('finished, in b/b.go, c/c.go');
    expect(project.snapshot()).toEqual(finished);
  });

  test('with a written file reverted, it is undone', async ({ expect }) => {
    const project = await killed();
    project.write({ 'a/a.go': FILES['a/a.go'] });
    expect((await settle(project)).stderr).toContain('a/a.go changed since, so it has been undone');
    expect(project.snapshot()).toEqual(untouched);
  });

  test('with the generated package deleted, it is undone', async ({ expect }) => {
    const project = await killed();
    fs.rmSync(project.path('internal'), { recursive: true });
    expect((await settle(project)).stderr).toContain('undone, in a/a.go');
    expect(project.snapshot()).toEqual(untouched);
  });

  test('with an unwritten file edited, it is undone and the edit stays', async ({ expect }) => {
    const project = await killed();
    edit(project, 'b/b.go');
    expect((await settle(project)).stderr).toContain('b/b.go changed since, so it has been undone');
    expect([project.read('b/b.go').startsWith(NOTE), without(project.snapshot(), 'b/b.go')]).toEqual([true, untouched]);
  });

  test('with a written file edited, it is finished and the edit stays', async ({ expect }) => {
    const project = await killed();
    edit(project, 'a/a.go');
    expect((await settle(project)).stderr).toContain('finished, in b/b.go, c/c.go');
    expect([project.read('a/a.go').startsWith(NOTE), without(project.snapshot(), 'a/a.go')]).toEqual([true, finished]);
  });

  test('with both edited, it changes nothing and says what to do', async ({ expect }) => {
    const project = await killed();
    for (const name of ['a/a.go', 'b/b.go']) edit(project, name);
    const left = project.snapshot();
    expect(await settle(project)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('edits to a/a.go, b/b.go'),
    });
    expect(project.snapshot()).toEqual(left);
  });

  test('a write that spans modules is undone in all of them', async ({ expect }) => {
    const files = Object.assign(
      { 'go.work': 'go 1.25\n\nuse (\n\t./m\n\t./n\n)\n' },
      ...['m', 'n'].map((name) => ({
        [`${name}/go.mod`]: `module example.com/${name}\n\ngo 1.25\n`,
        [`${name}/a.go`]: goFile(name, pooled('Run')),
      })),
    );
    const { changed } = await new Project(files).json('fix', '--dry-run');
    const project = new Project(files);
    await withFault(project, `renameSync ${changed.length} SIGKILL`);
    edit(project, 'n/a.go');
    expect((await project.argus('fix', '--yes', '--select', 'empty-name', 'm')).stderr).toContain('undone');
    expect(without(project.snapshot(), 'n/a.go')).toEqual(files);
  });

  test.for([
    '',
    '{"pid": 1, "wri',
    'null',
    '{"pid": "x", "others": [], "writes": []}',
    '{"pid": 99999999, "others": [], "writes": [{"order": 0, "path": "../out.go", "after": ""}]}',
  ])('the journal %j is an error that names it', async (text, { expect }) => {
    const project = new Project({ ...FILES, '.argus-fix.journal': text });
    const left = project.snapshot();
    const { code, stderr } = await project.argus('fix', '--yes');
    expect([code, stderr]).toEqual([2, expect.stringMatching(/^argus: \.argus-fix\.journal .*delete that file/)]);
    expect(project.snapshot()).toEqual(left);
  });
});

test('a deletion is part of the write, and is put back if the write fails', async () => {
  const project = new Project({ old: 'old', kept: 'kept' }, { bare: true });
  const deletion = { path: project.path('old'), before: 'old', after: undefined };
  const change = { path: project.path('kept'), before: 'kept', after: 'new' };
  // The second deletion of one file fails after the first has happened.
  await expect(commit([deletion, change, deletion], [project.dir], String)).rejects.toThrow('No file was changed');
  expect(project.snapshot()).toEqual({ old: 'old', kept: 'kept' });
  await commit([deletion, change], [project.dir], String);
  expect(project.snapshot()).toEqual({ kept: 'new' });
});

test('modes are kept, and a read-only file holds back only its own fixes and keys', async () => {
  const project = new Project(FILES);
  const modes = { 'a/a.go': 0o600, 'b/b.go': 0o444, 'c/c.go': 0o755 };
  for (const [name, mode] of Object.entries(modes)) fs.chmodSync(project.path(name), mode);
  const { code, stderr } = await project.argus('fix', '--yes');
  expect([code, stderr]).toEqual([2, expect.stringContaining('b/b.go: the file is read-only')]);
  expect(Object.keys(modes).map((name) => fs.statSync(project.path(name)).mode & 0o777)).toEqual(Object.values(modes));
  expect(places(await project.json('check'))).toEqual(['b/b.go:8 session-lock', 'b/b.go:8 magic-key']);
  expect(project.read('internal/argus/keys.go')).not.toContain('DomainB');
});

describe('the self-check', () => {
  /** A copy of the product with a bug put in. */
  function sabotaged(from, to) {
    const copy = new Project({ 'package.json': '{"type": "module"}' }, { bare: true });
    fs.cpSync(join(ROOT, 'dist'), copy.path('dist'), { recursive: true });
    const [name, ...others] = fs
      .readdirSync(copy.path('dist'))
      .filter((file) => /\.c?js$/.test(file) && copy.read(`dist/${file}`).includes(from));
    for (const file of [name, ...others])
      copy.write({ [`dist/${file}`]: copy.read(`dist/${file}`).replaceAll(from, to) });
    return CLI.replace(ROOT, copy.dir);
  }

  test.for([
    ['a syntax error', '"xact_"', `'xact_"'`, 'would not parse'],
    ['a finding that stays', '"xact_"', '""', 'would have a session-lock finding'],
  ])('withholds a fix with %s as our bug, and the others go on', async ([, from, to, message]) => {
    const project = new Project({ 'a/a.go': goFile('a', pooled('Hit'), numbered('Spared', 1)) });
    const { code, stderr } = await project.exec(process.execPath, [sabotaged(from, to), 'fix', '--yes']);
    expect([code, stderr]).toEqual([
      2,
      expect.stringMatching(new RegExp(`^a/a.go:8:2: error: fix withheld: .*${message}.*bug in argus-fix`)),
    ]);
    expect(project.read('a/a.go')).toContain(pooled('Hit'));
    expect(project.read('a/a.go')).toContain('argus.ResourceSpared');
    await expectCleanGo(project);
  });
});

describe('--verify', () => {
  const verify = (project, env = GO_ENV) => project.exec(process.execPath, [CLI, 'fix', '--yes', '--verify'], { env });

  test('passes good fixes, whatever go vet said before', async () => {
    // A package that the build cache has not seen makes vet enter its folder.
    const unseen = goFile('d', numbered('Run', `${process.pid}${Date.now()}`));
    const project = new Project({
      ...FILES,
      'd/d.go': unseen,
      'a/old.go': 'package a\n\nfunc Old(n int) {\n\tn = n\n}\n',
    });
    expect(await verify(project)).toMatchObject({ code: 0, stderr: '' });
    expect(places(await project.json('check'))).toEqual([]);
  });

  test('withholds a fix that would not build, and writes the rest', async () => {
    const project = new Project(FILES);
    await project.argus('fix', '--yes', 'a');
    // A file of the user's in the generated package imports b, so b cannot import it back.
    project.write({ 'internal/argus/mine.go': 'package argus\n\nimport _ "example.com/app/b"\n' });
    const { code, stderr } = await verify(project);
    expect([code, stderr]).toEqual([2, expect.stringMatching(/^b\/b\.go:8:2: error: fix withheld: go vet objects/)]);
    expect(places(await project.json('check'))).toEqual(['b/b.go:8 session-lock', 'b/b.go:8 magic-key']);
    await expectCleanGo(project);
  });

  test('does not vouch for a package that cannot be checked', async () => {
    const project = new Project({ ...FILES, 'b/b_test.go': 'package b\n\nvar _ = missing\n' });
    const { code, stderr } = await verify(project);
    expect([code, stderr]).toEqual([
      2,
      expect.stringContaining('cannot check the package even before the fix: undefined: missing'),
    ]);
    expect(places(await project.json('check'))).toEqual(['b/b.go:8 session-lock', 'b/b.go:8 magic-key']);
  });

  test('says so without Go', async () => {
    const project = new Project(FILES);
    expect(await verify(project, { PATH: '' })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('needs the go command'),
    });
    expect(project.snapshot()).toEqual(untouched);
  });
});
