import { describe, expect, test } from 'vitest';
import { expectCleanGo } from './support/go.ts';
import { CLI, moduleFiles, Project } from './support/project.ts';
import { goFile, numbered, places, pooled } from './support/sources.ts';

const BUGGY = goFile('a', pooled('Run'));

describe('exit codes and output', () => {
  test('1 while a finding remains or a dry run would change something, then 0', async () => {
    const project = new Project({ 'a/a.go': BUGGY });
    const codes = [];
    for (const args of [['check'], ['fix', '--dry-run'], ['fix', '--yes'], ['fix', '--dry-run'], ['check', './...']])
      codes.push((await project.argus(...args)).code);
    expect(codes).toEqual([1, 1, 0, 0, 0]);
  });

  test('check shows a frame, the fix and the next command', async () => {
    const { stdout } = await new Project({ 'a/a.go': BUGGY }).argus('check', 'a');
    expect(
      stdout,
    ).toBe(`a/a.go:8:2: critical session-lock: pg_advisory_lock on a pool: the lock stays with one pooled connection, and the unlock may go to another
  8 |     db.Exec("SELECT pg_advisory_lock($1)", id)
    |     ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
  safe fix: Hold the lock in a transaction of its own

1 finding in 1 Go file: 1 with a safe fix.
Next: \`argus fix --dry-run a\` to preview, or \`argus fix a\` to go through them.
`);
  });

  test('JSON has the promised fields, with columns in characters', async () => {
    const project = new Project({
      'a/a.go': goFile('a', 'func Run(db *sql.DB) {\n\t/* 🔒é */ db.Exec("SELECT pg_advisory_lock($1)", len(""))\n}'),
    });
    expect(await project.json('check')).toMatchObject({
      version: 1,
      findings: [
        {
          kind: 'session-lock',
          severity: 'critical',
          file: 'a/a.go',
          line: 8,
          column: 11,
          fix: 'manual',
          reason: expect.stringContaining('nothing unlocks it'),
        },
      ],
    });
  });

  test('--color always paints, and a pipe gets none', async () => {
    const project = new Project({ 'a/a.go': BUGGY });
    expect((await project.argus('check', '--color', 'always')).stdout).toContain('\x1b[');
    expect((await project.argus('check')).stdout).not.toContain('\x1b[');
  });

  test("a frame spells out what a terminal or GitHub's runner would obey", async () => {
    const project = new Project({
      'a/a.go': goFile('a', pooled('Run').replace(', id)', ', id) // \x1b[2J ##[error]x')),
    });
    expect((await project.argus('check')).stdout).toContain('// \\u001b[2J ##\\u005berror]x');
  });

  test('explain has an example for every kind', async () => {
    const project = new Project({});
    const kinds = /choices are (.*)\./.exec((await project.argus('explain', 'nothing')).stderr)[1].split(', ');
    expect(kinds).toEqual(expect.arrayContaining(['session-lock', 'empty-name']));
    for (const kind of kinds)
      expect((await project.argus('explain', kind)).stdout).toMatch(new RegExp(`^${kind}\\n.*\\n  [-+]\\s*\\S`, 's'));
  });

  test('every mention of a lock function is accounted for', async () => {
    const project = new Project({
      'a/a.go': goFile(
        'a',
        pooled('Bug'),
        '// Fine takes pg_advisory_xact_lock.\nfunc Fine(tx *sql.Tx, id int64) {\n\ttx.Exec("SELECT pg_advisory_xact_lock($1)", id)\n}',
        'func Ignored(db *sql.DB) {\n\t// argus:ignore A09 held for good\n\tdb.Exec("SELECT pg_advisory_lock(1)")\n\tpanic("pg_advisory_lock failed")\n}',
        'const Unused = "SELECT pg_advisory_lock(2)"',
      ),
    });
    const statuses = ['finding', 'finding', 'not-a-query', 'fine', 'ignored', 'not-a-query', 'not-a-query'];
    expect((await project.json('check')).mentions.map(({ status }) => status)).toEqual(statuses);
    expect((await project.argus('check', '--verbose')).stdout).toContain(
      'a/a.go:15:18: pg_advisory_xact_lock: fine: it is a transaction lock in a transaction',
    );
  });

  test('tests that expect the old SQL are named', async () => {
    const project = new Project({
      'a/a.go': BUGGY,
      'a/a_test.go':
        'package a\n\nfunc TestRun(sql string) bool {\n\tRun(nil, 1)\n\treturn sql == "SELECT pg_advisory_lock($1)"\n}\n',
      'a/own_test.go': 'package a\n\nvar column = "pg_advisory_lock"\n',
    });
    expect((await project.json('fix', '--yes', '--unsafe-fixes')).staleTests).toEqual(['a/a_test.go']);
  });
});

