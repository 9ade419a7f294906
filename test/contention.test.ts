import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { ALL_CASES, shapeFiles } from './contention/shapes.ts';
import { openerSource } from './support/drivers.ts';
import { expectCleanGo, GO_ENV } from './support/go.ts';
import { MODULE, Project, ROOT } from './support/project.ts';

const nameOf = ({ driver, shape }) => `${driver}/${shape}`;

// SHAPES='pgx5/|/retry' runs only the cases whose names match.
const CASES = ALL_CASES.filter((each) => nameOf(each).match(process.env.SHAPES ?? ''));
const USED_DRIVERS = [...new Set(CASES.map(({ driver }) => driver))];

const runner = `package run

import (
"context"
"testing"

"${MODULE}/harness"
${USED_DRIVERS.map((driver) => `"${MODULE}/${driver}"`).join('\n')}
${CASES.map((each) => `${each.driver}${each.shape} "${MODULE}/internal/${nameOf(each)}"`).join('\n')}
)

func TestShapes(*testing.T) {
harness.Main([]harness.Case{
${CASES.map(
  ({
    driver,
    shape,
    keys = 'KEY',
    shared = false,
    skips = false,
    apart = false,
    shows = 'busy connection',
  }) => `{Name: "${driver}/${shape}", Keys: "${keys}", Shared: ${shared}, Skips: ${skips}, Apart: ${apart}, Shows: "${shows}", Open: func(dsn string, bouncer bool) harness.Pool {
pool, closePool := ${driver}.Open(dsn, bouncer)
return harness.Pool{
Run: func(ctx context.Context, key int64, work func() error) error { return ${driver}${shape}.Run(ctx, pool, key, work) },
Exec: func(ctx context.Context, query string) error { return ${driver}.Exec(ctx, pool, query) },
Number: func(ctx context.Context, query string) (int64, error) { return ${driver}.Number(ctx, pool, query) },
Close: closePool,
}
}},`,
).join('\n')}
})
}
`;

let findings;
let before;
let after;

beforeAll(async () => {
  const project = new Project({
    '.argus.yaml': 'fix:\n  exclude: [harness]\n',
    'harness/harness.go': readFileSync(join(ROOT, 'test/contention/harness.go')),
    'run/run_test.go': runner,
    ...Object.fromEntries(USED_DRIVERS.map((driver) => [`${driver}/open.go`, openerSource(driver)])),
    ...Object.fromEntries(
      CASES.flatMap((each) =>
        Object.entries(shapeFiles(each)).map(([file, text]) => [`internal/${nameOf(each)}/${file}`, text]),
      ),
    ),
  });
  await project.must('gofmt', ['-w', '.']);
  const run = async (FIXED) => {
    await project.must('go', ['test', '-count=1', '-vet=off', './run'], {
      env: { ...GO_ENV, FIXED, RESULTS: project.path('results.json') },
    });
    return JSON.parse(project.read('results.json'));
  };
  ({ findings } = await project.json('check', '--ignore', 'key-collision'));
  before = await run('');
  expect((await project.json('fix', '--yes', '--unsafe-fixes', '--ignore', 'key-collision')).findings).toEqual([]);
  await expectCleanGo(project);
  after = await run('1');
}, 1_800_000);

test.for(CASES.map((each) => [nameOf(each), each]))(
  '%s is seen to overlap or leak on PostgreSQL before its fix, and holds after it',
  ([name, { tier = 'safe', apart, shows }]) => {
    expect(new Set(findings.filter(({ file }) => file.startsWith(`internal/${name}/`)).map(({ fix }) => fix))).toEqual(
      new Set([tier]),
    );
    expect(Object.values(before[name])).toEqual([
      shows === 'second caller' ? 'two callers held the lock at once' : 'a lock leaked',
    ]);
    const scenarios = [
      'success',
      'busy connection',
      'second caller',
      'one key',
      'distinct keys',
      'cancel',
      'error',
      'panic',
      'old holder',
      'terminated',
      ...(apart ? [] : ['idle timeout', 'index', 'pgbouncer']),
    ];
    expect(after[name]).toEqual(Object.fromEntries(scenarios.map((scenario) => [scenario, 'ok'])));
  },
);
