import { RULES } from '../transforms/index.ts';
import type { FixReport, Report } from './engine/report.ts';
import { type FixOptions, runCheck, runFix } from './engine/run.ts';
import type { Options } from './engine/session.ts';

export type {
  ChangedFile,
  FixReport,
  Kind,
  Place,
  Problem,
  Report,
  ReportedFinding,
  ReportedMention,
  Severity,
  Tier,
} from './engine/report.ts';
export { UserError } from './text/errors.ts';
export type { FixOptions, Options };

/** What `argus check --format json` reports. Rejects with a UserError on bad paths or config. */
export function check(options: Options = {}): Promise<Report> {
  return runCheck(options, RULES);
}

/** What `argus fix --yes` does, or with `dryRun`, what it would do. */
export function fix(options: FixOptions = {}): Promise<FixReport> {
  return runFix(options, RULES);
}
