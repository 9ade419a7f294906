import fc from 'fast-check';
import { expect, test } from 'vitest';
import { SCENARIOS } from './invariance/scenarios.ts';
import { GO_ENV } from './support/go.ts';
import { Project } from './support/project.ts';

// Names that mean something in Go's libraries, and that a heuristic could be tempted by.
const NAMES = `log slog fmt errors sqlite sqlite3 Close Release Commit Rollback Begin Wait Go Lock Unlock Exec Query
  Scan Fatal Panic Err Done cancel stop err ok tx conn pool db lock argus Conn Acquire Error ledger данные 鍵 main2`.split(
  /\s+/,
);

const variation = fc.record({
  names: fc.shuffledSubarray(NAMES, { minLength: NAMES.length }),
  distances: fc.array(fc.integer({ min: 0, max: 10 }), { minLength: 8, maxLength: 8 }),
  files: fc.array(fc.integer({ min: 0, max: 3 }), { minLength: 7, maxLength: 7 }),
});

/** Functions with the signature of `declaration`, each of which calls the one before. */
function chain(declaration, name, length, prefix) {
  const [, parameters, result] = /^func \S+?\((.*?)\) (error )?\{/.exec(declaration);
  const passed = parameters.split(', ').map((parameter) => parameter.split(' ')[0]);
  return Array.from(
    { length },
    (_, i) =>
      `func ${prefix}${i + 1}(${parameters}) ${result ?? ''}{\n${result ? 'return ' : ''}${i ? prefix + i : name}(${passed})\n}`,
  );
}

function filesOf(code, { names, distances, files }, key) {
  let next = 0;
  const distance = () => distances[next++ % distances.length];
  const added = ['func idle() {}'];
  const declarations = code.map((text) =>
    text
      .replaceAll('KEY', key)
      .replace(/…/g, () => 'idle()\n'.repeat(distance()))
      .replace(/(\$\w+)~/g, (_, name) => {
        const [length, prefix] = [distance(), `pass${next}x`];
        added.push(
          ...chain(
            code.find((other) => other.startsWith(`func ${name}(`)),
            name,
            length,
            prefix,
          ),
        );
        return length > 0 ? prefix + length : name;
      }),
  );
  const chosen = new Map();
  const rename = (text) =>
    text.replace(/\$[a-z]\w*/gi, (name) => chosen.get(name) ?? chosen.set(name, names[chosen.size]).get(name));
  const bodies = [[], [], [], []];
  for (const [i, text] of [...declarations, ...added].entries()) bodies[files[i % files.length]].push(rename(text));
  return bodies.map((texts) => {
    const body = texts.join('\n\n');
    const imports = ['context', 'database/sql'].filter((path) => body.includes(`${path.split('/').at(-1)}.`));
    return `package p\n\n${imports.map((path) => `import "${path}"\n`).join('')}\n${body}\n`;
  });
}

test('names, files and up to ten plain calls between two steps never change a verdict', async () => {
  const variations = fc.sample(variation, {
    seed: Number(process.env.SEED ?? 12),
    numRuns: Number(process.env.VARIATIONS ?? 12),
  });
  const cases = Object.entries(SCENARIOS).flatMap(([name, scenario]) =>
    variations.map((each, i) => ({ dir: `internal/${name}${i}`, each, ...scenario })),
  );
  const project = new Project(
    Object.fromEntries(
      cases.flatMap(({ dir, code, each }, n) => filesOf(code, each, n + 1).map((text, i) => [`${dir}/f${i}.go`, text])),
    ),
  );
  await project.must('go', ['build', './...'], { env: GO_ENV });
  const { findings, errors } = await project.json('check');
  expect(errors).toEqual([]);
  const verdictsIn = (dir) =>
    findings.filter(({ file }) => file.startsWith(`${dir}/`)).map(({ kind, fix }) => `${kind} ${fix}`);
  expect(cases.map(({ dir }) => `${dir}: ${verdictsIn(dir)}`)).toEqual(cases.map(({ dir, want }) => `${dir}: ${want}`));
});
