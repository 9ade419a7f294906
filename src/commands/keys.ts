import { type Command, Option } from 'commander';
import { RULES } from '../../transforms/index.ts';
import { View } from '../engine/describe.ts';
import { runMend, runSettle } from '../engine/key-changes.ts';
import { openSession } from '../engine/session.ts';
import { listKeys } from '../keys/listing/list.ts';
import { keysQuery } from '../keys/listing/query.ts';
import { uniqueBy } from '../text/collections.ts';
import { UserError } from '../text/errors.ts';
import { keysText } from '../ui/keys.ts';
import { printable, sentence } from '../ui/terminal.ts';
import { notesText, problemsText } from '../ui/text.ts';
import { printPatch } from './fix.ts';
import { scanning } from './options.ts';
import { type CommonFlags, optionsFrom, outputs } from './shared.ts';

export interface KeysFlags extends CommonFlags {
  readonly sql?: boolean;
  readonly merge?: string;
  readonly into?: string;
  readonly rekey?: string;
  readonly mend?: boolean;
  readonly dryRun?: boolean;
}

async function list(paths: readonly string[], flags: KeysFlags): Promise<number> {
  const { out, err } = outputs(flags);
  const session = await openSession(optionsFrom(paths, flags), RULES);
  const { keys, errors: unread } = await listKeys(session);
  // A registry's fault is among both if the registry is under the named paths.
  const errors = uniqueBy([...new View(session, session.analysis).failures(), ...unread], (error) =>
    JSON.stringify(error),
  );
  process.stderr.write(notesText(session.notes, err) + problemsText(errors, err));
  const json = (): string => `${JSON.stringify({ version: 1, keys, errors }, undefined, 2)}\n`;
  process.stdout.write(flags.sql ? keysQuery(keys) : flags.format === 'json' ? json() : keysText(keys, out));
  return errors.length > 0 ? 2 : Number(!flags.sql && keys.some(({ collidesWith }) => collidesWith.length > 0));
}

function tell(flags: KeysFlags, patch: string, lines: readonly string[]): number {
  if (flags.dryRun) printPatch(patch, outputs(flags).out);
  (flags.dryRun ? process.stderr : process.stdout).write(lines.map((line) => `${printable(line)}\n`).join(''));
  return Number(flags.dryRun === true && patch !== '');
}

async function keys(paths: readonly string[], flags: KeysFlags): Promise<number> {
  const options = optionsFrom(paths, flags);
  const { err } = outputs(flags);
  const verb = flags.dryRun ? 'Would change' : 'Changed';
  if ((flags.merge === undefined) !== (flags.into === undefined))
    throw new UserError('--merge <name> and --into <name> go together');
  if (flags.mend) {
    const { files, patch, notes } = await runMend(options, RULES);
    process.stderr.write(notesText(notes, err));
    return tell(flags, patch, [files.length > 0 ? `${verb} ${files.join(', ')}.` : 'No registry has a conflict.']);
  }
  const name = flags.merge ?? flags.rekey;
  if (name === undefined) return list(paths, flags);

  const { report, fixes } = await runSettle(name, flags.into, options, RULES);
  process.stderr.write(notesText(report.notes, err) + problemsText(report.errors, err));
  const warnings =
    flags.rekey === undefined
      ? []
      : fixes.flatMap(({ caveats }) => caveats.flatMap(({ reason, recipe }) => [sentence(reason), recipe]));
  const done =
    report.changed.length > 0
      ? [`${fixes[0]?.title}.`, ...new Set(warnings), `${verb} ${report.changed.map(({ file }) => file).join(', ')}.`]
      : [];
  const code = tell(flags, report.patch, done);
  return report.errors.length > 0 ? 2 : code;
}

export function addKeys(program: Command): void {
  scanning(program, 'keys', 'list lock keys, and settle their collisions', ['json'], keys)
    .addOption(
      new Option('--sql', 'print a query that shows who holds or awaits each lock, and likely leaks').conflicts([
        'merge',
        'rekey',
        'mend',
      ]),
    )
    .addOption(
      new Option('--merge <name>', 'one lock: replace this key with the one after --into').conflicts(['rekey', 'mend']),
    )
    .option('--into <name>', 'the key that stays')
    .addOption(
      new Option('--rekey <name>', 'two locks: give this key a value of its own, the hash of its name').conflicts(
        'mend',
      ),
    )
    .option('--mend', 'resolve a merge conflict in the registry')
    .option('--dry-run', 'print the patch and write nothing');
}
