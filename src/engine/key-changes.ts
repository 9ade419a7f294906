import { Obstacle } from '../go/obstacle.ts';
import { loadGoParser } from '../go/parser.ts';
import { mendRegistries } from '../keys/changes/mend.ts';
import { settleKey } from '../keys/changes/settle-key.ts';
import { attempt, type Fix } from '../rewrite/fix.ts';
import type { Rule } from '../rules/rule.ts';
import { UserError } from '../text/errors.ts';
import { write } from './apply.ts';
import { View } from './describe.ts';
import { patchOf } from './patch.ts';
import type { FixReport } from './report.ts';
import { carryOut, openForWriting, type WriteOptions } from './run.ts';
import type { Options } from './session.ts';

/** `argus keys --merge` and, without `into`, `--rekey`. */
export async function runSettle(
  from: string,
  into: string | undefined,
  options: Options & WriteOptions,
  rules: readonly Rule[],
): Promise<{ report: FixReport; fixes: Fix[] }> {
  const session = await openForWriting(options, rules);
  await loadGoParser();
  const view = new View(session, session.analysis);
  const { proposer } = view;
  const fixes = attempt(() =>
    settleKey(proposer.context, from, into).map((fix) => proposer.vet(fix, (fix.caveats[0] as Obstacle).at)),
  );
  if (fixes instanceof Obstacle)
    throw new UserError(`${session.show(fixes.at.file.path)}:${fixes.at.line}: ${fixes.reason}. ${fixes.recipe}`);
  const accepted = fixes.map((fix) => ({ fix, findings: [] }));
  return { report: await carryOut(session, view, accepted, options), fixes };
}

/** `argus keys --mend`. */
export async function runMend(
  options: Options & WriteOptions,
  rules: readonly Rule[],
): Promise<{ files: string[]; patch: string; notes: readonly string[] }> {
  const session = await openForWriting(options, rules);
  await loadGoParser();
  const changes = mendRegistries(session.analysis.program, session.show).map((change) => ({
    ...change,
    isSupport: false,
  }));
  if (!options.dryRun) await write(session, changes);
  const { patch } = patchOf(session, changes, options.patchFromCwd);
  return { files: changes.map(({ path }) => session.show(path)), patch, notes: session.notes };
}
