import { type CodeAction, CodeActionKind, type CodeActionParams } from 'vscode-languageserver';
import { plan } from '../engine/apply.ts';
import { batchReviewer, type Reviewer, review } from '../engine/review.ts';
import type { Finding } from '../locks/finding.ts';
import type { FileChange } from '../rewrite/compose.ts';
import type { Fix } from '../rewrite/fix.ts';
import { UserError } from '../text/errors.ts';
import { placeText, printable } from '../ui/terminal.ts';
import { diagnosticOf } from './diagnostics.ts';
import type { Documents } from './documents.ts';
import type { Snapshot } from './project.ts';

export const FIX_FILE = `${CodeActionKind.SourceFixAll}.argus`;
/** Not a kind of `source.fixAll`, because editors run all of those on saving one file. */
export const FIX_WORKSPACE = `${CodeActionKind.Source}.argus.fixWorkspace`;

/** The protocol has no way to ask for text, so the user replaces this. */
const REASON_TO_FILL_IN = 'TODO: say why this is safe';

/** What an action does. It travels to the editor and back, and its edit is worked out only once it is chosen. */
export type Choice = { readonly path: string } & (
  | { readonly does: 'fix-file' | 'fix-workspace' }
  | { readonly does: 'ignore'; readonly fingerprint: string }
  | { readonly does: 'fix'; readonly fingerprint: string; readonly title: string }
);

function titleOf({ title, caveats, undecided }: Fix): string {
  const reasons = [...(undecided ? [undecided] : []), ...caveats].map(({ reason }) => reason).join('; ');
  return printable(`${title} (${reasons === '' ? 'safe' : `${undecided ? 'manual' : 'unsafe'}: ${reasons}`})`);
}

function quickFixes({ view }: Snapshot, finding: Finding, documents: Documents): CodeAction[] {
  const about = { path: finding.at.file.path, fingerprint: view.fingerprints.get(finding) as string };
  const shared = { kind: CodeActionKind.QuickFix, diagnostics: [diagnosticOf(view, finding, documents)] };
  const { fixes, tier } = view.proposer.propose(finding);
  return [
    ...fixes.map((fix, index) => ({
      ...shared,
      title: titleOf(fix),
      isPreferred: index === 0 && tier === 'safe',
      data: { ...about, does: 'fix', title: titleOf(fix) } satisfies Choice,
    })),
    {
      ...shared,
      title: `Ignore this ${finding.kind} with a comment`,
      data: { ...about, does: 'ignore' } satisfies Choice,
    },
  ];
}

/** The actions for the findings on the lines of a range, without their edits. */
export function actionsAt(
  snapshot: Snapshot,
  path: string,
  { range, context }: CodeActionParams,
  documents: Documents,
): CodeAction[] {
  const { findings, proposer } = snapshot.view;
  const inFile = findings.filter(({ at }) => at.file.path === path);
  const here = inFile.filter(({ at }) => {
    const { start, end } = documents.range(at.file, at);
    return start.line <= range.end.line && range.start.line <= end.line;
  });
  const actions = here.flatMap((finding) => quickFixes(snapshot, finding, documents));
  const isSafe = (finding: Finding): boolean => proposer.propose(finding).tier === 'safe';
  if (inFile.some(isSafe)) {
    const data: Choice = { path, does: 'fix-file' };
    actions.push({ kind: FIX_FILE, title: 'Apply the safe argus fixes in this file', data });
  }
  if (inFile.length > 0 && findings.some((finding) => finding.at.file.path !== path && isSafe(finding))) {
    const data: Choice = { path, does: 'fix-workspace' };
    actions.push({ kind: FIX_WORKSPACE, title: 'Apply the safe argus fixes in all files', data });
  }
  return actions.filter(({ kind }) => context.only?.some((wanted) => `${kind}.`.startsWith(`${wanted}.`)) ?? true);
}

function reviewerFor({ view }: Snapshot, choice: Choice): Reviewer {
  const takeSafe = batchReviewer({});
  return (question) => {
    if (choice.does === 'fix-workspace') return takeSafe(question);
    if (question.finding.at.file.path !== choice.path) return 'skip';
    if (!('fingerprint' in choice)) return takeSafe(question);
    if (view.fingerprints.get(question.finding) !== choice.fingerprint) return 'skip';
    // A title holds the tier and the caveats, so a fix that has become less safe since it was offered is not found.
    if (choice.does === 'fix') return question.propose().fixes.find((fix) => titleOf(fix) === choice.title) ?? 'quit';
    const comment = question.ignoring(REASON_TO_FILL_IN);
    if (typeof comment === 'string') throw new UserError(`no ignore comment was added: ${comment}`);
    return comment;
  };
}

/** Takes a choice through the same review and checks as `argus fix`, and stops short of writing. */
export async function changesFor(
  snapshot: Snapshot,
  choice: Choice,
): Promise<{ changes: readonly FileChange[]; complaints: string[] }> {
  const accepted = await review(snapshot.view, reviewerFor(snapshot, choice));
  if (accepted.length === 0 && 'fingerprint' in choice)
    throw new UserError('the code has changed since this fix was offered; ask for it again');
  const { changes, withheld } = await plan(snapshot.session, accepted, false);
  return { changes, complaints: withheld.map((problem) => `${placeText(problem)}: ${problem.message}`) };
}
