import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import Ajv from 'ajv';
import { beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { envWith, fixable, recipes } from './support/ci.ts';
import { exec, Project, ROOT } from './support/project.ts';

const COMPILERS = ['cc', 'c++', 'gcc', 'g++', 'make', 'python', 'python3'];
const env = envWith(Object.fromEntries(COMPILERS.map((name) => [name, `echo "${name} is not usable" >&2; exit 1`])));
const folder = (files = {}) => new Project(files, { bare: true });

/** A repository of the working tree's files. Everything is built from it, as other tests are using dist/. */
const source = folder();
const gitUrl = `git+file://${source.dir}`;
let tarball = '';

beforeAll(async () => {
  const listed = await source.must('git', ['ls-files', '-zco', '--exclude-standard'], { cwd: ROOT });
  for (const name of listed.split('\0').filter((file) => file && fs.existsSync(join(ROOT, file)))) {
    fs.mkdirSync(dirname(source.path(name)), { recursive: true });
    fs.copyFileSync(join(ROOT, name), source.path(name));
  }
  await source.commit();

  const clone = folder();
  await clone.git('clone', source.dir, '.');
  // Like older pre-commit, this takes the whole output for the name.
  tarball = clone.path((await clone.must('npm', ['pack'], { env })).trim());
});

async function install(project, ...args) {
  const { code, stdout, stderr } = await project.exec('npm', ['install', '--engine-strict', ...args], { env });
  expect(code, stderr).toBe(0);
  expect(stdout + stderr).not.toMatch(/EBADENGINE|is not usable/);
}

async function expectToFix(command) {
  const project = new Project({ 'pay/settle.go': fixable() });
  const before = project.snapshot();
  const preview = await project.exec(command, ['fix', '--dry-run'], { env });
  expect(preview).toMatchObject({ code: 1, stdout: expect.stringContaining('+++ b/pay/settle.go') });
  expect(project.snapshot()).toEqual(before);
  await project.must(command, ['fix', '--yes'], { env });
  expect(project.read('pay/settle.go')).not.toContain('pg_advisory_lock');
  expect(project.read('internal/argus/keys.go')).toContain('42');
}

describe.each([
  ['a tarball', () => tarball],
  ['a git URL', () => gitUrl],
])('installed from %s', (_, spec) => {
  const consumer = folder({ 'package.json': '{ "type": "module" }' });
  const installed = (name) => consumer.read(`node_modules/argus-fix/${name}`);
  beforeAll(() => install(consumer, spec()));

  test('it brings no other package', () => {
    expect(fs.readdirSync(consumer.path('node_modules')).filter((name) => name[0] !== '.')).toEqual(['argus-fix']);
  });

  test.each(['argus', 'argus-fix'])('%s previews and applies a fix', (name) =>
    expectToFix(consumer.path(`node_modules/.bin/${name}`)),
  );

  test('the install line of the recipes gives a global command', async () => {
    const prefix = folder();
    const [line] = parse(recipes('GitLab')[0]).argus.script;
    await prefix.must('sh', ['-c', line], { env: { ...env, ARGUS_PACKAGE: spec(), npm_config_prefix: prefix.dir } });
    await expectToFix(prefix.path('bin/argus'));
  });

  test('the documented script imports check and fix', async () => {
    consumer.write({ 'script.js': recipes('API')[0] });
    const output = await new Project({ 'pay/settle.go': fixable() }).must('node', [consumer.path('script.js')]);
    expect(output).toMatch(/^2 findings, 0 errors\n.*\+\+\+ b\/pay\/settle\.go/s);
  });

  test('a strict compiler accepts the types, and they reject misuse', async () => {
    const compilerOptions = { strict: true, noEmit: true, module: 'nodenext', lib: ['es2022'], types: [] };
    consumer.write({
      'tsconfig.json': JSON.stringify({ compilerOptions, files: ['use.ts'] }),
      'use.ts': `import { check, fix, type FixReport, type Kind, UserError } from 'argus-fix';
        export const kind: Kind | undefined = (await check({ select: ['magic-key'] })).findings[0]?.kind;
        export const report: FixReport = await fix({ dryRun: true, unsafeFixes: true, cwd: '.' });
        export const error: Error = new UserError('text');
        // @ts-expect-error
        check({ select: ['no-such-kind'] });`,
    });
    const tsc = join(ROOT, 'node_modules/typescript/bin/tsc');
    expect(await consumer.exec(process.execPath, [tsc])).toMatchObject({ code: 0, stdout: '' });
  });

  test('the types declare exactly the values that are exported', async () => {
    const declared = installed('dist/api.d.ts').match(/(?<=^export declare \w+ )\w+/gm);
    const list = "import('argus-fix').then((api) => console.log(Object.keys(api).join()))";
    expect((await consumer.must('node', ['-e', list])).trim()).toBe(declared.sort().join());
  });

  test('it carries the licences of bundled code and of each wasm file', () => {
    const licences = installed('dist/THIRD-PARTY-LICENSES.txt');
    for (const name of ['commander', 'yaml', 'web-tree-sitter', 'tree-sitter-go', 'libpg-query', '@wasm-fmt/gofmt']) {
      expect(licences.split(/^== /m).find((notice) => notice.startsWith(`${name} `))).toContain('Copyright');
    }
    expect(licences).not.toContain('== vitest ');
  });
});

test('a global install from git without --install-links works or says what to do', async () => {
  const prefix = folder();
  const { code, stderr } = await prefix.exec('npm', ['install', '--global', '--prefix', prefix.dir, gitUrl], { env });
  if (code === 0) await expectToFix(prefix.path('bin/argus'));
  else expect(stderr).toContain('npm install --global --install-links');
});

test('the lock file names no registry', () => {
  expect(source.read('package-lock.json')).not.toContain('"resolved"');
});

test.each([
  ['', true],
  ['fix:', true],
  ['fix: { exclude: [legacy/], package: pkg/locks, helpers: [WithLock] }', true],
  ['version: "1"\nrules: { ARGUS-A01: { enabled: false }, ARGUS-A09: { enabled: true, more: 1 } }', true],
  ['options: { scan_dirs: ["."], report_format: text }', true],
  ['fix: { excludes: [] }', false],
  ['fix: { exclude: legacy }', false],
  ['fix: { package: ../locks }', false],
  ['fix: { helpers: [locks.With] }', false],
  ['rules: { ARGUS-A09: { enabled: maybe } }', false],
  ['options: { scan_dirs: [2024] }', true],
  ['options: { scan_dirs: [[a]] }', false],
  ['- fix', false],
])('the JSON Schema and the command agree on the config %j', async (config, isValid) => {
  const schema = JSON.parse(fs.readFileSync(join(ROOT, 'dist/argus.schema.json'), 'utf8'));
  expect(new Ajv({ strict: true }).validate(schema, parse(config))).toBe(isValid);
  const { code } = await new Project({ '.argus.yaml': config, 'a.go': 'package a\n' }).argus('check');
  expect(code).toBe(isValid ? 0 : 2);
});

describe('pre-commit', () => {
  const home = folder();
  let command = 'pre-commit';

  beforeAll(async () => {
    const onPath = await exec(command, ['--version']).catch(() => undefined);
    if (onPath?.code === 0) return;
    try {
      await home.must('python3', ['-m', 'venv', 'venv']);
      await home.must(home.path('venv/bin/pip'), ['install', '--quiet', 'pre-commit']);
    } catch (cause) {
      throw new Error('Put pre-commit on PATH, or run `sudo apt-get install python3-venv` and allow pip.', { cause });
    }
    command = home.path('venv/bin/pre-commit');
  });

  async function hooked(id, files) {
    const config = parse(recipes('pre-commit')[0]);
    const rev = (await source.git('rev-parse', 'HEAD')).trim();
    // pre-commit would download a Node of its own if this one is under the home folder.
    Object.assign(config.repos[0], { repo: source.dir, rev, hooks: [{ id, language_version: 'system' }] });
    const project = new Project({ '.pre-commit-config.yaml': JSON.stringify(config), ...files });
    await project.commit();
    const options = { env: { ...envWith(), PRE_COMMIT_HOME: home.path('cache') } };
    return { project, run: () => project.exec(command, ['run', '--all-files'], options) };
  }

  test('argus-check fails on a finding and changes nothing', async () => {
    const { project, run } = await hooked('argus-check', { 'pay/settle.go': fixable() });
    expect(await run()).toMatchObject({ code: 1, stdout: expect.stringMatching(/pay\/settle\.go:9:15.*session-lock/) });
    expect(await project.git('status', '--short')).toBe('');
  });

  test('argus-fix fixes many packages in one run, and then passes', async () => {
    const names = Array.from({ length: 12 }, (_, i) => `p${i}`);
    const files = Object.fromEntries(names.map((name, i) => [`${name}/a.go`, fixable(name, 100 + i)]));
    const { project, run } = await hooked('argus-fix', files);
    expect(await run()).toMatchObject({ code: 1, stdout: expect.stringContaining('Fixed 24 findings') });
    await project.git('add', '--all');
    expect(await run()).toMatchObject({ code: 0, stdout: expect.stringContaining('Passed') });
  });

  test.each(['argus-check', 'argus-fix'])('%s is not given files that Go does not build', async (id) => {
    const names = [
      'a_test.go',
      'vendor/a/a.go',
      'a/testdata/a.go',
      '.a/a.go',
      'a/_a/a.go',
      '_a.go',
      'a/.a.go',
      'a.txt',
    ];
    const { run } = await hooked(id, Object.fromEntries(names.map((name) => [name, fixable()])));
    expect(await run()).toMatchObject({ code: 0, stdout: expect.stringContaining('no files to check') });
  });
});
