import type { FileChange } from '../rewrite/compose.ts';
import { objectionsTo, type Plan, plan, type Verification, withheldFix } from './apply.ts';
import { View } from './describe.ts';
import type { Accepted } from './draft.ts';
import type { Choosing } from './propose.ts';
import { type Policy, type Reviewer, review } from './review.ts';
import type { Session } from './session.ts';

/** Fixes that passed their checks, and the view of the code that they were made for. */
export interface Round {
  readonly view: View;
  readonly plan: Plan;
}

/** The changes of several rounds, each made on top of the last, as changes of the files on the disk. */
export function changesOf(rounds: readonly Round[]): FileChange[] {
  const byPath = new Map<string, FileChange>();
  for (const change of rounds.flatMap((round) => round.plan.changes))
    byPath.set(change.path, { ...change, before: (byPath.get(change.path) ?? change).before });
  return [...byPath.values()].filter(({ before, after }) => before !== after);
}

/**
 * Asks about each finding, and then about those that the accepted fixes have given a fix: a
 * collision can be settled only once its keys have names. A skipped fix is not offered again.
 */
export async function sitting(
  session: Session,
  first: View,
  reviewer: Reviewer,
  options: Policy & Choosing & { readonly verify?: Verification },
): Promise<Round[]> {
  const settled = new Set(session.known);
  let hasQuit = false;
  const ask = (view: View): Promise<Accepted[]> => {
    for (const finding of view.findings) settled.add(view.fingerprints.get(finding) as string);
    return review(view, async (question) => {
      if (question.propose().fixes.length === 0) settled.delete(view.fingerprints.get(question.finding) as string);
      const answer = await reviewer(question);
      hasQuit = answer === 'quit';
      return answer;
    });
  };

  let last: Round = { view: first, plan: await plan(session, await ask(first), options.verify) };
  const rounds = [last];
  while (!hasQuit && last.plan.changes.length > 0) {
    const { after: analysis } = last.plan;
    const all = new View({ ...session, known: settled }, analysis, options);
    const stuck = all.findings.filter((finding) => all.proposer.propose(finding).fixes.length === 0);
    const known = new Set([...settled, ...stuck.map((finding) => all.fingerprints.get(finding) as string)]);
    const next = { ...session, analysis, known };
    const view = new View(next, analysis, options);
    last = { view, plan: await plan(next, await ask(view), false) };
    if (last.plan.changes.length + last.plan.withheld.length > 0) rounds.push(last);
  }

  const [opening, ...later] = rounds as [Round, ...Round[]];
  const [objection] = later.length > 0 ? objectionsTo(session, last.plan.after, changesOf(rounds), options.verify) : [];
  if (!objection) return rounds;
  // The later fixes build on the first, which may no longer stand either: a file can be saved at any time.
  const again = await plan(session, opening.plan.accepted, options.verify);
  const dropped = later.flatMap((round) => round.plan.accepted).map((each) => withheldFix(session, each, objection));
  return [{ view: first, plan: { ...again, withheld: [...opening.plan.withheld, ...again.withheld, ...dropped] } }];
}
