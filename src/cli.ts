#!/usr/bin/env node
import { setFlagsFromString } from 'node:v8';
import { Argument, Command, CommanderError, Option } from 'commander';
import { check } from './commands/check.ts';
import { fix } from './commands/fix.ts';
import { keys } from './commands/keys.ts';
import { outputs } from './commands/shared.ts';
import { VERSION } from './commands/version.ts';
import { KINDS } from './detect/kinds.ts';
import { UserError } from './text/errors.ts';
import { explanation } from './ui/explain.ts';
import { FORMATS } from './ui/formats/index.ts';
import { printable } from './ui/terminal.ts';

// V8 would otherwise optimise the parsers in the background, and delay the exit to finish.
setFlagsFromString('--no-wasm-dynamic-tiering --no-wasm-tier-up');

// A reader that has gone away, as in `argus check | head`, is no reason to stop half-way.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') process.exit(2);
  });
}

const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];
const commaList = (value: string, earlier: string[] = []): string[] => [
  ...earlier,
  ...value.split(',').map((item) => item.trim().toLowerCase()),
];
const colorOption = (): Option =>
  new Option('--color <when>', 'colour the output').choices(['auto', 'always', 'never']).default('auto');

const program = new Command('argus')
  .description('Finds PostgreSQL advisory-lock misuse in Go (ARGUS-A09) and repairs it.')
  .version(VERSION)
  .exitOverride();

function scanning<F>(
  name: string,
  description: string,
  formats: readonly string[],
  run: (paths: string[], flags: F) => Promise<number>,
): Command {
  return program
    .command(name)
    .description(description)
    .argument('[paths...]', 'files, folders or ./... (default: the current folder)')
    .addOption(new Option('--format <format>', 'how to report').choices(['text', ...formats]).default('text'))
    .addOption(colorOption())
    .option('--exclude <pattern>', 'leave out paths, in gitignore syntax; may be repeated', repeated)
    .action(async (paths: string[], flags: F) => {
      process.exitCode = await run(paths, flags);
    });
}

function reporting<F>(name: string, description: string, run: (paths: string[], flags: F) => Promise<number>): Command {
  return scanning(name, description, Object.keys(FORMATS), run)
    .option('--select <kinds>', 'only these kinds, separated by commas', commaList)
    .option('--ignore <kinds>', 'all but these kinds', commaList)
    .option('--strict', 'also report all that the Go linter does')
    .option('--since <ref>', 'only what is new since the merge base with a git ref')
    .option('--baseline <file>', 'leave out the findings recorded in this file');
}

reporting('check', 'report findings', check)
  .option('--verbose', 'also account for every mention of a lock function')
  .option('--statistics', 'count findings by kind instead of listing them')
  .addOption(
    new Option('--write-baseline', 'record all findings in the baseline').conflicts(['pruneBaseline', 'since']),
  )
  .addOption(new Option('--prune-baseline', 'drop baseline entries whose finding is gone').conflicts('since'));

reporting('fix', 'show each fix as a diff and ask', fix)
  .addOption(new Option('--dry-run', 'print the patch and write nothing'))
  .addOption(new Option('-y, --yes', 'apply the safe fixes without asking'))
  .option('--unsafe-fixes', 'also take the fixes that a person should judge')
  .option('--atomic', "move the work into the lock's transaction where all of it can move")
  .option('--verify', 'check the result with go vet first, and withhold fixes that add errors');

scanning('keys', 'list lock keys, and settle their collisions', ['json'], keys)
  .addOption(
    new Option('--sql', 'print a query that names who holds or awaits each lock').conflicts(['merge', 'rekey', 'mend']),
  )
  .addOption(
    new Option('--merge <name>', 'one lock: replace this key with the one after --into').conflicts(['rekey', 'mend']),
  )
  .option('--into <name>', 'the key that stays')
  .addOption(new Option('--rekey <name>', "two locks: drop this key's pin, which changes its value").conflicts('mend'))
  .option('--mend', 'resolve a merge conflict in the registry')
  .option('--dry-run', 'print the patch and write nothing');

program
  .command('explain')
  .description('say why a kind of finding matters, with before and after')
  .addArgument(new Argument('<kind>').choices(KINDS))
  .addOption(colorOption())
  .action((kind, flags) => void process.stdout.write(explanation(kind, outputs(flags).out)));

function exitCodeFor(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  if (error instanceof Error && error.name === 'ExitPromptError') {
    process.stderr.write('Stopped. Nothing was written.\n');
    return 130;
  }
  const bug = (): string => `this is a bug; please report it.\n${error instanceof Error ? error.stack : error}`;
  process.stderr.write(`argus: ${error instanceof UserError ? printable(error.message) : bug()}\n`);
  return 2;
}

program.parseAsync().catch((error: unknown) => {
  process.exitCode = exitCodeFor(error);
});
