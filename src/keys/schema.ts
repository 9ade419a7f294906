import { statSync } from 'node:fs';
import { STRING_TYPES, stringValue } from '../go/literals.ts';
import type { Node } from '../go/node.ts';
import { isGoSource, pathsIn, walk } from '../project/discover.ts';
import { ignoredByGit } from '../project/git.ts';
import type { Module } from '../project/modules.ts';
import { reading } from '../project/workspace.ts';
import { type Program, remembered } from '../resolve/program.ts';
import { stringCarrying, TooLarge, textsOf } from '../resolve/strings.ts';
import type { SqlEffects } from '../sql/effects.ts';
import type { LockFunction } from '../sql/functions.ts';
import { type Link, linksInScript, locksInScript } from '../sql/routines.ts';
import { decodeScript } from '../sql/script.ts';
import { cached, groupBy } from '../text/collections.ts';
import { Lines } from '../text/lines.ts';
import { type Key, keyFromSql } from './key.ts';

/** A lock that the database takes by itself, inside a function or a procedure. Names are without their schemas. */
export interface SchemaLock {
  readonly fn: LockFunction;
  /** A key that is not constant varies. */
  readonly keys: readonly Key[];
  /** The function or procedure that the call stands in. */
  readonly routine: string;
  /** That routine, and those that lead to it by calls and triggers. */
  readonly routines: ReadonlySet<string>;
  /** The tables whose triggers lead to it. */
  readonly tables: ReadonlySet<string>;
  readonly path: string;
  readonly line: number;
}

export interface Schema {
  readonly locks: readonly SchemaLock[];
  /** The statements that speak of a lock and cannot be read, so that there may be more locks. */
  readonly unread: readonly { readonly path: string; readonly line: number; readonly reason: string }[];
}

/** A `.sql` file, or a string in a Go file. */
interface Script {
  readonly text: string;
  placeOf(offset: number): Pick<SchemaLock, 'path' | 'line'>;
}

export function isScript(name: string): boolean {
  return /\.sql$/i.test(name);
}

/** Far below the longest string that Node can make. */
const MAX_SCRIPT_BYTES = 256 * 1024 * 1024;
export const TOO_LARGE = `the file is larger than the limit of ${MAX_SCRIPT_BYTES / 2 ** 20} MiB`;

/** A file's text, or undefined if it is too large. */
export function readScript({ scan: { workspace } }: Program, path: string): string | undefined {
  const isTooLarge = !workspace.overlay.has(path) && reading(path, () => statSync(path).size) > MAX_SCRIPT_BYTES;
  return isTooLarge ? undefined : decodeScript(workspace.bytes(path));
}

/** The scripts among files that create a routine or a trigger. One is read at a time, as a dump may be large. */
function* scriptsIn(program: Program, paths: readonly string[], unread: Schema['unread'][number][]): Generator<Script> {
  for (const path of paths) {
    const text = readScript(program, path);
    if (text === undefined) unread.push({ path, line: 1, reason: TOO_LARGE });
    if (text === undefined || !CREATES.test(text)) continue;
    if (isScript(path)) {
      const lines = new Lines(text);
      yield { text, placeOf: (offset) => ({ path, line: lines.lineAt(offset) }) };
      continue;
    }
    const declarations = program.file(path).declarations.filter((each) => CREATES.test(each.text));
    for (const { root, file, start } of declarations) {
      if (!root) unread.push({ path, line: file.lines.lineAt(start), reason: 'the Go code does not parse' });
      const literals = root?.find(...STRING_TYPES).filter((literal) => CREATES.test(stringValue(literal))) ?? [];
      for (const whole of new Set(literals.map((literal) => wholeString(program, literal)))) {
        try {
          for (const sql of textsOf(program, whole, false)) {
            const placeOf = (at: number): Pick<SchemaLock, 'path' | 'line'> => {
              const { literal = whole, start: offset = whole.start } = sql.sourceOf({ start: at, end: at + 1 }) ?? {};
              return { path: literal.file.path, line: literal.file.lines.lineAt(offset) };
            };
            yield { text: sql.value, placeOf };
          }
        } catch (error) {
          if (!(error instanceof TooLarge)) throw error;
          unread.push({ path, line: whole.line, reason: 'the SQL is too large to put together' });
        }
      }
    }
  }
}

/** The expression that a literal is joined or formatted into. */
function wholeString(program: Program, node: Node): Node {
  const carrier = stringCarrying(program, node);
  return carrier ? wholeString(program, carrier) : node;
}

const CREATES = /\bcreate\s+(?:or\s+replace\s+)?(?:constraint\s+)?(?:function|procedure|trigger)\b/i;

/** For each routine, the routines and the tables that lead to it. */
function causesAmong(links: readonly Link[]): (routine: string) => Pick<SchemaLock, 'routines' | 'tables'> {
  const edges = links.flatMap((link) => [
    ...link.calls.map((name) => ({ link, to: `routine ${name}` })),
    ...link.writes.map((name) => ({ link, to: `table ${name}` })),
  ]);
  const leadingTo = groupBy(edges, ({ to }) => to);
  return (routine) => {
    const found = { routine: new Set([routine]), table: new Set<string>() };
    const reached = new Set([`routine ${routine}`]);
    for (const target of reached) {
      for (const { link } of leadingTo.get(target) ?? []) {
        found[link.kind].add(link.name);
        reached.add(`${link.kind} ${link.name}`);
      }
    }
    return { routines: found.routine, tables: found.table };
  };
}

/** The locks in the routines that a module's `.sql` files and Go strings create. The parsers must be loaded. */
export const schemaOf = remembered<Schema, Module>({ locks: [], unread: [] }, (program, module) => {
  const folders = walk(program.scan.workspace, module.root, 'module');
  const paths = pathsIn(folders, isScript);
  const ignored = ignoredByGit(paths);
  const scripts = paths.filter((path) => !ignored.has(path));
  const sources = program.scan.withLocks.filter((path) => program.moduleOf(program.file(path)) === module);
  const locks: Omit<SchemaLock, 'routines' | 'tables'>[] = [];
  const unread: Schema['unread'][number][] = [];
  for (const { text, placeOf } of scriptsIn(program, [...scripts, ...sources], unread)) {
    const { calls, failures } = locksInScript(text);
    for (const { at, reason } of failures) unread.push({ ...placeOf(at), reason });
    for (const { fn, keys, at, routine } of calls) {
      if (routine !== undefined && fn.action === 'lock')
        locks.push({ fn, keys: keys.map(keyFromSql), routine, ...placeOf(at) });
    }
  }
  if (locks.length === 0) return { locks: [], unread };

  // A trigger may be created far from its function, in a file that does not speak of locks.
  const links: Link[][] = [];
  for (const { text } of scriptsIn(program, [...scripts, ...pathsIn(folders, isGoSource)], []))
    links.push(linksInScript(text));
  const causesOf = causesAmong(links.flat());
  const known = new Map<string, ReturnType<typeof causesOf>>();
  return {
    locks: locks.map((lock) => ({ ...lock, ...cached(known, lock.routine, () => causesOf(lock.routine)) })),
    unread,
  };
});

/** Whether SQL with these effects is seen to set off a lock. If they are not complete, it may do so unseen. */
export function setsOff({ calls, writes }: SqlEffects, { routines, tables }: SchemaLock): boolean {
  return calls.some((name) => routines.has(name)) || writes.some((name) => tables.has(name));
}
