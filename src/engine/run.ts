import { existsSync } from 'node:fs';
import { dirname, relative, resolve, sep } from 'node:path';
import { declarationName } from '../go/syntax.ts';
import { isTest } from '../mocks/suite.ts';
import { ignoredByGit } from '../project/git.ts';
import type { FileChange } from '../rewrite/compose.ts';
import type { Rule } from '../rules/rule.ts';
import { unique } from '../text/collections.ts';
import { plan, write } from './apply.ts';
import { type BaselineEntry, formatBaseline, readBaseline } from './baseline.ts';
import { commit } from './commit.ts';
import { View } from './describe.ts';
import type { Accepted } from './draft.ts';
import { requireGo } from './go-command.ts';
import { changedFiles, patchOf } from './patch.ts';
import type { FixReport, Report } from './report.ts';
import { batchReviewer, type Policy, type Reviewer } from './review.ts';
import { type Options, openSession, openToWrite, type Session } from './session.ts';
import { changesOf, type Round, sitting } from './sitting.ts';

export interface WriteOptions {
  /** Work everything out, and write nothing. */
  readonly dryRun?: boolean;
  /** Type-check the result with `go vet` first, and withhold any fix that adds an error. `test` also runs the changed packages' tests. */
  readonly verify?: boolean | 'test';
  /** Start the patch in `cwd` even if its paths then climb out, which `git apply` takes only with `--unsafe-paths`. */
  readonly patchFromCwd?: boolean;
}

export interface FixOptions extends Options, Policy, WriteOptions {}

export async function runCheck(options: Options, rules: readonly Rule[]): Promise<Report> {
  const session = await openSession(options, rules);
  return new View(session, session.analysis, { takesFirst: true }).report();
}

/** Opens a session for writing, first finishing any write that a kill cut short. */
export async function openForWriting(options: Options & WriteOptions, rules: readonly Rule[]): Promise<Session> {
  if (options.verify) requireGo();
  return options.dryRun ? openSession(options, rules) : openToWrite(options, rules);
}

/** A commit would lack the new files that git ignores, and would not build. */
function ignoredFileNotes(session: Session, changes: readonly FileChange[]): string[] {
  const created = changes.filter(({ before }) => before === undefined).map(({ path }) => path);
  const troubles: string[] = [];
  const ignored = ignoredByGit(created, (complaint) =>
    troubles.push(`git cannot say whether it ignores the new files: ${complaint}`),
  );
  if (troubles.length > 0) return troubles;
  return unique(created.filter((path) => ignored.has(path)).map(dirname)).map(
    (dir) =>
      `git ignores new files in ${session.show(dir)}, which the fixed code needs; add them with \`git add --force\`, or change .gitignore`,
  );
}

/** Writes what the rounds have planned, unless it is a dry run, and reports. */
async function conclude(session: Session, rounds: readonly Round[], options: WriteOptions): Promise<FixReport> {
  const [
    { view },
    {
      plan: { after },
    },
  ] = [rounds[0], rounds.at(-1)] as [Round, Round];
  const changes = changesOf(rounds);
  const dryRun = options.dryRun ?? false;
  const fixed = rounds.flatMap((round) =>
    round.plan.accepted.flatMap(({ fix, findings }) =>
      findings.map((finding) =>
        round.view.describe({
          finding,
          fixes: [fix],
          tier: fix.caveats[0] ? 'unsafe' : 'safe',
          obstacle: fix.caveats[0],
        }),
      ),
    ),
  );
  const caveats = rounds.flatMap((round) => round.plan.accepted).flatMap(({ fix }) => fix.caveats);
  const report = {
    ...(dryRun ? view : view.of(after)).report(rounds.flatMap((round) => round.plan.withheld)),
    notes: [...session.notes, ...rounds.flatMap((round) => round.plan.notes), ...ignoredFileNotes(session, changes)],
    dryRun,
    fixed,
    changed: changedFiles(session, changes),
    staleTests: unique(caveats.filter(({ at }) => isTest(at.file)).map(({ at }) => session.show(at.file.path))),
    ...patchOf(session, changes, options.patchFromCwd),
  };
  if (!dryRun) await write(session, changes);
  return report;
}

/** Checks the accepted fixes, writes them unless it is a dry run, and reports. */
export async function carryOut(
  session: Session,
  view: View,
  accepted: readonly Accepted[],
  options: WriteOptions,
): Promise<FixReport> {
  return conclude(session, [{ view, plan: await plan(session, accepted, options.verify) }], options);
}

/** Without a person to ask, it takes the fixes that the options allow. */
export async function runFix(options: FixOptions, rules: readonly Rule[], person?: Reviewer): Promise<FixReport> {
  const session = await openForWriting(options, rules);
  const choosing = { ...options, takesFirst: !person && !options.atomic };
  const view = new View(session, session.analysis, choosing);
  return conclude(session, await sitting(session, view, person ?? batchReviewer(options), choosing), options);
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
