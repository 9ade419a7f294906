import { dirname } from 'node:path';
import type { Analysis } from '../locks/analyse.ts';
import { isInside } from '../project/workspace.ts';
import { compose, type FileChange } from '../rewrite/compose.ts';
import { analyse } from '../rules/inspect.ts';
import { groupBy, unique } from '../text/collections.ts';
import { commit, realPath, whyUnwritable } from './commit.ts';
import { placeOf } from './describe.ts';
import type { Accepted } from './draft.ts';
import type { Problem } from './report.ts';
import { type Objection, selfCheck } from './self-check.ts';
import type { Session } from './session.ts';
import { verify } from './verify.ts';

/** Fixes that have passed every check, and the files that they lead to. */
export interface Plan {
  readonly accepted: readonly Accepted[];
  readonly changes: readonly FileChange[];
  /** The code as it will be. */
  readonly after: Analysis;
  readonly withheld: readonly Problem[];
}

export function rootOf({ analysis }: Session, path: string): string {
  return analysis.program.scan.modules.containing(dirname(path))?.root ?? dirname(path);
}

function writeObjections(session: Session, changes: readonly FileChange[]): Objection[] {
  return changes.flatMap((change) => {
    const { path } = change;
    // An unsaved buffer is edited by its editor, and need not match the disk.
    if (session.analysis.program.scan.workspace.overlay.has(path)) return [];
    const message = isInside(rootOf(session, path), realPath(path))
      ? whyUnwritable(change)
      : 'a link leads out of the module';
    return message ? [{ path, message: `${session.show(path)}: ${message}` }] : [];
  });
}

/** The fixes that an objection is about: those in its declaration, or else its file, its package, or all. */
function culprits(accepted: readonly Accepted[], { path, declaration }: Objection): readonly Accepted[] {
  const dir = dirname(path);
  const tests: ((edit: Accepted['fix']['edits'][number]) => boolean)[] = [
    ({ file, start }) =>
      file.path === path && declaration !== undefined && file.declarationAt(start)?.names[0] === declaration,
    ({ file }) => file.path === path,
    ({ file, uses }) => file.dir === dir || uses?.some(({ support }) => support?.home.dir === dir) === true,
  ];
  for (const test of tests) {
    const found = accepted.filter(({ fix }) => fix.edits.some(test));
    if (found.length > 0) return found;
  }
  return accepted;
}

/** Holds back the fixes that fail a check, until the rest pass. */
export async function plan(session: Session, all: readonly Accepted[], withGoVet: boolean): Promise<Plan> {
  const { analysis: before, options } = session;
  const withheld: Problem[] = [];
  for (let accepted = all; ; ) {
    if (accepted.length === 0) return { accepted, changes: [], after: before, withheld };
    const changes = compose(
      before.program,
      accepted.flatMap(({ fix }) => fix.edits),
    );
    const after = await analyse(
      before.program.with(new Map(changes.map((change) => [change.path, change.after ?? null]))),
      session.rules,
      options.strict ?? false,
    );
    const objections = [...writeObjections(session, changes), ...selfCheck(before, after, accepted, changes)];
    if (objections.length === 0 && withGoVet) objections.push(...verify(after.program, changes));
    if (objections.length === 0) return { accepted, changes, after, withheld };

    const blamed = groupBy(
      objections.flatMap((objection) => culprits(accepted, objection).map((each) => ({ each, objection }))),
      ({ each }) => each,
    );
    for (const [{ findings, fix }, [first]] of blamed) {
      const { file, start } = findings[0]?.at ?? (fix.edits[0] as Accepted['fix']['edits'][number]);
      withheld.push({ ...placeOf(session, file, start), message: `fix withheld: ${first?.objection.message}` });
    }
    accepted = accepted.filter((each) => !blamed.has(each));
  }
}

export { patchOf } from './patch.ts';

export async function write(session: Session, changes: readonly FileChange[]): Promise<void> {
  if (changes.length > 0)
    await commit(changes, unique(changes.map(({ path }) => rootOf(session, path))).sort(), session.show);
}
