import { commentsOn } from '../../go/layout.ts';
import type { Node } from '../../go/node.ts';
import { calledName, callTaking, compact } from '../../go/syntax.ts';
import { afterConversions, withoutConversions } from '../../resolve/integers.ts';
import { originsOf } from '../../resolve/origins.ts';
import type { Program } from '../../resolve/program.ts';
import type { Home } from '../../support/support.ts';
import { groupBy } from '../../text/collections.ts';
import { identityOf, type Key, keyFromGo } from '../key.ts';
import { lockKeyCallsIn, namedLocksIn } from '../named.ts';
import { type KeyName, MERGED, registryIn, spellName, valueOfName } from '../registry.ts';
import { type KeyUse, labelOf, locksAmong, valuesOf } from '../uses.ts';
import { sqlOfKeys } from './server-key.ts';
import { placeOf, SCRIPTS, type Sighting, type Subject } from './sighting.ts';

/** The constant expressions that reach an input through fields, constructors and results, and whether nothing else does. */
function constantsReaching(program: Program, input: Node): { sources: Node[]; isComplete: boolean } {
  const isConstant = (node: Node): boolean => {
    const key = keyFromGo(program, node);
    return key.isConstant || key.value !== undefined;
  };
  const { sources, unseen } = originsOf(program, input, (node) => {
    if (node.is('unary_expression') || isConstant(node)) return true;
    const operand = withoutConversions(program, node);
    return operand === node ? undefined : [operand];
  });
  // What `+=` adds to a key is not the key.
  if (
    sources.some(({ parent }) => /^[^:=]+=$/.test(parent?.is('expression_list') ? (parent.parent?.operator ?? '') : ''))
  )
    return { sources: [], isComplete: false };
  return { sources: sources.filter(isConstant), isComplete: unseen.length === 0 && sources.every(isConstant) };
}

/** A key with a constant in place of its one input. */
function keyGiven(program: Program, key: Key, source: Node): Key {
  const given = keyFromGo(program, source);
  if (key.shape !== '?') {
    const identity = key.shape.replace('?', () => given.identity.replace(/^"(.*)"$/, "'$1'"));
    return { ...key, inputs: [source], identity, isConstant: true };
  }
  const value = given.value === undefined ? undefined : afterConversions(program, key.inputs[0] as Node, given.value);
  return { ...given, value };
}

/** The places that give a lock's keys their values from afar. The lock's own use stays unless they are all there is. */
function traced(program: Program, use: KeyUse): KeyUse[] {
  const isOpen = ({ isConstant, value }: Key): boolean => !isConstant && value === undefined;
  const open = use.keys.filter(isOpen);
  if (open.length === 0 || open.some(({ inputs, shape }) => inputs.length !== 1 || shape.split('?').length !== 2))
    return [use];
  const found = open.map(({ inputs }) => constantsReaching(program, inputs[0] as Node));
  const [firsts = [], seconds] = found.map(({ sources }) => sources);
  // Two halves belong together if one call or one literal gives both, or if each has only one value.
  const holderOf = (node: Node): Node | undefined =>
    node.closest((each) => each.is('argument_list', 'literal_value', 'block'));
  const partners = groupBy(seconds ?? [], holderOf);
  const tuples = firsts.flatMap((first) => {
    if (!seconds) return [[first]];
    const [second, ...others] =
      firsts.length === 1 && seconds.length === 1 ? seconds : (partners.get(holderOf(first)) ?? []);
    return second && others.length === 0 ? [[first, second]] : [];
  });
  const uses = tuples.map((sources) => ({
    site: use.site,
    at: callTaking(sources[0] as Node) ?? (sources[0] as Node),
    keys: use.keys.map((key) => (isOpen(key) ? keyGiven(program, key, sources[open.indexOf(key)] as Node) : key)),
  }));
  const isComplete = found.every(({ sources, isComplete }) => isComplete && sources.length === tuples.length);
  return isComplete && uses.length > 0 ? uses : [use, ...uses];
}

