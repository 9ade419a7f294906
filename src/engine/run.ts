import { existsSync } from 'node:fs';
import { dirname, relative, resolve, sep } from 'node:path';
import { declarationName } from '../go/syntax.ts';
import type { Rule } from '../rules/rule.ts';
import { plan, write } from './apply.ts';
import { type BaselineEntry, formatBaseline, readBaseline } from './baseline.ts';
import { commit } from './commit.ts';
import { View } from './describe.ts';
import type { Accepted } from './draft.ts';
import { changedFiles, patchOf } from './patch.ts';
import type { FixReport, Report } from './report.ts';
import { batchReviewer, type Policy, type Reviewer, review } from './review.ts';
import { type Options, openSession, openToWrite, type Session } from './session.ts';
import { staleTests } from './stale-tests.ts';
import { requireGo } from './verify.ts';

export interface WriteOptions {
  /** Work everything out, and write nothing. */
  readonly dryRun?: boolean;
  /** Type-check the result with `go vet` first, and withhold any fix that adds an error. */
  readonly verify?: boolean;
  /** Start the patch in `cwd` even if its paths then climb out, which `git apply` takes only with `--unsafe-paths`. */
  readonly patchFromCwd?: boolean;
}

export interface FixOptions extends Options, Policy, WriteOptions {}

export async function runCheck(options: Options, rules: readonly Rule[]): Promise<Report> {
  const session = await openSession(options, rules);
  return new View(session, session.analysis).report();
}

/** Opens a session for writing, first finishing any write that a kill cut short. */
export async function openForWriting(options: Options & WriteOptions, rules: readonly Rule[]): Promise<Session> {
  if (options.verify) requireGo();
  return options.dryRun ? openSession(options, rules) : openToWrite(options, rules);
}

/** Checks the accepted fixes, writes them unless it is a dry run, and reports. */
export async function carryOut(
  session: Session,
  view: View,
  accepted: readonly Accepted[],
  options: WriteOptions,
): Promise<FixReport> {
  const planned = await plan(session, accepted, options.verify ?? false);
  const { changes, after, withheld } = planned;
  const dryRun = options.dryRun ?? false;
  const fixed = planned.accepted.flatMap(({ fix, findings }) =>
    findings.map((finding) =>
      view.describe({ finding, fixes: [fix], tier: fix.caveats[0] ? 'unsafe' : 'safe', obstacle: fix.caveats[0] }),
    ),
  );
  const report = {
    ...(dryRun ? view : view.of(after)).report(withheld),
    dryRun,
    fixed,
    changed: changedFiles(session, changes),
    staleTests: staleTests(session, planned),
    ...patchOf(session, changes, options.patchFromCwd),
  };
  if (!dryRun) await write(session, changes);
  return report;
}

export async function runFix(
  options: FixOptions,
  rules: readonly Rule[],
  reviewer: Reviewer = batchReviewer(options),
): Promise<FixReport> {
  const session = await openForWriting(options, rules);
  const view = new View(session, session.analysis, options);
  return carryOut(session, view, await review(view, reviewer), options);
}

/**
 * `write` records every finding; `prune` only drops entries whose finding is gone. Entries for
 * paths or kinds that this run does not cover are kept either way.
 */
export async function updateBaseline(
  mode: 'write' | 'prune',
  file: string,
  options: Options,
  rules: readonly Rule[],
): Promise<{ report: Report; added: number; removed: number }> {
  const session = await openSession({ ...options, baseline: undefined, since: undefined }, rules);
  const path = resolve(session.cwd, file);
  const old = mode === 'write' && !existsSync(path) ? undefined : readBaseline(path);
  const view = new View(session, session.analysis);
  const { program, failures } = session.analysis;

  const listed = new Set(old?.entries.map(({ fingerprint }) => fingerprint));
  const current = view.findings.map(
    (finding): BaselineEntry => ({
      file: relative(dirname(path), finding.at.file.path).replaceAll(sep, '/'),
      kind: finding.kind,
      function: declarationName(finding.at),
      fingerprint: view.fingerprints.get(finding) as string,
    }),
  );
  const present = new Set(current.map(({ fingerprint }) => fingerprint));
  const isCovered = (entry: BaselineEntry): boolean => {
    const source = resolve(dirname(path), entry.file);
    return (
      session.wantsKind(entry.kind) &&
      program.scan.isReported(source) &&
      !failures.some((failure) => failure.path === source)
    );
  };
  const elsewhere = (old?.entries ?? []).filter((entry) => !isCovered(entry) && !present.has(entry.fingerprint));
  const entries = [...elsewhere, ...current.filter(({ fingerprint }) => mode === 'write' || listed.has(fingerprint))];
  await commit([{ path, before: old?.text, after: formatBaseline(entries) }], [], session.show);

  const added = entries.filter(({ fingerprint }) => !listed.has(fingerprint)).length;
  const known = new Set(entries.map(({ fingerprint }) => fingerprint));
  return {
    report: new View({ ...session, known }, session.analysis).report(),
    added,
    removed: listed.size + added - entries.length,
  };
}
