/*
 * Fails if a fix gives Go's usual linters something new to say. Each fixture is fixed, unsafe fixes
 * included, and is linted before and after with the package that it generates. They share one module,
 * so that the linter runs once. Needs a build, and golangci-lint 2 on the PATH.
 *
 *   npm run lint:go -- [part of a fixture's name]
 */

import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { parseTxtar } from '../support/txtar.ts';
import { type Complaint, complaintsText, lint, newComplaints } from './complaints.ts';

const ROOT = join(import.meta.dirname, '../..');
const MODULE = 'example.com/app';
const scratch = fs.mkdtempSync(join(tmpdir(), 'argus-lint-'));
// The linter's cache would answer for an import path that it has seen with the file names of that earlier run.
const SHARED = `example.com/${basename(scratch).toLowerCase()}`;

function write(dir: string, files: Record<string, string>): void {
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(dir, name)), { recursive: true });
    fs.writeFileSync(join(dir, name), text);
  }
}

function moduleFiles(path: string): Record<string, string> {
  const read = (name: string): string => fs.readFileSync(join(ROOT, 'runtime', name), 'utf8');
  return { 'go.mod': read('go.mod').replace(/^module .*/m, `module ${path}`), 'go.sum': read('go.sum') };
}

/** Writes a fixture as a module whose path is that of its folder in the shared one. */
function place(fixture: string, side: 'before' | 'after'): void {
  const { comment, files } = parseTxtar(fs.readFileSync(fixture, 'utf8'));
  const { fixed: _, unsafe: __, ...sources } = files as Record<string, string>;
  const folder = `${side}/${basename(fixture, '.txtar')}`;
  const dir = join(scratch, folder);
  const moved = (text: string): string => text.replace(/ \/\/ want .*/g, '').replaceAll(MODULE, `${SHARED}/${folder}`);
  write(dir, Object.fromEntries(Object.entries(sources).map(([name, text]) => [name, moved(text)])));
  if (side === 'before') return;

  write(dir, moduleFiles(`${SHARED}/${folder}`));
  const flags = /^flags: (.*)/m.exec(comment)?.[1]?.split(' ') ?? [];
  const args = [join(ROOT, 'dist/argus.js'), 'fix', '--yes', '--unsafe-fixes', ...flags];
  const { status, stderr } = spawnSync(process.execPath, args, { cwd: dir, encoding: 'utf8' });
  if (status !== 0 && status !== 1) throw new Error(`${fixture}: ${stderr}`);
  for (const name of ['go.mod', 'go.sum']) fs.rmSync(join(dir, name));
}

try {
  const fixtures = ['fixtures', 'test/mocks']
    .flatMap((dir) => fs.readdirSync(join(ROOT, dir)).map((name) => join(ROOT, dir, name)))
    .filter((path) => basename(path).includes(process.argv[2] ?? ''))
    // One that brings its own versions of the drivers cannot share the module.
    .filter((path) => !fs.readFileSync(path, 'utf8').includes('-- go.sum --'));
  for (const fixture of fixtures) for (const side of ['before', 'after'] as const) place(fixture, side);
  write(scratch, moduleFiles(SHARED));

  const all = lint(scratch, ['./...']);
  const on = (side: string): Complaint[] =>
    all
      .filter(({ file }) => file.startsWith(`${side}/`))
      .map((each) => ({ ...each, file: each.file.slice(side.length + 1) }));
  if (on('before').length + on('after').length < all.length) throw new Error('the linter named files of another run');
  const added = newComplaints(on('before'), on('after'));
  process.stdout.write(
    `${complaintsText(added)}${fixtures.length} fixtures: ${on('before').length} complaints before the fixes, ${on('after').length} after, ${added.length} new.\n`,
  );
  process.exitCode = Number(added.length > 0);
} finally {
  fs.rmSync(scratch, { recursive: true, force: true });
}
