import type { FixReport, Problem, Report, ReportedFinding } from '../../engine/report.ts';
import { count, placeText } from '../terminal.ts';
import { leftAfter } from '../text.ts';
import { adviceOn } from './advice.ts';
import { type Format, type FormatContext, rootPath } from './format.ts';
import { code, prose } from './markdown-text.ts';

/** GitHub takes a body of 65,536 characters. The rest is for the headings, and for what a job adds. */
const LIST_BYTES = 60_000;
const LINE_CHARACTERS = 1000;

interface Section {
  readonly title: string;
  readonly items: readonly string[];
}

function clipped(text: string): string {
  return text.length > LINE_CHARACTERS ? `${text.slice(0, LINE_CHARACTERS).toWellFormed()}…` : text;
}

function placeOf({ file, line }: Omit<Problem, 'message'>, context: FormatContext): string {
  return code(clipped(placeText({ file: rootPath(file, context), line })));
}

function findingItem(finding: ReportedFinding, context: FormatContext): string {
  const [message, ...advice] = adviceOn(finding, context).map((line) => prose(clipped(line)));
  return `- ${placeOf(finding, context)} **${finding.kind}** (${finding.severity}): ${message}\n  - ${advice.join(' ')}\n`;
}

function sectionsOf(report: Report | FixReport, context: FormatContext): Section[] {
  const listed = (findings: readonly ReportedFinding[]): string[] => findings.map((one) => findingItem(one, context));
  const errors = {
    title: 'Errors',
    items: report.errors.map((problem) => `- ${placeOf(problem, context)}: ${prose(clipped(problem.message))}\n`),
  };
  if (!('fixed' in report)) return [errors, { title: 'Findings', items: listed(report.findings) }];
  const { fixed, dryRun, staleTests } = report;
  const verb = dryRun ? 'Would be fixed' : 'Fixed';
  return [
    errors,
    { title: `${verb}, needs review`, items: listed(fixed.filter(({ fix }) => fix !== 'safe')) },
    { title: verb, items: listed(fixed.filter(({ fix }) => fix === 'safe')) },
    { title: dryRun ? 'Would be left' : 'Left', items: listed(leftAfter(report)) },
    {
      title: 'Tests that still expect the old SQL',
      items: staleTests.map((file) => `- ${placeOf({ file }, context)}\n`),
    },
  ];
}

function summaryOf(report: Report | FixReport): string {
  const { findings, errors, mentions, known, filesScanned } = report;
  const unseen = mentions.filter(({ status }) => status === 'not-analysed').length;
  const outcome =
    'fixed' in report && report.changed.length > 0
      ? `${report.dryRun ? 'Would fix' : 'Fixed'} ${count(report.fixed.length, 'finding')}, changing ${count(report.changed.length, 'file')}; ${leftAfter(report).length} left.`
      : `${count(findings.length, 'finding')} in ${errors.length > 0 ? 'the rest' : count(filesScanned, 'Go file')}.`;
  return [
    ...(errors.length > 0 ? [`**This run is incomplete: ${count(errors.length, 'error')}.**`] : []),
    outcome,
    ...(known > 0 ? [`${count(known, 'earlier finding')} not shown.`] : []),
    ...(unseen > 0
      ? [`${count(unseen, 'mention')} of a lock function could not be followed; \`argus check --verbose\` says where.`]
      : []),
  ].join(' ');
}

/** How many items of each section fit. Sections take turns, so that a long one cannot crowd out the others. */
function shares(sections: readonly Section[]): number[] {
  const shown = sections.map(() => 0);
  let room = LIST_BYTES;
  for (let turn = 0; shown.includes(turn); turn++) {
    for (const [i, { items }] of sections.entries()) {
      const item = shown[i] === turn ? items[turn] : undefined;
      if (item === undefined || Buffer.byteLength(item) > room) continue;
      room -= Buffer.byteLength(item);
      shown[i] = turn + 1;
    }
  }
  return shown;
}

/** The body of a pull request, or a job's summary. */
export const markdown: Format = (report, context) => {
  const sections = sectionsOf(report, context).filter(({ items }) => items.length > 0);
  const shown = shares(sections);
  const lists = sections.map(({ title, items }, i) => {
    const kept = items.slice(0, shown[i]);
    const more = kept.length < items.length ? `- …and ${items.length - kept.length} more.\n` : '';
    return `### ${title} (${items.length})\n\n${kept.join('')}${more}`;
  });
  return ['## PostgreSQL advisory locks\n', `${summaryOf(report)}\n`, ...lists].join('\n');
};
