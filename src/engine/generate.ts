import { dirname } from 'node:path';
import { loadGoParser } from '../go/parser.ts';
import { packageChanges } from '../rewrite/compose.ts';
import { whyNoNewRegistry, whyNotGenerate } from '../support/obstacles.ts';
import { type Home, homeOf } from '../support/support.ts';
import { surveyOf } from '../support/usage.ts';
import { unique } from '../text/collections.ts';
import { UserError } from '../text/errors.ts';
import { write } from './apply.ts';
import { changedFiles, patchOf } from './patch.ts';
import type { ChangedFile } from './report.ts';
import { type Options, openSession, type Session } from './session.ts';

/** What a package that no code uses yet starts with. */
const STARTER = ['LockKey', 'WithAdvisoryLock'];

/** The packages in use under the named paths, or else a new one in the module of those paths. */
function homesIn({ analysis: { program }, options, show }: Session): { used: Home[]; first: Home } {
  const { scanned, withLocks } = program.scan;
  const [module] = scanned;
  if (!module)
    throw new UserError(`${options.paths?.[0] ?? 'this folder'} is in no Go module; run \`go mod init\` first`);
  const first = homeOf(program, module.root);
  if (!first)
    throw new UserError(
      `the generated package's folder in ${show(module.root) || '.'} holds a package of yours; set fix.package in .argus.yaml`,
    );
  const dirs = unique([...scanned.map(({ root }) => root), ...withLocks.map((path) => dirname(path))]);
  const homes = unique(dirs.flatMap((dir) => homeOf(program, dir) ?? []));
  return { used: homes.filter((home) => surveyOf(program, home).users.length > 0), first };
}

export async function runGenerate(
  options: Options,
  dryRun: boolean,
): Promise<{ changed: ChangedFile[]; patch: string }> {
  const session = await openSession(options, []);
  await loadGoParser();
  const { program } = session.analysis;
  const { used, first } = homesIn(session);
  const changes = (used.length > 0 ? used : [first]).flatMap((home) => {
    const why = whyNotGenerate(program, home) ?? whyNoNewRegistry(program, home, true);
    if (why) {
      const place = why.at ? `${session.show(why.at.file.path)}:${why.at.line}` : session.show(home.dir);
      throw new UserError(`${place}: ${why.reason}. ${why.recipe}`);
    }
    const isImported = surveyOf(program, home).users.some(({ dir }) => dir !== home.dir);
    return packageChanges(program, home, [], { names: isImported ? [] : STARTER });
  });
  if (!dryRun) await write(session, changes);
  return { changed: changedFiles(session, changes), patch: patchOf(session, changes, true).patch };
}
