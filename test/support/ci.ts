// What the tests of formats, installation and CI recipes share.
import * as fs from 'node:fs';
import { delimiter, join } from 'node:path';
import { Project, ROOT } from './project.ts';

export const goFile = (name, body) => `package ${name}

import (
	"context"
	"database/sql"
)

${body}
`;

/** A session lock and a magic key, both with a safe fix. */
export const fixable = (name = 'pay', key = 42) =>
  goFile(
    name,
    `func Settle(ctx context.Context, db *sql.DB) error {
	if _, err := db.ExecContext(ctx, "SELECT pg_advisory_lock(${key})"); err != nil {
		return err
	}
	defer db.ExecContext(ctx, "SELECT pg_advisory_unlock(${key})")
	return work(ctx)
}

func work(context.Context) error { return nil }`,
  );

/** One finding, which only a person can fix. */
export const manual = (name = 'pay') =>
  goFile(
    name,
    `func Try(ctx context.Context, tx *sql.Tx, id int64) {
	tx.ExecContext(
		ctx, "SELECT pg_try_advisory_xact_lock($1) /* é𐐀 */", id)
}`,
  );

export const UNPARSABLE = 'package broken\n\nfunc ( {{ "SELECT pg_advisory_lock(1)"\n';

/** The code blocks under a heading of docs/ci.md. */
export function recipes(heading) {
  const sections = fs.readFileSync(join(ROOT, 'docs/ci.md'), 'utf8').split(/^#+ /m);
  const section = sections.find((text) => text.startsWith(`${heading}\n`));
  return [...section.matchAll(/^```\w+\n(.*?)^```$/gms)].map(([, code]) => code);
}

/** An environment whose PATH starts with these shell scripts. It has none of what `npm test` exports about itself. */
export function envWith(scripts = {}) {
  const bin = new Project({}, { bare: true });
  for (const [name, script] of Object.entries(scripts)) {
    fs.writeFileSync(bin.path(name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  }
  const isOfThisRun = /^npm_(package_|lifecycle_|command$|config_(local_|global_)?prefix$)/;
  const path = process.env.PATH.split(delimiter).filter((dir) => !dir.endsWith('node_modules/.bin'));
  return {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !isOfThisRun.test(name))),
    PATH: [bin.dir, ...path].join(delimiter),
  };
}
