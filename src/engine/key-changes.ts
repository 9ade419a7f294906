import { join } from 'node:path';
import { Obstacle } from '../go/obstacle.ts';
import { loadGoParser } from '../go/parser.ts';
import { mendRegistry } from '../keys/changes/mend.ts';
import { mergeKeys, unpinKey } from '../keys/changes/settle-key.ts';
import { parseName } from '../keys/namer.ts';
import { hashedKey, type KeyName, type Pin, REGISTRY_FILE, registryIn, spellName } from '../keys/registry.ts';
import { attempt, type Fix } from '../rewrite/fix.ts';
import type { Rule } from '../rules/rule.ts';
import { type Home, homeOf } from '../support/support.ts';
import { isDefined } from '../text/collections.ts';
import { UserError } from '../text/errors.ts';
import { patchOf, write } from './apply.ts';
import { View } from './describe.ts';
import type { FixReport } from './report.ts';
import { carryOut, openForWriting, type WriteOptions } from './run.ts';
import type { Options, Session } from './session.ts';

async function homesIn({ analysis: { program } }: Session): Promise<Home[]> {
  await loadGoParser();
  return program.scan.scanned.map(({ root }) => homeOf(program, root)).filter(isDefined);
}

function nameFrom(text: string): KeyName {
  const name = parseName(text);
  if (typeof name === 'string') throw new UserError(`"${text}" is not a key's name: ${name}`);
  return name;
}

/** Merges the key `from` into `into`, or without `into` gives it a value of its own, in every module that pins it. */
export async function settleKey(
  from: string,
  into: string | undefined,
  options: Options & WriteOptions,
  rules: readonly Rule[],
): Promise<{ report: FixReport; fixes: Fix[] }> {
  const session = await openForWriting(options, rules);
  const view = new View(session, session.analysis);
  const { context } = view.proposer;
  const homes = await homesIn(session);
  const pinsOf = (name: KeyName): { home: Home; pin: Pin }[] =>
    homes.flatMap((home) => {
      const pin = registryIn(context.program, home.dir)?.pins.get(spellName(name));
      return pin ? [{ home, pin }] : [];
    });
  const name = nameFrom(from);
  const target = into === undefined ? undefined : nameFrom(into);
  if (pinsOf(name).length === 0) throw new UserError(`no registry here pins ${from}; \`argus keys\` lists the names`);
  if (target && spellName(target) === spellName(name)) throw new UserError('a key cannot be merged into itself');

  const fixes = pinsOf(name).flatMap(({ home, pin }) => {
    const value = target && (pinsOf(target)[0]?.pin.value ?? hashedKey(target));
    if (value !== undefined && value !== pin.value)
      throw new UserError(`${from} is ${pin.value} and ${into} is ${value}; only keys of one value can be merged`);
    const made = attempt(() =>
      (target ? [mergeKeys(context, home, name, target, pin.node)] : unpinKey(context, home, name, pin.node)).map(
        (fix) => view.proposer.vet(fix, pin.node),
      ),
    );
    if (made instanceof Obstacle)
      throw new UserError(`${session.show(made.at.file.path)}:${made.at.line}: ${made.reason}. ${made.recipe}`);
    return made;
  });
  return {
    report: await carryOut(
      session,
      view,
      fixes.map((fix) => ({ fix, findings: [] })),
      options,
    ),
    fixes,
  };
}

/** Resolves git's conflict markers in each registry, keeping the lines of both sides. */
export async function mendRegistries(
  options: Options & WriteOptions,
  rules: readonly Rule[],
): Promise<{ files: string[]; patch: string }> {
  const session = await openForWriting(options, rules);
  const { program } = session.analysis;
  const changes = (await homesIn(session)).flatMap(({ dir }) => {
    const path = join(dir, REGISTRY_FILE);
    const before = registryIn(program, dir)?.file.text;
    const after = before === undefined ? undefined : mendRegistry(program, path, session.show(path));
    return after === undefined || after === before ? [] : [{ path, before, after, isSupport: false }];
  });
  if (!options.dryRun) await write(session, changes);
  return { files: changes.map(({ path }) => session.show(path)), patch: patchOf(session, changes).patch };
}
