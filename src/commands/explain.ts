import { Argument, type Command } from 'commander';
import { RULES } from '../../transforms/index.ts';
import { explanation } from '../ui/explain.ts';
import { colorOption } from './options.ts';
import { outputs } from './shared.ts';

export function addExplain(program: Command): void {
  program
    .command('explain')
    .description('say why a kind of finding matters, with before and after')
    .addArgument(new Argument('<kind>').choices(RULES.map(({ kind }) => kind)))
    .addOption(colorOption())
    .action((kind, flags) => void process.stdout.write(explanation(kind, outputs(flags).out)));
}
