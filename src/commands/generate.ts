import type { Command } from 'commander';
import { runGenerate } from '../engine/generate.ts';
import { statText } from '../ui/diff.ts';
import { printPatch } from './fix.ts';
import { colorOption } from './options.ts';
import { type CommonFlags, outputs } from './shared.ts';

interface GenerateFlags extends CommonFlags {
  readonly dryRun?: boolean;
}

async function generate(paths: readonly string[], flags: GenerateFlags): Promise<void> {
  const { out } = outputs(flags);
  const { changed, patch } = await runGenerate({ paths }, flags.dryRun ?? false);
  if (changed.length === 0)
    (flags.dryRun ? process.stderr : process.stdout).write('The generated package is up to date.\n');
  else if (flags.dryRun) printPatch(patch, out);
  else process.stdout.write(statText(changed, out));
}

export function addGenerate(program: Command): void {
  program
    .command('generate')
    .description("bring the generated package up to date with the module's code, or start it")
    .argument('[paths...]', 'folders whose modules to see to (default: the current folder)')
    .option('--dry-run', 'print the patch and write nothing')
    .addOption(colorOption())
    .action(generate);
}
