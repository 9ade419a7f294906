import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Analysis } from '../locks/analyse.ts';
import { isInside } from '../project/workspace.ts';
import { compose, type FileChange } from '../rewrite/compose.ts';
import { analyse } from '../rules/inspect.ts';
import { unique, uniqueBy } from '../text/collections.ts';
import { commit, realPath, whyUnwritable } from './commit.ts';
import { placeOf } from './describe.ts';
import type { Accepted } from './draft.ts';
import type { Problem } from './report.ts';
import { type Objection, selfCheck } from './self-check.ts';
import type { Session } from './session.ts';
import { moduleRoot, unverifiable, verify } from './verify.ts';
import { TestRunner } from './verify-tests.ts';

/** `true` checks the result with `go vet`, and `test` also runs the tests of the changed packages. */
export type Verification = boolean | 'test';

/** Fixes that have passed every check, and the files that they lead to. */
export interface Plan {
  readonly accepted: readonly Accepted[];
  readonly changes: readonly FileChange[];
  /** The code as it will be. */
  readonly after: Analysis;
  readonly withheld: readonly Problem[];
  /** What the checks could not show. */
  readonly notes: readonly string[];
}

export function rootOf({ analysis }: Session, path: string): string {
  return moduleRoot(analysis.program, dirname(path));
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

export function withheldFix(session: Session, { findings, fix }: Accepted, { message }: Objection): Problem {
  const { file, start } = findings[0]?.at ?? (fix.edits[0] as Accepted['fix']['edits'][number]);
  return { ...placeOf(session, file, start), message: `fix withheld: ${message}` };
}

/** Why changes cannot be written, or would not pass the verification. */
export function objectionsTo(
  session: Session,
  after: Analysis,
  changes: readonly FileChange[],
  verification: Verification = false,
): Objection[] {
  const objections = writeObjections(session, changes);
  if (objections.length === 0 && verification) objections.push(...verify(after.program, changes));
  return objections.length === 0 && verification === 'test'
    ? new TestRunner(after.program).objections(changes)
    : objections;
}

function changesFor({ analysis }: Session, accepted: readonly Accepted[]): FileChange[] {
  return compose(
    analysis.program,
    accepted.flatMap(({ fix }) => fix.edits),
  );
}

/** The code with the changes made, and without the files that were deleted while the prompt waited. */
function analyseAfter(
  { analysis: { program }, rules, options }: Session,
  changes: readonly FileChange[],
): Promise<Analysis> {
  const { withLocks, workspace } = program.scan;
  const deleted = withLocks.filter((path) => !workspace.overlay.has(path) && !existsSync(path));
  const overlay = new Map([
    ...deleted.map((path) => [path, null] as const),
    ...changes.map(({ path, after }) => [path, after ?? null] as const),
  ]);
  return analyse(program.with(overlay), rules, options.strict ?? false);
}

function blame(accepted: readonly Accepted[], objections: readonly Objection[]): Map<Accepted, Objection> {
  const pairs = objections.flatMap((objection) =>
    culprits(accepted, objection).map((each) => [each, objection] as const),
  );
  return new Map(uniqueBy(pairs, ([each]) => each));
}

/** A failing test points at a whole package, so each of its fixes is tried alone. If none fails so, all are blamed. */
function blameByTests(
  session: Session,
  runner: TestRunner,
  accepted: readonly Accepted[],
  changes: readonly FileChange[],
): Map<Accepted, Objection> {
  const suspects = blame(accepted, runner.objections(changes));
  const guilty = (suspects.size > 1 ? [...suspects.keys()] : []).flatMap((each) => [
    ...blame([each], runner.objections(changesFor(session, [each]))),
  ]);
  return guilty.length > 0 ? new Map(guilty) : suspects;
}

function verificationNotes(
  session: Session,
  after: Analysis,
  changes: readonly FileChange[],
  runner: TestRunner,
): string[] {
  return [
    ...unverifiable(after.program, changes).map(
      (path) =>
        `--verify did not check ${session.show(path)}, which this machine's build leaves out; set GOOS, GOARCH or GOFLAGS=-tags=… to include it`,
    ),
    ...runner.failing.map(
      (dir) =>
        `tests in ${session.show(dir) || 'this folder'} fail even without the fixes; only those that pass were compared`,
    ),
  ];
}

/** Holds back the fixes that fail a check, until the rest pass. */
export async function plan(
  session: Session,
  all: readonly Accepted[],
  verification: Verification = false,
): Promise<Plan> {
  const { analysis: before } = session;
  const runner = new TestRunner(before.program);
  const withheld: Problem[] = [];
  for (let accepted = all; ; ) {
    if (accepted.length === 0) return { accepted, changes: [], after: before, withheld, notes: [] };
    const changes = changesFor(session, accepted);
    const after = await analyseAfter(session, changes);
    const flaws = selfCheck(before, after, accepted, changes);
    let blamed = blame(accepted, [
      ...objectionsTo(session, after, changes, flaws.length === 0 && verification !== false),
      ...flaws,
    ]);
    if (blamed.size === 0 && verification === 'test') blamed = blameByTests(session, runner, accepted, changes);
    if (blamed.size === 0)
      return {
        accepted,
        changes,
        after,
        withheld,
        notes: verification ? verificationNotes(session, after, changes, runner) : [],
      };
    for (const [each, objection] of blamed) withheld.push(withheldFix(session, each, objection));
    accepted = accepted.filter((each) => !blamed.has(each));
  }
}

export { patchOf } from './patch.ts';

export async function write(session: Session, changes: readonly FileChange[]): Promise<void> {
  if (changes.length > 0)
    await commit(changes, unique(changes.map(({ path }) => rootOf(session, path))).sort(), session.show);
}
