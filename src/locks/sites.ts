import { isUtf8 } from 'node:buffer';
import type { GoFile } from '../go/file.ts';
import { STRING_TYPES, stringValue } from '../go/literals.ts';
import type { Node } from '../go/node.ts';
import { ParseFailure } from '../go/parser.ts';
import { type Key, keyOf } from '../keys/key.ts';
import { helperNames } from '../project/config.ts';
import { embeddedLocks } from '../project/sifter.ts';
import type { Program } from '../resolve/program.ts';
import { TooLarge } from '../resolve/strings.ts';
import { LOCK_MENTION, type LockFunction, lockFunction } from '../sql/functions.ts';
import { groupBy } from '../text/collections.ts';
import { UserError } from '../text/errors.ts';
import { LIMITS } from '../text/limits.ts';
import { atCallers } from './generated.ts';
import { type Query, queriesBuiltFrom, queriesSending, usesOfLiteral } from './queries.ts';

/** One call of a lock function by one Go call. Facts only: the checks give the verdict. */
export interface LockSite {
  readonly call: Node;
  readonly query: Query;
  readonly fn: LockFunction;
  /** The offset of the function's name in the SQL. */
  readonly at: number;
  readonly keys: readonly Key[];
}

/** Code that speaks of a lock and cannot be analysed. */
export interface Failure {
  readonly path: string;
  readonly place?: { readonly file: GoFile; readonly offset: number };
  readonly reason: string;
}

export interface Collected {
  readonly files: readonly GoFile[];
  readonly sites: readonly LockSite[];
  readonly failures: readonly Failure[];
}

function unreadable({ scan }: Program, path: string): string | undefined {
  let bytes: Buffer;
  try {
    bytes = scan.workspace.bytes(path);
    embeddedLocks(scan.workspace, path);
  } catch (error) {
    if (error instanceof UserError) return error.message;
    throw error;
  }
  if (bytes.length > LIMITS.fileBytes) return `the file is larger than the limit of ${LIMITS.fileBytes / 2 ** 20} MiB`;
  return isUtf8(bytes) && !bytes.includes(0) ? undefined : 'the file is not UTF-8 text, as Go source must be';
}

/** Where code, as opposed to a comment, speaks of a lock function or names a helper. */
function lockOffsets(program: Program, file: GoFile): number[] {
  const helpers = helperNames(program.scan.configs, file.dir).map((name) =>
    name.replace(/[^\w\u0080-\uffff]/g, '\\$&'),
  );
  const patterns = [LOCK_MENTION, new RegExp(`\\b(?:${helpers.join('|')})\\b`, 'g')];
  const offsets = patterns.flatMap((pattern) => [...file.text.matchAll(pattern)].map(({ index }) => index));
  return offsets.filter((start) => file.commentsIn({ start, end: start + 1 }).length === 0);
}

/** The string literals of a file that may hold a lock call, and the declarations that cannot be read. */
function literalsIn(program: Program, file: GoFile, fail: (offset: number, reason: string) => void): Node[] {
  const offsets = lockOffsets(program, file);
  if (file.packageName === undefined) {
    const cause = /\r(?!\n)/.test(file.text)
      ? 'Go does not take a lone carriage return as the end of a line'
      : 'it has no package clause';
    fail(0, `the Go code does not parse: ${cause}`);
    return [];
  }
  const heads = offsets.length > 0 ? file.declarations.filter(({ keyword }, i) => i === 0 || keyword === 'import') : [];
  const mentioning = groupBy(offsets, (offset) => file.declarationAt(offset));
  return [...heads, ...mentioning.keys()].flatMap((declaration) => {
    if (!declaration) return [];
    if ((mentioning.get(declaration)?.length ?? 0) > LIMITS.locksPerDeclaration && declaration.keyword === 'func') {
      fail(declaration.start, `the function mentions more than the limit of ${LIMITS.locksPerDeclaration} locks`);
      return [];
    }
    const { parsed } = declaration;
    if (!(parsed instanceof ParseFailure))
      return parsed.find(...STRING_TYPES).filter((node) => /advisory_/i.test(stringValue(node)));
    fail(parsed.offset, parsed.reason);
    return [];
  });
}

export function collectSites(program: Program): Collected {
  const files: GoFile[] = [];
  const failures: Failure[] = program.scan.unlisted.map(({ path, reason }) => ({ path, reason }));
  const sites: LockSite[] = [];
  const sent = new Set<Node>();
  for (const path of program.scan.withLocks) {
    const reason = unreadable(program, path);
    if (reason) failures.push({ path, reason });
    else if (!program.file(path).isSupport) files.push(program.file(path));
  }
  for (const file of files) {
    const fail = (offset: number, reason: string): void =>
      void failures.push({ path: file.path, place: { file, offset }, reason });
    for (const literal of literalsIn(program, file, fail)) {
      try {
        const uses = usesOfLiteral(program, literal).filter((sql) => !sent.has(sql));
        for (const sql of uses) sent.add(sql);
        const built = lockFunction(stringValue(literal).toLowerCase()) ? queriesBuiltFrom(program, literal) : [];
        const queries = [...uses.flatMap((sql) => queriesSending(program, sql)), ...built];
        for (const query of queries.flatMap((found) => atCallers(program, found))) {
          for (const { fn, at, keys } of query.statement.calls) {
            sites.push({ call: query.call, query, fn, at, keys: keys.map((key) => keyOf(program, query, key)) });
          }
        }
      } catch (error) {
        if (!(error instanceof TooLarge)) throw error;
        fail(
          literal.start,
          `the SQL expands past the limit of ${LIMITS.sqlChars} characters or ${LIMITS.foldSteps} parts`,
        );
      }
    }
  }
  return { files, sites, failures };
}
