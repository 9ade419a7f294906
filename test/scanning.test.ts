import { dirname, join, relative } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { GO_ENV } from './support/go.ts';
import { CLI, Project, ROOT } from './support/project.ts';
import { goFile, numbered, places, pooled } from './support/sources.ts';
import { filesOf, SENT, UNKNOWN } from './support/sql-routes.ts';

const goMod = (path, ...lines) => [`module ${path}`, 'go 1.25', ...lines, ''].join('\n');
const filesWithFindings = async (project, ...args) =>
  (await project.json('check', ...args)).findings.map(({ file }) => file);

/** The files of the module that `go build ./...` compiles. */
async function builtFiles(project) {
  const template = '{{if not .Standard}}{{range .GoFiles}}{{$.Dir}}/{{.}}\n{{end}}{{end}}';
  const listed = await project.must('go', ['list', '-deps', '-f', template, './...'], { env: GO_ENV });
  return listed
    .split('\n')
    .filter(Boolean)
    .map((path) => relative(project.dir, path));
}

describe.concurrent("Go's rules", () => {
  test('the files that are checked are those that go list names', async ({ expect }) => {
    const dirs =
      `a internal/vendor internal/vendor/below vendored a/testdata a/testdata2 _skipped .hidden _gen/used _gen/unused
      node_modules/x web/dist web/distant a/web/dist gen a/gen/deep a/regen a/b/c x/a/b/c x/a/b spaced`.split(/\s+/);
    const project = new Project({
      'go.mod': goMod('example.com/app', 'ignore ./web/dist // built', 'ignore (', '\tgen', '\t"b/c"', ')'),
      'main.go': 'package main\n\nimport _ "example.com/app/_gen/used"\n\nfunc main() {}\n',
      'a/a_test.go': goFile('a', pooled('Test')),
      'a/_draft.go': goFile('a', pooled('Draft')),
      ...Object.fromEntries(dirs.map((dir) => [`${dir}/a.go`, goFile('a', pooled('Run'))])),
    });
    const built = (await builtFiles(project)).filter((name) => name !== 'main.go');
    expect(built).toEqual(expect.arrayContaining(['internal/vendor/a.go', '_gen/used/a.go', 'a/web/dist/a.go']));
    expect(await filesWithFindings(project)).toEqual(built.sort());
    expect(await filesWithFindings(project, 'gen', 'a/gen')).toEqual(['a/gen/deep/a.go', 'gen/a.go']);
  });

  test('a replace line decides the version, in go.mod and in go.work', async ({ expect }) => {
    const { Modules } = await import('../src/project/modules.ts');
    const { Workspace } = await import('../src/project/workspace.ts');
    const required = ['all', 'one', 'other', 'folder', 'work'].map((name) => `require example.com/${name} v1.5.0`);
    const project = new Project({
      'go.work': 'go 1.25\nuse ./m\nreplace example.com/work => example.com/work v1.1.0\n',
      'm/go.mod': goMod(
        'example.com/m',
        ...required,
        'replace example.com/all => example.com/fork v1.2.0',
        'replace example.com/one v1.5.0 => example.com/one v1.3.0',
        'replace example.com/other v1.0.0 => example.com/other v1.4.0',
        'replace example.com/folder => ../folder',
        'replace example.com/work => example.com/work v1.9.0',
      ),
    });
    const { requires } = new Modules(new Workspace()).containing(project.path('m'));
    expect([...requires.values()]).toEqual(['v1.2.0', 'v1.3.0', 'v1.5.0', 'v0.0.0', 'v1.1.0']);
  });

  test.for([
    'switch ; {\n\t}',
    'switch ; id {\n\t}',
    'if ; id > 0 {\n\t}',
    'f := new(func(int64))\n\tgo (*f)(id)\n\tgo (func(int64))(nil)(id)\n\tgo [1]func(int64){}[0](id)',
    '_ = interface{ M() }.M',
    '_ = (interface{ M() }).M',
    '_ = struct{ error }.Error',
    'a := 1 /* ends\n\tit */ _ = a',
  ])('%j is parsed', async (statement, { expect }) => {
    const project = new Project({ 'a/a.go': goFile('a', pooled('Run').replace('println', `${statement}\n\tprintln`)) });
    const report = await project.json('fix', '--yes');
    expect([report.errors, report.fixed.length]).toEqual([[], 1]);
    await project.must('go', ['build', './...'], { env: GO_ENV });
  });

  test('deferring what is no call is a syntax error', async ({ expect }) => {
    const project = new Project({ 'a/a.go': goFile('a', pooled('Run').replace('defer ', 'defer *')) });
    expect((await project.json('check')).errors).toMatchObject([
      { line: 9, message: expect.stringContaining('need a call') },
    ]);
  });

  test('a word that is still being typed does not hide the function before it', async ({ expect }) => {
    expect(places(await new Project({ 'a/a.go': goFile('a', pooled('Run'), 'fu') }).json('check'))).toEqual([
      'a/a.go:8 session-lock',
    ]);
  });
});

