import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from './support/project.ts';

test.for([
  ['Go', 'The Go Authors', 'Redistributions in binary form'],
  ['TinyGo', 'The TinyGo Authors', 'Redistributions in binary form'],
  ['libpg_query', 'Lukas Fittl', 'Redistributions in binary form'],
  ['PostgreSQL', 'PostgreSQL Global Development Group', 'Permission to use, copy, modify'],
])('the build carries the licence text of %s', ([work, holder, terms]) => {
  const notices = readFileSync(join(ROOT, 'dist/THIRD-PARTY-LICENSES.txt'), 'utf8').split(/^(?:--|==) /m);
  expect(notices.find((notice) => notice.startsWith(`${work},`))).toMatch(new RegExp(`${holder}.*${terms}`, 's'));
});
