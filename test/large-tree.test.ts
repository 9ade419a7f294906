import * as fs from 'node:fs';
import { expect, test } from 'vitest';
import { Project } from './support/project.ts';
import { goFile, places, pooled } from './support/sources.ts';

const PACKAGES = Array.from({ length: 40 }, (_, i) => `p${String(i).padStart(2, '0')}`);

/** Enough files for the scan to use other threads. Each lock's pool can be seen only from the package that imports it. */
function largeTree() {
  const run = pooled('Run').replace('*sql.DB', 'interface{ Exec(string, ...any) (sql.Result, error) }');
  const files = PACKAGES.flatMap((name) => [
    [`internal/${name}/lock.go`, goFile(name, run)],
    [
      `use${name}/use.go`,
      goFile(
        'use',
        `import "example.com/app/internal/${name}"`,
        `func Use(db *sql.DB, id int64) { ${name}.Run(db, id) }`,
      ),
    ],
    ...Array.from({ length: 80 }, (_, i) => [`internal/${name}/f${i}.go`, `package ${name}\n`]),
  ]);
  return new Project(Object.fromEntries(files));
}

test('every lock and import of a large tree is seen, in order', async () => {
  const report = await largeTree().json('check');
  expect(places(report)).toEqual(PACKAGES.map((name) => `internal/${name}/lock.go:8 session-lock`));
  expect(report.findings.map(({ fix }) => fix)).toEqual(PACKAGES.map(() => 'safe'));
});

// Different threads take the first batches.
test.for(PACKAGES.slice(0, 5))('an unreadable file in %s ends the scan of a large tree with its name', async (name) => {
  const project = largeTree();
  // It is a regular file whose first page not even root can read.
  fs.symlinkSync('/proc/self/mem', project.path(`internal/${name}/unreadable.go`));
  expect(await project.argus('check')).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/cannot read .*unreadable\.go/),
  });
});