describe('bad input gives one message, exit 2, and no change', () => {
  const broken = BUGGY.replace('id)\n', 'id\n');
  test.for([
    ['a missing path', {}, ['nowhere'], /^argus: nowhere: no such file or folder\n$/],
    ['no Go files', { 'docs/a.md': '' }, ['docs'], /^argus: no Go files in docs\n$/],
    ['an unknown kind', {}, ['--select', 'typo'], /^argus: unknown kind "typo"/],
    ['invalid YAML', { '.argus.yaml': 'version: 1\nfix: [\n' }, [], /^argus: \.argus\.yaml:3: invalid YAML: .*\n$/],
    [
      'an unknown key',
      { '.argus.yaml': 'fix:\n  helpers: []\n  exclud: []\n' },
      [],
      /^argus: \.argus\.yaml:3: fix\.exclud: unknown key; .*\n$/,
    ],
    [
      'a key in another case',
      { '.argus.yaml': 'Fix:\n  exclude: [a]\n' },
      [],
      /^argus: \.argus\.yaml:1: Fix: write this key as fix\n$/,
    ],
    [
      'a package outside the module',
      { '.argus.yaml': 'fix:\n  package: ../out\n' },
      [],
      /^argus: \.argus\.yaml:2: fix\.package: expected a folder inside/,
    ],
    [
      'Go that does not parse',
      { 'a/a.go': broken },
      [],
      /^a\/a\.go:\d+:\d+: error: not analysed: the Go code does not parse\n$/,
    ],
    [
      'old Mac line endings',
      { 'a/a.go': `// A comment.\n${BUGGY}`.replaceAll('\n', '\r') },
      [],
      /^a\/a\.go:1:1: error: .*lone carriage return/,
    ],
    [
      'a broken package clause',
      { 'a/a.go': BUGGY.replace('package a', 'package a b') },
      [],
      /^a\/a\.go:1:\d+: error: not analysed/,
    ],
    [
      'Latin-1',
      { 'a/a.go': Buffer.from(`${BUGGY}// é\n`, 'latin1') },
      [],
      /^a\/a\.go: error: not analysed: the file is not UTF-8/,
    ],
    [
      'UTF-16',
      { 'a/a.go': Buffer.from(`\ufeff${BUGGY}`, 'utf16le') },
      [],
      /^a\/a\.go: error: not analysed: the file is not UTF-8/,
    ],
  ])('%s', async ([, files, args, message]) => {
    const project = new Project({ 'a/a.go': BUGGY, ...files });
    const before = project.snapshot();
    const { code, stderr } = await project.argus('fix', '--yes', ...args);
    expect(stderr).toMatch(message);
    expect(code).toBe(2);
    expect(project.snapshot()).toEqual(before);
  });

  test('fix without a terminal names --yes and --dry-run', async () => {
    const { code, stderr } = await new Project({ 'a/a.go': BUGGY }).argus('fix');
    expect([code, stderr]).toEqual([2, expect.stringMatching(/--yes.*--dry-run/)]);
  });

  test('an error away from the lock does not stop its fix', async () => {
    const project = new Project({ 'a/a.go': `${BUGGY}\nfunc Broken() { if }\n` });
    expect((await project.json('fix', '--yes')).fixed).toHaveLength(1);
  });
});

