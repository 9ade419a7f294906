import { isUtf8 } from 'node:buffer';
import { basename, relative, sep } from 'node:path';
import type { GoFile } from '../go/file.ts';
import { offsetInString, STRING_TYPES, stringValue } from '../go/literals.ts';
import type { Node } from '../go/node.ts';
import { ParseFailure } from '../go/parser.ts';
import { type Key, keyOf } from '../keys/key.ts';
import { helperNames } from '../project/config.ts';
import { embeddedLocks } from '../project/sifter.ts';
import { embeddedBy } from '../resolve/embedded.ts';
import { type Program, remembered } from '../resolve/program.ts';
import { type Piece, speaksOfLock } from '../resolve/text.ts';
import type { LockFunction } from '../sql/functions.ts';
import { floorIndex, groupBy, unique } from '../text/collections.ts';
import type { Range } from '../text/edits.ts';
import { UserError } from '../text/errors.ts';
import { LIMITS } from '../text/limits.ts';
import { Lines } from '../text/lines.ts';
import { atCallers } from './generated.ts';
import { isIgnored, isIgnoredAt } from './ignore.ts';
import type { Query } from './queries.ts';
import { MENTION, type Outcome, type Trace, type TracedMention, trace } from './trace.ts';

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
  const patterns = [MENTION, new RegExp(`\\b(?:${helpers.join('|')})\\b`, 'g')];
  const offsets = patterns.flatMap((pattern) => [...file.text.matchAll(pattern)].map(({ index }) => index));
  return offsets.filter((start) => file.commentsIn({ start, end: start + 1 }).length === 0);
}

/** The offsets of the declarations that the `go:embed` lines of a file belong to. */
function embedOffsets(file: GoFile): number[] {
  const { declarations } = file;
  return (file.text.includes('//go:embed') ? file.comments : [])
    .filter(({ start }) => file.text.startsWith('//go:embed', start))
    .flatMap(({ start }) => declarations[floorIndex(declarations, start, ({ end }) => end) + 1]?.start ?? []);
}

/** Code that speaks of a lock and has no syntax tree to go by. */
interface Unread extends Range {
  readonly offset: number;
  readonly reason: string;
  readonly isIgnored: boolean;
}

interface Reading {
  /** In the order of the source. */
  readonly traces: readonly Trace[];
  readonly unread: readonly Unread[];
}

function sourcesIn(program: Program, root: Node): Piece[] {
  const literals = root.find(...STRING_TYPES).map((node) => ({ text: stringValue(node), node, skip: 0 }));
  const variables = root.is('var_declaration') ? root.children.flatMap((spec) => spec.all('name')) : [];
  return [...literals, ...variables.flatMap((name) => embeddedBy(program, name))].filter(speaksOfLock);
}

/** Follows each string of a file that speaks of a lock. */
export const readingOf = remembered<Reading, GoFile>({ traces: [], unread: [] }, (program, file) => {
  const whole = { start: 0, end: file.text.length, isIgnored: false };
  if (file.packageName === undefined) {
    const cause = /\r(?!\n)/.test(file.text)
      ? 'Go does not take a lone carriage return as the end of a line'
      : 'it has no package clause';
    return { traces: [], unread: [{ ...whole, offset: 0, reason: `the Go code does not parse: ${cause}` }] };
  }
  const offsets = [...lockOffsets(program, file), ...embedOffsets(file)];
  const heads = offsets.length > 0 ? file.declarations.filter(({ keyword }, i) => i === 0 || keyword === 'import') : [];
  const mentioning = groupBy(offsets, (offset) => file.declarationAt(offset));
  const unread: Unread[] = [];
  const sources = unique([...heads, ...mentioning.keys()]).flatMap((declaration) => {
    if (!declaration) return [];
    const { start, end, keyword } = declaration;
    const own = mentioning.get(declaration) ?? [];
    const parsed =
      own.length > LIMITS.locksPerDeclaration && keyword === 'func'
        ? new ParseFailure(start, `the function mentions more than the limit of ${LIMITS.locksPerDeclaration} locks`)
        : declaration.parsed;
    if (!(parsed instanceof ParseFailure)) return sourcesIn(program, parsed);
    const isIgnored = own.length > 0 && own.every((offset) => isIgnoredAt(file, offset));
    unread.push({ start, end, offset: parsed.offset, reason: parsed.reason, isIgnored });
    return [];
  });
  sources.sort((a, b) => a.node.start - b.node.start);
  return { traces: sources.map((source) => trace(program, source)), unread };
});

/** The place in the Go file that stands for a mention. `where` leads a message with its place in an embedded file. */
export function placeOfMention(
  { node, text, embedded }: Piece,
  { index }: TracedMention,
): { offset: number; where: string } {
  if (!embedded) return { offset: offsetInString(node, index), where: '' };
  const name = relative(node.file.dir, embedded.path).replaceAll(sep, '/');
  return { offset: node.start, where: `${name}:${new Lines(text).lineAt(index)}: ` };
}

/** The unknown outcomes of a mention that no ignore comment settles, at the string or where it is used. */
export function unsettled(source: Node, { outcomes }: TracedMention): Extract<Outcome, { is: 'unknown' }>[] {
  const unknown = outcomes.filter((outcome) => outcome.is === 'unknown');
  return unknown.length === 0 || isIgnored(source) ? [] : unknown.filter(({ use }) => !(use && isIgnored(use)));
}

function failuresIn(file: GoFile, { traces, unread }: Reading): Failure[] {
  const unfollowed = traces.flatMap(({ source, mentions }) =>
    mentions.flatMap((mention) => {
      const [first] = unsettled(source.node, mention);
      if (!first) return [];
      const { offset, where } = placeOfMention(source, mention);
      const use = first.use ? ` (${basename(first.use.file.path)}:${first.use.line})` : '';
      const advice = 'Pass the SQL to its query plainly, or if it is fine, add "// argus:ignore ARGUS-A09 <reason>"';
      return [{ offset, reason: `${where}${mention.name}: ${first.why}${use}. ${advice}` }];
    }),
  );
  return [...unread.filter((each) => !each.isIgnored), ...unfollowed].map(({ offset, reason }) => ({
    path: file.path,
    place: { file, offset },
    reason,
  }));
}

export function collectSites(program: Program): Collected {
  const files: GoFile[] = [];
  const failures: Failure[] = [...program.scan.unlisted];
  for (const path of program.scan.withLocks) {
    const reason = unreadable(program, path);
    if (reason) failures.push({ path, reason });
    else if (!program.file(path).isSupport) files.push(program.file(path));
  }
  failures.push(...files.flatMap((file) => failuresIn(file, readingOf(program, file))));
  const queries = unique(files.flatMap((file) => readingOf(program, file).traces.flatMap(({ queries }) => queries)));
  const sites = queries
    .flatMap((found) => atCallers(program, found))
    .flatMap((query) =>
      query.statement.calls.map(({ fn, at, keys }) => ({
        call: query.call,
        query,
        fn,
        at,
        keys: keys.map((key) => keyOf(program, query, key)),
      })),
    );
  return { files, sites, failures };
}
