import type { Driver, QueryMethod } from './driver.ts';
import { each } from './entries.ts';

const GDB = 'github.com/gogf/gf/v2/database/gdb';

/** The methods of a DB take a context before the SQL, and those of a TX do not. */
function queries(sql: number): Record<string, QueryMethod> {
  const reads = { sql, yields: 'result-and-error', returnsRows: true, onLockTx: true } as const;
  return {
    Exec: { sql, yields: 'result-and-error', onLockTx: true },
    GetValue: reads,
    ...each({ ...reads, isByName: true }, 'Query', 'GetAll', 'GetOne'),
    GetScan: { sql: sql + 1, into: sql, yields: 'error' },
  };
}

export const goFrame: Driver = {
  name: 'GoFrame',
  types: {
    [`${GDB}.DB`]: {
      role: 'pool',
      members: { Master: 'database/sql.DB', ...each(`${GDB}.TX`, 'Begin', 'BeginWithOptions') },
    },
  },
  constructors: each(
    `${GDB}.DB`,
    'github.com/gogf/gf/v2/frame/g.DB',
    ...['New', 'NewByGroup', 'Instance'].map((name) => `${GDB}.${name}`),
  ),
  queries: queries(1),
  effects: {
    any: {
      ...each('begin', 'Begin', 'BeginWithOptions'),
      ...each('transact', 'Transaction', 'TransactionWithOptions'),
      ...each('query', 'Model', 'Insert', 'Update', 'Delete'),
      Close: 'close',
    },
  },
  isInterface: true,
  contextCarriesTransaction: true,
  placeholder: '?',
  support: { imports: [GDB], newLockTx: 'NewGoFrameLockTx' },
};

export const goFrameTx: Driver = {
  ...goFrame,
  types: { [`${GDB}.TX`]: { role: 'tx' } },
  constructors: {},
  queries: queries(0),
  effects: { any: { ...each('end', 'Commit', 'Rollback'), ...each('query', 'Model', 'Insert', 'Update', 'Delete') } },
};
