import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { GO_ENV } from './support/go.ts';
import { Project, ROOT } from './support/project.ts';
import { parseTxtar } from './support/txtar.ts';

// Each fault that the rule allows is run on PostgreSQL as it is written, and again as argus leaves it.

const read = (name) => readFileSync(join(ROOT, name), 'utf8');

function sourcesOf(fixture, from, to) {
  const files = Object.entries(parseTxtar(read(`fixtures/${fixture}.txtar`)).files);
  return Object.fromEntries(
    files
      .filter(([name]) => name.startsWith(from))
      .map(([name, text]) => [name.replace(from, to), text.replace(/ \/\/ want .*/g, '')]),
  );
}

let outcomes;

beforeAll(async () => {
  const project = new Project(sourcesOf('past-the-rule', 'internal/', 'internal/after/'));
  await project.commit();
  const flags = /^flags: (.*)/m.exec(read('fixtures/past-the-rule.txtar'))[1].split(' ');
  expect((await project.json('fix', '--yes', '--unsafe-fixes', ...flags)).errors).toEqual([]);
  project.write({
    ...sourcesOf('past-the-rule', 'internal/', 'internal/before/'),
    ...sourcesOf('past-the-rule-sound', 'internal/sound/', 'internal/sound/'),
    'main.go': read('test/past-the-rule/main.go'),
  });
  const { ARGUS_TEST_DSN, ARGUS_TEST_BOUNCER_DSN } = process.env;
  outcomes = JSON.parse(
    await project.must('go', ['run', '.', ARGUS_TEST_DSN, ARGUS_TEST_BOUNCER_DSN], { env: GO_ENV }),
  );
}, 600_000);

test.for([
  ['holder on a connection', 'hung', 'done'],
  ['holder in BeginFunc', 'hung', 'done'],
  ['holder in a transaction', 'hung', 'done'],
  ['snapshot-before-lock', '2 with number 1', '1 with number 1'],
  ['waiter-index-deadlock', 'deadlock', 'done'],
  // It has no fix, so the second run is of the recipe.
  ['lock-in-where-limit', 'order 50, 50 locked', 'order 50, 1 locked'],
  ['narrow-hash', '30 fail, key 2124426646', '0 fail, key 2124426646'],
  ['unordered-multi-lock', 'deadlock', 'done'],
  ['shared-connection', '2 inside', '1 inside'],
  ['pool-slot-leak', '3 lost', '0 lost'],
  ['pooler-session-lock', '2 inside', '1 inside'],
])('%s: %s before the fix, %s after it', ([name, before, after]) => {
  expect(outcomes[name]).toEqual([before, after]);
});
