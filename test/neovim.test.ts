import { readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, test } from 'vitest';
import { expectCleanGo } from './support/go.ts';
import { neovim } from './support/neovim.ts';
import { CLI, Project, ROOT } from './support/project.ts';

const FILE = 'payout/settle.go';
const TYPED = `	if _, err := pool.Exec(ctx, "SELECT pg_advisory_lock($1)", id); err != nil {
		return err
	}
	defer pool.Exec(ctx, "SELECT pg_advisory_unlock($1)", id)`;

const source = (lock) => `package payout

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"
)

// Settle pays one payout 💸.
func Settle(ctx context.Context, pool *pgxpool.Pool, id int64) error {
${lock}	return send(ctx, pool, id)
}

func send(ctx context.Context, pool *pgxpool.Pool, id int64) error {
	_, err := pool.Exec(ctx, "UPDATE payouts SET sent = true WHERE id = $1", id)
	return err
}

func Refund(ctx context.Context, pool *pgxpool.Pool, id int64) error {
${TYPED}
	return send(ctx, pool, -id)
}
`;

test.each([
  ['LF', (text) => text],
  ['CRLF and a byte order mark', (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`],
])('Neovim, set up as the manual says, fixes two locks as fix --yes does, in a file with %s', async (style, saved) => {
  const [, setUp] = /```lua\n([\s\S]*?)```/.exec(readFileSync(join(ROOT, 'docs/editors.md'), 'utf8'));
  const home = new Project({ 'init.lua': setUp, argus: `#!/bin/sh\nexec "$NODE" "$CLI" "$@"\n` }, { bare: true });
  await home.must('chmod', ['+x', 'argus']);
  const edited = new Project({ [FILE]: saved(source('')) });
  const env = {
    PATH: [home.dir, process.env.PATH].join(delimiter),
    HOME: home.dir,
    NODE: process.execPath,
    CLI,
    FILE,
    TYPED,
  };
  const args = ['--headless', '-n', '-u', home.path('init.lua'), '-S', join(ROOT, 'test/support/neovim.lua')];
  const seen = JSON.parse(await edited.must(neovim(), args, { env }));
  expect(seen).toEqual({ code: 'session-lock', line: 11, message: expect.stringContaining('Safe fix') });

  const fixed = new Project({ [FILE]: saved(source(`${TYPED}\n`)) });
  expect((await fixed.argus('fix', '--yes')).code).toBe(0);
  expect(edited.snapshot()).toEqual(fixed.snapshot());
  if (style === 'LF') await expectCleanGo(edited);
});
