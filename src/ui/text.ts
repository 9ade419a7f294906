import type { FixReport, Problem, Report, ReportedFinding, Tier } from '../engine/report.ts';
import { groupBy } from '../text/collections.ts';
import { type Colors, count, placeText, printable, sentence } from './terminal.ts';

const FRAME_LINES = 5;
const FRAME_WIDTH = 200;

/** Columns that text takes on a terminal. Tabs have been replaced. */
function widthOf(text: string): number {
  return text
    .replace(/\p{M}/gu, '')
    .replace(/[\p{Emoji_Presentation}\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}]/gu, '..').length;
}

function frame({ source, line, column, endLine, endColumn }: ReportedFinding, colors: Colors): string[] {
  const shown = (text: string): string => printable(text).replaceAll('\t', '    ');
  const gutter = (label: string): string => colors.dim(`${label.padStart(String(endLine).length + 2)} |`);
  const first = [...(source[0] ?? '')];
  const skipped = column > FRAME_WIDTH / 2 ? column - 20 : 0;
  const cut = (chars: readonly string[]): string =>
    shown(chars.slice(0, FRAME_WIDTH).join('')) + (chars.length > FRAME_WIDTH ? '…' : '');
  const lead = widthOf(shown(first.slice(skipped, column - 1).join('')));
  const marked = widthOf(
    shown(
      first
        .slice(column - 1, Math.min(endLine === line ? endColumn - 1 : first.length, skipped + FRAME_WIDTH))
        .join(''),
    ),
  );
  return [
    `${gutter(String(line))} ${cut(first.slice(skipped))}`,
    `${gutter('')} ${' '.repeat(lead)}${colors.red('^'.repeat(marked))}`,
    ...source.slice(1, FRAME_LINES).map((text, i) => `${gutter(String(line + i + 1))} ${cut([...text])}`),
  ];
}

export function headline(finding: ReportedFinding, colors: Colors): string {
  const severity = (finding.severity === 'critical' ? colors.red : colors.yellow)(
    `${finding.severity} ${finding.kind}`,
  );
  return `${colors.bold(placeText(finding))}: ${colors.bold(severity)}: ${printable(finding.message)}`;
}

function tierText(tier: Tier, colors: Colors): string {
  return { safe: colors.green('safe fix'), unsafe: colors.yellow('unsafe fix'), manual: colors.magenta('manual') }[
    tier
  ];
}

/** What the fix is, and for an unsafe or manual one, the line in the way and the recipe. */
export function fixLines(finding: ReportedFinding, colors: Colors): string[] {
  const { fix, fixTitle, cost, reason, obstacle, recipe, note } = finding;
  const where =
    obstacle &&
    (obstacle.file === finding.file ? `line ${obstacle.line}` : placeText({ ...obstacle, column: undefined }));
  const why = reason === undefined ? [] : [`${where}: ${printable(reason)}`];
  const [first, ...rest] = [
    ...(fixTitle ? [printable(fixTitle)] : []),
    ...why.map((text) => (fixTitle && obstacle?.file === finding.file ? sentence(text) : `${text}.`)),
    ...(recipe ? [colors.dim(printable(recipe))] : []),
  ];
  return [
    `  ${tierText(fix, colors)}: ${first}`,
    ...rest.map((line) => `    ${line}`),
    ...(cost ? [`  ${colors.yellow('cost')}: ${printable(cost)}`] : []),
    ...(note ? [`  ${colors.yellow('note')}: ${note}`] : []),
  ];
}

export function findingText(finding: ReportedFinding, colors: Colors): string {
  return `${[headline(finding, colors), ...frame(finding, colors), ...fixLines(finding, colors)].join('\n')}\n\n`;
}

export function problemsText(problems: readonly Problem[], colors: Colors): string {
  return problems
    .map((problem) => `${colors.bold(placeText(problem))}: ${colors.red('error')}: ${printable(problem.message)}\n`)
    .join('');
}

export function notesText(notes: readonly string[], colors: Colors): string {
  return notes.map((note) => `argus: ${colors.yellow('note')}: ${printable(note)}\n`).join('');
}

export function mentionsText({ mentions }: Report, colors: Colors): string {
  const lines = mentions.map(
    (mention) =>
      `${placeText(mention)}: ${mention.name}: ${colors.bold(mention.status.replaceAll('-', ' '))}: ${printable(mention.reason)}\n`,
  );
  return lines.length > 0 ? `${lines.join('')}\n` : '';
}

