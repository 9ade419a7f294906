import type { Driver, LibraryType } from './driver.ts';
import { each, withContextTwin } from './entries.ts';
import { SQL_SUPPORT } from './support.ts';

export const SQL = 'database/sql';
export const SQL_QUERIES = {
  ...withContextTwin('Exec', { sql: 0, yields: 'result-and-error', onLockTx: true }),
  ...withContextTwin('QueryRow', { sql: 0, yields: 'other', returnsRows: true, onLockTx: true }),
  ...withContextTwin('Query', { sql: 0, yields: 'other', returnsRows: true, onLockTx: true }),
  ...withContextTwin('Prepare', { sql: 0, yields: 'other', defers: 'prepare' }),
};

export const SQL_EFFECTS = {
  any: {
    ...each('begin', 'Begin', 'BeginTx'),
    ...each('end', 'Commit', 'Rollback'),
    ...each('query', 'Ping', 'PingContext'),
  },
  pool: { Conn: 'acquire', Close: 'close' },
  conn: { Close: 'release', Raw: 'expose' },
} as const satisfies Driver['effects'];

export const databaseSql: Driver = {
  name: 'database/sql',
  types: {
    [`${SQL}.DB`]: { role: 'pool', members: { Conn: `${SQL}.Conn`, ...each(`${SQL}.Tx`, 'Begin', 'BeginTx') } },
    [`${SQL}.Conn`]: { role: 'conn', members: { BeginTx: `${SQL}.Tx` } },
    [`${SQL}.Tx`]: { role: 'tx' },
  },
  constructors: each(
    `${SQL}.DB`,
    `${SQL}.Open`,
    `${SQL}.OpenDB`,
    'github.com/jackc/pgx/v4/stdlib.OpenDB',
    'github.com/jackc/pgx/v5/stdlib.OpenDB',
    'github.com/jackc/pgx/v5/stdlib.OpenDB2',
    'github.com/jackc/pgx/v5/stdlib.OpenDBFromPool',
    'github.com/XSAM/otelsql.Open',
  ),
  queries: SQL_QUERIES,
  effects: SQL_EFFECTS,
  placeholder: '$',
  support: SQL_SUPPORT,
};

/** sqlx and bun wrap each type of database/sql in one of the same name. */
export function wrappersOfSql(
  path: string,
  members: Record<string, string>,
  ofTx: Record<string, string>,
): Record<string, LibraryType> {
  return {
    [`${path}.DB`]: { role: 'pool', embeds: `${SQL}.DB`, members },
    [`${path}.Conn`]: { role: 'conn', embeds: `${SQL}.Conn`, members },
    [`${path}.Tx`]: { role: 'tx', embeds: `${SQL}.Tx`, members: ofTx },
  };
}
