import type { Node } from '../go/node.ts';
import { callTaking, enclosingFunction } from '../go/syntax.ts';
import type { LockSite } from '../locks/sites.ts';
import { argumentFor, callsOf } from '../resolve/forward.ts';
import { withoutConversions } from '../resolve/integers.ts';
import type { Program } from '../resolve/program.ts';
import { referentOf } from '../resolve/types.ts';
import { writesTo } from '../resolve/writes.ts';
import { type Key, keyFromGo } from './key.ts';
import { spellName } from './registry.ts';

/** A place that says which lock a site takes: the site itself, or a caller that hands it the key. */
export interface KeyUse {
  readonly site: LockSite;
  readonly at: Node;
  readonly keys: readonly Key[];
}

const MAX_CALLERS_UP = 3;

function expand(program: Program, use: KeyUse, depth: number): KeyUse[] {
  const fn = enclosingFunction(use.at);
  const passed = use.keys.map(({ shape, inputs: [input], isConstant }) => {
    const name = input && shape === '?' && !isConstant ? withoutConversions(program, input) : undefined;
    const declared = name?.is('identifier') ? referentOf(program, name) : undefined;
    return declared?.parent?.is('parameter_declaration') && writesTo(program, declared).length === 0 ? name : undefined;
  });
  if (!fn || depth >= MAX_CALLERS_UP || !passed.some(Boolean)) return [use];

  const above = callsOf(program, fn).direct.flatMap((at) => {
    const keys = use.keys.map((key, i) => {
      const argument = passed[i] && argumentFor(program, passed[i], at);
      // A literal is reported where it is written.
      return argument ? keyFromGo(program, argument) : { ...key, literal: undefined };
    });
    return expand(program, { site: use.site, at, keys }, depth + 1);
  });
  return [use, ...above.filter(({ keys }) => keys.some(({ value }, i) => passed[i] && value !== undefined))];
}

export function keyUsesOf(program: Program, site: LockSite): KeyUse[] {
  const { call, keys, query } = site;
  // A number in generated SQL is one key, however many callers it has.
  const isInGenerated = query.route === 'generated' && keys.every(({ inputs }) => inputs.length === 0);
  return keys.length === 0
    ? []
    : expand(program, { site, at: (isInGenerated && callTaking(query.sql)) || call, keys }, 0);
}

/** The values of a use's keys, if all are known. */
export function valuesOf({ keys }: KeyUse): bigint[] | undefined {
  const values = keys.flatMap(({ value }) => value ?? []);
  return values.length === keys.length ? values : undefined;
}

/** What a use calls its lock. Uses with the same owner mean the same lock. */
export function ownerOf(program: Program, { at, keys }: KeyUse): string {
  const owners = keys.map(({ registered, declared }) => {
    if (registered) return spellName(registered);
    const isShared = declared && !declared.closest((node) => node.is('block'));
    if (!isShared) return `${at.file.dir} ${declared?.text ?? ''}`;
    // Registries of different modules agree on a lock by giving it the same name.
    const inRegistry = program.filesIn(declared.file.dir).some(({ isSupport }) => isSupport);
    return inRegistry ? declared.text : `${declared.file.dir} ${declared.text}`;
  });
  return owners.join('\n');
}

/** A use's name for its lock, for people. */
export function labelOf({ keys }: KeyUse): string | undefined {
  const labels = keys.map(({ registered, declared }) => (registered ? spellName(registered) : declared?.text));
  return labels.some(Boolean) ? labels.map((label, i) => label ?? keys[i]?.identity).join(', ') : undefined;
}

export function hasLiteral({ keys }: KeyUse): boolean {
  return keys.some(({ literal }) => literal);
}
