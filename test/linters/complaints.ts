import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { groupBy } from '../../src/text/collections.ts';

export interface Complaint {
  readonly file: string;
  readonly line: number;
  readonly linter: string;
  readonly text: string;
}

interface Issue {
  readonly FromLinter: string;
  readonly Text: string;
  readonly Pos: { readonly Filename: string; readonly Line: number };
}

/** What golangci-lint, from the PATH, says about some packages. Code that does not build is an error. */
export function lint(cwd: string, packages: readonly string[]): Complaint[] {
  const config = join(import.meta.dirname, 'golangci.yml');
  const flags = ['--config', config, '--issues-exit-code=0', '--show-stats=false', '--output.json.path=stdout'];
  const run = spawnSync('golangci-lint', ['run', ...flags, ...packages], {
    cwd,
    encoding: 'utf8',
    maxBuffer: 2 ** 28,
    env: { ...process.env, GOFLAGS: '-trimpath -buildvcs=false' },
  });
  if (run.status !== 0) throw new Error(`golangci-lint failed: ${run.error?.message ?? run.stderr}`);
  const issues: Issue[] = JSON.parse(run.stdout).Issues ?? [];
  const broken = issues.find(({ FromLinter }) => FromLinter === 'typecheck');
  if (broken) throw new Error(`${broken.Pos.Filename} does not build: ${broken.Text}`);
  return issues.map(({ FromLinter, Text, Pos }) => ({
    file: Pos.Filename,
    line: Pos.Line,
    linter: FromLinter,
    text: Text,
  }));
}

/** An unchecked `db.Exec` that has become an unchecked `lock.Exec` is the same complaint. */
function identityOf({ file, linter, text }: Complaint): string {
  return `${file} ${linter} ${linter === 'errcheck' ? text.replace(/`.*\./, '`') : text}`;
}

/** The complaints that a file has more of than it had. */
export function newComplaints(before: readonly Complaint[], after: readonly Complaint[]): Complaint[] {
  const old = groupBy(before, identityOf);
  return after.filter((complaint) => !old.get(identityOf(complaint))?.pop());
}

export function complaintsText(complaints: readonly Complaint[]): string {
  return complaints.map(({ file, line, linter, text }) => `${file}:${line}: ${text} (${linter})\n`).join('');
}
