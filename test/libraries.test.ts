import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { expectCleanGo, GO_ENV } from './support/go.ts';
import { Project, ROOT } from './support/project.ts';
import { parseTxtar } from './support/txtar.ts';

// These libraries have a go.mod of their own, so that no other test has to build them.
const read = (name) => readFileSync(join(ROOT, 'test/libraries', name), 'utf8');

const CASES = [
  'goframe/blocks',
  'goframe/tries',
  'xorm/blocks',
  'xorm/tries',
  'ent/driver',
  'ent/client',
  'go-pg/blocks',
  'go-pg/tries',
];
const forEachCase = (outcome) => Object.fromEntries(CASES.map((name) => [name, outcome]));

test('locks on GoFrame, xorm, ent and go-pg fail on PostgreSQL before their fix, and hold after it', {
  timeout: 1_800_000,
}, async () => {
  const project = new Project({
    ...parseTxtar(read('locks.txtar')).files,
    'go.mod': read('go.mod'),
    'go.sum': read('go.sum'),
  });
  const go = (...args) => project.must('go', ['run', ...args], { env: GO_ENV });
  const run = async (...args) => JSON.parse(await go('.', process.env.ARGUS_TEST_DSN, ...args));
  await go('./entc');
  await project.commit();
  expect(await run()).toMatchObject(forEachCase({ Intruded: true }));

  const { findings } = await project.json('check');
  expect(findings.map(({ kind, fix, reason }) => [kind, fix, reason])).toEqual(
    CASES.map(() => ['session-lock', 'safe', undefined]),
  );
  expect((await project.json('fix', '--yes')).errors).toEqual([]);
  expect((await project.json('check')).findings).toEqual([]);
  expect(await project.git('diff', '--name-only', 'ent', 'go.mod', 'go.sum')).toBe('');
  await expectCleanGo(project);
  expect(await run('contend')).toEqual(forEachCase({ Intruded: false, Worked: 40, Overlaps: 0, Errors: 0, Leaked: 0 }));
});
