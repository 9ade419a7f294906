import { quote } from '../go/literals.ts';
import { isExported } from '../go/syntax.ts';
import { integerOf } from '../resolve/integers.ts';
import { lookupIn } from '../resolve/packages.ts';
import type { Program } from '../resolve/program.ts';
import { constantString } from '../resolve/strings.ts';
import { onlyValueOf } from '../resolve/writes.ts';
import type { Home } from '../support/support.ts';
import { cached } from '../text/collections.ts';
import { constantEntry, type Entry, pinEntry } from './entries.ts';
import { goName } from './names.ts';
import { fieldsOfPin, isDeclared, type KeyName, type Registry, registryIn, spellName } from './registry.ts';

/** How code spells a key of the registry, and the lines that the registry needs for that. */
export interface Spelling {
  readonly name: KeyName;
  readonly entries: readonly Entry[];
  /** `argus` is the name under which the file imports the generated package. */
  spell(argus: string): string;
}

/** The one 64-bit key, or one half of the two-key form. */
export type Part = 'Key' | 'Class' | 'Object';

/** What each kind of constant is, for its comment. */
const MEANINGS = {
  Domain: "is the first part of a lock's name, for LockKey",
  Resource: "is the second part of a lock's name, for LockKey",
  Class: 'is the first number of a two-part lock key',
  Object: 'is the second number of a two-part lock key',
};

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
  private constant(
    kind: keyof typeof MEANINGS,
    words: string,
    value: string | bigint,
  ): { identifier: string; entries: Entry[] } {
    const wanted = kind + goName(words);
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
          entries: [constantEntry(identifier, value, MEANINGS[kind])],
        };
      }
    }
  }

  /** The name must be free, or pinned to this value already. */
  spelling(name: KeyName, part: Part, value: bigint): Spelling {
    if (part !== 'Key') {
      const { identifier, entries } = this.constant(
        part,
        name.domain === name.resource ? name.domain : spellName(name),
        value,
      );
      return { name, entries, spell: (argus) => `${argus}.${identifier}` };
    }
    const call =
      (args: (argus: string) => string[]): Spelling['spell'] =>
      (argus) =>
        `${argus}.LockKey(${args(argus).join(', ')})`;
    const pin = this.registry?.pins.get(spellName(name));
    if (pin) {
      const written = [name.domain, name.resource].map((text, i) => ({ text, node: fieldsOfPin(pin.node)[i] }));
      const spell = call((argus) =>
        written.map(({ text, node }) =>
          node?.is('identifier') && isExported(node.text) ? `${argus}.${node.text}` : quote(text),
        ),
      );
      return { name, entries: [], spell };
    }
    this.values.set(spellName(name), value);
    const parts = [
      this.constant('Domain', name.domain, name.domain),
      this.constant('Resource', name.resource, name.resource),
    ];
    const identifiers = parts.map(({ identifier }) => identifier);
    return {
      name,
      entries: [...parts.flatMap(({ entries }) => entries), pinEntry(name, identifiers, value)],
      spell: call((argus) => identifiers.map((identifier) => `${argus}.${identifier}`)),
    };
  }
}
