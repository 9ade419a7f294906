/* What a run tells its caller. `--format json` prints a Report as it is: fields may be added, never changed. */

import type { Kind } from '../../transforms/index.ts';
import type { Severity } from '../locks/finding.ts';

export type { Kind, Severity };

/** Lines and columns count from 1; a column counts Unicode code points. Paths are relative to the working folder. */
export interface Place {
  readonly file: string;
  readonly line: number;
  readonly column: number;
}

export type Tier = 'safe' | 'unsafe' | 'manual';

export interface ReportedFinding extends Place {
  readonly kind: Kind;
  readonly severity: Severity;
  /** Just past the Go call. */
  readonly endLine: number;
  readonly endColumn: number;
  /** The lines from `line` to `endLine`, without their endings. */
  readonly source: readonly string[];
  readonly message: string;
  readonly fix: Tier;
  /** What the fix does, unless it is manual. */
  readonly fixTitle?: string;
  /** What the fixed code pays at run time, if anything. */
  readonly cost?: string;
  /** For an unsafe or manual fix: why, where, and what to do. */
  readonly reason?: string;
  readonly obstacle?: Place;
  readonly recipe?: string;
  /** Set if an ignore comment was meant for it and does not count. */
  readonly note?: string;
  /** Unique in a report, and the same when lines move or the file is renamed within its package. */
  readonly fingerprint: string;
  /** Whole lines, `line` to `endLine`, whose replacement by `text` is the entire safe fix. Only on request. */
  readonly suggestion?: { readonly line: number; readonly endLine: number; readonly text: string };
}

/** Something that could not be analysed, or a fix that could not be made. */
export interface Problem {
  readonly file: string;
  readonly line?: number;
  readonly column?: number;
  readonly message: string;
}

export interface ReportedMention extends Place {
  readonly name: string;
  readonly status: 'finding' | 'fine' | 'ignored' | 'not-a-query' | 'not-analysed';
  readonly reason: string;
}

export interface Report {
  readonly version: 1;
  /** As the files now stand: after `fix`, what is left; after a dry run, all of them. */
  readonly findings: readonly ReportedFinding[];
  readonly errors: readonly Problem[];
  /** What the user should know that is no error, such as a config that turns the check off. */
  readonly notes: readonly string[];
  /** Every place that names a lock function. */
  readonly mentions: readonly ReportedMention[];
  readonly filesScanned: number;
  /** Findings left out by the baseline or by `since`. */
  readonly known: number;
}

export interface ChangedFile {
  readonly file: string;
  readonly created: boolean;
  readonly deleted: boolean;
  /** The user's code or tests, or the half of the generated package that names keys or holds locks. */
  readonly part: 'code' | 'test' | 'keys' | 'locks';
  /** Counts of lines. */
  readonly added: number;
  readonly removed: number;
}

export interface FixReport extends Report {
  readonly dryRun: boolean;
  /** What was fixed, or would be, at its place before the fix. */
  readonly fixed: readonly ReportedFinding[];
  /** The user's files come first, as they do in the patch. */
  readonly changed: readonly ChangedFile[];
  /** Test files that still expect SQL that the fixes change. Only an unsafe fix leaves any. */
  readonly staleTests: readonly string[];
  /** For `git apply`, run in `patchRoot`. */
  readonly patch: string;
  readonly patchRoot: string;
}

export function exitCodeOf(report: Report | FixReport): 0 | 1 | 2 {
  if (report.errors.length > 0) return 2;
  return report.findings.length > 0 || ('dryRun' in report && report.dryRun && report.changed.length > 0) ? 1 : 0;
}
