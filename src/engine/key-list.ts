import { identityOf } from '../keys/key.ts';
import { registryIn, spellName } from '../keys/registry.ts';
import { type KeyUse, labelOf, ownerOf, valuesOf } from '../keys/uses.ts';
import type { Analysis } from '../locks/analyse.ts';
import { pathsIn } from '../project/discover.ts';
import { ignoredByGit } from '../project/git.ts';
import { loadSqlParser } from '../sql/parser.ts';
import { locksInScript } from '../sql/routines.ts';
import { homeOf } from '../support/support.ts';
import { compare, groupBy, isDefined, unique, uniqueBy } from '../text/collections.ts';
import { Lines } from '../text/lines.ts';
import { placeOf } from './describe.ts';
import type { Place } from './report.ts';
import type { Session } from './session.ts';

export type KeySource = 'registry' | 'constant' | 'literal' | 'run-time';

export interface KeySite extends Place {
  readonly function: string;
}

export interface ListedKey {
  /** `domain:resource`, a constant's name, or a run-time expression. Null for a bare number. */
  readonly name: string | null;
  readonly source: KeySource;
  /** In decimal: one 64-bit value or two of 32 bits. Null if it is only known at run time. */
  readonly values: readonly string[] | null;
  /** How `pg_locks` shows it. */
  readonly pgLocks: { readonly classid: number; readonly objid: number; readonly objsubid: 1 | 2 } | null;
  /** The SQL that computes it, if that is the same on every run, as `hashtext('x')` is. */
  readonly sql: string | null;
  readonly sites: readonly KeySite[];
  /** The other keys with the same value: by name, or by the place of their first site. */
  readonly collidesWith: readonly string[];
}

interface Sighting {
  readonly owner: string;
  readonly name: string | undefined;
  readonly source: KeySource;
  readonly values: readonly bigint[] | undefined;
  readonly sql?: string;
  readonly site?: KeySite;
}

const HASHED_TEXT = /^hashtext(?:extended)?\('(?:[^'\\]|'')*'(?:,\d+)?\)$/;

function inGo(session: Session, use: KeyUse): Sighting {
  const { at, keys, site } = use;
  const values = valuesOf(use);
  const isRegistered = keys.some(({ registered }) => registered);
  const sql = keys.every((key) => key.value !== undefined || (key.isConstant && HASHED_TEXT.test(key.identity)))
    ? identityOf(keys)
    : undefined;
  return {
    owner: values ? ownerOf(session.analysis.program, use) : `${sql ? '' : at.file.dir} ${identityOf(keys)}`,
    name: values ? labelOf(use) : keys.map((key) => labelOf({ ...use, keys: [key] }) ?? key.identity).join(', '),
    source: !values ? 'run-time' : isRegistered ? 'registry' : labelOf(use) ? 'constant' : 'literal',
    values,
    sql,
    site: { ...placeOf(session, at.file, at.start), function: site.fn.name },
  };
}

async function inSqlFiles(session: Session): Promise<Sighting[]> {
  const { scan } = session.analysis.program;
  const candidates = pathsIn(scan.folders, (name) => /\.sql$/i.test(name)).filter(
    (path) => scan.isReported(path) && /_advisory_/i.test(scan.workspace.read(path)),
  );
  if (candidates.length === 0) return [];
  await loadSqlParser();
  const ignored = ignoredByGit(candidates);
  return candidates
    .filter((path) => !ignored.has(path))
    .flatMap((path) => {
      const text = scan.workspace.read(path);
      const lines = new Lines(text);
      return locksInScript(text)
        .calls.filter(({ fn }) => fn.action === 'lock')
        .map(({ fn, at, keys }): Sighting => {
          const values = keys.flatMap(({ literal }) => literal?.value ?? []);
          const spelled = keys.map(({ words }) => words.map((word) => word.text).join(''));
          const site = { file: session.show(path), ...lines.position(at), function: fn.name };
          if (values.length === keys.length) return { owner: path, name: undefined, source: 'literal', values, site };
          const sql = spelled.every((part, i) => keys[i]?.literal || HASHED_TEXT.test(part))
            ? spelled.join(', ')
            : undefined;
          return {
            owner: `${sql ? '' : path} ${spelled.join(', ')}`,
            name: spelled.join(', '),
            source: 'run-time',
            values: undefined,
            sql,
            site,
          };
        });
    });
}

/** Pins count even where no lock call can be traced to them. */
function inRegistries({ program }: Analysis): Sighting[] {
  const homes = program.scan.scanned.map((module) => homeOf(program, module.root)).filter(isDefined);
  const pins = homes.flatMap(({ dir }) => [...(registryIn(program, dir)?.pins.values() ?? [])]);
  return pins.map((pin) => ({ owner: spellName(pin), name: spellName(pin), source: 'registry', values: [pin.value] }));
}

function pgLocksOf([first = 0n, second]: readonly bigint[]): NonNullable<ListedKey['pgLocks']> {
  const oid = (value: bigint): number => Number(BigInt.asUintN(32, value));
  return second === undefined
    ? { classid: oid(first >> 32n), objid: oid(first), objsubid: 1 }
    : { classid: oid(first), objid: oid(second), objsubid: 2 };
}

export async function listKeys(session: Session): Promise<ListedKey[]> {
  const { analysis } = session;
  const locks = analysis.keyUses.filter(
    ({ site, at }) => site.fn.action === 'lock' && analysis.program.scan.isReported(at.file.path),
  );
  // sqlc's queries stand in a .sql file and again in its output: that is one lock, not two.
  const isCopy = ({ site, keys }: KeyUse): boolean =>
    site.query.sql.file.generated && keys.every(({ literal }) => literal && !literal.inGo);
  const scripts = await inSqlFiles(session);
  const sightings = locks.map((use) => {
    const sighting = inGo(session, use);
    const source = isCopy(use) ? scripts.find(({ values }) => `${values}` === `${sighting.values}`) : undefined;
    return source ? { ...sighting, owner: source.owner } : sighting;
  });

  const keys = [
    ...groupBy(
      [...sightings, ...scripts, ...inRegistries(analysis)],
      ({ owner, values }) => `${owner} ${values}`,
    ).values(),
  ].map((same) => {
    const { name, source, values, sql } = same[0] as Sighting;
    const sites = uniqueBy(
      same.flatMap(({ site }) => site ?? []),
      (site) => JSON.stringify(site),
    );
    return {
      name: name ?? null,
      source,
      values: values?.map(String) ?? null,
      pgLocks: values ? pgLocksOf(values) : null,
      sql: sql ?? values?.join(', ') ?? null,
      sites,
    };
  });
  const byValue = groupBy(
    keys.filter(({ values }) => values),
    ({ values }) => `${values}`,
  );
  const numeric = (a: ListedKey, b: ListedKey): number =>
    (a.values?.length ?? 3) - (b.values?.length ?? 3) ||
    (a.values ?? []).map((value, i) => Number(BigInt(value) - BigInt(b.values?.[i] ?? 0))).find(Boolean) ||
    0;
  return keys
    .map((key): ListedKey => {
      const rivals = (byValue.get(`${key.values}`) ?? []).filter((other) => other !== key);
      return {
        ...key,
        collidesWith: unique(rivals.map(({ name, sites }) => name ?? `${sites[0]?.file}:${sites[0]?.line}`)),
      };
    })
    .sort((a, b) => numeric(a, b) || compare(a.name ?? '', b.name ?? ''));
}
