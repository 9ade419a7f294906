import { readFileSync } from 'node:fs';
import * as v from 'valibot';

const Row = v.object({
  repository: v.string(),
  commit: v.pipe(v.string(), v.hexadecimal(), v.length(40)),
  /** A file and a line of the call that sends the lock, as `path/to/file.go:12`. */
  site: v.pipe(v.string(), v.regex(/.:\d+$/)),
  driver: v.string(),
  handle: v.string(),
  label: v.picklist(['bug', 'fine', 'unclear']),
  /** For a bug on a pgx pool, whether the lock and its unlock are in `one function`. */
  shape: v.string(),
});

export interface Site extends v.InferOutput<typeof Row> {
  /** The folder of its checkout, as `owner+name@0123abcd`. */
  readonly checkout: string;
  readonly file: string;
  readonly line: number;
}

export function readSites(path: string): Site[] {
  const [header = [], ...rows] = readFileSync(path, 'utf8')
    .trim()
    .split(/\r?\n/)
    .map((line) => line.split('\t'));
  return rows.map((cells) => {
    const row = v.parse(Row, Object.fromEntries(header.map((name, i) => [name, cells[i]])));
    const colon = row.site.lastIndexOf(':');
    return {
      ...row,
      checkout: `${row.repository.replace('/', '+')}@${row.commit.slice(0, 8)}`,
      file: row.site.slice(0, colon),
      line: Number(row.site.slice(colon + 1)),
    };
  });
}
