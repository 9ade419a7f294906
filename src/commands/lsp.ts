import type { Command } from 'commander';
import { RULES } from '../../transforms/index.ts';
import type { Settings } from '../lsp/project.ts';
import { choosing } from './options.ts';
import { VERSION } from './version.ts';

export function addLsp(program: Command): void {
  choosing(program.command('lsp').description('serve findings and fixes to an editor'))
    .option('--stdio', 'talk over standard input and output, as it does by default')
    .action(async (settings: Settings) => (await import('../lsp/server.ts')).serve(settings, RULES, VERSION));
}
