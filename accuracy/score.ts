// Scores argus on labelled lock sites. It only makes dry runs: nothing is fetched, written or built.
import { spawnSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Command } from 'commander';
import { parsePatch } from 'diff';
import type { FixReport, ReportedFinding } from '../src/api.ts';
import { readSites, type Site } from './sites.ts';

/** The kinds that say a lock is held for the wrong time or by the wrong session, which is what the labels judge. */
const SCOPE_KINDS = ['session-lock', 'lock-outside-transaction', 'leaked-lock', 'unheld-lock', 'unwatched-leader'];

interface Score {
  readonly site: Site;
  readonly findings: readonly ReportedFinding[];
  /** The run that fixes every finding about the site's scope, if it has any and one does. */
  readonly fixedBy: 'default' | 'unsafe' | undefined;
  readonly usesBeginFunc: boolean;
}

const isAboutScope = ({ kind }: ReportedFinding): boolean => SCOPE_KINDS.includes(kind);

const isAt = (site: Site, { file, line, endLine }: ReportedFinding): boolean =>
  file === site.file && line <= site.line && site.line <= endLine;

function dryRun(argus: string, cwd: string, flags: readonly string[]): FixReport {
  const args = [argus, 'fix', '--dry-run', '--format', 'json', ...flags];
  const { stdout, stderr } = spawnSync(process.execPath, args, { cwd, encoding: 'utf8', maxBuffer: 2 ** 28 });
  if (!stdout) throw new Error(`argus gave no report in ${cwd}:\n${stderr}`);
  return JSON.parse(stdout);
}

/** The lines that a patch adds where the site is. */
function addedAt(site: Site, { patch }: FixReport): string[] {
  return parsePatch(patch)
    .filter(({ oldFileName }) => oldFileName?.endsWith(`/${site.file}`))
    .flatMap(({ hunks }) => hunks)
    .filter(({ oldStart, oldLines }) => oldStart <= site.line && site.line < oldStart + oldLines)
    .flatMap(({ lines }) => lines.filter((line) => line.startsWith('+')));
}

function scoreSite(site: Site, safe: FixReport, unsafe: FixReport): Score {
  const findings = safe.findings.filter((finding) => isAt(site, finding));
  const wrongs = findings.filter(isAboutScope);
  const isFixedIn = ({ fixed }: FixReport): boolean =>
    wrongs.length > 0 && wrongs.every(({ fingerprint }) => fixed.some((each) => each.fingerprint === fingerprint));
  return {
    site,
    findings,
    fixedBy: isFixedIn(safe) ? 'default' : isFixedIn(unsafe) ? 'unsafe' : undefined,
    usesBeginFunc: addedAt(site, safe).some((line) => line.includes('BeginFunc(')),
  };
}

function describe({ kind, fix, fixTitle, reason, message }: ReportedFinding): string {
  return [kind, fix, fixTitle ?? message, reason].filter(Boolean).join(' | ');
}

function scoreCheckout(argus: string, folder: string, sites: readonly Site[]): Score[] {
  const safe = dryRun(argus, folder, []);
  const unsafe = safe.findings.some(({ fix }) => fix === 'unsafe') ? dryRun(argus, folder, ['--unsafe-fixes']) : safe;
  const scores = sites.map((site) => scoreSite(site, safe, unsafe));
  for (const { site, findings } of scores) {
    for (const text of findings.length > 0 ? findings.map(describe) : ['no finding']) {
      console.log(`  ${site.label.padEnd(8)} ${site.site}  ${text}`);
    }
  }
  for (const finding of safe.findings.filter(isAboutScope)) {
    if (sites.some((site) => isAt(site, finding))) continue;
    console.log(`  unlisted ${finding.file}:${finding.line}  ${describe(finding)}`);
  }
  for (const { file, line, message } of unsafe.errors) console.log(`  error    ${file}:${line ?? 1}  ${message}`);
  return scores;
}

function printShare(title: string, scores: readonly Score[], counts: (score: Score) => boolean): void {
  const count = scores.filter(counts).length;
  const percent = scores.length > 0 ? ` (${Math.round((100 * count) / scores.length)}%)` : '';
  console.log(`${title.padEnd(56)}${count} of ${scores.length}${percent}`);
}

function printTotals(scores: readonly Score[]): void {
  const [bugs, fine] = [
    scores.filter(({ site }) => site.label === 'bug'),
    scores.filter(({ site }) => site.label === 'fine'),
  ];
  const isReported = ({ findings }: Score): boolean => findings.some(isAboutScope);
  console.log();
  printShare('Bugs found', bugs, isReported);
  printShare('Bugs fixed by default', bugs, ({ fixedBy }) => fixedBy === 'default');
  printShare('Bugs fixed with --unsafe-fixes', bugs, ({ fixedBy }) => fixedBy !== undefined);
  printShare('Fine sites with a finding about scope', fine, isReported);
  printShare(
    'BeginFunc among default pgx fixes within one function',
    bugs.filter(({ site, fixedBy }) => site.shape === 'one function' && fixedBy === 'default'),
    ({ usesBeginFunc }) => usesBeginFunc,
  );
}

const command = new Command('score')
  .argument('<sites>', 'a list of labelled sites, such as accuracy/known.tsv')
  .argument('<folder>', 'holds each checkout as <owner>+<name>@<first 8 digits of the commit>')
  .argument('[repositories...]', 'score only the repositories whose name contains one of these')
  .option('--argus <file>', 'the build to score', join(import.meta.dirname, '../dist/argus.js'))
  .option('--json <file>', 'also save the score of each site')
  .parse();
const [list = '', folder = '', ...filters] = command.args;
const options = command.opts<{ argus: string; json?: string }>();

const sites = readSites(list).filter(
  ({ repository }) =>
    filters.length === 0 || filters.some((filter) => repository.toLowerCase().includes(filter.toLowerCase())),
);
const checkouts = [...new Set(sites.map(({ checkout }) => checkout))];
const missing = checkouts.filter((checkout) => !existsSync(join(folder, checkout)));
if (sites.length === 0) command.error('No listed repository has such a name.');
if (missing.length > 0) command.error(`These checkouts are not in ${folder}:\n${missing.join('\n')}`);

const scores = checkouts.flatMap((name) => {
  console.log(name);
  const own = sites.filter(({ checkout }) => checkout === name);
  return scoreCheckout(resolve(options.argus), join(folder, name), own);
});
printTotals(scores);
if (options.json) writeFileSync(options.json, JSON.stringify(scores));
