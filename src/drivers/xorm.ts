import type { Driver } from './driver.ts';
import { each } from './entries.ts';

const XORM = 'xorm.io/xorm';

/** A Session is a transaction only between its Begin and its end, so it has no role here. */
export const xorm: Driver = {
  name: 'xorm',
  types: { [`${XORM}.Engine`]: { role: 'pool', members: { Context: `${XORM}.Session` } } },
  constructors: each(
    `${XORM}.Engine`,
    ...['NewEngine', 'NewEngineWithParams', 'NewEngineWithDB'].map((name) => `${XORM}.${name}`),
  ),
  queries: {
    Exec: { sql: 0, yields: 'result-and-error', onLockTx: true },
    SQL: { sql: 0, yields: 'other', returnsRows: true, builds: true, onLockTx: true },
    ...each({ sql: 0, yields: 'other', returnsRows: true }, 'Query', 'QueryString', 'QueryInterface'),
  },
  modifiers: ['Context'],
  effects: { any: { Transaction: 'transact', Close: 'close', ...each('query', 'Insert', 'Update', 'Delete', 'Find') } },
  placeholder: '?',
  support: { imports: [XORM], newLockTx: 'NewXormLockTx' },
};
