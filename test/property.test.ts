import fc from 'fast-check';
import { expect, test } from 'vitest';
import { asSaved, programs } from './generated/programs.ts';
import { projectOf } from './generated/project.ts';
import { commentsOf, expectCleanGo } from './support/go.ts';
import { Project } from './support/project.ts';

// PROGRAMS=5000 SEED=7 npx vitest run test/property runs a longer batch.
const SEED = Number(process.env.SEED ?? 1);
const COUNT = Number(process.env.PROGRAMS ?? 250);

async function expectSound(project, batch, original) {
  const plain = Object.fromEntries(
    Object.entries(project.snapshot()).map(([name, text]) => [
      name,
      text.replace(/^\ufeff/, '').replaceAll('\r\n', '\n'),
    ]),
  );
  for (const { path, ending } of batch) {
    expect(project.read(path), `${path} keeps its line endings`).toBe(asSaved(plain[path], ending));
    expect(commentsOf(project.read(path)), `${path} keeps its comments`).toEqual(commentsOf(original[path]));
  }
  await expectCleanGo(new Project(plain));
}

test(`any subset of the fixes of ${COUNT} generated programs compiles, is gofmt-clean and is final`, {
  timeout: 3_600_000,
}, async () => {
  const batch = programs(SEED, COUNT);
  const project = await projectOf(batch);
  const original = project.snapshot();
  const { findings, errors } = await project.json('check');
  expect(errors).toEqual([]);
  const locks = findings.filter(({ kind }) => kind === 'session-lock');
  expect(locks.map(({ file }) => file).sort()).toEqual(batch.map(({ path }) => path).sort());
  expect(locks.filter(({ fix }) => fix !== 'safe').map(({ file, reason }) => `${file}: ${reason}`)).toEqual([]);

  const skips = fc.sample(fc.boolean(), { seed: SEED, numRuns: findings.length });
  project.write({ 'skipped.json': JSON.stringify({ version: 1, findings: findings.filter((_, i) => skips[i]) }) });
  for (const flags of [['--baseline', 'skipped.json'], []]) {
    const report = await project.json('fix', '--yes', ...flags);
    expect(report.errors).toEqual([]);
    expect(report.fixed.length).toBeGreaterThan(findings.length / 3);
    await expectSound(project, batch, original);
    expect((await project.json('fix', '--yes', ...flags)).changed).toEqual([]);
  }
  expect((await project.json('check')).findings).toEqual([]);
});
