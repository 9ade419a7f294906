import { quote } from '../../go/literals.ts';
import type { Node } from '../../go/node.ts';
import { Obstacle } from '../../go/obstacle.ts';
import type { Program } from '../../resolve/program.ts';
import { type Context, type Fix, refuse, type SourceEdit } from '../../rewrite/fix.ts';
import { insertAt, replace } from '../../rewrite/statements.ts';
import { support } from '../../rewrite/symbols.ts';
import type { Home } from '../../support/support.ts';
import { UserError } from '../../text/errors.ts';
import { faultsOfRegistries, homesIn } from '../homes.ts';
import { lockKeyCallsIn, namedLocksIn, namesInUse } from '../named.ts';
import { parseName } from '../names.ts';
import { fieldsOfPin, hashedKey, type KeyName, MERGED, type Pin, registryIn, spellName } from '../registry.ts';
import { withEntries } from './named-key.ts';

/*
 * Neither change deletes a pin. Another branch may still use the name, and after a clean git merge
 * it would take the name's hash, or bring the old pin back, without anyone having asked for that.
 */

function pinOf(program: Program, home: Home, name: KeyName): Pin | undefined {
  return registryIn(program, home.dir)?.pins.get(spellName(name));
}

/** Says at the end of a pin's line why it is still there. */
function markMerged({ node }: Pin, into: KeyName): SourceEdit[] {
  const { lines } = node.file;
  const line = lines.lineAt(node.end);
  const content = lines.content(line).trimEnd();
  const comment = ` // ${MERGED} ${quote(spellName(into))}; delete once no branch uses it`;
  return content.includes(MERGED) ? [] : [insertAt(node, lines.start(line) + content.length, comment)];
}

/** One lock: code that says `from` says `into` instead. The value is the same, so deploys are unaffected. */
export function mergeKeys({ program, keys }: Context, home: Home, from: KeyName, into: KeyName, at: Node): Fix {
  const pin = pinOf(program, home, from);
  const value = pin?.value ?? hashedKey(from);
  const namer = keys.namer(home);
  if ((namer.pinned(into) ?? namesInUse(program, home).get(spellName(into)) ?? value) !== value)
    refuse(at, `${spellName(into)} has another value in this module`, 'Merge only keys of one value.');
  const { entries, spell } = namer.spelling(into, 'Key', value);
  const isFrom = ({ name }: { name?: KeyName }): boolean => name !== undefined && spellName(name) === spellName(from);
  const respell = (node: Node, text: (argus: string) => string): SourceEdit[] => {
    const argus = support(program, node);
    return replace(node, text(argus.name), { uses: [withEntries(argus, entries)] });
  };
  const edits = [
    ...lockKeyCallsIn(program, home)
      .filter(isFrom)
      .flatMap(({ call }) => respell(call, spell)),
    ...namedLocksIn(program, home)
      .filter(isFrom)
      .flatMap(({ argument }) => respell(argument, () => quote(spellName(into)))),
  ];
  return {
    title: `One lock: merge ${spellName(from)} into ${spellName(into)}`,
    edits: [...edits, ...(pin ? markMerged(pin, into) : [])],
    caveats: [new Obstacle(at, 'the two features go on blocking each other', 'Merge only if they are meant to.')],
  };
}

/** Two locks: the name is pinned to its hash. None if it has that value already. */
export function rekey({ program }: Context, home: Home, name: KeyName, at: Node): Fix[] {
  const pin = pinOf(program, home, name);
  const value = hashedKey(name);
  if (!pin || pin.value === value) return [];
  const caveat = new Obstacle(
    at,
    `the key changes from ${pin.value} to ${value}, so old and new binaries will not exclude each other`,
    'Stop every old binary that takes this lock before a new one starts; docs/keys.md has an order without downtime.',
  );
  const edits = replace(fieldsOfPin(pin.node)[2] as Node, `${value}`);
  return [{ title: `Two locks: give ${spellName(name)} a key of its own`, edits, caveats: [caveat] }];
}

function nameFrom(text: string): KeyName {
  const name = parseName(text);
  if (typeof name === 'string') throw new UserError(`"${text}" is not a key's name: ${name}`);
  return name;
}

/** Merges the key `from` into `into`, or without `into` re-keys it, in every module that pins it. */
export function settleKey(context: Context, from: string, into: string | undefined): Fix[] {
  const { program } = context;
  const pinsOf = (name: KeyName): { home: Home; pin: Pin }[] =>
    homesIn(program).flatMap((home) => {
      const pin = pinOf(program, home, name);
      return pin ? [{ home, pin }] : [];
    });
  const [fault] = faultsOfRegistries(program);
  if (fault) throw new UserError(fault.reason);
  const name = nameFrom(from);
  const pins = pinsOf(name);
  if (pins.length === 0) throw new UserError(`no registry here pins ${from}; \`argus keys\` lists the names`);
  if (into === undefined) {
    const fixes = pins.flatMap(({ home, pin }) => rekey(context, home, name, pin.node));
    if (fixes.length === 0) throw new UserError(`${from} has a key of its own already`);
    return fixes;
  }
  const target = nameFrom(into);
  if (spellName(target) === spellName(name)) throw new UserError('a key cannot be merged into itself');
  const value = pinsOf(target)[0]?.pin.value ?? hashedKey(target);
  return pins.map(({ home, pin }) => {
    if (value !== pin.value)
      throw new UserError(`${from} is ${pin.value} and ${into} is ${value}; only keys of one value can be merged`);
    return mergeKeys(context, home, name, target, pin.node);
  });
}
