import { basename } from 'node:path';
import { GoFile } from '../go/file.ts';
import type { Node } from '../go/node.ts';
import { embeddedLocks } from '../project/sifter.ts';
import { compare, floorIndex, groupBy } from '../text/collections.ts';
import { UserError } from '../text/errors.ts';
import type { Analysis } from './analyse.ts';
import { isIgnoredAt } from './ignore.ts';
import { type LockSite, placeOfMention, readingOf, unsettled } from './sites.ts';
import { MENTION, type TracedMention } from './trace.ts';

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

const IGNORED: Account = { status: 'ignored', reason: 'an ignore comment covers it' };

function accountOfSites(
  { verdicts, ignored }: Analysis,
  sites: readonly LockSite[],
  faulted: ReadonlySet<Node>,
): Account {
  const live = sites.filter((site) => !ignored.has(site));
  if (!live[0]) return IGNORED;
  const reported = live.map((site) => verdicts.get(site)?.lock ?? site).find(({ call }) => faulted.has(call));
  if (reported)
    return {
      status: 'finding',
      reason: `see the finding at ${basename(reported.call.file.path)}:${reported.call.line}`,
    };
  return { status: 'fine', reason: verdicts.get(live[0])?.why ?? '' };
}

/** For a mention that is in no string that could be read. */
function accountOfCode(file: GoFile, offset: number, isUnread: boolean): Account {
  if (file.commentsIn({ start: offset, end: offset + 1 }).length > 0)
    return { status: 'not-a-query', reason: 'it is in a comment' };
  if (!isUnread) return { status: 'not-a-query', reason: 'it is part of a Go name' };
  return isIgnoredAt(file, offset) ? IGNORED : { status: 'not-analysed', reason: 'the code around it cannot be read' };
}

/** Go builds a file that git ignores, so its mentions are listed, though they are not checked. */
function mentionsIgnoredByGit({ program: { scan } }: Analysis): Mention[] {
  return scan.ignoredByGit.filter(scan.isReported).flatMap((path) => {
    try {
      const file = new GoFile(path, scan.workspace.read(path));
      const embeds = embeddedLocks(scan.workspace, path).length > 0 ? file.text.matchAll(/go:embed/g) : [];
      return [...file.text.matchAll(MENTION), ...embeds].map(
        ({ 0: name, index: offset }): Mention => ({
          file,
          offset,
          name,
          status: 'ignored',
          reason: 'git ignores the file',
        }),
      );
    } catch (error) {
      // What git ignores need not be readable.
      if (error instanceof UserError) return [];
      throw error;
    }
  });
}

export function mentionsIn(analysis: Analysis, files: readonly GoFile[]): Mention[] {
  const faulted = new Set(analysis.findings.map(({ at }) => at));
  const sitesByText = groupBy(analysis.sites, ({ query }) => query.text);
  const accountOf = (source: Node, mention: TracedMention): Account => {
    const [unknown] = unsettled(source, mention);
    if (unknown) return { status: 'not-analysed', reason: unknown.why };
    const sites = mention.outcomes.flatMap((outcome) =>
      outcome.is === 'sent' ? (sitesByText.get(outcome.query.text) ?? []).filter(({ at }) => at === outcome.at) : [],
    );
    if (sites.length > 0) return accountOfSites(analysis, sites, faulted);
    const [first] = mention.outcomes;
    const isHarmless = first?.is === 'harmless' && mention.outcomes.every(({ is }) => is === 'harmless');
    return isHarmless ? { status: 'not-a-query', reason: first.why } : IGNORED;
  };

  const mentions = files.flatMap((file) => {
    const { traces, unread } = readingOf(analysis.program, file);
    const traced = traces.flatMap(({ source, mentions }) =>
      mentions.map((mention): Mention => {
        const { offset, where } = placeOfMention(source, mention);
        const { status, reason } = accountOf(source.node, mention);
        return { file, offset, name: mention.name, status, reason: where + reason };
      }),
    );
    const isTraced = (offset: number): boolean => {
      const last = traces[floorIndex(traces, offset, ({ source }) => source.node.start)]?.source;
      return last !== undefined && !last.embedded && offset < last.node.end;
    };
    const isUnread = (offset: number): boolean => unread.some(({ start, end }) => start <= offset && offset < end);
    const others = [...file.text.matchAll(MENTION)]
      .filter(({ index }) => !isTraced(index))
      .map(({ 0: name, index: offset }) => ({ file, offset, name, ...accountOfCode(file, offset, isUnread(offset)) }));
    return [...traced, ...others];
  });
  return [...mentions, ...mentionsIgnoredByGit(analysis)].sort(
    (a, b) => compare(a.file.path, b.file.path) || a.offset - b.offset,
  );
}
