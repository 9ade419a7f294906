import { basename } from 'node:path';
import type { GoFile } from '../go/file.ts';
import { STRING_TYPES } from '../go/literals.ts';
import type { Node } from '../go/node.ts';
import { calledName, callTaking } from '../go/syntax.ts';
import { LOCK_MENTION } from '../sql/functions.ts';
import { groupBy } from '../text/collections.ts';
import type { Analysis } from './analyse.ts';
import { usesOfLiteral } from './queries.ts';
import type { LockSite } from './sites.ts';

export type MentionStatus = 'finding' | 'fine' | 'ignored' | 'not-a-query' | 'not-analysed';

/** A place where the source names a lock function, and what became of it. */
export interface Mention {
  readonly file: GoFile;
  readonly offset: number;
  readonly name: string;
  readonly status: MentionStatus;
  readonly reason: string;
}

type Account = Pick<Mention, 'status' | 'reason'>;

function accountOfSites(
  { verdicts, ignored }: Analysis,
  sites: readonly LockSite[],
  faulted: ReadonlySet<Node>,
): Account {
  const live = sites.filter((site) => !ignored.has(site));
  if (!live[0]) return { status: 'ignored', reason: 'an ignore comment covers it' };
  const reported = live.map((site) => verdicts.get(site)?.lock ?? site).find(({ call }) => faulted.has(call));
  if (reported)
    return {
      status: 'finding',
      reason: `see the finding at ${basename(reported.call.file.path)}:${reported.call.line}`,
    };
  return { status: 'fine', reason: verdicts.get(live[0])?.why ?? '' };
}

function accountOfText({ program }: Analysis, file: GoFile, offset: number, name: string): Account {
  if (file.commentsIn({ start: offset, end: offset + 1 }).length > 0)
    return { status: 'not-a-query', reason: 'it is in a comment' };
  const root = file.declarationAt(offset)?.root;
  if (!root) return { status: 'not-analysed', reason: 'the code around it could not be parsed' };
  const literal = root.find(...STRING_TYPES).find(({ start, end }) => start <= offset && offset < end);
  if (!literal) return { status: 'not-a-query', reason: 'it is part of a Go name' };
  const uses = usesOfLiteral(program, literal);
  const isMessage = (call: Node | undefined): boolean =>
    call !== undefined &&
    /^(?:Errorf?|New|Wrapf?|Print|Fprint|Fatal|Panic|panic|Log|Debug|Info|Warn|Msg|Contains)/.test(calledName(call));
  const rest = file.text.slice(offset + name.length, literal.end - 1);
  const readsAsProse = !/^\s*(?:\(|%|$)/.test(rest);
  if (readsAsProse || (uses.length > 0 && uses.map(callTaking).every(isMessage)))
    return { status: 'not-a-query', reason: 'the string is not sent as SQL that calls it' };
  const reason =
    uses.length === 0 ? 'no use of the string can be seen' : 'the SQL is put together in a way that cannot be followed';
  return { status: 'not-analysed', reason };
}

export function mentionsIn(analysis: Analysis, files: readonly GoFile[]): Mention[] {
  const faulted = new Set(analysis.findings.map(({ at }) => at));
  const written = groupBy(analysis.sites, ({ query, at }) => {
    const source = query.text.sourceOf({ start: at, end: at + 1 });
    return source && `${source.literal.file.path} ${source.start}`;
  });
  return files.flatMap((file) =>
    [...file.text.matchAll(LOCK_MENTION)].map(({ 0: name, index: offset }) => {
      const sites = written.get(`${file.path} ${offset}`);
      return {
        file,
        offset,
        name,
        ...(sites ? accountOfSites(analysis, sites, faulted) : accountOfText(analysis, file, offset, name)),
      };
    }),
  );
}
