import type { Problem, ReportedFinding } from '../../engine/report.ts';
import { placeText, printable } from '../terminal.ts';
import { adviceOn } from './advice.ts';
import { ERROR_RULE, type Format, type FormatContext, rootPath, TOOL } from './format.ts';

const data = (text: string): string => printable(text.replace(/[%\r\n]/g, encodeURIComponent));
const property = (text: string): string => data(text).replace(/[:,]/g, encodeURIComponent);

function annotation(
  level: 'error' | 'warning',
  rule: string,
  { file, line, column, endLine, endColumn }: Problem & Partial<ReportedFinding>,
  message: string,
  context: FormatContext,
): string {
  const path = rootPath(file, context);
  // The runner drops the columns of an annotation of several lines.
  const columns = endLine === undefined || endLine === line ? { col: column, endColumn } : {};
  const properties = Object.entries({ file: path, line, endLine, ...columns, title: `${TOOL} (${rule})` })
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `${name}=${property(String(value))}`);
  // The job's log shows only the message, so it repeats the place.
  return `::${level} ${properties.join(',')}::${data(`${placeText({ file: path, line, column })}: ${message}`)}\n`;
}

/** Workflow commands of GitHub Actions. Errors come first, as GitHub shows only the first annotations of a step. */
export const github: Format = ({ findings, errors }, context) =>
  [
    ...errors.map((problem) => annotation('error', ERROR_RULE, problem, printable(problem.message), context)),
    ...findings.map((finding) => {
      const level = finding.severity === 'critical' ? 'error' : 'warning';
      return annotation(level, finding.kind, finding, adviceOn(finding, context).join('\n'), context);
    }),
  ].join('');
