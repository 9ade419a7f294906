import { TRANSFORMS } from '../../transforms/index.ts';
import { exitCodeOf, type Report } from '../engine/report.ts';
import { runCheck, updateBaseline } from '../engine/run.ts';
import { UserError } from '../text/errors.ts';
import { count, printable } from '../ui/terminal.ts';
import { findingText, mentionsText, problemsText, statisticsText, summaryText } from '../ui/text.ts';
import { type FindingFlags, optionsFrom, outputs, printFormatted } from './shared.ts';

export interface CheckFlags extends FindingFlags {
  readonly verbose?: boolean;
  readonly statistics?: boolean;
  readonly writeBaseline?: boolean;
  readonly pruneBaseline?: boolean;
}

async function reportFor(paths: readonly string[], flags: CheckFlags): Promise<Report> {
  const options = optionsFrom(paths, flags);
  if (!flags.writeBaseline && !flags.pruneBaseline) return runCheck(options, TRANSFORMS);
  if (flags.baseline === undefined) throw new UserError('name the file with --baseline <file>');
  const { report, added, removed } = await updateBaseline(
    flags.writeBaseline ? 'write' : 'prune',
    flags.baseline,
    options,
    TRANSFORMS,
  );
  process.stderr.write(
    `${printable(flags.baseline)}: ${count(added, 'entry', 'entries')} added, ${removed} removed.\n`,
  );
  return report;
}

export async function check(paths: readonly string[], flags: CheckFlags): Promise<number> {
  const report = await reportFor(paths, flags);
  const { out, err } = outputs(flags);
  process.stderr.write(problemsText(report.errors, err));
  if (!printFormatted(report, flags)) {
    const findings = flags.statistics
      ? statisticsText(report)
      : report.findings.map((finding) => findingText(finding, out)).join('');
    process.stdout.write(findings + (flags.verbose ? mentionsText(report, out) : '') + summaryText(report, paths, out));
  }
  return exitCodeOf(report);
}
