import { declarationName } from '../go/syntax.ts';
import type { Analysis } from '../locks/analyse.ts';
import type { Finding } from '../locks/finding.ts';
import type { FileChange } from '../rewrite/compose.ts';
import { groupBy } from '../text/collections.ts';
import type { Accepted } from './draft.ts';
import { identityOfFinding } from './fingerprint.ts';

/** A reason to hold back the fixes that edit a file, or only one declaration of it. */
export interface Objection {
  readonly path: string;
  readonly declaration?: string;
  readonly message: string;
}

const OUR_BUG = 'this is a bug in argus-fix; please report it';

/** Checks the rewritten code: it parses, what was fixed is gone, and no lock has become worse. */
export function selfCheck(
  before: Analysis,
  after: Analysis,
  accepted: readonly Accepted[],
  changes: readonly FileChange[],
): Objection[] {
  const unparsed = changes
    .filter(({ isSupport }) => !isSupport)
    .flatMap(({ path, before: old }) => {
      const untouched = new Set(
        old === undefined ? [] : before.program.file(path).declarations.map(({ text }) => text),
      );
      const broken = after.program
        .file(path)
        .declarations.filter((declaration) => !untouched.has(declaration.text) && !declaration.root);
      return broken.map(({ keyword, names }) => ({
        path,
        declaration: keyword === 'func' ? names[0] : undefined,
        message: `the result would not parse; ${OUR_BUG}`,
      }));
    });

  const tally = (analysis: Analysis, findings: readonly Finding[]): Map<string, Finding[]> =>
    groupBy(findings, (finding) => identityOfFinding(analysis.program, finding));
  const had = tally(before, before.findings);
  const fixed = tally(
    before,
    // A person's choice may leave the finding: a third name can share the key of two that were merged.
    accepted.flatMap(({ fix, findings }) => (fix.undecided ? [] : findings)),
  );
  const changed = new Set(changes.map(({ path }) => path));
  const surviving = [...tally(after, after.findings)].flatMap(([identity, left]) => {
    const { at, kind, severity } = left[0] as Finding;
    const allowed = (had.get(identity)?.length ?? 0) - (fixed.get(identity)?.length ?? 0);
    const matters = fixed.has(identity) || (severity === 'critical' && changed.has(at.file.path));
    const message = `the result would have a ${kind} finding in ${declarationName(at)}; ${OUR_BUG}`;
    return matters && left.length > allowed
      ? [{ path: at.file.path, declaration: at.declaration.names[0], message }]
      : [];
  });
  return [...unparsed, ...surviving];
}
