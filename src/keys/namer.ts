import { basename } from 'node:path';
import { quote } from '../go/literals.ts';
import type { Node } from '../go/node.ts';
import { isExported } from '../go/syntax.ts';
import { integerOf } from '../resolve/integers.ts';
import { lookupIn } from '../resolve/packages.ts';
import type { Program } from '../resolve/program.ts';
import { constantString } from '../resolve/strings.ts';
import { onlyValueOf } from '../resolve/writes.ts';
import type { Home } from '../support/support.ts';
import { cached } from '../text/collections.ts';
import { type Entry, int32Constant, pinEntry, stringConstant } from './entries.ts';
import { isDeclared, type KeyName, type Registry, registryIn, spellName } from './registry.ts';

/** How code spells a key of the registry, and the lines that the registry needs for that. */
export interface Spelling {
  readonly name: KeyName;
  readonly entries: readonly Entry[];
  /** `argus` is the name under which the file imports the generated package. */
  spell(argus: string): string;
}

/** The one 64-bit key, or one half of the two-key form. */
export type Part = 'Key' | 'Class' | 'Object';

function wordsOf(text: string): string[] {
  return text.match(/\p{Lu}{2,}s?(?!\p{Ll})\p{Nd}*|\p{Lu}?\p{Ll}+\p{Nd}*|[\p{L}\p{Nd}]+/gu) ?? [];
}

function pascal(text: string): string {
  return wordsOf(text)
    .map((word) => word.replace(/^./u, (first) => first.toUpperCase()))
    .join('');
}

/** A name from the package and the function that a call stands in. */
export function suggestedName({ file, declaration }: Node): KeyName {
  const kebab = (text: string): string => wordsOf(text).join('-').toLowerCase() || 'lock';
  return {
    domain: kebab(file.packageName === 'main' ? basename(file.dir) : (file.packageName ?? '')),
    resource: kebab(declaration.names[0] ?? ''),
  };
}

/** Reads `domain:resource`; a string is the reason why it is not a name. */
export function parseName(text: string): KeyName | string {
  const [, domain = '', resource = ''] = /^([^:]*):(.*)$/s.exec(text) ?? [];
  const name = { domain: domain.trim(), resource: resource.trim() };
  return name.domain && name.resource ? name : 'write it as domain:resource, with text on both sides';
}

/** Hands out names in one generated package, so that no two keys or constants of a run clash. */
export class Namer {
  private readonly registry: Registry | undefined;
  private readonly constants = new Map<string, string>();
  private readonly values = new Map<string, bigint>();

  constructor(
    private readonly program: Program,
    home: Home,
  ) {
    this.registry = registryIn(program, home.dir);
  }

  /** The value that a name is pinned to, in the file or earlier in this run. */
  pinned(name: KeyName): bigint | undefined {
    return this.registry?.pins.get(spellName(name))?.value ?? this.values.get(spellName(name));
  }

  unused(name: KeyName, isTaken: (name: KeyName) => boolean): KeyName {
    for (let n = 1; ; n++) {
      const candidate = n === 1 ? name : { ...name, resource: `${name.resource}-${n}` };
      if (this.pinned(candidate) === undefined && !isTaken(candidate)) return candidate;
    }
  }

  /** A constant of this value: the one that the registry has under the name, or a new one. */
  private constant(wanted: string, value: string | bigint): { identifier: string; entries: Entry[] } {
    const { program, registry } = this;
    for (let n = 1; ; n++) {
      const identifier = n === 1 ? wanted : `${wanted}${/\d$/.test(wanted) ? '_' : ''}${n}`;
      if (registry && isDeclared(program, registry, identifier)) {
        const declared = lookupIn([registry.file], identifier, registry.file);
        const held = declared && onlyValueOf(program, declared);
        if (held && (constantString(program, held) ?? integerOf(program, held)) === value)
          return { identifier, entries: [] };
      } else if (cached(this.constants, identifier, () => `${value}`) === `${value}`) {
        return {
          identifier,
          entries: [typeof value === 'string' ? stringConstant(identifier, value) : int32Constant(identifier, value)],
        };
      }
    }
  }

  /** The name must be free, or pinned to this value already. */
  spelling(name: KeyName, part: Part, value: bigint): Spelling {
    if (part !== 'Key') {
      const { identifier, entries } = this.constant(part + pascal(name.domain) + pascal(name.resource), value);
      return { name, entries, spell: (argus) => `${argus}.${identifier}` };
    }
    const call =
      (args: (argus: string) => string[]): Spelling['spell'] =>
      (argus) =>
        `${argus}.LockKey(${args(argus).join(', ')})`;
    const pin = this.registry?.pins.get(spellName(name));
    if (pin) {
      const written = [name.domain, name.resource].map((text, i) => ({ text, node: pin.node.children[i] }));
      const spell = call((argus) =>
        written.map(({ text, node }) =>
          node?.is('identifier') && isExported(node.text) ? `${argus}.${node.text}` : quote(text),
        ),
      );
      return { name, entries: [], spell };
    }
    this.values.set(spellName(name), value);
    const parts = [
      this.constant(`Domain${pascal(name.domain)}`, name.domain),
      this.constant(`Resource${pascal(name.resource)}`, name.resource),
    ];
    const identifiers = parts.map(({ identifier }) => identifier);
    return {
      name,
      entries: [...parts.flatMap(({ entries }) => entries), pinEntry(name, identifiers, value)],
      spell: call((argus) => identifiers.map((identifier) => `${argus}.${identifier}`)),
    };
  }
}
