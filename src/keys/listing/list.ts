import { loadGoParser } from '../../go/parser.ts';
import { compare, groupBy, unique, uniqueBy } from '../../text/collections.ts';
import { faultsOfRegistries, homesIn } from '../homes.ts';
import { sightingsInGo, sightingsOfNames } from './in-go.ts';
import { type ListingError, sightingsInScripts } from './in-scripts.ts';
import { type KeySite, type KeySource, SCRIPTS, type Sighting, type Subject } from './sighting.ts';

export interface ListedKey {
  /** `domain:resource`, a constant's name, or a run-time expression. Null for a bare number. */
  readonly name: string | null;
  readonly source: KeySource;
  /** 1 for a 64-bit key, and 2 for two of 32 bits. */
  readonly parts: number;
  /** In decimal. Null if it is only known at run time. */
  readonly values: readonly string[] | null;
  /** How `pg_locks` shows it. Null too for a number that PostgreSQL rejects. */
  readonly pgLocks: { readonly classid: number; readonly objid: number; readonly objsubid: 1 | 2 } | null;
  /** The SQL that computes it, if that is the same on every run, as `hashtext('x')` is. */
  readonly sql: string | null;
  readonly sites: readonly KeySite[];
  /** Whether some site takes it as a session lock on a pool, where it can leak. */
  readonly onPool: boolean;
  /** How many other keys have the same value. */
  readonly collisions: number;
  /** The first ten of them: by name, or by the place of their first site. */
  readonly collidesWith: readonly string[];
}

/** Naming all of n keys beside each of them would make a listing of n² names. */
const RIVALS_NAMED = 10;

function pgLocksOf(values: readonly bigint[]): ListedKey['pgLocks'] {
  const [first = 0n, second] = values;
  const bits = second === undefined ? 64 : 32;
  if (values.length > 2 || values.some((value) => BigInt.asIntN(bits, value) !== value)) return null;
  const oid = (value: bigint): number => Number(BigInt.asUintN(32, value));
  return second === undefined
    ? { classid: oid(first >> 32n), objid: oid(first), objsubid: 1 }
    : { classid: oid(first), objid: oid(second), objsubid: 2 };
}

/** What a key is called among others. */
export function titleOf({ name, sites: [site] }: Pick<ListedKey, 'name' | 'sites'>): string {
  return name ?? `${site?.file}:${site?.line}`;
}

/** Sorts the sightings of one value into locks. A comment in SQL that names a key says that the number there is that key. */
function locksOf(sightings: readonly Sighting[]): Sighting[][] {
  const comments = unique(sightings.map(({ comment }) => comment)).join('\n');
  const named = sightings.find(({ name }) => name !== undefined && comments.includes(name));
  return [...groupBy(sightings, ({ owner }) => (owner === SCRIPTS ? (named?.owner ?? owner) : owner)).values()];
}

function describe(lock: readonly Sighting[]): ListedKey {
  const { name, source, parts, values, sql } = lock[0] as Sighting;
  const pgLocks = values ? pgLocksOf(values) : null;
  return {
    name: name ?? null,
    source,
    parts,
    values: values?.map(String) ?? null,
    pgLocks,
    sql: values ? pgLocks && values.join(', ') : (sql ?? null),
    sites: uniqueBy(
      lock.flatMap(({ site }) => site ?? []),
      (site) => JSON.stringify(site),
    ),
    onPool: lock.some(({ isOnPool }) => isOnPool),
    collisions: 0,
    collidesWith: [],
  };
}

function keysOfOneValue(sightings: readonly Sighting[]): ListedKey[] {
  const keys = locksOf(sightings)
    .filter((lock) => !lock.every(({ isMerged }) => isMerged))
    .map(describe);
  const first = keys.slice(0, RIVALS_NAMED + 1);
  return keys.map((key) => ({
    ...key,
    collisions: keys.length - 1,
    collidesWith: unique(
      first
        .filter((other) => other !== key)
        .slice(0, RIVALS_NAMED)
        .map(titleOf),
    ),
  }));
}

function inOrder(a: ListedKey, b: ListedKey): number {
  return (
    (a.values?.length ?? 3) - (b.values?.length ?? 3) ||
    (a.values ?? []).map((value, i) => Number(BigInt(value) - BigInt(b.values?.[i] ?? 0))).find(Boolean) ||
    compare(a.name ?? '', b.name ?? '')
  );
}

/** Every key under the named paths. `errors` are those of registries and `.sql` files; Go's are among the analysis's failures. */
export async function listKeys(subject: Subject): Promise<{ keys: ListedKey[]; errors: ListingError[] }> {
  const { program } = subject.analysis;
  await loadGoParser();
  const scripts = await sightingsInScripts(subject);
  const sightings = [
    ...sightingsInGo(subject),
    ...homesIn(program).flatMap((home) => sightingsOfNames(subject, home)),
    ...scripts.sightings,
  ];
  const byValue = groupBy(sightings, ({ values, owner }) => (values ? `${values}` : ` ${owner}`));
  const faults = faultsOfRegistries(program).map(({ path, place, reason }) => ({
    file: subject.show(path),
    ...place?.file.lines.position(place.offset),
    message: `not analysed: ${reason}`,
  }));
  return { keys: [...byValue.values()].flatMap(keysOfOneValue).sort(inOrder), errors: [...faults, ...scripts.errors] };
}
