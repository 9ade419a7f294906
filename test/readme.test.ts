import { cpSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { expectCleanGo, GO_ENV } from './support/go.ts';
import { exec, Project, ROOT } from './support/project.ts';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const blocks = (path, language) =>
  [...read(path).matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, 'gms'))].map(([, code]) => code);

test("the README's commands work in a fresh clone, and print its diff", async () => {
  const [setUp, testAll, install, use] = blocks('README.md', 'sh');
  const clone = new Project({}, { bare: true });
  const { stdout: files } = await exec('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], {
    cwd: ROOT,
  });
  for (const name of files.split('\0').filter((file) => file && existsSync(join(ROOT, file))))
    cpSync(join(ROOT, name), clone.path(name));
  const prefix = new Project({}, { bare: true }).dir;
  const inherited = Object.entries(GO_ENV).filter(([name]) => !/^npm_(?!config_(registry|cache))/i.test(name));
  const env = {
    ...Object.fromEntries(inherited),
    npm_config_prefix: prefix,
    PATH: `${prefix}/bin:${process.env.PATH}`,
  };

  expect(await clone.must('sh', ['-c', setUp], { env })).toContain(blocks('README.md', 'diff')[0]);
  // This run is that command.
  expect(testAll).toBe('npm ci && npm test\n');
  await clone.must('sh', ['-c', install], { env });

  const repository = new Project({}, { bare: true });
  cpSync(join(ROOT, 'examples/payouts'), repository.dir, { recursive: true });
  const codes = [];
  for (const line of use.trim().split('\n')) codes.push((await repository.exec('sh', ['-c', line], { env })).code);
  expect(codes).toEqual([1, 1, 0, 0, 0]);
  await expectCleanGo(repository);
});

test("the manual's config is accepted", async () => {
  const project = new Project({
    '.argus.yaml': blocks('docs/config.md', 'yaml')[0],
    'a.go': 'package a\n\nfunc f() { WithLock("") }\n',
  });
  expect((await project.json('check')).findings).toMatchObject([{ kind: 'empty-name' }]);
});

test('links between pages lead to a file and a heading', () => {
  const pages = [
    'README.md',
    ...readdirSync(join(ROOT, 'docs'))
      .filter((name) => name.endsWith('.md'))
      .map((name) => `docs/${name}`),
  ];
  const anchors = (page) =>
    [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)]
      .filter(([, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        return !existsSync(join(ROOT, target)) || (anchor && !anchors(target).includes(anchor));
      })
      .map(([link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});

test('docs/kinds.md is what `npm run docs` writes', async () => {
  const scratch = new Project({}, { bare: true });
  await scratch.must(join(ROOT, 'node_modules/.bin/tsx'), ['scripts/kinds.ts', scratch.path('kinds.md')], {
    cwd: ROOT,
  });
  // The formatter only pads tables.
  const unpadded = (text) => text.replace(/([ -])\1+/g, '$1');
  expect(unpadded(read('docs/kinds.md'))).toBe(unpadded(readFileSync(scratch.path('kinds.md'), 'utf8')));
});
