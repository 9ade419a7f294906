import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { fix, UserError } from '../dist/api.js';
import { Project, ROOT } from './support/project.ts';
import { parseTxtar } from './support/txtar.ts';

// MUTANTS=20000 SEED=7 npx vitest run test/fuzz runs a longer batch.
const SEED = Number(process.env.SEED ?? 1);
const MUTANTS = Number(process.env.MUTANTS ?? 300);

const CONFIG =
  'version: "1"\nrules:\n  ARGUS-A09:\n    enabled: true\nfix:\n  exclude: ["gen/**"]\n  package: internal/argus\n  helpers: [Guard]\n';
const SOURCES = readdirSync(join(ROOT, 'fixtures')).map((name) => {
  const {
    findings: _a,
    fixed: _b,
    unsafe: _c,
    ...files
  } = parseTxtar(readFileSync(join(ROOT, 'fixtures', name), 'utf8')).files;
  return files;
});
const SNIPPETS = [
  ...'(){}[]"`\'\\,;:.*&$?@%-0\n\r\t\0é🔒',
  ':=',
  '//',
  '/*',
  '$$',
  '::',
  '...',
  'func',
  'defer ',
  'go ',
  'return',
  'goto x',
  'nil',
  '_',
  '%s',
  '%[9]d',
  '1e9',
  '99999999999999999999',
  '&x',
  '*x',
  '!!binary',
  '<<: ',
];

const MUTATION = fc.record({
  kind: fc.constantFrom('insert', 'cut', 'word', 'word', 'dropLine', 'dropLine', 'copyLine', 'moveLine', 'inSql'),
  a: fc.nat(),
  b: fc.nat(),
  snippet: fc.constantFrom(...SNIPPETS),
});

function mutate(text, { kind, a, b, snippet }) {
  const pick = (items, n) => items[n % items.length];
  const splice = (at, length, replacement) => text.slice(0, at) + replacement + text.slice(at + length);
  const words = [...text.matchAll(/\w+/g)];
  const lines = text.split('\n');
  if (kind === 'insert' || words.length === 0) return splice(a % (text.length + 1), 0, snippet);
  if (kind === 'cut') return splice(a % text.length, b % 12, '');
  if (kind === 'word') return splice(pick(words, a).index, pick(words, a)[0].length, pick(words, b)[0]);
  if (kind === 'inSql') return splice((pick([...text.matchAll(/SELECT /g)], a)?.index ?? 0) + (b % 32), 0, snippet);
  const [line] = kind === 'copyLine' ? [pick(lines, a)] : lines.splice(a % lines.length, 1);
  return (kind === 'dropLine' ? lines : lines.toSpliced(b % (lines.length + 1), 0, line)).join('\n');
}

test(`${MUTANTS} mutants of Go, SQL and config cause no crash and no damage`, { timeout: 3_600_000 }, async () => {
  const mutant = fc.record({
    source: fc.nat(),
    file: fc.nat(),
    inConfig: fc.nat(9),
    mutations: fc.array(MUTATION, { minLength: 1, maxLength: 4 }),
    unsafeFixes: fc.boolean(),
  });
  let changed = 0;
  const survives = async ({ source, file, inConfig, mutations, unsafeFixes }) => {
    const files = { ...SOURCES[source % SOURCES.length] };
    const name = inConfig === 0 ? '.argus.yaml' : Object.keys(files)[file % Object.keys(files).length];
    files[name] = mutations.reduce(mutate, files[name] ?? CONFIG).toWellFormed();
    const project = new Project(files);
    const before = project.snapshot();
    const parses = async (path) => (await project.exec('gofmt', ['-e', '-l', path])).code === 0;
    const report = await fix({ cwd: project.dir, unsafeFixes }).catch((error) => {
      if (!(error instanceof UserError)) throw error;
    });
    const after = project.snapshot();
    const edited = Object.keys(after).filter((path) => after[path] !== before[path]);
    expect(edited, files[name]).toEqual((report?.changed ?? []).map((change) => change.file).sort());
    changed += Number(edited.includes(name));
    if (edited.includes(name) && !(await parses(name))) {
      project.write({ [name]: before[name] });
      expect(await parses(name), `only a file that did not parse before may not parse after:\n${after[name]}`).toBe(
        false,
      );
    }
    rmSync(project.dir, { recursive: true });
  };
  await fc.assert(fc.asyncProperty(fc.noBias(mutant), survives), { seed: SEED, numRuns: MUTANTS, endOnFailure: true });
  expect(changed).toBeGreaterThan(MUTANTS / 10);
});
