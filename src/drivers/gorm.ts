import { SQL } from './database-sql.ts';
import type { Driver } from './driver.ts';
import { each } from './entries.ts';
import { GORM_SUPPORT } from './support.ts';

const GORM = 'gorm.io/gorm';
const GORM_MODIFIERS = [
  'WithContext',
  'Session',
  'Debug',
  'Unscoped',
  'Clauses',
  'Model',
  'Table',
  'Set',
  'InstanceSet',
];
export const gorm: Driver = {
  name: 'gorm',
  types: {
    [`${GORM}.DB`]: {
      role: 'session',
      members: { DB: `${SQL}.DB`, ...each(`${GORM}.DB`, 'Begin', ...GORM_MODIFIERS) },
    },
  },
  constructors: { [`${GORM}.Open`]: `${GORM}.DB` },
  queries: {
    Exec: { sql: 0, yields: 'other', onLockTx: true },
    Raw: { sql: 0, yields: 'other', returnsRows: true, builds: true, onLockTx: true },
  },
  modifiers: GORM_MODIFIERS,
  hooks: /^(?:Before|After)(?:Create|Update|Save|Delete|Find)$/,
  effects: {
    any: {
      Begin: 'begin',
      ...each('end', 'Commit', 'Rollback'),
      Transaction: 'transact',
      Connection: 'lend',
      ...each('unwrap', 'ConnPool', 'Statement', ...GORM_MODIFIERS),
      ...each('query', 'Create', 'Save', 'Update', 'Updates', 'Delete', 'Find', 'First', 'Take', 'Count'),
    },
  },
  functions: { [`${GORM}.G`]: { effect: 'unwrap', handle: 0 } },
  placeholder: '?',
  support: GORM_SUPPORT,
};