test('no lock in a file that Go builds passes the gate unexplained', async () => {
  const folder = fc.constantFrom(
    ...'pkg internal vendor testdata node_modules _old .cache gen dist Vendor v2 a.go'.split(' '),
  );
  const placement = fc.record({
    path: fc.array(folder, { minLength: 0, maxLength: 2 }),
    leaf: folder,
    name: fc.constantFrom('a.go', 'with space.go', 'é.go', 'test.go', 'a.pb.go', 'a_other.go', 'a_test.go', '_a.go'),
    route: fc.constantFrom(...Object.values({ ...SENT, ...UNKNOWN }).filter(({ files }) => !files?.['one.go'])),
    header: fc.constantFrom('', '', '\ufeff', '// Code generated by x. DO NOT EDIT.\n\n', '//go:build !never\n\n'),
    spell: fc.constantFrom(
      (text) => text,
      (text) => text.replaceAll('\n', '\r\n'),
      (text) => text.replaceAll('pg_advisory_lock', 'PG_Advisory_Lock'),
      (text) => text.replace('\nfunc Run', `\n${'// padding\n'.repeat(30_000)}func Run`),
    ),
    isImported: fc.boolean(),
  });
  const seed = Number(process.env.SEED ?? 1);
  const placements = fc.sample(placement, { seed, numRuns: Number(process.env.PLACEMENTS ?? 120) });

  const project = new Project({
    'go.mod': goMod('example.com/app', 'ignore dist'),
    '.gitignore': 'gen/\n',
    ...Object.assign(
      {},
      ...placements.map(({ path, leaf, name, route, header, spell }, i) => {
        const dir = join(`p${i}`, ...path, leaf);
        const files = filesOf(dir, route, name);
        return { ...files, [`${dir}/${name}`]: header + spell(files[`${dir}/${name}`]) };
      }),
    ),
    'main.go': `package main\n\n${placements
      .map(({ path, leaf, name, isImported }, i) =>
        isImported && !path.includes('vendor') && ![...path, leaf].includes('internal') && !/^_|_test/.test(name)
          ? `import _ "example.com/app/${join(`p${i}`, ...path, leaf)}"\n`
          : '',
      )
      .join('')}\nfunc main() {}\n`,
  });
  await project.git('init');
  // A node_modules that git ignores is the one place that is not even looked at.
  const built = (await builtFiles(project)).filter((name) => name !== 'main.go' && !/\/gen\/.*node_modules/.test(name));
  expect(built.length).toBeGreaterThan(placements.length / 4);

  // Each file's lock must be a finding or an error, either of which fails the gate, or else be explained.
  const { findings, errors, mentions } = await project.json('check');
  const failing = new Set([...findings, ...errors].map(({ file }) => file));
  const explained = mentions.filter(({ file, reason }) => file.includes('/gen/') && reason === 'git ignores the file');
  expect(
    built.filter((name) => !failing.has(name) && !explained.some(({ file }) => file === name)),
    `seed ${seed}`,
  ).toEqual([]);
});

