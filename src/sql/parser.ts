import type { ParseResult } from 'libpg-query';
import type { Range } from '../text/edits.ts';
import { byteOffsetReader } from '../text/lines.ts';
import { tune } from '../text/tuning.ts';

export interface Token extends Range {
  readonly text: string;
  readonly kind: string;
}

let pg: typeof import('libpg-query');

export async function loadSqlParser(): Promise<void> {
  tune();
  pg = await import('libpg-query');
  await pg.loadModule();
}

/** PostgreSQL's tokens, without comments; undefined if the text does not scan. */
export function scanSql(sql: string): Token[] | undefined {
  const offsetOf = byteOffsetReader(sql);
  try {
    // The scanner's JSON output cannot carry control characters, and they mean nothing to a lock.
    const { tokens } = pg.scanSync(sql.replace(/[^\t\n\r -\uffff]/g, ' '));
    return tokens
      .filter(({ tokenName }) => !tokenName.endsWith('_COMMENT'))
      .map((token) => {
        const start = offsetOf(token.start);
        const end = offsetOf(token.end);
        return { start, end, text: sql.slice(start, end), kind: token.tokenName };
      });
  } catch {
    return undefined;
  }
}

export function parseSql(sql: string): ParseResult | undefined {
  try {
    return pg.parseSync(sql);
  } catch {
    return undefined;
  }
}
