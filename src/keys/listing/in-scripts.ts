import { pathsIn } from '../../project/discover.ts';
import { ignoredByGit } from '../../project/git.ts';
import { LOCK_MENTION } from '../../sql/functions.ts';
import { loadSqlParser } from '../../sql/parser.ts';
import { locksInScript } from '../../sql/routines.ts';
import { Lines } from '../../text/lines.ts';
import { identityOf, keyFromSql } from '../key.ts';
import { isScript, readScript, TOO_LARGE } from '../schema.ts';
import { valuesOf } from '../uses.ts';
import { sqlOfKeys } from './server-key.ts';
import { type Place, SCRIPTS, type Sighting, type Subject } from './sighting.ts';

export interface ListingError extends Partial<Place> {
  readonly file: string;
  readonly message: string;
}

/** The locks in the `.sql` files under the named paths, and what could not be read of them. */
export async function sightingsInScripts({
  analysis,
  show,
}: Subject): Promise<{ sightings: Sighting[]; errors: ListingError[] }> {
  const { program } = analysis;
  const paths = pathsIn(program.scan.folders, isScript).filter(program.scan.isReported);
  const ignored = ignoredByGit(paths);
  const sightings: Sighting[] = [];
  const errors: ListingError[] = [];
  for (const path of paths.filter((each) => !ignored.has(each))) {
    const file = show(path);
    const text = readScript(program, path);
    if (text === undefined) errors.push({ file, message: `not analysed: ${TOO_LARGE}` });
    if (text === undefined || text.search(LOCK_MENTION) < 0) continue;
    await loadSqlParser();
    const lines = new Lines(text);
    const { calls, failures } = locksInScript(text);
    for (const { at, reason } of failures)
      errors.push({ file, ...lines.position(at), message: `not analysed: ${reason}` });
    for (const call of calls.filter(({ fn, keys }) => fn.action === 'lock' && keys.length > 0)) {
      const keys = call.keys.map(keyFromSql);
      const [values, sql] = [valuesOf({ keys }), sqlOfKeys(program, keys)];
      const site = { file, ...lines.position(call.at), function: call.fn.name };
      sightings.push({
        owner: values ? SCRIPTS : (sql ?? `${path} ${identityOf(keys)}`),
        name: values ? undefined : identityOf(keys),
        source: values ? 'literal' : 'run-time',
        parts: keys.length,
        values,
        sql,
        site,
        comment: `${lines.content(site.line - 1)}\n${lines.content(site.line)}`.match(/--.*/g)?.join('\n'),
      });
    }
  }
  return { sightings, errors };
}