describe('which files are read', () => {
  test('tests, vendor, testdata, hidden names and what git ignores are skipped, but not what it tracks', async () => {
    const skipped = ['a/a_test.go', 'vendor/a/a.go', 'a/testdata/a.go', '.a/a.go', '_a/a.go', 'a/_a.go', 'build/a.go'];
    const project = new Project(
      Object.fromEntries([...skipped, 'a/a.go', 'tracked/a.go'].map((name) => [name, BUGGY])),
    );
    project.write({ '.gitignore': 'build\ntracked\n' });
    await project.commit();
    await project.git('add', '-f', 'tracked');
    expect(places(await project.json('check'))).toEqual(['a/a.go:8 session-lock', 'tracked/a.go:8 session-lock']);
    expect(places(await project.json('check', 'build'))).toEqual(['build/a.go:8 session-lock']);
  });

  test('a file named alone is resolved with its package, and judged with its module', async () => {
    const method = pooled('Run').replace('Run(db *sql.DB, ', '(s S) Run(').replaceAll('db.', 's.db.');
    const project = new Project({
      'a/type.go': goFile('a', 'type S struct{ db *sql.DB }'),
      'a/a.go': `package a\n\n${method}\n`,
      'a/other.go': goFile('a', numbered('One', 3)),
      'b/b.go': goFile('b', numbered('Two', 3)),
    });
    expect((await project.json('check', 'a/a.go')).findings).toMatchObject([
      { file: 'a/a.go', severity: 'critical', fix: 'safe' },
    ]);
    expect(places(await project.json('check', 'b'))).toEqual(['b/b.go:8 magic-key', 'b/b.go:8 key-collision']);
  });

  test('the config is found walking up, and shares its file with the Go linter', async () => {
    const project = new Project({
      '.argus.yaml':
        '\ufeffversion: "1"\r\nrules:\r\n  ARGUS-A01: {enabled: false}\r\noptions:\r\n  report_format: text\r\n  scan_dirs: [a, off, gen]\r\nfix:\r\n  exclude: [gen/]\r\n  package: pkg/locks\r\n  helpers: [Guard]\r\n',
      'a/a.go': BUGGY,
      'a/helper.go': 'package a\n\nfunc Guard(n int, name string) {}\n\nfunc Use() { Guard(1, " ") }\n',
      'b/a.go': BUGGY,
      'gen/a.go': BUGGY,
      'off/.argus.yaml': 'rules:\n  ARGUS-A09:\n    enabled: false\n',
      'off/a.go': BUGGY,
    });
    expect(places(await project.json('check'))).toEqual(['a/a.go:8 session-lock', 'a/helper.go:5 empty-name']);
    const { stdout, stderr } = await project.exec(process.execPath, [CLI, 'fix', '--dry-run'], {
      cwd: project.path('a'),
    });
    expect(stderr).toContain('apply it here with `git apply --unsafe-paths`');
    await project.must('git', ['apply', '--unsafe-paths'], { input: stdout, cwd: project.path('a') });
    expect(project.read('a/a.go')).toContain('argus "example.com/app/pkg/locks"');
    await expectCleanGo(project);
  });

  test('go.work and replace lines join modules, and each gets a package of its own', async () => {
    const use = (name, lock) =>
      `package ${name}\n\nimport "example.com/lib"\n\n${pooled('Run', lock).replace('db *sql.DB', 'db lib.Pool')}\n`;
    const project = new Project({
      'work/go.work': 'go 1.25\n\nuse (\n\t./one // a comment\n\t../lib\n)\n',
      'work/one/go.mod': 'module example.com/one\n\ngo 1.16\n',
      'work/one/one.go': use('one', '1'),
      'two/go.mod':
        'module "example.com/two"\n\ngo 1.25\n\nrequire example.com/lib v0.0.0\n\nreplace example.com/lib => ../lib\n',
      'two/two.go': use('two', '2'),
      'lib/go.mod': 'module example.com/lib\n\ngo 1.16\n',
      'lib/lib.go': goFile('lib', 'type Pool = *sql.DB'),
    });
    expect((await project.json('fix', '--yes')).findings).toEqual([]);
    for (const dir of ['work/one', 'two']) {
      expect(project.read(`${dir}/internal/argus/keys.go`).match(/^\t\{/gm)).toHaveLength(1);
      await expectCleanGo(project, dir);
    }
  });

  test('without a module, or with too old a library, the reason is given', async () => {
    const bare = new Project({ 'a/a.go': BUGGY }, { bare: true });
    expect((await bare.json('check')).findings).toMatchObject([
      { fix: 'manual', reason: expect.stringContaining('no Go module') },
    ]);
    const old = new Project({
      'go.mod': moduleFiles()['go.mod'].replace('uptrace/bun v1.3.0', 'uptrace/bun v1.1.9'),
      'a/a.go': BUGGY.replace('database/sql', 'github.com/uptrace/bun').replace('sql.DB', 'bun.DB'),
    });
    expect((await old.json('check')).findings).toMatchObject([
      { fix: 'manual', reason: expect.stringContaining('v1.1.13') },
    ]);
  });
});
