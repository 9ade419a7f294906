import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { expectCleanGo, GO_ENV } from './support/go.ts';
import { Project } from './support/project.ts';
import { goFile, pooled } from './support/sources.ts';
import { parseTxtar } from './support/txtar.ts';

const filesOf = (name) => parseTxtar(readFileSync(new URL(`mocks/${name}.txtar`, import.meta.url), 'utf8')).files;
const SQLMOCK = filesOf('sqlmock');

async function passingTests(project) {
  const output = await project.must('go', ['test', '-v', '-vet=off', './...'], { env: GO_ENV });
  return output.match(/--- PASS: \S+/g).sort();
}

test('sqlmock tests pass before the fix and after it', async () => {
  const project = new Project(SQLMOCK);
  const before = await passingTests(project);
  expect(before).toHaveLength(12);

  expect(await project.json('fix', '--yes')).toMatchObject({ findings: [], errors: [] });
  expect(await passingTests(project)).toEqual(before);
  await expectCleanGo(project);
  expect(project.read('helper/expect_test.go')).toContain('\t// The lock is freed last.\n\tmock.ExpectCommit()\n}');
  expect(project.read('number/number_test.go')).toMatch(/xact_lock\\\\\(\\\\\$1\\\\\)"\)\.WithArgs\(argus\./);
  expect(project.read('intx/intx_test.go')).not.toContain('unlock');
});

test('pgxmock tests pass before the fix and after it', async () => {
  const project = new Project(filesOf('pgxmock'));
  expect(await passingTests(project)).toHaveLength(1);
  expect(await project.json('fix', '--yes')).toMatchObject({ findings: [], errors: [] });
  expect(await passingTests(project)).toHaveLength(1);
});

test('each kind of fix updates the mocks on its own', async () => {
  for (const kind of ['session-lock', 'magic-key']) {
    const project = new Project(SQLMOCK);
    expect((await project.json('fix', '--yes', '--select', kind)).findings).toEqual([]);
    expect(await passingTests(project)).toHaveLength(12);
  }
});

test('--connection and fix.connection leave the mocks alone, generate nothing and give their cost', async () => {
  const project = new Project(SQLMOCK);
  const run = (...flags) => project.json('fix', ...flags, 'helper', 'table');
  const { changed, fixed, patch } = await run('--dry-run', '--connection');
  expect(changed.map(({ file }) => file)).toEqual(['helper/helper.go', 'table/table.go']);
  expect(fixed[0].cost).toContain('connection');

  project.write({ '.argus.yaml': 'fix:\n  connection: true\n' });
  expect((await run('--dry-run', '--no-connection')).patch).toContain('ExpectBegin');
  expect((await run('--yes')).patch).toBe(patch);
  expect(await passingTests(project)).toHaveLength(12);
});

describe('a fix whose test cannot be updated is unsafe, and names the test', () => {
  const RESULT = '.WillReturnResult(sqlmock.NewResult(0, 1))';
  const LOCK = `mock.ExpectExec("pg_advisory_lock")${RESULT}`;
  const testFile = (body, rest = '') =>
    `package a\n\nimport (\n\t"strings"\n\t"testing"\n\n\t"github.com/DATA-DOG/go-sqlmock"\n)\n\nfunc TestRun(t *testing.T) {\n\tdb, mock, _ := sqlmock.New()\n\t${body}\n}\n\n${rest}\n`;
  const IGNORED = pooled('Other').replace('\tdb.Exec', '\t// argus:ignore A09 one worker only\n\tdb.Exec');

  test.for([
    [
      'a pattern that matches anything',
      testFile(`mock.ExpectExec(".*")${RESULT}\n\tRun(db, 1)`),
      /may stand for another/,
    ],
    [
      'a pattern made at run time',
      testFile(`mock.ExpectExec(t.Name())${RESULT}\n\tRun(db, 1)`),
      /may stand for another/,
    ],
    ['no call of the code that can be seen', testFile(LOCK), /may stand for another/],
    ['a count', testFile(`${LOCK}.Times(2)\n\tRun(db, 1)`), /it uses Times/],
    [
      'one pattern for the lock and the unlock',
      testFile(`mock.ExpectExec("pg_advisory_(un)?lock")${RESULT}\n\tRun(db, 1)`),
      /pattern cannot be made to match/,
    ],
    [
      'a helper that expects other statements too',
      testFile(
        'want(mock, "pg_advisory_lock")\n\twant(mock, "UPDATE")\n\tRun(db, 1)',
        `func want(mock sqlmock.Sqlmock, sql string) { mock.ExpectExec(sql)${RESULT} }`,
      ),
      /expects other statements too/,
    ],
    [
      'a helper shared with a lock that stays',
      testFile(
        'want(mock)\n\tRun(db, 1)',
        `func want(mock sqlmock.Sqlmock) { ${LOCK} }\n\nfunc TestOther(t *testing.T) {\n\tdb, mock, _ := sqlmock.New()\n\twant(mock)\n\tOther(db, 1)\n}`,
      ),
      /also stands for the call in Other/,
    ],
    [
      'a constant shared with a lock that stays',
      testFile(
        'mock.ExpectExec(lock)\n\tRun(db, 1)',
        'const lock = "pg_advisory_lock"\n\nfunc TestOther(t *testing.T) {\n\tdb, mock, _ := sqlmock.New()\n\tmock.ExpectExec(lock)\n\tOther(db, 1)\n}',
      ),
      /also stands for the call in Other/,
    ],
    [
      'a hand-written fake',
      testFile('Run(db, 1)', 'func isUnlock(sql string) bool { return strings.Contains(sql, "advisory_unlock") }'),
      /look for the old SQL/,
    ],
    [
      'a checked Close',
      testFile(`${LOCK}\n\tRun(db, 1)\n\tmock.ExpectClose()\n\tt.Log(db.Close())`),
      /another ExpectClose/,
    ],
    ['an excluded test', testFile(`${LOCK}\n\tRun(db, 1)`), /excluded/, ['--exclude', '*_test.go']],
  ])('%s', async ([, source, reason, flags = []]) => {
    const project = new Project({ 'a/a.go': goFile('a', pooled('Run'), IGNORED), 'a/a_test.go': source });
    const { findings, changed } = await project.json('fix', '--yes', ...flags);
    expect(changed).toEqual([]);
    expect(findings).toMatchObject([
      { fix: 'unsafe', reason: expect.stringMatching(reason), obstacle: { file: 'a/a_test.go' } },
    ]);
    expect(findings[0].reason).toContain('TestRun');
  });

  test('a fake that stands in for the pool behind an interface', async () => {
    const store = [
      'type execer interface {\n\tExec(string, ...any) (sql.Result, error)\n}',
      'type Store struct{ db execer }\n\nfunc New(db *sql.DB) *Store { return &Store{db: db} }',
      pooled('Run').replace('Run(db *sql.DB, ', '(s *Store) Run(').replaceAll('db.', 's.db.'),
    ];
    const project = new Project({
      'a/a.go': goFile('a', ...store),
      'a/a_test.go': 'package a\n\ntype fake struct{ execer }\n\nfunc TestRun() { (&Store{db: &fake{}}).Run(1) }\n',
    });
    expect((await project.json('check')).findings).toMatchObject([
      { fix: 'unsafe', reason: expect.stringMatching(/^TestRun puts a fake/) },
    ]);
    project.write({ 'a/a_test.go': 'package a\n\nfunc TestRun() { New(open()).Run(1) }\n' });
    expect((await project.json('check')).findings).toMatchObject([{ fix: 'safe' }]);
  });

  test('by its path as it is spelt', async () => {
    const project = new Project({ 'a/a.go': goFile('a', pooled('Run')), 'a/a_test.go': testFile(LOCK) });
    expect((await project.argus('check')).stdout).toContain('\n    a/a_test.go:12: TestRun may expect the old lock');
  });

  test('an unlock that fails, if the code looks at its error', async () => {
    const logged = pooled('Run').replace(
      /defer (.*)/,
      'defer func() {\n\t\tif _, err := $1; err != nil {\n\t\t\tprintln(err)\n\t\t}\n\t}()',
    );
    const project = new Project({
      'a/a.go': goFile('a', logged),
      'a/a_test.go': testFile(
        `${LOCK}\n\tmock.ExpectExec("advisory_unlock").WillReturnError(t.Context().Err())\n\tRun(db, 1)`,
      ),
    });
    expect((await project.json('check')).findings).toMatchObject([
      { fix: 'unsafe', reason: expect.stringMatching(/^TestRun .* an unlock that fails/) },
    ]);
  });
});
