import { pathsIn } from '../../project/discover.ts';
import { ignoredByGit } from '../../project/git.ts';
import { LOCK_MENTION } from '../../sql/functions.ts';
import { loadSqlParser } from '../../sql/parser.ts';
import { locksInScript } from '../../sql/routines.ts';
import { Lines, type Position } from '../../text/lines.ts';
import { identityOf, keyFromSql } from '../key.ts';
import { isScript, readScript, TOO_LARGE } from '../schema.ts';
import { valuesOf } from '../uses.ts';
import { sqlOfKeys } from './server-key.ts';
import { type Place, SCRIPTS, type Sighting, type Subject } from './sighting.ts';

export interface ListingError extends Partial<Place> {
  readonly file: string;
  readonly message: string;
}

/** Places offsets that come in order, with the comments on and above their lines. A long line is read only once. */
function placer(text: string): (offset: number) => Position & { comment: string | undefined } {
  const lines = new Lines(text);
  let last = { offset: 0, line: 0, column: 1, comment: undefined as string | undefined };
  return (offset) => {
    const line = lines.lineAt(offset);
    if (line !== last.line) {
      const comment = `${lines.content(line - 1)}\n${lines.content(line)}`.match(/--.*/g)?.join('\n');
      last = { offset: lines.start(line), line, column: 1, comment };
    }
    last = { ...last, offset, column: last.column + [...text.slice(last.offset, offset)].length };
    return last;
  };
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
    const { calls, failures } = locksInScript(text);
    const [placeFailure, placeCall] = [placer(text), placer(text)];
    for (const { at, reason } of failures) {
      const { line, column } = placeFailure(at);
      errors.push({ file, line, column, message: `not analysed: ${reason}` });
    }
    for (const call of calls.filter(({ fn, keys }) => fn.action === 'lock' && keys.length > 0)) {
      const keys = call.keys.map(keyFromSql);
      const [values, sql] = [valuesOf({ keys }), sqlOfKeys(program, keys)];
      const { line, column, comment } = placeCall(call.at);
      const site = { file, line, column, function: call.fn.name };
      sightings.push({
        owner: values ? SCRIPTS : (sql ?? `${path} ${identityOf(keys)}`),
        name: values ? undefined : identityOf(keys),
        source: values ? 'literal' : 'run-time',
        parts: keys.length,
        values,
        sql,
        site,
        comment,
      });
    }
  }
  return { sightings, errors };
}
