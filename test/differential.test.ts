import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { programs } from './generated/programs.ts';
import { projectOf } from './generated/project.ts';
import { DRIVERS, openerSource } from './support/drivers.ts';
import { GO_ENV } from './support/go.ts';
import { MODULE, ROOT } from './support/project.ts';

const batch = programs(Number(process.env.SEED ?? 2), 200);

const runner = `package run

import (
"context"
"testing"

${['replay', 'trace', ...Object.keys(DRIVERS), ...new Set(batch.map(({ pkg }) => pkg))].map((name) => `"${MODULE}/${name}"`).join('\n')}
)

func TestPrograms(*testing.T) {
replay.Main([]replay.Program{
${batch
  .map(
    ({ id, pkg, path, driver, held }) => `{Name: "${path}", Held: "${held}", Open: func(dsn string) replay.Pool {
pool, closePool := ${driver}.Open(dsn, false)
return replay.Pool{
Call: func(ctx context.Context, env *trace.Env) { ${pkg}.Call${id}(ctx, pool, 77, env) },
Exec: func(ctx context.Context, query string) error { return ${driver}.Exec(ctx, pool, query) },
Close: closePool,
}
}},`,
  )
  .join('\n')}
})
}
`;

test('200 programs give the same results, errors, side effects and rows after their safe fixes', {
  timeout: 1_800_000,
}, async () => {
  const project = await projectOf(batch, {
    '.argus.yaml': 'fix:\n  exclude: [replay]\n',
    'replay/replay.go': readFileSync(join(ROOT, 'test/generated/replay.go')),
    'run/run_test.go': runner,
    ...Object.fromEntries(Object.keys(DRIVERS).map((driver) => [`${driver}/open.go`, openerSource(driver)])),
  });
  const run = async () => {
    await project.must('go', ['test', '-count=1', '-vet=off', './run'], {
      env: { ...GO_ENV, RESULTS: project.path('results.json') },
    });
    return JSON.parse(project.read('results.json'));
  };
  const before = await run();
  for (const { path, steps } of batch) {
    const events = before[`${path} none`];
    const locked = events.flatMap((event) => event.match(/^(\w+) has the lock: true$/)?.[1] ?? []);
    expect(locked, `without a fault, ${path} takes each step under its lock`).toEqual(steps);
    expect(events).toContain('end');
    expect(events.at(-1)).toBe(`rows: ${steps.filter((step) => step.startsWith('write')).join(' ')}`);
  }
  const { fixed, findings } = await project.json('fix', '--yes');
  expect(findings).toEqual([]);
  expect(fixed.filter(({ kind }) => kind === 'session-lock')).toHaveLength(200);
  expect(Object.keys(before)).toHaveLength(200 * 8);
  expect(await run()).toEqual(before);
});
