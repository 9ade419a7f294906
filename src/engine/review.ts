import type { Node } from '../go/node.ts';
import { Obstacle } from '../go/obstacle.ts';
import type { Finding } from '../locks/finding.ts';
import { isReason } from '../locks/ignore.ts';
import type { FileChange } from '../rewrite/compose.ts';
import { attempt, type Fix, type Naming } from '../rewrite/fix.ts';
import { ignoreFix } from '../rewrite/ignore-comment.ts';
import { groupBy } from '../text/collections.ts';
import type { View } from './describe.ts';
import { type Accepted, Draft } from './draft.ts';
import type { Preference, Proposal } from './propose.ts';
import type { ReportedFinding } from './report.ts';

/** One finding, put to whoever decides. */
export interface Question {
  readonly number: number;
  readonly total: number;
  readonly finding: Finding;
  /** It follows a change of name. */
  propose(): Proposal;
  describe(proposal: Proposal): ReportedFinding;
  preview(fix: Fix): FileChange[];
  naming(): Naming | undefined;
  /** The fix that adds an ignore comment, or why there is none. */
  ignoring(reason: string): Fix | string;
}

/** A fix to make, `skip`, or `quit` to keep what is accepted and ask no more. */
export type Answer = Fix | 'skip' | 'quit';

/** A dry run, a batch and the prompt differ only in this function. */
export type Reviewer = (question: Question) => Answer | Promise<Answer>;

export interface Policy extends Preference {
  /** Also take the fixes that a person should judge. */
  readonly unsafeFixes?: boolean;
  /** Move the work into the lock's transaction where all of it can move. */
  readonly atomic?: boolean;
}

export function preferredFix({ fixes }: Proposal, { atomic, unsafeFixes }: Policy): Fix | undefined {
  // Asking for the atomic form accepts the one caveat that it always has, and no other.
  const isAccepted = ({ caveats }: Fix): boolean => unsafeFixes === true || caveats.length <= 1;
  return (atomic ? fixes.find((fix) => fix.choice === 'atomic' && isAccepted(fix)) : undefined) ?? fixes[0];
}

export function batchReviewer(policy: Policy): Reviewer {
  return (question) => {
    const proposal = question.propose();
    const isAllowed = proposal.tier === 'safe' || (proposal.tier === 'unsafe' && policy.unsafeFixes);
    return (isAllowed && preferredFix(proposal, policy)) || 'skip';
  };
}

export async function review(view: View, reviewer: Reviewer): Promise<Accepted[]> {
  const { findings, proposer, analysis } = view;
  const draft = new Draft(analysis.program);
  const atCall = groupBy(findings, ({ at }) => at);
  const answered = new Set<Finding>();
  /** The locks that an accepted fix rearranges. Another such fix must be worked out on the result. */
  const rearranged = new Set<Node>();
  const locksOf = (finding: Finding, fix: Fix): readonly Node[] =>
    fix.isComment || proposer.ruleFor(finding).changesOnlyKeys ? [] : [finding.at, ...(fix.repairs ?? [])];
  /** One fix can repair several calls; they are asked about once. */
  const sharing = (finding: Finding, fix: Fix | undefined): Finding[] => [
    ...new Set([
      finding,
      ...(fix?.repairs ?? []).flatMap((call) => atCall.get(call) ?? []).filter(({ kind }) => kind === finding.kind),
    ]),
  ];

  for (const [index, finding] of findings.entries()) {
    if (answered.has(finding)) continue;
    let offered: Fix | undefined;
    let comment: Fix | undefined;
    const answer = await reviewer({
      number: index + 1,
      total: findings.length,
      finding,
      describe: (proposal) => view.describe(proposal),
      propose: () => {
        const proposal = proposer.propose(finding);
        const fixes = proposal.fixes.filter(
          (fix) => draft.admits(fix) && !locksOf(finding, fix).some((call) => rearranged.has(call)),
        );
        [offered] = fixes;
        if (fixes[0] === proposal.fixes[0]) return { ...proposal, fixes };
        return {
          finding,
          fixes: [],
          tier: 'manual',
          obstacle: new Obstacle(finding.at, 'its fix overlaps one that was just accepted', 'Run argus again.'),
        };
      },
      preview: (fix) => draft.preview(fix),
      naming: () => proposer.naming(finding),
      ignoring: (reason) => {
        if (!isReason(reason)) return 'the reason needs two words or more';
        const fix = attempt(() =>
          proposer.vet(
            ignoreFix([finding.at], reason, proposer.context, ({ at }) => at !== finding.at),
            finding.at,
          ),
        );
        if (fix instanceof Obstacle) return `line ${fix.at.line}: ${fix.reason}`;
        comment = fix;
        return fix;
      },
    });
    if (answer === 'quit') break;
    const settled =
      answer === comment
        ? (atCall.get(finding.at) ?? []).filter((other) => !answered.has(other))
        : sharing(finding, answer === 'skip' ? offered : answer);
    for (const each of settled) answered.add(each);
    if (answer === 'skip') continue;
    draft.add({ fix: answer, findings: settled });
    for (const call of locksOf(finding, answer)) rearranged.add(call);
  }
  return draft.accepted;
}
