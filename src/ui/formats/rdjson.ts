import type { ReportedFinding } from '../../engine/report.ts';
import { columnIn } from '../../text/lines.ts';
import { adviceOn } from './advice.ts';
import { ERROR_RULE, type Format, type FormatContext, jsonText, rootPath, TOOL } from './format.ts';
import { prose } from './markdown-text.ts';

function diagnosticOf(finding: ReportedFinding, context: FormatContext): object {
  const { file, line, column, endLine, endColumn, source, suggestion } = finding;
  return {
    message: adviceOn(finding, context).map(prose).join('\n'),
    location: {
      path: rootPath(file, context),
      range: {
        start: { line, column: columnIn('utf8', source[0] ?? '', column) },
        end: { line: endLine, column: columnIn('utf8', source.at(-1) ?? '', endColumn) },
      },
    },
    severity: finding.severity === 'critical' ? 'ERROR' : 'WARNING',
    code: { value: finding.kind },
    // A range without columns is whole lines, and reviewdog ends the last line itself.
    suggestions: suggestion && [
      {
        range: { start: { line: suggestion.line }, end: { line: suggestion.endLine } },
        text: suggestion.text.replace(/\r?\n$/, ''),
      },
    ],
  };
}

/** The Reviewdog Diagnostic Format. Messages are Markdown, as reviewdog posts them in review comments. */
export const rdjson: Format = ({ findings, errors }, context) =>
  jsonText({
    source: { name: TOOL },
    diagnostics: [
      ...errors.map(({ file, line, message }) => ({
        message: prose(message),
        location: { path: rootPath(file, context), range: line === undefined ? undefined : { start: { line } } },
        severity: 'ERROR',
        code: { value: ERROR_RULE },
      })),
      ...findings.map((finding) => diagnosticOf(finding, context)),
    ],
  });
