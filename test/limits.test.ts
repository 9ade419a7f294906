import { expect, test } from 'vitest';
import { CLI, Project } from './support/project.ts';
import { goFile, pooled } from './support/sources.ts';

const repeat = (n, line) => Array.from({ length: n }, (_, i) => line(i)).join('\n');
const sending = (sql) => `func Run(db *sql.DB) {\n\tdb.Exec(${sql})\n}`;
const LOCK = '"SELECT pg_advisory_lock(1)"';

/** Runs under a cap on the heap; the test's own timeout caps the time. */
async function fix(text) {
  const project = new Project({ 'a/a.go': text });
  const result = await project.exec(process.execPath, ['--max-old-space-size=400', CLI, 'fix', '--yes']);
  return { ...result, isChanged: project.read('a/a.go') !== text };
}

test.for([
  [
    'file size',
    () => `${goFile('a', pooled('Run'))}${`// ${'x'.repeat(1020)}\n`.repeat(33 * 1024)}`,
    'larger than the limit of 32 MiB',
  ],
  [
    'declaration size',
    () => goFile('a', pooled('Run').replace('println', `${'println()\n'.repeat(110_000)}println`)),
    'longer than the limit',
  ],
  [
    'brackets',
    () => goFile('a', sending(`${'('.repeat(50_000)}${LOCK}${')'.repeat(50_000)}`)),
    'nests deeper than the limit',
  ],
  ['a long sum', () => goFile('a', sending(LOCK + ' + ""'.repeat(50_000))), 'nests deeper than the limit'],
  [
    'doubling constants',
    () =>
      goFile(
        'a',
        `const c0 = ${LOCK}`,
        repeat(60, (i) => `const c${i + 1} = c${i} + c${i}`),
        sending('c60'),
      ),
    'expands past the limit',
  ],
  [
    'a chain of constants',
    () =>
      goFile(
        'a',
        `const c0 = ${LOCK}`,
        repeat(5000, (i) => `const c${i + 1} = c${i}`),
        sending('c5000'),
      ),
    'expands past the limit',
  ],
  [
    'locks in a function',
    () => goFile('a', `func Run(db *sql.DB) {\n${repeat(1000, (i) => `db.Exec("SELECT pg_advisory_lock(${i})")`)}\n}`),
    'more than the limit of 250',
  ],
])('past the limit on %s, it refuses and changes nothing', async ([, source, message]) => {
  expect(await fix(source())).toMatchObject({ code: 2, stderr: expect.stringContaining(message), isChanged: false });
});

test.for([
  ['1,000 locks', () => goFile('a', ...Array.from({ length: 1000 }, (_, i) => pooled(`Run${i}`, `${i}`)))],
  [
    '20 MB',
    () =>
      goFile(
        'a',
        pooled('Run'),
        repeat(200_000, (i) => `func f${i}(n int) int {\n\treturn n + ${i} // ${'x'.repeat(50)}\n}\n`),
      ),
  ],
  [
    '100 nested closures',
    () => goFile('a', pooled('Run').replace('println', `${'func() {\n'.repeat(100)}${'}()\n'.repeat(100)}println`)),
  ],
])('a file with %s is fixed', async ([, source]) => {
  expect(await fix(source())).toMatchObject({ code: 0, stderr: '', isChanged: true });
});

test('types and constants that refer to themselves are unknown, not a hang', async () => {
  const circular = [
    'type A = B',
    'type B = A',
    'type C struct{ *C }',
    'const x, y = y, x',
    'func self() A { return self() }',
  ];
  const run =
    'func Run(c C, _ *sql.DB) {\n\tself().Exec("SELECT pg_advisory_lock($1)", x)\n\tc.Exec("SELECT pg_advisory_lock($1)" + y, y)\n}';
  expect(await fix(goFile('a', ...circular, run))).toMatchObject({ code: 1, stderr: '', isChanged: false });
});
