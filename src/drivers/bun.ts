import { SQL_EFFECTS, SQL_QUERIES, wrappersOfSql } from './database-sql.ts';
import type { Driver } from './driver.ts';
import { each, withContextTwin } from './entries.ts';
import { BUN_SUPPORT } from './support.ts';

const BUN = 'github.com/uptrace/bun';
const BEGINS = each(`${BUN}.Tx`, 'Begin', 'BeginTx');

export const bun: Driver = {
  name: 'bun',
  types: wrappersOfSql(
    BUN,
    { Conn: `${BUN}.Conn`, ...BEGINS, ...each(`${BUN}.DB`, 'WithQueryHook', 'WithNamedArg') },
    BEGINS,
  ),
  constructors: { [`${BUN}.NewDB`]: `${BUN}.DB` },
  queries: {
    ...SQL_QUERIES,
    ...withContextTwin('Query', { sql: 0, yields: 'other', returnsRows: true }),
    NewRaw: { sql: 0, yields: 'other', returnsRows: true, builds: true, onLockTx: true },
  },
  effects: {
    ...SQL_EFFECTS,
    any: {
      ...SQL_EFFECTS.any,
      RunInTx: 'transact',
      ...each('query', 'NewSelect', 'NewInsert', 'NewUpdate', 'NewDelete'),
      ...each('unwrap', 'WithQueryHook', 'WithNamedArg'),
    },
  },
  placeholder: '?',
  support: BUN_SUPPORT,
};
