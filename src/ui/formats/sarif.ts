import { RULES } from '../../../transforms/index.ts';
import type { Problem, ReportedFinding } from '../../engine/report.ts';
import type { Rule } from '../../rules/rule.ts';
import { printable } from '../terminal.ts';
import { adviceOn } from './advice.ts';
import { type Format, type FormatContext, jsonText, rootPath, TOOL } from './format.ts';

const SCHEMA = 'https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json';

/** In a SARIF message `{0}` is a placeholder and `[text](target)` a link. */
function messageOf(text: string): { text: string } {
  const unlinked = text.includes('](') ? text.replace(/[\\[\]]/g, '\\$&') : text;
  return { text: unlinked.replace(/[{}]/g, '$&$&') };
}

function locationOf(
  { file, line, column, endLine, endColumn }: Omit<Problem, 'message'> & Partial<ReportedFinding>,
  context: FormatContext,
): object {
  const uri = rootPath(file, context).toWellFormed().split('/').map(encodeURIComponent).join('/');
  return {
    physicalLocation: {
      artifactLocation: { uri, uriBaseId: '%SRCROOT%' },
      region: line === undefined ? undefined : { startLine: line, startColumn: column, endLine, endColumn },
    },
  };
}

function ruleOf({ kind, title, harm, remedy }: Rule): object {
  const help = `${harm}\n\n${remedy} \`argus explain ${kind}\` shows the code before and after.`;
  return {
    id: kind,
    shortDescription: { text: title },
    fullDescription: { text: harm },
    help: { text: help, markdown: help },
    properties: { tags: ['ARGUS-A09', 'concurrency', 'postgresql'] },
  };
}

function resultOf(finding: ReportedFinding, context: FormatContext): object {
  const { kind, severity, fix, obstacle, fingerprint } = finding;
  return {
    ruleId: kind,
    ruleIndex: RULES.findIndex((rule) => rule.kind === kind),
    level: severity === 'critical' ? 'error' : 'warning',
    message: messageOf(adviceOn(finding, context).join('\n')),
    locations: [locationOf(finding, context)],
    relatedLocations: obstacle && [
      { ...locationOf(obstacle, context), message: { text: 'In the way of a safe fix.' } },
    ],
    partialFingerprints: { 'argusFinding/v1': fingerprint },
    properties: { severity, fix },
  };
}

/** SARIF 2.1.0. */
export const sarif: Format = ({ findings, errors }, context) =>
  jsonText({
    $schema: SCHEMA,
    version: '2.1.0',
    runs: [
      {
        tool: { driver: { name: TOOL, semanticVersion: context.version, rules: RULES.map(ruleOf) } },
        columnKind: 'unicodeCodePoints',
        invocations: [
          {
            executionSuccessful: errors.length === 0,
            toolExecutionNotifications: errors.map((problem) => ({
              level: 'error',
              message: messageOf(printable(problem.message)),
              locations: [locationOf(problem, context)],
            })),
          },
        ],
        results: findings.map((finding) => resultOf(finding, context)),
      },
    ],
  });
