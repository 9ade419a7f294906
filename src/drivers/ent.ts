import { SQL, SQL_QUERIES } from './database-sql.ts';
import type { Driver } from './driver.ts';
import { each } from './entries.ts';

export const ENT_DIALECT = 'entgo.io/ent/dialect';
export const ENT_SQL = `${ENT_DIALECT}/sql`;

/** ent's driver has methods of database/sql, and hands out its pool, so it needs no code in the generated package. */
export const ent: Driver = {
  name: 'ent',
  types: {
    [`${ENT_SQL}.Driver`]: {
      role: 'pool',
      members: { DB: `${SQL}.DB`, ...each(`${ENT_DIALECT}.Tx`, 'Tx', 'BeginTx') },
    },
    [`${ENT_DIALECT}.Tx`]: { role: 'tx' },
  },
  constructors: each(`${ENT_SQL}.Driver`, `${ENT_SQL}.Open`, `${ENT_SQL}.OpenDB`),
  queries: { ...SQL_QUERIES, ...each({ sql: 1, yields: 'error' }, 'Exec', 'Query') },
  effects: { any: { ...each('begin', 'Tx', 'BeginTx'), ...each('end', 'Commit', 'Rollback'), Close: 'close' } },
  toSqlDB: '.DB()',
  placeholder: '$',
  support: { imports: [], newLockTx: 'NewLockTx' },
};
