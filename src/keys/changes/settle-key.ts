import { join } from 'node:path';
import { commentsOn, lineStart, nextLineStart, startsLine } from '../../go/layout.ts';
import type { Node } from '../../go/node.ts';
import { Obstacle } from '../../go/obstacle.ts';
import { invocationOf, wholeName } from '../../go/syntax.ts';
import { testsMentioning } from '../../project/tests.ts';
import { lookupIn } from '../../resolve/packages.ts';
import type { Program } from '../../resolve/program.ts';
import { referencesTo } from '../../resolve/references.ts';
import { referentOf } from '../../resolve/types.ts';
import { type Context, type Fix, refuse, type SourceEdit } from '../../rewrite/fix.ts';
import { remove, replace } from '../../rewrite/statements.ts';
import { support } from '../../rewrite/symbols.ts';
import type { Home } from '../../support/support.ts';
import { hashedKey, type KeyName, type Pin, registeredKey, registryIn, spellName } from '../registry.ts';

function pinOf(program: Program, home: Home, name: KeyName): Pin | undefined {
  return registryIn(program, home.dir)?.pins.get(spellName(name));
}

function callsNaming(program: Program, home: Home, name: KeyName): Node[] {
  const file = program.file(join(home.dir, 'lockkey.go'));
  const calls = referencesTo(program, lookupIn([file], 'LockKey', file) as Node).flatMap(
    (use) => invocationOf(wholeName(use)) ?? [],
  );
  return calls.filter((call) => {
    const key = registeredKey(program, call);
    return key && spellName(key) === spellName(name);
  });
}

/** Deletes a pin and its comma. A comment after it stays. */
function removePin({ node: { file, start, end } }: Pin): SourceEdit {
  const [comma = ''] = /^\s*,[ \t]*/.exec(file.text.slice(end)) ?? [];
  const isAlone =
    startsLine(file, start) && file.text.slice(end + comma.length, nextLineStart(file, end)).trim() === '';
  return isAlone
    ? { file, start: lineStart(file, start), end: nextLineStart(file, end), text: '' }
    : { file, start, end: end + comma.length, text: '' };
}

/** The constants that only a pin and the given calls use. */
function spentConstants(
  program: Program,
  home: Home,
  pin: Pin,
  calls: readonly Node[],
  stillUsed: string,
): SourceEdit[] {
  const constants = pin.node.find('identifier').flatMap((name) => referentOf(program, name) ?? []);
  return constants.flatMap((declared) => {
    const declaration = declared.declaration.root as Node;
    const isSpent = referencesTo(program, declared).every((use) =>
      [pin.node, ...calls].some((node) => use.within(node)),
    );
    const isBare =
      declaration.children.length === 1 &&
      commentsOn(declaration).length === 0 &&
      !new RegExp(`\\.${declared.text}\\b`).test(stillUsed);
    return isSpent && isBare && testsMentioning(program.scan.workspace, home.module.root, declared.text).length === 0
      ? [remove(declaration)]
      : [];
  });
}

/** One lock: code that says `from` says `into` instead. The value is the same, so deploys are unaffected. */
export function mergeKeys({ program, keys }: Context, home: Home, from: KeyName, into: KeyName, at: Node): Fix {
  const pin = pinOf(program, home, from);
  const value = pin?.value ?? hashedKey(from);
  const namer = keys.namer(home);
  if ((namer.pinned(into) ?? value) !== value)
    refuse(at, `${spellName(into)} has another value in this module`, 'Merge only keys of one value.');
  const { entries, spell } = namer.spelling(into, 'Key', value);
  const calls = callsNaming(program, home, from);
  const edits = calls.flatMap((call) => {
    const argus = support(program, call);
    return replace(call, spell(argus.name), {
      uses: [{ ...argus, support: argus.support && { ...argus.support, entries } }],
    });
  });
  return {
    title: `One lock: merge ${spellName(from)} into ${spellName(into)}`,
    edits: [...edits, ...(pin ? [removePin(pin), ...spentConstants(program, home, pin, calls, spell(''))] : [])],
    caveats: [new Obstacle(at, 'the two features go on blocking each other', 'Merge only if they are meant to.')],
  };
}

/** Two locks: the name loses its pin and takes its hash. None if it has no pin. */
export function unpinKey({ program }: Context, home: Home, name: KeyName, at: Node): Fix[] {
  const pin = pinOf(program, home, name);
  if (!pin) return [];
  const reason = `the key changes from ${pin.value} to ${hashedKey(name)}, so old and new binaries will not exclude each other`;
  const caveat = new Obstacle(
    at,
    reason,
    'Stop every old binary that takes this lock before a new one starts; docs/keys.md has an order without downtime.',
  );
  return [{ title: `Two locks: give ${spellName(name)} a key of its own`, edits: [removePin(pin)], caveats: [caveat] }];
}
