import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { envWith, fixable, manual, recipes, UNPARSABLE } from './support/ci.ts';
import { CLI, Project } from './support/project.ts';

const env = {
  ...envWith({
    argus: `exec "${process.execPath}" "${CLI}" "$@"`,
    reviewdog: 'cat',
    gh: 'for last; do :; done; cat "$last" > .git/pull-request',
  }),
  GIT_AUTHOR_NAME: 'argus test',
  GIT_AUTHOR_EMAIL: 'test@example.com',
  GIT_COMMITTER_NAME: 'argus test',
  GIT_COMMITTER_EMAIL: 'test@example.com',
};

const CLEAN = { 'pay/pay.go': 'package pay\n' };
const OLD = { 'legacy/settle.go': fixable('legacy') };
const BROKEN = { 'broken/broken.go': UNPARSABLE };

/** A repository whose one commit is also on origin/main. */
async function repository(files) {
  const project = new Project(files);
  const origin = new Project({}, { bare: true });
  await origin.git('init', '--bare');
  await project.commit();
  await project.git('remote', 'add', 'origin', origin.dir);
  await project.git('push', 'origin', 'main');
  return project;
}

const shell = (project, script) => project.exec('bash', ['-c', script], { env });
const job = (project, steps) => shell(project, ['set -e', ...steps.filter((step) => /^argus /.test(step))].join('\n'));
const lines = (block) => block.trim().split('\n');

describe.each([
  ['clean code', CLEAN, 0, 0],
  ['findings', OLD, 1, 2],
  ['a file that does not parse', BROKEN, 2, 1],
])('a gate on %s', (_, files, code, reported) => {
  test('GitHub Actions', async () => {
    const project = await repository(files);
    const steps = parse(recipes('GitHub Actions')[0]).jobs.argus.steps;
    const [report, gate] = steps.filter((step) => step.run?.startsWith('argus '));
    expect((await job(project, [report.run])).code === 0).toBe(code !== 2);
    const result = await job(project, [gate.run]);
    const [run] = JSON.parse(project.read(steps.find((step) => step.with?.sarif_file).with.sarif_file)).runs;
    expect(run.results.length + run.invocations[0].toolExecutionNotifications.length).toBe(reported);
    expect(result.stdout.match(/^::(error|warning) /gm) ?? []).toHaveLength(reported);
    expect(result.code).toBe(code);
  });

  test('GitLab', async () => {
    const project = await repository(files);
    const { script, artifacts } = parse(recipes('GitLab')[0]).argus;
    expect((await job(project, script)).code).toBe(code);
    expect(JSON.parse(project.read(artifacts.reports.codequality))).toHaveLength(reported);
  });

  test('reviewdog', async () => {
    const project = await repository({ 'old/old.go': manual('old') });
    project.write(files);
    const result = await shell(project, recipes('reviewdog')[0]);
    expect(JSON.parse(result.stdout).diagnostics).toHaveLength(reported);
    expect(result.code).toBe(code);
  });
});

describe('adoption', () => {
  const [statistics, filters, baseline] = recipes('Adoption in an old code base');

  test('statistics count by kind', async () => {
    expect((await shell(await repository(OLD), statistics)).stdout).toMatch(/^session-lock +1 +1 +0 +0$/m);
  });

  test.each(lines(filters))('%s passes old findings and fails a new one', async (line) => {
    const project = await repository(OLD);
    expect((await shell(project, line)).code).toBe(0);
    const call = 'func F(ctx context.Context, db *sql.DB) { argus.WithAdvisoryLock(ctx, db, "", nil) }';
    project.write({ 'pay/pay.go': `${manual()}\n${call}\n` });
    expect((await shell(project, line)).code).toBe(1);
  });

  test('a baseline is written, gates and is pruned', async () => {
    const [write, gate, prune] = lines(baseline);
    const project = await repository(OLD);
    expect((await shell(project, write)).code).toBe(0);
    expect((await shell(project, gate)).code).toBe(0);
    project.write({ 'pay/try.go': manual(), 'legacy/settle.go': 'package legacy\n' });
    expect((await shell(project, gate)).code).toBe(1);
    expect((await shell(project, prune)).code).toBe(1);
    expect(JSON.parse(project.read('argus-baseline.json')).findings).toEqual([]);
  });
});

describe('batch remediation', () => {
  const [pullRequest] = recipes('A pull request');

  test('opens a pull request with the new files, though a finding remains', async () => {
    const project = await repository({ ...OLD, 'pay/try.go': manual() });
    expect(await shell(project, pullRequest)).toMatchObject({ code: 0 });
    const pushed = await project.git('diff', '--name-only', 'origin/main', 'origin/argus-fix');
    expect(lines(pushed)).toEqual(expect.arrayContaining(['legacy/settle.go', 'internal/argus/keys.go']));
    expect(project.read('.git/pull-request')).toMatch(/### Fixed \(2\).*### Left \(1\)/s);
  });

  test.each([
    ['nothing to fix', { 'pay/try.go': manual() }, 0],
    ['an error', { ...OLD, ...BROKEN }, 1],
  ])('pushes nothing after %s', async (_, files, code) => {
    const project = await repository(files);
    expect((await shell(project, pullRequest)).code).toBe(code);
    expect(await project.git('ls-remote', 'origin', 'argus-fix')).toBe('');
  });

  test('makes a patch that git applies', async () => {
    const project = await repository(OLD);
    expect(await shell(project, recipes('A patch')[0])).toMatchObject({ code: 0 });
    expect(await project.git('diff')).toBe('');
    expect(project.read('argus.md')).toContain('### Would be fixed (2)');
    await project.git('apply', 'argus.patch');
    expect((await project.argus('check')).code).toBe(0);
  });
});
