import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from './support/project.ts';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const SOURCES = ['src', 'transforms']
  .flatMap((dir) => readdirSync(join(ROOT, dir), { recursive: true }).map((name) => `${dir}/${name}`))
  .filter((path) => /(?<!\.d)\.ts$/.test(path));

test('each folder imports only from those above it in docs/architecture.md', () => {
  const layers = [...read('docs/architecture.md').matchAll(/^\| `((?:src|transforms)[\w/.]*)`/gm)].map(
    ([, name]) => name,
  );
  const rankOf = (path) => layers.findLastIndex((layer) => path === layer || path.startsWith(`${layer}/`));
  expect(SOURCES.filter((path) => rankOf(path) < 0)).toEqual([]);
  const upward = SOURCES.flatMap((path) =>
    [
      ...read(path)
        .replace(/^import type [^;]*;/gm, '')
        .matchAll(/(?:from |import\()'(\.[^']+\.ts)'/g),
    ]
      .map(([, target]) => relative(ROOT, join(ROOT, dirname(path), target)))
      .filter(
        (target) => rankOf(target) > rankOf(path) || (path.startsWith('src/engine') && target.startsWith('transforms')),
      )
      .map((target) => `${path} imports ${target}`),
  );
  expect(upward).toEqual([]);
});

test('every exported function, class and constant is used by another file', () => {
  const texts = new Map(
    [
      ...SOURCES,
      ...readdirSync(join(ROOT, 'scripts'))
        .filter((name) => name.endsWith('.ts'))
        .map((name) => `scripts/${name}`),
    ].map((path) => [path, read(path)]),
  );
  const unused = SOURCES.filter((path) => path !== 'src/api.ts').flatMap((path) =>
    [...texts.get(path).matchAll(/^export (?:async )?(?:function\*?|class|const) (\w+)/gm)]
      .filter(
        ([, name]) => ![...texts].some(([other, text]) => other !== path && new RegExp(`\\b${name}\\b`).test(text)),
      )
      .map(([, name]) => `${path}: ${name}`),
  );
  expect(unused).toEqual([]);
});

test("src/go/grammar.ts has the grammar's node types and fields", () => {
  const grammar = JSON.parse(read('node_modules/tree-sitter-go/src/node-types.json'));
  const [types, fields] = read('src/go/grammar.ts')
    .split('export type ')
    .slice(1)
    .map((union) => new Set([...union.matchAll(/\| '(\w+)'/g)].map(([, name]) => name)));
  expect(types).toEqual(new Set(grammar.filter(({ named, subtypes }) => named && !subtypes).map(({ type }) => type)));
  expect(fields).toEqual(new Set(['statement', ...grammar.flatMap((node) => Object.keys(node.fields ?? {}))]));
});
