import type { Analysis } from '../../locks/analyse.ts';
import { homeFor } from '../../rewrite/symbols.ts';
import type { Home } from '../../support/support.ts';
import { cached } from '../../text/collections.ts';
import { homesIn } from '../homes.ts';
import { namesInUse } from '../named.ts';
import { Namer, type Part, type Spelling } from '../namer.ts';
import { suggestedName } from '../names.ts';
import { type KeyName, spellName } from '../registry.ts';
import { isFromRegistry, type KeyUse } from '../uses.ts';

function partOf({ keys }: KeyUse, index: number): Part {
  return keys.length === 1 ? 'Key' : index === 0 ? 'Class' : 'Object';
}

/** One value in one package is one key. */
function slotOf(use: KeyUse, index: number): string {
  return `${use.at.file.dir} ${partOf(use, index)} ${use.keys[index]?.value}`;
}

/** The names that this run gives to magic numbers. */
export class KeyBook {
  private readonly namers = new Map<Home, Namer>();
  private readonly spellings = new Map<string, Spelling>();
  private readonly inUse = new Map<string, { use: KeyUse; index: number }>();
  private taken: Map<string, bigint | undefined> | undefined;

  constructor(private readonly analysis: Analysis) {
    for (const use of analysis.keyUses) {
      for (const [index, key] of use.keys.entries()) {
        if (key.registered || (use.keys.length > 1 && isFromRegistry(analysis.program, key)))
          this.inUse.set(slotOf(use, index), { use, index });
      }
    }
  }

  /** The names that any module pins or uses, with their values. A new pin under one of them would change its key. */
  private get names(): Map<string, bigint | undefined> {
    const { program } = this.analysis;
    this.taken ??= new Map(homesIn(program).flatMap((home) => [...namesInUse(program, home)]));
    return this.taken;
  }

  namer(home: Home): Namer {
    return cached(this.namers, home, () => new Namer(this.analysis.program, home));
  }

  private assign(use: KeyUse, index: number, name: KeyName): Spelling {
    const value = use.keys[index]?.value as bigint;
    if (use.keys.length === 1) this.names.set(spellName(name), value);
    return this.namer(homeFor(this.analysis.program, use.at)).spelling(name, partOf(use, index), value);
  }

  /** The registry key for a literal: the one that its package has for the value, or a new one. */
  spelling(use: KeyUse, index: number): Spelling {
    return cached(this.spellings, slotOf(use, index), () => {
      const earlier = this.inUse.get(slotOf(use, index));
      const { registered, declared } = earlier?.use.keys[earlier.index] ?? {};
      const suggested = suggestedName(this.analysis.program, use.at);
      if (registered) return this.assign(use, index, registered);
      if (declared) return { name: suggested, entries: [], spell: (argus) => `${argus}.${declared.text}` };
      // The same name in another package or module would say that the two are one lock.
      const namer = this.namer(homeFor(this.analysis.program, use.at));
      return this.assign(
        use,
        index,
        use.keys.length > 1 ? suggested : namer.unused(suggested, (name) => this.names.has(spellName(name))),
      );
    });
  }

  /** Names a use's literals, or says why it cannot. */
  rename(use: KeyUse, name: KeyName): string | undefined {
    const taken = this.namer(homeFor(this.analysis.program, use.at)).pinned(name) ?? this.names.get(spellName(name));
    if (use.keys.length === 1 && taken !== undefined && taken !== use.keys[0]?.value)
      return `${spellName(name)} is already the key ${taken}`;
    for (const [index, { literal }] of use.keys.entries()) {
      if (literal) this.spellings.set(slotOf(use, index), this.assign(use, index, name));
    }
    return undefined;
  }
}
