import type { Driver } from './driver.ts';
import { each, withContextTwin } from './entries.ts';

const PG = 'github.com/go-pg/pg/v10';
const BEGINS = each(`${PG}.Tx`, 'Begin', 'BeginContext');

export const goPg: Driver = {
  name: 'go-pg',
  types: {
    [`${PG}.DB`]: { role: 'pool', members: { Conn: `${PG}.Conn`, WithContext: `${PG}.DB`, ...BEGINS } },
    [`${PG}.Conn`]: { role: 'conn', members: { WithContext: `${PG}.Conn`, ...BEGINS } },
    [`${PG}.Tx`]: { role: 'tx' },
  },
  constructors: { [`${PG}.Connect`]: `${PG}.DB` },
  queries: {
    ...withContextTwin('Exec', { sql: 0, yields: 'result-and-error', onLockTx: true }),
    ...withContextTwin('ExecOne', { sql: 0, yields: 'result-and-error' }),
    ...withContextTwin('Query', { sql: 1, into: 0, yields: 'result-and-error' }),
    ...withContextTwin('QueryOne', { sql: 1, into: 0, yields: 'result-and-error', onLockTx: true }),
  },
  modifiers: ['WithContext'],
  effects: {
    any: {
      ...each('begin', 'Begin', 'BeginContext'),
      ...each('end', 'Commit', 'CommitContext', 'Rollback', 'RollbackContext'),
      ...each('query', 'Ping', 'Model', 'ModelContext'),
      RunInTransaction: 'transact',
      WithContext: 'unwrap',
    },
    pool: { Conn: 'acquire', Close: 'close' },
    conn: { Close: 'release' },
    tx: { Close: 'end' },
  },
  acquiresLazily: true,
  placeholder: '?',
  support: { imports: [PG], newLockTx: 'NewGoPgLockTx' },
};
