import { relative } from 'node:path';
import { type Command, Option } from 'commander';
import { RULES } from '../../transforms/index.ts';
import { exitCodeOf } from '../engine/report.ts';
import type { Policy, Reviewer } from '../engine/review.ts';
import { runFix, type WriteOptions } from '../engine/run.ts';
import { UserError } from '../text/errors.ts';
import { paintPatch, statText } from '../ui/diff.ts';
import type { Colors } from '../ui/terminal.ts';
import { findingText, fixLines, headline, leftAfter, notesText, problemsText, summaryText } from '../ui/text.ts';
import { reporting } from './options.ts';
import { type FindingFlags, optionsFrom, outputs, printFormatted } from './shared.ts';

export interface FixFlags extends FindingFlags, Policy, WriteOptions {
  readonly yes?: boolean;
  readonly stat?: boolean;
  readonly 'verify=test'?: boolean;
}

/** The prompt's library is loaded only when there is something to ask. */
function interactive(flags: FixFlags, colors: Colors): Reviewer {
  if (!process.stdin.isTTY || !process.stdout.isTTY || flags.format !== 'text') {
    throw new UserError(
      '`argus fix` asks about each fix, which needs a terminal and text output. Use --yes to apply the safe fixes, or --dry-run to print them.',
    );
  }
  let reviewer: Reviewer | undefined;
  return async (question) => {
    reviewer ??= (await import('../ui/prompt.ts')).promptReviewer(
      flags,
      (path) => relative(process.cwd(), path),
      colors,
      (text) => process.stdout.write(text),
    );
    return reviewer(question);
  };
}

/** A patch goes out byte for byte, unless a person is looking at it. */
export function printPatch(patch: string, colors: Colors): void {
  process.stdout.write(process.stdout.isTTY || colors.isColorSupported ? paintPatch(patch, colors) : patch);
}

async function fix(paths: readonly string[], flags: FixFlags): Promise<number> {
  const { out, err } = outputs(flags);
  const isBatch = flags.yes || flags.dryRun;
  const verify = flags['verify=test'] ? 'test' : flags.verify;
  const report = await runFix(
    { ...optionsFrom(paths, flags), verify },
    RULES,
    isBatch ? undefined : interactive(flags, out),
  );
  process.stderr.write(notesText(report.notes, err) + problemsText(report.errors, err));
  if (printFormatted(report, flags)) return exitCodeOf(report);

  if (flags.stat) {
    process.stdout.write(statText(report.changed, out) + summaryText(report, paths, out));
    return exitCodeOf(report);
  }
  const [stream, colors] = flags.dryRun ? [process.stderr, err] : [process.stdout, out];
  if (flags.dryRun) printPatch(report.patch, out);
  const fixed = report.fixed.map(
    (finding) => `${[headline(finding, colors), ...fixLines(finding, colors)].join('\n')}\n\n`,
  );
  const left = leftAfter(report).map((finding) => findingText(finding, colors));
  stream.write((isBatch ? [...fixed, ...left].join('') : '\n') + summaryText(report, paths, colors));
  return exitCodeOf(report);
}

export function addFix(program: Command): void {
  reporting(program, 'fix', 'show each fix as a diff and ask', fix)
    .addOption(new Option('--dry-run', 'print the patch and write nothing'))
    .addOption(new Option('-y, --yes', 'apply the safe fixes without asking'))
    .option('--unsafe-fixes', 'also take the fixes that a person should judge')
    .option('--atomic', "move the work into the lock's transaction where all of it can move")
    .option('--connection', 'keep each session lock, on a connection of its own; this needs no generated code')
    .option('--no-connection', "overrule the config's fix.connection")
    .option('--stat', 'list the changed files and their sizes instead of the patch and the findings')
    .option('--verify', 'check the result with go vet first, and withhold fixes that add errors')
    // An option of its own, as an optional value would take the path after a plain --verify.
    .addOption(
      new Option('--verify=test', "also run the changed packages' tests, and withhold fixes that make one fail"),
    );
}
