import { type Command, Option } from 'commander';
import { FORMATS } from '../ui/formats/index.ts';

const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];
const commaList = (value: string, earlier: string[] = []): string[] => [
  ...earlier,
  ...value.split(',').map((item) => item.trim().toLowerCase()),
];
export const colorOption = (): Option =>
  new Option('--color <when>', 'colour the output').choices(['auto', 'always', 'never']).default('auto');

const excludeOption = (): Option =>
  new Option('--exclude <pattern>', 'leave out paths, in gitignore syntax; may be repeated').argParser(repeated);

export function scanning<F>(
  program: Command,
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
    .addOption(excludeOption())
    .action(async (paths: string[], flags: F) => {
      process.exitCode = await run(paths, flags);
    });
}

export function reporting<F>(
  program: Command,
  name: string,
  description: string,
  run: (paths: string[], flags: F) => Promise<number>,
): Command {
  return choosingFindings(scanning(program, name, description, Object.keys(FORMATS), run)).option(
    '--since <ref>',
    'only what is new since the merge base with a git ref',
  );
}

function choosingFindings(command: Command): Command {
  return command
    .option('--select <kinds>', 'only these kinds, separated by commas', commaList)
    .option('--ignore <kinds>', 'all but these kinds', commaList)
    .option('--strict', 'also report all that the Go linter does')
    .option('--baseline <file>', 'leave out the findings recorded in this file');
}

/** Adds the options that choose which files and findings are reported, to a command that takes no paths. */
export function choosing(command: Command): Command {
  return choosingFindings(command.addOption(excludeOption()));
}