export function statisticsText({ findings }: Report): string {
  const rows = [...groupBy(findings, ({ kind }) => kind)]
    .sort((a, b) => b[1].length - a[1].length)
    .map(([kind, same]) => {
      const tiers = (['safe', 'unsafe', 'manual'] as const).map((tier) =>
        String(same.filter(({ fix }) => fix === tier).length).padStart(8),
      );
      return `${kind.padEnd(26)}${String(same.length).padStart(6)}${tiers.join('')}\n`;
    });
  return rows.length > 0 ? `${'kind'.padEnd(26)} total    safe  unsafe  manual\n${rows.join('')}\n` : '';
}

function tally(findings: readonly ReportedFinding[]): string {
  const byTier = groupBy(findings, ({ fix }) => fix);
  const labels = { safe: 'with a safe fix', unsafe: 'with an unsafe fix', manual: 'manual' } as const;
  return (['safe', 'unsafe', 'manual'] as const)
    .flatMap((tier) => (byTier.has(tier) ? [`${byTier.get(tier)?.length} ${labels[tier]}`] : []))
    .join(', ');
}

function nextStep(findings: readonly ReportedFinding[], command: (flags: string) => string): string[] {
  const has = (tier: Tier): boolean => findings.some(({ fix }) => fix === tier);
  if (has('safe')) return [`Next: ${command('--dry-run')} to preview, or ${command('')} to go through them.`];
  if (has('unsafe')) return [`Next: ${command('')} to judge the unsafe fixes one by one.`];
  return findings[0] ? [`Next: \`argus explain ${findings[0].kind}\` for the long form.`] : [];
}

function caveats({ known }: Report): string[] {
  return known > 0 ? [`${count(known, 'earlier finding')} not shown.`] : [];
}

/** The closing lines. `paths` are repeated in the commands that they suggest. */
export function summaryText(report: Report | FixReport, paths: readonly string[], colors: Colors): string {
  const quoted = paths.map((path) =>
    /^[\w./-]+$/.test(path) ? path : `'${printable(path).replaceAll("'", "'\\''")}'`,
  );
  const command = (flags: string): string =>
    `\`${['argus fix', flags, ...(paths.length > 3 ? [] : quoted)].filter(Boolean).join(' ')}\``;
  const { findings, errors, filesScanned } = report;
  if (!('fixed' in report) || (report.changed.length === 0 && findings.length === 0)) {
    const clean =
      errors.length > 0
        ? `${count(errors.length, 'error')}; no findings in the rest.`
        : colors.green(`No findings in ${count(filesScanned, 'Go file')}.`);
    const found =
      findings.length > 0
        ? colors.bold(`${count(findings.length, 'finding')} in ${count(filesScanned, 'Go file')}: ${tally(findings)}.`)
        : clean;
    return `${[found, ...caveats(report), ...nextStep(findings, command)].join('\n')}\n`;
  }

  const { fixed, changed, dryRun, staleTests } = report;
  const left = leftAfter(report);
  const files = [...groupBy(changed, ({ created, deleted }) => (created ? 'created' : deleted ? 'deleted' : 'edited'))]
    .map(([what, { length }], i) => `${i === 0 ? count(length, 'file') : length} ${what}`)
    .join(', ');
  const lines = [
    colors.bold(
      changed.length > 0
        ? `${dryRun ? 'Would fix' : 'Fixed'} ${count(fixed.length, 'finding')}: ${files}.`
        : 'Nothing was changed.',
    ),
    ...(left.length > 0
      ? [`${count(left.length, 'finding')} ${dryRun ? 'would be left' : 'left'}: ${tally(left)}.`]
      : []),
    ...caveats(report),
    ...(staleTests.length > 0
      ? ['These tests still expect the old SQL:', ...staleTests.map((file) => `  ${printable(file)}`)]
      : []),
    ...(dryRun && changed.some(({ file }) => file.startsWith('../'))
      ? ['The patch reaches outside this folder: apply it here with `git apply --unsafe-paths`.']
      : []),
    ...(dryRun && changed.length > 0
      ? [`Next: the same command with --yes for --dry-run to write this, or ${command('')} to choose.`]
      : nextStep(left, command)),
    ...(!dryRun && changed.length > 0 && left.length === 0
      ? ['Next: run your tests, and commit the result with any new files.']
      : []),
  ];
  return `${lines.join('\n')}\n`;
}

/** The findings that a run has not fixed, or that a dry run would not. */
export function leftAfter({ findings, fixed, dryRun }: FixReport): readonly ReportedFinding[] {
  const gone = new Set(dryRun ? fixed.map(({ fingerprint }) => fingerprint) : []);
  return findings.filter(({ fingerprint }) => !gone.has(fingerprint));
}
