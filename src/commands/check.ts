import { type Command, Option } from 'commander';
import { RULES } from '../../transforms/index.ts';
import { exitCodeOf, type Report } from '../engine/report.ts';
import { runCheck, updateBaseline } from '../engine/run.ts';
import { UserError } from '../text/errors.ts';
import { count, printable } from '../ui/terminal.ts';
import { findingText, mentionsText, notesText, problemsText, statisticsText, summaryText } from '../ui/text.ts';
import { reporting } from './options.ts';
import { type FindingFlags, optionsFrom, outputs, printFormatted } from './shared.ts';

export interface CheckFlags extends FindingFlags {
  readonly verbose?: boolean;
  readonly statistics?: boolean;
  readonly writeBaseline?: boolean;
  readonly pruneBaseline?: boolean;
}

async function reportFor(paths: readonly string[], flags: CheckFlags): Promise<Report> {
  const options = optionsFrom(paths, flags);
  if (!flags.writeBaseline && !flags.pruneBaseline) return runCheck(options, RULES);
  if (flags.baseline === undefined) throw new UserError('name the file with --baseline <file>');
  const { report, added, removed } = await updateBaseline(
    flags.writeBaseline ? 'write' : 'prune',
    flags.baseline,
    options,
    RULES,
  );
  process.stderr.write(
    `${printable(flags.baseline)}: ${count(added, 'entry', 'entries')} added, ${removed} removed.\n`,
  );
  return report;
}

async function check(paths: readonly string[], flags: CheckFlags): Promise<number> {
  const report = await reportFor(paths, flags);
  const { out, err } = outputs(flags);
  process.stderr.write(notesText(report.notes, err) + problemsText(report.errors, err));
  if (!printFormatted(report, flags)) {
    const findings = flags.statistics
      ? statisticsText(report)
      : report.findings.map((finding) => findingText(finding, out)).join('');
    process.stdout.write(findings + (flags.verbose ? mentionsText(report, out) : '') + summaryText(report, paths, out));
  }
  return exitCodeOf(report);
}

export function addCheck(program: Command): void {
  reporting(program, 'check', 'report findings', check)
    .option('--verbose', 'also account for every mention of a lock function')
    .option('--statistics', 'count findings by kind instead of listing them')
    .addOption(
      new Option('--write-baseline', 'record all findings in the baseline').conflicts(['pruneBaseline', 'since']),
    )
    .addOption(new Option('--prune-baseline', 'drop baseline entries whose finding is gone').conflicts('since'));
}
