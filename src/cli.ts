#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { addCheck } from './commands/check.ts';
import { addExplain } from './commands/explain.ts';
import { addFix } from './commands/fix.ts';
import { addGenerate } from './commands/generate.ts';
import { addKeys } from './commands/keys.ts';
import { addLsp } from './commands/lsp.ts';
import { VERSION } from './commands/version.ts';
import { UserError } from './text/errors.ts';
import { allowTuning } from './text/tuning.ts';
import { printable } from './ui/terminal.ts';

allowTuning();

// A reader that has gone away, as in `argus check | head`, is no reason to stop half-way.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') process.exit(2);
  });
}

const program = new Command('argus')
  .description('Finds PostgreSQL advisory-lock misuse in Go (ARGUS-A09) and repairs it.')
  .version(VERSION)
  .exitOverride();

for (const add of [addCheck, addFix, addKeys, addGenerate, addExplain, addLsp]) add(program);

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
