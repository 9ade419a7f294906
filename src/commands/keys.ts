import { TRANSFORMS } from '../../transforms/index.ts';
import { View } from '../engine/describe.ts';
import { mendRegistries, settleKey } from '../engine/key-changes.ts';
import { listKeys } from '../engine/key-list.ts';
import { openSession } from '../engine/session.ts';
import { UserError } from '../text/errors.ts';
import { keysQuery, keysText } from '../ui/keys.ts';
import { printable, sentence } from '../ui/terminal.ts';
import { problemsText } from '../ui/text.ts';
import { printPatch } from './fix.ts';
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
  const session = await openSession(optionsFrom(paths, flags));
  const keys = await listKeys(session);
  const errors = new View(session, session.analysis, TRANSFORMS).failures();
  process.stderr.write(problemsText(errors, err));
  const json = (): string => `${JSON.stringify({ version: 1, keys, errors }, undefined, 2)}\n`;
  process.stdout.write(flags.sql ? keysQuery(keys) : flags.format === 'json' ? json() : keysText(keys, out));
  return errors.length > 0 ? 2 : Number(!flags.sql && keys.some(({ collidesWith }) => collidesWith.length > 0));
}

function tell(flags: KeysFlags, patch: string, lines: readonly string[]): number {
  if (flags.dryRun) printPatch(patch, outputs(flags).out);
  (flags.dryRun ? process.stderr : process.stdout).write(lines.map((line) => `${printable(line)}\n`).join(''));
  return Number(flags.dryRun === true && patch !== '');
}

export async function keys(paths: readonly string[], flags: KeysFlags): Promise<number> {
  const options = optionsFrom(paths, flags);
  const verb = flags.dryRun ? 'Would change' : 'Changed';
  if ((flags.merge === undefined) !== (flags.into === undefined))
    throw new UserError('--merge <name> and --into <name> go together');
  if (flags.mend) {
    const { files, patch } = await mendRegistries(options);
    return tell(flags, patch, [files.length > 0 ? `${verb} ${files.join(', ')}.` : 'No registry has a conflict.']);
  }
  const name = flags.merge ?? flags.rekey;
  if (name === undefined) return list(paths, flags);

  const { report, fixes } = await settleKey(name, flags.into, options, TRANSFORMS);
  process.stderr.write(problemsText(report.errors, outputs(flags).err));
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