describe.concurrent("git's rules", () => {
  test('a nested worktree is skipped, and a submodule is checked', async ({ expect }) => {
    const library = new Project({ 'go.mod': goMod('example.com/lib'), 'a.go': goFile('lib', pooled('Run')) });
    await library.commit();
    const project = new Project({ 'a/a.go': goFile('a', pooled('Run')) });
    await project.commit();
    await project.git('worktree', 'add', 'trees/work');
    await project.git('-c', 'protocol.file.allow=always', 'submodule', 'add', library.dir, 'lib');
    expect(await filesWithFindings(project)).toEqual(['a/a.go', 'lib/a.go']);
    expect(await filesWithFindings(project, 'trees/work')).toEqual(['trees/work/a/a.go']);
  });

  test('under --since, a lock is new if a submodule or its bump brings it', async ({ expect }) => {
    const library = new Project({ 'go.mod': goMod('example.com/lib'), 'old.go': goFile('lib', pooled('Old')) });
    await library.commit();
    const project = new Project({ 'a/a.go': goFile('a', pooled('Run')) });
    const add = (name) => project.git('-c', 'protocol.file.allow=always', 'submodule', 'add', library.dir, name);
    await project.commit();
    await add('lib');
    await project.commit();
    await project.git('checkout', '-b', 'work');
    expect(await filesWithFindings(project, '--since', 'main')).toEqual([]);

    project.write({ 'lib/new.go': goFile('lib', pooled('New')) });
    await project.git('-C', 'lib', 'add', '-A');
    await project.git('-C', 'lib', 'commit', '-m', 'Add a lock');
    await project.commit();
    expect(await filesWithFindings(project, '--since', 'main')).toEqual(['lib/new.go']);
    await project.git('-C', library.dir, 'mv', 'old.go', 'added.go');
    library.write({ 'added.go': goFile('lib', pooled('Added')) });
    await library.commit();
    await add('second');
    expect(await filesWithFindings(project, '--since', 'main')).toEqual(['lib/new.go', 'second/added.go']);
  });

  test('when git cannot say what it ignores, all is checked and a note says why', async ({ expect }) => {
    const project = new Project({ '.git': 'nonsense', '.gitignore': 'a\n', 'a/a.go': goFile('a', pooled('Run')) });
    const { code, stderr } = await project.argus('check');
    expect([code, stderr]).toEqual([1, expect.stringContaining('git cannot say which files it ignores')]);
  });
});

describe.concurrent('what cannot be read', () => {
  /** Runs with a preloaded module that refuses one path, since the superuser is refused nothing. */
  async function check(refused, files) {
    const project = new Project({ 'a/a.go': goFile('a', numbered('Run', '$1')), ...files });
    await project.git('init');
    return project.exec(process.execPath, ['--require', join(ROOT, 'test/support/refuse.cjs'), CLI, 'check'], {
      env: { ...process.env, REFUSED: project.path(refused) },
    });
  }
  const DATA = { 'pgdata/b.go': 'package b\n' };

  test.for(['pgdata', 'pgdata/b.go'])('%s is an error that names it', async (path, { expect }) => {
    expect(await check(path, DATA)).toMatchObject({ code: 2, stderr: expect.stringMatching(`^${path}: .*EACCES`) });
  });

  test.for([
    ['pgdata', '.gitignore', 'pgdata/\n'],
    ['pgdata/b.go', '.gitignore', 'pgdata/\n'],
    ['pgdata', '.argus.yaml', 'fix: {exclude: [pgdata/]}\n'],
    ['pgdata/b.go', '.argus.yaml', 'fix: {exclude: [pgdata/]}\n'],
  ])('%s is skipped if %s lists it', async ([path, name, text], { expect }) => {
    expect(await check(path, { ...DATA, [name]: text })).toMatchObject({ code: 0, stderr: '' });
  });

  test('an embedded file is an error that names it', async ({ expect }) => {
    const { code, stderr } = await check('e/lock.sql', filesOf('e', SENT['an embedded string']));
    expect([code, stderr]).toEqual([2, expect.stringMatching(/^e\/a.go: .*lock\.sql.*EACCES/)]);
  });
});

