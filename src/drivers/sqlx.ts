import { SQL_EFFECTS, SQL_QUERIES, wrappersOfSql } from './database-sql.ts';
import type { Driver } from './driver.ts';
import { each, withContextTwin } from './entries.ts';
import { SQLX_SUPPORT } from './support.ts';

const SQLX = 'github.com/jmoiron/sqlx';
export const sqlx: Driver = {
  name: 'sqlx',
  types: wrappersOfSql(
    SQLX,
    {
      Connx: `${SQLX}.Conn`,
      Unsafe: `${SQLX}.DB`,
      ...each(`${SQLX}.Tx`, 'Beginx', 'BeginTxx', 'MustBegin', 'MustBeginTx'),
    },
    { Unsafe: `${SQLX}.Tx` },
  ),
  constructors: each(
    `${SQLX}.DB`,
    ...['Open', 'MustOpen', 'Connect', 'ConnectContext', 'MustConnect', 'NewDb'].map((name) => `${SQLX}.${name}`),
  ),
  queries: {
    ...SQL_QUERIES,
    ...withContextTwin('Get', { sql: 1, into: 0, yields: 'error', onLockTx: true }),
    ...withContextTwin('Select', { sql: 1, into: 0, yields: 'error' }),
    ...withContextTwin('QueryRowx', { sql: 0, yields: 'other', returnsRows: true, onLockTx: true }),
    ...withContextTwin('Queryx', { sql: 0, yields: 'other', returnsRows: true }),
    ...withContextTwin('MustExec', { sql: 0, yields: 'other', onLockTx: true }),
    ...withContextTwin('NamedExec', { sql: 0, yields: 'result-and-error' }),
    ...withContextTwin('NamedQuery', { sql: 0, yields: 'other', returnsRows: true }),
    ...withContextTwin('PrepareNamed', { sql: 0, yields: 'other', defers: 'prepare' }),
    ...withContextTwin('Preparex', { sql: 0, yields: 'other', defers: 'prepare' }),
  },
  effects: {
    ...SQL_EFFECTS,
    any: { ...SQL_EFFECTS.any, ...each('begin', 'Beginx', 'BeginTxx', 'MustBegin', 'MustBeginTx'), Unsafe: 'unwrap' },
    pool: { ...SQL_EFFECTS.pool, Connx: 'acquire' },
  },
  functions: Object.fromEntries(
    ['Get', 'Select', 'MustExec', 'NamedExec', 'NamedQuery', 'Preparex'].flatMap((name) => [
      [`${SQLX}.${name}`, { effect: 'query', handle: 0 }],
      [`${SQLX}.${name}Context`, { effect: 'query', handle: 1 }],
    ]),
  ),
  placeholder: '$',
  support: SQLX_SUPPORT,
};