function sightingOf(subject: Subject, use: KeyUse, owner: string, named: KeyUse): Sighting {
  const { program } = subject.analysis;
  const { at, keys, site } = use;
  const values = valuesOf(use);
  const label = labelOf(named);
  const lockedAt = at === site.call ? {} : { lockedAt: placeOf(subject, site.call) };
  return {
    owner,
    name: values
      ? label
      : keys.map((key) => labelOf({ keys: [key] }) ?? sqlOfKeys(program, [key]) ?? key.identity).join(', '),
    source: !values
      ? 'run-time'
      : named.keys.some(({ registered }) => registered)
        ? 'registry'
        : label
          ? 'constant'
          : 'literal',
    parts: keys.length,
    values,
    sql: sqlOfKeys(program, keys),
    site: { ...placeOf(subject, at), function: site.fn.name, ...lockedAt },
    isOnPool: site.fn.scope === 'session' && site.query.handle.role === 'pool',
  };
}

/** The keys of the lock calls in Go. */
export function sightingsInGo(subject: Subject): Sighting[] {
  const { program, keyUses } = subject.analysis;
  const uses = keyUses
    .filter(({ site }) => site.fn.action === 'lock')
    .flatMap((use) => (use.at === use.site.call ? traced(program, use) : [use]))
    .filter(({ at, site }) => [at, site.call].some(({ file }) => program.scan.isReported(file.path)));
  const varying = uses
    .filter((use) => !valuesOf(use))
    .map((use) =>
      sightingOf(subject, use, sqlOfKeys(program, use.keys) ?? `${use.at.file.dir} ${identityOf(use.keys)}`, use),
    );
  const locks = [...groupBy(uses.filter(valuesOf), (use) => `${valuesOf(use)}`).values()].flatMap((same) =>
    locksAmong(program, same),
  );
  const known = locks.flatMap((lock, index) => {
    const named = lock.find(labelOf) ?? (lock[0] as KeyUse);
    const registered = named.keys.length === 1 ? named.keys[0]?.registered : undefined;
    // sqlc's queries stand in a .sql file and again in its output: that is one lock, not two.
    const isCopy = named.site.query.sql.file.generated && named.keys.every(({ literal }) => literal && !literal.inGo);
    const owner = registered ? spellName(registered) : isCopy ? SCRIPTS : `${index}`;
    return lock.map((use) => sightingOf(subject, use, owner, named));
  });
  return [...known, ...varying];
}

/** The names that a generated package is asked for, and its pins. They count even where no lock call can be traced to them. */
export function sightingsOfNames(subject: Subject, home: Home): Sighting[] {
  const { program } = subject.analysis;
  const ofName = (name: KeyName): Sighting => {
    const value = valueOfName(program, home.dir, name);
    const owner = spellName(name);
    return { owner, name: owner, source: 'registry', parts: 1, values: value === undefined ? undefined : [value] };
  };
  const isReported = ({ call }: { call: Node }): boolean => program.scan.isReported(call.file.path);
  const locks = namedLocksIn(program, home)
    .filter(isReported)
    .map(({ call, argument, name }): Sighting => {
      const site = { ...placeOf(subject, call), function: calledName(call) };
      const text = compact(argument);
      return name
        ? { ...ofName(name), site }
        : { owner: `${call.file.dir} ${text}`, name: text, source: 'run-time', parts: 1, values: undefined, site };
    });
  const computed = lockKeyCallsIn(program, home)
    .filter(isReported)
    .flatMap(({ name }) => (name ? [ofName(name)] : []));
  const pins = [...(registryIn(program, home.dir)?.pins.values() ?? [])].map((pin) => ({
    ...ofName(pin),
    isMerged: commentsOn(pin.node).some(({ start, end }) => pin.node.file.text.slice(start, end).includes(MERGED)),
  }));
  return [...locks, ...computed, ...pins];
}
