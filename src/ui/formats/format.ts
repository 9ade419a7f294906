import { posix } from 'node:path';
import type { FixReport, Report } from '../../engine/report.ts';

/** What a format may need besides the report. */
export interface FormatContext {
  readonly version: string;
  /** The working folder relative to the root of its git repository, with a trailing slash; empty at the root. */
  readonly prefix: string;
}

export type Format = (report: Report | FixReport, context: FormatContext) => string;

export const TOOL = 'argus-fix';

/** The rule under which a format that has only findings lists a report's errors. */
export const ERROR_RULE = 'argus-error';

/** A path of a report, relative to the root of the repository. */
export function rootPath(file: string, { prefix }: FormatContext): string {
  return posix.join(prefix, file);
}

export function jsonText(value: unknown): string {
  return `${JSON.stringify(value, undefined, 2)}\n`;
}
