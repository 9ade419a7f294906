import type { Driver, LibraryType, QueryMethod } from './driver.ts';
import { BUN_SUPPORT, GORM_SUPPORT, pgxSupport, SQL_SUPPORT, SQLX_SUPPORT } from './support.ts';

/** A method and its `…Context` twin, which takes a context first. */
function withContextTwin(name: string, method: QueryMethod, twin = `${name}Context`): Record<string, QueryMethod> {
  const into = method.into === undefined ? {} : { into: method.into + 1 };
  return { [name]: method, [twin]: { ...method, ...into, sql: method.sql + 1 } };
}

function allReturn(type: string, ...names: string[]): Record<string, string> {
  return Object.fromEntries(names.map((name) => [name, type]));
}

const SQL = 'database/sql';
const SQL_QUERIES = {
  ...withContextTwin('Exec', { sql: 0, yields: 'result-and-error', onLockTx: true }),
  ...withContextTwin('QueryRow', { sql: 0, yields: 'other', returnsRows: true, onLockTx: true }),
  ...withContextTwin('Query', { sql: 0, yields: 'other', returnsRows: true, onLockTx: true }),
  ...withContextTwin('Prepare', { sql: 0, yields: 'other', defers: 'prepare' }),
};

const databaseSql: Driver = {
  name: 'database/sql',
  types: {
    [`${SQL}.DB`]: { role: 'pool', members: { Conn: `${SQL}.Conn`, ...allReturn(`${SQL}.Tx`, 'Begin', 'BeginTx') } },
    [`${SQL}.Conn`]: { role: 'conn', members: { BeginTx: `${SQL}.Tx` } },
    [`${SQL}.Tx`]: { role: 'tx' },
  },
  constructors: allReturn(
    `${SQL}.DB`,
    `${SQL}.Open`,
    `${SQL}.OpenDB`,
    'github.com/jackc/pgx/v4/stdlib.OpenDB',
    'github.com/jackc/pgx/v5/stdlib.OpenDB',
    'github.com/jackc/pgx/v5/stdlib.OpenDBFromPool',
    'github.com/XSAM/otelsql.Open',
  ),
  queries: SQL_QUERIES,
  placeholder: '$',
  support: SQL_SUPPORT,
};

function pgx(major: 4 | 5): Driver {
  const path = `github.com/jackc/pgx/v${major}`;
  const pool = `${path}/pgxpool`;
  const begins = allReturn(`${path}.Tx`, 'Begin', 'BeginTx');
  const raw = allReturn(`${path}.Conn`, 'Conn', 'Hijack');
  return {
    name: `pgx v${major}`,
    types: {
      [`${pool}.Pool`]: { role: 'pool', members: { Acquire: `${pool}.Conn`, ...begins } },
      [`${pool}.Conn`]: { role: 'conn', members: { ...begins, ...raw } },
      [`${pool}.Tx`]: { role: 'tx' },
      [`${pool}.Config`]: {},
      [`${path}.Conn`]: { role: 'dedicated', members: begins },
      [`${path}.Tx`]: { role: 'tx', members: { ...begins, ...raw } },
      [`${path}.Batch`]: {},
    },
    constructors: {
      ...allReturn(
        `${pool}.Pool`,
        ...['New', 'NewWithConfig', 'Connect', 'ConnectConfig'].map((name) => `${pool}.${name}`),
      ),
      ...allReturn(
        `${path}.Conn`,
        `${path}.Connect`,
        `${path}.ConnectConfig`,
        `${path}.ConnectWithOptions`,
        `${path}/stdlib.AcquireConn`,
      ),
      [`${pool}.ParseConfig`]: `${pool}.Config`,
    },
    queries: {
      Exec: { sql: 1, yields: 'result-and-error', onLockTx: true },
      QueryRow: { sql: 1, yields: 'other', returnsRows: true, onLockTx: true },
      Query: { sql: 1, yields: 'other', returnsRows: true },
      Prepare: { sql: 2, yields: 'other' },
      Queue: { sql: 0, yields: 'other', defers: 'queue' },
    },
    placeholder: '$',
    support: pgxSupport(major),
  };
}

/** sqlx and bun wrap each type of database/sql in one of the same name. */
function wrappersOfSql(path: string, members: Record<string, string>): Record<string, LibraryType> {
  return {
    [`${path}.DB`]: { role: 'pool', embeds: `${SQL}.DB`, members },
    [`${path}.Conn`]: { role: 'conn', embeds: `${SQL}.Conn`, members },
    [`${path}.Tx`]: { role: 'tx', embeds: `${SQL}.Tx` },
  };
}

const SQLX = 'github.com/jmoiron/sqlx';
const sqlx: Driver = {
  name: 'sqlx',
  types: wrappersOfSql(SQLX, {
    Connx: `${SQLX}.Conn`,
    Unsafe: `${SQLX}.DB`,
    ...allReturn(`${SQLX}.Tx`, 'Beginx', 'BeginTxx', 'MustBegin', 'MustBeginTx'),
  }),
  constructors: allReturn(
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
    ...withContextTwin('Preparex', { sql: 0, yields: 'other', defers: 'prepare' }),
  },
  placeholder: '$',
  support: SQLX_SUPPORT,
};

const GORM = 'gorm.io/gorm';
const GORM_MODIFIERS = ['WithContext', 'Session', 'Debug', 'Unscoped'];
const gorm: Driver = {
  name: 'gorm',
  types: {
    [`${GORM}.DB`]: {
      role: 'session',
      members: { DB: `${SQL}.DB`, ...allReturn(`${GORM}.DB`, 'Begin', 'Clauses', 'Model', 'Table', ...GORM_MODIFIERS) },
    },
  },
  constructors: { [`${GORM}.Open`]: `${GORM}.DB` },
  queries: {
    Exec: { sql: 0, yields: 'other', onLockTx: true },
    Raw: { sql: 0, yields: 'other', returnsRows: true, builds: true, onLockTx: true },
  },
  modifiers: GORM_MODIFIERS,
  hooks: /^(?:Before|After)(?:Create|Update|Save|Delete)$/,
  callbacks: { Transaction: 'tx', Connection: 'conn' },
  placeholder: '?',
  support: GORM_SUPPORT,
};

const BUN = 'github.com/uptrace/bun';
const bun: Driver = {
  name: 'bun',
  types: wrappersOfSql(BUN, { Conn: `${BUN}.Conn`, ...allReturn(`${BUN}.Tx`, 'Begin', 'BeginTx') }),
  constructors: { [`${BUN}.NewDB`]: `${BUN}.DB` },
  queries: {
    ...SQL_QUERIES,
    ...withContextTwin('Query', { sql: 0, yields: 'other', returnsRows: true }),
    NewRaw: { sql: 0, yields: 'other', returnsRows: true, builds: true, onLockTx: true },
  },
  placeholder: '?',
  support: BUN_SUPPORT,
};

export const DRIVERS: readonly Driver[] = [databaseSql, pgx(5), pgx(4), sqlx, gorm, bun];