describe.concurrent("the Go linter's rules", () => {
  test('every spelling of an ignore comment that it honours is honoured', async ({ expect }) => {
    const honoured = [
      ...['ADVISORY-LOCK', 'ARGUS_A09', 'argusa9', 'A009', 'a09.session', 'A08,A09', 'A08, A09', 'A09,', 'all'].map(
        (rules) => `// argus:ignore ${rules} held for good`,
      ),
      '// argus:ignore:A09 held for good',
      '// argus:ignore-ARGUS-A09 held for good',
      '// argus:ignore-a08,a09 held for good',
      '// Argus:Ignore - A09 - legacy',
      '//nolint:errcheck // argus:ignore A09 held for good',
      '//nolint:errcheck -- argus:ignore A09 held for good',
      '/* argus:ignore A09 held\n\tfor good */',
    ];
    const others = [
      '// argus:ignore A19 held for good',
      '// argus:ignore A090 held for good',
      '// argus:ignore A08 A09 is another matter',
      '// argus:ignore A09 legacy',
      '// argus:ignored A09 held for good',
      '// do not write argus:ignore A09 over this',
    ];
    const fileOf = (comment, i) => [`p${i}/a.go`, goFile('a', pooled('Run').replace('\n', ` \n\t${comment}\n`))];
    const project = new Project(Object.fromEntries([...honoured, ...others].map(fileOf)));
    const reported = await filesWithFindings(project);
    expect([...honoured, ...others].filter((_, i) => reported.includes(`p${i}/a.go`))).toEqual(others);
  });

  test.for([
    ['false', 0],
    ['no', 0],
    ['"Off"', 0],
    ['yes', 1],
    ['maybe', 2],
  ])('enabled: %s above the working folder exits %i, and off names the file', async ([value, exit], { expect }) => {
    const project = new Project({
      '.argus.yaml': `rules:\n  ARGUS-A09:\n    enabled: ${value}\n`,
      'a/a.go': goFile('a', pooled('Run')),
    });
    const { code, stderr } = await project.exec(process.execPath, [CLI, 'check'], { cwd: project.path('a') });
    expect([code, stderr.includes('../.argus.yaml turns ARGUS-A09 off')]).toEqual([exit, exit === 0]);
  });

  test.for([
    ['lone carriage returns', 'fix:\r  exclude: [a]\r', 0, ''],
    ['no-break spaces to indent', 'fix:\n\u00a0\u00a0exclude: [a]\n', 2, '.argus.yaml:2: there is a no-break space'],
    ['a no-break space after a key', 'fix:\n  exclude:\u00a0[a]\n', 2, '.argus.yaml:2: there is a no-break space'],
    ['Latin-1', Buffer.from('fix:\n  header: Müller\n', 'latin1'), 2, 'not UTF-8'],
    ['UTF-16', Buffer.from('fix:\n  exclude: [a]\n', 'utf16le'), 2, 'not UTF-8'],
  ])('a config with %s is read, or the error names the cause', async ([, text, code, message], { expect }) => {
    const project = new Project({ '.argus.yaml': text, 'a/a.go': goFile('a', pooled('Run')) });
    expect(await project.argus('check')).toMatchObject({ code, stderr: expect.stringContaining(message) });
  });

  test('a scan_dirs entry that does not exist is noted, and the others are scanned', async ({ expect }) => {
    const project = new Project({
      '.argus.yaml': 'options:\n  scan_dirs: [gone, 2024, a/...]\n',
      ...Object.fromEntries(['2024', 'a', 'b'].map((dir) => [`${dir}/a.go`, goFile('a', pooled('Run'))])),
    });
    const report = await project.json('check');
    expect([places(report), report.notes]).toEqual([
      ['2024/a.go:8 session-lock', 'a/a.go:8 session-lock'],
      ['gone is listed under scan_dirs, but does not exist'],
    ]);
  });
});

test('the API rejects a missing cwd as a UserError, and 15 writes at once raise no warning', async () => {
  const projects = Array.from({ length: 15 }, () => new Project({ 'a/a.go': goFile('a', numbered('Run', 1)) }));
  const script = `
    import { check, fix, UserError } from ${JSON.stringify(join(dirname(CLI), 'api.js'))};
    const reports = await Promise.all(process.argv.slice(1).map((cwd) => fix({ cwd })));
    const error = await check({ cwd: 'missing' }).catch((thrown) => thrown);
    console.log(reports.flatMap(({ fixed }) => fixed).length, error instanceof UserError, process.listenerCount('SIGINT'));`;
  const args = ['--input-type=module', '-e', script, ...projects.map(({ dir }) => dir)];
  expect(await projects[0].exec(process.execPath, args)).toMatchObject({ stdout: '15 true 0\n', stderr: '' });
});
