import type { GoFile } from '../go/file.ts';
import { lineStart } from '../go/layout.ts';
import type { Node } from '../go/node.ts';
import { Obstacle } from '../go/obstacle.ts';
import { enclosingStatement } from '../go/syntax.ts';
import type { Finding } from '../locks/finding.ts';
import { directivesIn, REACH } from '../locks/ignore.ts';
import { floorIndex, groupBy } from '../text/collections.ts';
import { type Context, type Fix, refuse, type SourceEdit } from './fix.ts';
import { indentOf, insertAt } from './statements.ts';

/** A comment above each call. One that would also hide another finding is refused. */
export function ignoreFix(
  calls: readonly Node[],
  reason: string,
  { analysis }: Context,
  isInTheWay: (finding: Finding) => boolean,
): Fix {
  const text = reason.replace(/[\s\p{C}]+/gu, ' ').trim();
  const edits = calls.map((call) => {
    const statement = enclosingStatement(call);
    const anchor = statement && call.line - statement.line < REACH ? statement : call;
    const isCovered = ({ at }: Finding): boolean =>
      at.file === call.file && at.line >= anchor.line && (enclosingStatement(at) ?? at).line < anchor.line + REACH;
    const hidden = analysis.findings.find((finding) => isCovered(finding) && isInTheWay(finding));
    if (hidden)
      refuse(
        hidden.at,
        'an ignore comment here would also hide this finding',
        'Settle that finding first, or move the two calls further apart.',
      );
    const start = lineStart(call.file, anchor.start);
    if (
      call.declaration.root?.find('raw_string_literal').some((raw) => raw.start < start && start < raw.end) ||
      call.file.commentsIn({ start, end: start + 1 }).some((comment) => comment.start < start)
    ) {
      refuse(call, 'the line starts inside a string or comment', 'Put the call on a line of its own.');
    }
    return insertAt(call, start, `${indentOf(anchor)}// argus:ignore ARGUS-A09 ${text}\n`);
  });
  return { title: 'Add an ignore comment', edits, caveats: [], isComment: true };
}

/** Whether an ignore comment, for any rule, stands close enough above a line to reach it. */
export function isWithinReach(file: GoFile, line: number): boolean {
  const all = directivesIn(file);
  return line - (all[floorIndex(all, line, (directive) => directive.line)]?.line ?? Number.NEGATIVE_INFINITY) <= REACH;
}

function linesAdded({ file, start, end, text }: SourceEdit): number {
  return text.split('\n').length - 1 - (file.lines.lineAt(end) - file.lines.lineAt(start));
}

/** A call that the edits would move into or out of the reach of an ignore comment. */
export function changedCoverage(edits: readonly SourceEdit[]): Obstacle | undefined {
  for (const [file, moving] of groupBy(
    edits.filter((edit) => linesAdded(edit) !== 0),
    (edit) => edit.file,
  )) {
    const near = moving.filter(({ start }) => isWithinReach(file, file.lines.lineAt(start)));
    for (const root of new Set(near.flatMap(({ start }) => file.declarationAt(start)?.root ?? []))) {
      const calls = root
        .find('call_expression')
        .filter((call) => !moving.some(({ start, end }) => start <= call.start && call.end <= end));
      const lineAfter = (line: number): number =>
        moving.reduce((sum, edit) => sum + (edit.end <= file.lines.start(line) ? linesAdded(edit) : 0), line);
      const comments = directivesIn(file).filter(({ line }) => line >= root.line && file.lines.start(line) < root.end);
      const moved = calls.find((call) =>
        comments.some(
          ({ line }) =>
            line < call.line && call.line - line <= REACH !== lineAfter(call.line) - lineAfter(line) <= REACH,
        ),
      );
      if (moved) {
        const change = isWithinReach(file, moved.line) ? 'out of' : 'into';
        return new Obstacle(
          moved,
          `the edit moves this call ${change} the reach of an ignore comment above it`,
          'Check that the comment still covers what it should.',
        );
      }
    }
  }
  return undefined;
}
