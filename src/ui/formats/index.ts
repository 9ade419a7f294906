import type { FixReport, Report } from '../../engine/report.ts';

/** What a format may need besides the report. */
export interface FormatContext {
  readonly version: string;
  /** The working folder relative to the root of its git repository, with a trailing slash; empty at the root. */
  readonly prefix: string;
}

export type Format = (report: Report | FixReport, context: FormatContext) => string;

export const FORMATS: Readonly<Record<string, Format>> = {
  json: (report) => `${JSON.stringify(report, undefined, 2)}\n`,
};
