import { callerGroups } from '../flow/calls.ts';
import { idOf } from '../flow/frames.ts';
import type { Node } from '../go/node.ts';
import { argumentsOf, asParameter, callTaking } from '../go/syntax.ts';
import type { LockSite } from '../locks/sites.ts';
import { withoutConversions } from '../resolve/integers.ts';
import { type Program, remembered } from '../resolve/program.ts';
import { referentOf } from '../resolve/types.ts';
import { writesTo } from '../resolve/writes.ts';
import { groupBy } from '../text/collections.ts';
import { aliasChain, identityOf, type Key, keyFromGo } from './key.ts';
import { spellName } from './registry.ts';

/** A place that says which lock a site takes: the site itself, or a caller that hands it the key. */
export interface KeyUse {
  readonly site: LockSite;
  readonly at: Node;
  readonly keys: readonly Key[];
}

/** The parameter that a key is, if nothing changes it on the way to the lock. */
function parameterBehind(program: Program, { shape, inputs: [input], isConstant }: Key): Node | undefined {
  const last = input && shape === '?' && !isConstant ? aliasChain(program, input).at(-1) : undefined;
  const name = last && withoutConversions(program, last);
  const declared = name?.is('identifier') ? referentOf(program, name) : undefined;
  return declared && asParameter(declared) && writesTo(program, declared).length === 0 ? declared : undefined;
}

/**
 * The groups of callers, each with the arguments asked of it, behind which no key has a value. Every
 * method of an interface has the same callers, so without this each of their locks would search them all.
 */
const fruitlessIn = remembered<Set<string>, Program>(new Set(), () => new Set());

/** A use, and the callers at any distance that give one of its keys a value. */
function withCallers(program: Program, first: KeyUse): KeyUse[] {
  const found = [first];
  const queue = [first];
  const seen = new Set<string>();
  const fruitless = fruitlessIn(program, program);
  const searched: string[] = [];
  for (const use of queue) {
    const passed = use.keys.map((key) => {
      const declared = parameterBehind(program, key);
      return declared && asParameter(declared);
    });
    // Of a closure and the function around it, the closure's callers come first.
    const [fn] = passed.flatMap((each) => each?.fn ?? []).sort((a, b) => b.start - a.start);
    const asked = use.keys.map((key, i) => (passed[i]?.fn === fn ? passed[i]?.position : key.identity)).join();
    const dependsOnCallersAlone = use.keys.every((key, i) => key.isConstant || passed[i]?.fn === fn);
    const groups = (fn ? callerGroups(program, fn) : []).filter((group) => {
      const question = `${idOf(group)} ${asked}`;
      if (seen.has(question) || (dependsOnCallersAlone && fruitless.has(question))) return false;
      seen.add(question);
      if (dependsOnCallersAlone) searched.push(question);
      return true;
    });
    for (const { call: at, isHanded } of groups.flat()) {
      if (isHanded) continue;
      const given = passed.map((each) => (each && each.fn === fn ? argumentsOf(at)[each.position] : undefined));
      const keys = use.keys.map((key, i) => {
        const argument = given[i];
        // A literal is reported where it is written.
        return argument && !argument.is('variadic_argument')
          ? keyFromGo(program, argument)
          : { ...key, literal: undefined };
      });
      const identity = `${idOf(at)} at ${identityOf(keys)}`;
      if (seen.has(identity)) continue;
      seen.add(identity);
      const caller = { site: use.site, at, keys };
      queue.push(caller);
      if (keys.some(({ value }, i) => given[i] && value !== undefined)) found.push(caller);
    }
  }
  if (found.length === 1) for (const question of searched) fruitless.add(question);
  return found;
}

export function keyUsesOf(program: Program, site: LockSite): KeyUse[] {
  const { call, keys, query } = site;
  // A number in generated SQL is one key, however many callers it has.
  const isInGenerated = query.route === 'generated' && keys.every(({ inputs }) => inputs.length === 0);
  return keys.length === 0
    ? []
    : withCallers(program, { site, at: (isInGenerated && callTaking(query.sql)) || call, keys });
}

/** The values of a use's keys, if all are known. */
export function valuesOf({ keys }: Pick<KeyUse, 'keys'>): bigint[] | undefined {
  const values = keys.flatMap(({ value }) => value ?? []);
  return values.length === keys.length ? values : undefined;
}

/** Whether a key is a name of the registry, or one of its constants. */
export function isFromRegistry(program: Program, { registered, declared }: Key): boolean {
  return (
    registered !== undefined ||
    (declared !== undefined && program.filesIn(declared.file.dir).some(({ isSupport }) => isSupport))
  );
}

/** What a use calls each of its keys. */
function namesOf(program: Program, { at, keys }: KeyUse): string[] {
  return keys.map((key) => {
    const { registered, declared } = key;
    if (registered) return spellName(registered);
    const isShared = declared && !declared.closest((node) => node.is('block'));
    if (!isShared) return `${at.file.dir} ${declared?.text ?? ''}`;
    // Registries of different modules agree on a lock by giving it the same name.
    return isFromRegistry(program, key) ? declared.text : `${declared.file.dir} ${declared.text}`;
  });
}

/**
 * Sorts uses of one value into the locks that they mean, by what they call it. One number in one
 * package is one lock, so a bare number goes with the registry's name for it there, if it has one.
 */
export function locksAmong(program: Program, uses: readonly KeyUse[]): KeyUse[][] {
  const isBare = ({ registered, declared }: Key): boolean => !registered && !declared;
  const named = groupBy(
    uses.filter(({ keys }) => !keys.some(isBare) && keys.some((key) => isFromRegistry(program, key))),
    ({ at }) => at.file.dir,
  );
  const ownerOf = (use: KeyUse): string => {
    const names = namesOf(program, use);
    const agrees = (other: KeyUse): boolean =>
      use.keys.every((key, i) =>
        isBare(key) ? isFromRegistry(program, other.keys[i] as Key) : namesOf(program, other)[i] === names[i],
      );
    const model = use.keys.some(isBare) ? named.get(use.at.file.dir)?.find(agrees) : undefined;
    return (model ? namesOf(program, model) : names).join('\n');
  };
  return [...groupBy(uses, ownerOf).values()];
}

/** A use's name for its lock, for people. */
export function labelOf({ keys }: Pick<KeyUse, 'keys'>): string | undefined {
  const labels = keys.map(({ registered, declared }) => (registered ? spellName(registered) : declared?.text));
  return labels.some(Boolean) ? labels.map((label, i) => label ?? keys[i]?.identity).join(', ') : undefined;
}

export function hasLiteral({ keys }: KeyUse): boolean {
  return keys.some(({ literal }) => literal);
}
