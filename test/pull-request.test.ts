import { symlinkSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { unifiedDiff } from '../src/text/diff.ts';
import { prose } from '../src/ui/formats/markdown-text.ts';
import { expectCleanGo, GO_ENV } from './support/go.ts';
import { CLI, Project } from './support/project.ts';
import { goFile, numbered, places, pooled } from './support/sources.ts';

const argusIn = (project, cwd, ...args) =>
  project.exec(process.execPath, [CLI, ...args], { cwd, env: { ...GO_ENV, PWD: cwd } });

describe('the patch', () => {
  const FILES = { 'z/z.go': goFile('z', pooled('Run')) };

  test("starts with the user's files, and --stat counts its lines as git does", async () => {
    const project = new Project(FILES);
    const { stdout: patch } = await project.argus('fix', '--dry-run');
    expect(patch).toMatch(/^--- a\/z\/z\.go\n/);
    const counted = await project.must('git', ['apply', '--numstat'], { input: patch });
    const { stdout } = await project.argus('fix', '--dry-run', '--stat');
    const rows = [...stdout.matchAll(/^ *\+(\d+) +-(\d+) {2}(\S+)/gm)].map((row) => `${row.slice(1).join('\t')}\n`);
    expect(rows.join('')).toBe(counted);
    expect(stdout).toMatch(/^Yours: 1 file, \+\d+ -2\. Generated: \d+ files?, \+\d+ -0\.$/m);
  });

  test('made in a subfolder, applies there and is refused whole by any other command', async () => {
    const project = new Project(FILES);
    await project.commit();
    const before = project.snapshot();
    const cwd = project.path('z');
    const { stdout: input, stderr } = await argusIn(project, cwd, 'fix', '--dry-run');
    expect(stderr).toContain('git apply --unsafe-paths');
    for (const dir of [cwd, project.dir])
      expect((await project.exec('git', ['apply'], { cwd: dir, input })).code).not.toBe(0);
    expect(project.snapshot()).toEqual(before);

    const json = JSON.parse((await argusIn(project, cwd, 'fix', '--dry-run', '--format', 'json')).stdout);
    expect(json.patchRoot).toBe('..');
    await project.must('git', ['apply', '--check'], { input: json.patch });

    await project.must('git', ['apply', '--unsafe-paths'], { cwd, input });
    await expectCleanGo(project);
  });

  test('can delete a file', async () => {
    const project = new Project({ 'old.go': 'package old\n' });
    await project.must('git', ['apply'], { input: unifiedDiff('old.go', 'package old\n', undefined) });
    expect(project.snapshot()).not.toHaveProperty(['old.go']);
  });

  test('a generated package that git ignores is pointed out', async () => {
    const project = new Project({ ...FILES, '.gitignore': 'argus\n' });
    await project.commit();
    const { stdout, stderr } = await project.argus('fix', '--yes', '--format', 'markdown');
    for (const text of [stdout, stderr]) expect(text).toMatch(/git ignores new files in `?internal\/argus/);
  });
});

describe("the pull request's body", () => {
  const bodyFor = async (source) =>
    (await new Project({ 'z/z.go': source }).argus('fix', '--yes', '--format', 'markdown')).stdout;

  test("lists the user's files, then says what the package is, why it exists and what it costs", async () => {
    expect(await bodyFor(goFile('z', pooled('Run')))).toMatch(
      /### Files to review \(1\)\n\n- `z\/z\.go`.*### The generated package.*What:\*\* `internal\/argus`.*Why:.*Cost:\*\* each held lock/s,
    );
    expect(await bodyFor(goFile('z', numbered('Run', 7)))).toContain('**Cost:** no further connection');
  });

  test('a command in backticks is one code span', () => {
    expect(prose('Run `argus keys --merge` or `go mod init`, for @me.')).toBe(
      'Run `argus keys --merge` or `go mod init`, for `@me`.',
    );
  });
});

test('two locks with one fault in one statement are reported once, and a baseline covers both', async () => {
  const both =
    'func Run(db *sql.DB, a, b int64) {\n\tdb.Exec("SELECT pg_advisory_lock($1), pg_advisory_lock($2)", a, b)\n}';
  const project = new Project({ 'a/a.go': goFile('a', both) });
  expect(places(await project.json('check'))).toEqual(['a/a.go:8 session-lock']);
  await project.argus('check', '--baseline', 'known.json', '--write-baseline');
  expect(await project.json('check', '--baseline', 'known.json')).toMatchObject({ findings: [], known: 1 });
});

describe('--verify', () => {
  test('works in a module entered through a link, with a path after it', async () => {
    const project = new Project({
      'm/go.mod': 'module example.com/m\n\ngo 1.25\n',
      'm/a/a.go': goFile('a', pooled('Run')),
    });
    symlinkSync('m', project.path('link'));
    expect(await argusIn(project, project.path('link'), 'fix', '--yes', '--verify', 'a')).toMatchObject({
      code: 0,
      stderr: '',
    });
  });

  test('names the fixed files that this build leaves out', async () => {
    const project = new Project({
      'a/a.go': goFile('a', pooled('Run')),
      'a/a_windows.go': goFile('a', pooled('OnWindows')),
      'b/b.go': `//go:build integration\n\n${goFile('b', pooled('Run'))}`,
    });
    const { code, stderr } = await argusIn(project, project.dir, 'fix', '--yes', '--verify');
    expect([code, stderr.match(/(?<=did not check )[^,]+/g)]).toEqual([0, ['a/a_windows.go', 'b/b.go']]);
  });

  test('=test withholds the one fix that makes a test fail, whatever failed before', async () => {
    const project = new Project({
      'a/a.go': goFile('a', pooled('Watched'), pooled('Other')),
      'a/a_test.go': `package a

import (
	_ "embed"
	"strings"
	"testing"
)

//go:embed a.go
var source string

func TestBroken(t *testing.T) { t.Fail() }

func TestWatched(t *testing.T) {
	if first, _, _ := strings.Cut(source, "func Other"); strings.Contains(first, "xact") {
		t.Fail()
	}
}
`,
    });
    const { code, stderr } = await argusIn(project, project.dir, 'fix', '--yes', '--verify=test', 'a');
    expect(stderr).toContain('a/a.go:8:2: error: fix withheld: TestWatched passes now, and would not with the fix');
    expect(stderr).toContain('tests in a fail even without the fixes');
    expect([code, places(await project.json('check'))]).toEqual([
      2,
      [expect.stringMatching(/^a\/a\.go:10 session-lock/)],
    ]);
  });
});
