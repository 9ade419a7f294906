import { execFile } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, expect, test } from 'vitest';
import { forPgxV4, hasPgxV4Twin } from '../src/support/variants.ts';

const runtime = fileURLToPath(new URL('../runtime', import.meta.url));
const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'argus-runtime-'));
afterAll(() => fs.rmSync(dir, { recursive: true, force: true }));

const run = (program, ...args) =>
  promisify(execFile)(program, args, { cwd: dir }).then(
    ({ stdout }) => stdout,
    (error) => Promise.reject(new Error(`${error.message}\n${error.stdout.replace(/^(?:=== | *--- PASS).*\n/gm, '')}`)),
  );

const testsForPgxV4 = (name, source) =>
  forPgxV4(name, source)
    .replaceAll('"pgx5', '"pgx4')
    .replace('"default_query_exec_mode", "simple_protocol"', '"prefer_simple_protocol", "true"')
    .replace(/pgx\.BeginFunc\(([\w.()]+), (LockPoolV4\(\w+\)), /g, '$2.BeginFunc($1, ');

test('the generated package passes its Go tests on every driver', { timeout: 900_000 }, async () => {
  for (const entry of fs.readdirSync(runtime, { withFileTypes: true })) {
    if (!entry.isFile()) continue;
    const { name } = entry;
    const source = fs.readFileSync(path.join(runtime, name), 'utf8');
    fs.writeFileSync(path.join(dir, name), source);
    const derive = name.endsWith('_test.go') ? testsForPgxV4 : forPgxV4;
    if (hasPgxV4Twin(name)) fs.writeFileSync(path.join(dir, name.replace('pgx', 'pgxv4')), derive(name, source));
  }
  expect(await run('gofmt', '-l', runtime)).toBe('');
  expect(await run('go', 'vet', '.')).toBe('');
  const output = await run('go', 'test', '-count=1', '-v', '-timeout=14m', '.');
  for (const driver of ['pq', 'stdlib', 'sqlx', 'gorm', 'bun', 'pgx5', 'pgx4']) {
    expect(output).toContain(`--- PASS: TestContention/${driver} `);
    expect(output).toContain(`--- PASS: TestLoads/nested/${driver} `);
  }
});
