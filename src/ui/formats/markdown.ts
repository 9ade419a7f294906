import { posix } from 'node:path';
import type { ChangedFile, FixReport, Problem, Report, ReportedFinding } from '../../engine/report.ts';
import { unique } from '../../text/collections.ts';
import { isGenerated, sizeOf } from '../diff.ts';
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

function fileItem({ file, part, added, removed }: ChangedFile, context: FormatContext): string {
  return `- ${placeOf({ file }, context)} (+${added} -${removed})${part === 'test' ? ': a test that follows the change' : ''}\n`;
}

/** Tells a reviewer who has never heard of argus what the generated package is, why it exists and what it costs. */
function packageText({ changed }: FixReport, context: FormatContext): string[] {
  const files = changed.filter(isGenerated);
  const [first, ...others] = unique(files.map(({ file }) => posix.dirname(file)));
  if (first === undefined) return [];
  const where =
    placeOf({ file: first }, context) +
    (others.length > 0 ? `, with its like in ${count(others.length, 'other module')},` : '');
  const holdsLocks = files.some(({ part }) => part === 'locks');
  const lines = [
    `- **What:** ${where} is written by \`argus fix\` (here ${sizeOf(files)}). It adds no dependency, and may be used under any licence.`,
    holdsLocks
      ? '- **Why:** a session lock belongs to one connection, and a pool can send the unlock to another, so that the lock is never freed. The package keeps each lock on one connection until it is freed, as a rule in a transaction, whose end frees it.'
      : '- **Why:** it gives each lock key a name, in one list, so that two features cannot take the same number unnoticed. Existing keys keep their values.',
    holdsLocks
      ? '- **Cost:** each held lock keeps one connection beside the pool, and takes a few more round trips to begin and end.'
      : '- **Cost:** no further connection or query.',
  ];
  return [`### The generated package\n\n${lines.join('\n')}\n`];
}

function sectionsOf(report: Report | FixReport, context: FormatContext): Section[] {
  const listed = (findings: readonly ReportedFinding[]): string[] => findings.map((one) => findingItem(one, context));
  const errors = {
    title: 'Errors',
    items: report.errors.map((problem) => `- ${placeOf(problem, context)}: ${prose(clipped(problem.message))}\n`),
  };
  if (!('fixed' in report)) return [errors, { title: 'Findings', items: listed(report.findings) }];
  const { fixed, dryRun, changed, staleTests } = report;
  const verb = dryRun ? 'Would be fixed' : 'Fixed';
  return [
    errors,
    { title: `${verb}, needs review`, items: listed(fixed.filter(({ fix }) => fix !== 'safe')) },
    { title: verb, items: listed(fixed.filter(({ fix }) => fix === 'safe')) },
    {
      title: 'Files to review',
      items: changed.filter((file) => !isGenerated(file)).map((file) => fileItem(file, context)),
    },
    { title: dryRun ? 'Would be left' : 'Left', items: listed(leftAfter(report)) },
    {
      title: 'Tests that still expect the old SQL',
      items: staleTests.map((file) => `- ${placeOf({ file }, context)}\n`),
    },
  ];
}

function summaryOf(report: Report | FixReport): string {
  const { findings, errors, notes, known, filesScanned } = report;
  const outcome =
    'fixed' in report && report.changed.length > 0
      ? `${report.dryRun ? 'Would fix' : 'Fixed'} ${count(report.fixed.length, 'finding')}, changing ${count(report.changed.length, 'file')}; ${leftAfter(report).length} left.`
      : `${count(findings.length, 'finding')} in ${errors.length > 0 ? 'the rest' : count(filesScanned, 'Go file')}.`;
  return [
    ...(errors.length > 0 ? [`**This run is incomplete: ${count(errors.length, 'error')}.**`] : []),
    outcome,
    ...(known > 0 ? [`${count(known, 'earlier finding')} not shown.`] : []),
    ...notes.map((note) => prose(clipped(`Note: ${note}.`))),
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
  return [
    '## PostgreSQL advisory locks\n',
    `${summaryOf(report)}\n`,
    ...lists,
    ...('fixed' in report ? packageText(report, context) : []),
  ].join('\n');
};
