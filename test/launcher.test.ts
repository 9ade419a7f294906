import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CLI, Project, ROOT } from './support/project.ts';

const DIST = join(ROOT, 'dist');
const CACHE = fs.readdirSync(DIST).find((name) => name.endsWith('.cache'));
const ARGS = ['fix', '--dry-run', 'examples/payouts'];

test('V8 accepts the code cache that the build made', async () => {
  const probe = `const [source, cache] = process.argv.slice(1).map((path) => fs.readFileSync(path));
    fs.writeFileSync(1, String(new vm.Script(source.toString('latin1'), { cachedData: cache }).cachedDataRejected));`;
  const project = new Project({}, { bare: true });
  expect(await project.must(process.execPath, ['-e', probe, join(DIST, 'cli.cjs'), join(DIST, CACHE)])).toBe('false');
});

test('the result is the same with a code cache that V8 refuses, and with none for this Node', async () => {
  const copy = new Project({ 'package.json': '{"type": "module"}' }, { bare: true });
  fs.cpSync(DIST, copy.path('dist'), { recursive: true });
  const run = (...args) => copy.exec(process.execPath, [...args, ...ARGS], { cwd: ROOT });
  const cached = await run(CLI);
  expect(cached.stdout).toContain('+++ b/examples/payouts/payout/settle.go');
  expect(await run('--no-opt', CLI)).toEqual(cached);
  fs.rmSync(copy.path(`dist/${CACHE}`));
  expect(await run(copy.path('dist/argus.js'))).toEqual(cached);
});
