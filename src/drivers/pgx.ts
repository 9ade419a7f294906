import type { Driver } from './driver.ts';
import { each } from './entries.ts';
import { pgxSupport } from './support.ts';

export function pgx(major: 4 | 5): Driver {
  const path = `github.com/jackc/pgx/v${major}`;
  const pool = `${path}/pgxpool`;
  const pgconn = major === 4 ? 'github.com/jackc/pgconn' : `${path}/pgconn`;
  const begins = each(`${path}.Tx`, 'Begin', 'BeginTx');
  const raw = each(`${path}.Conn`, 'Conn', 'Hijack');
  return {
    name: `pgx v${major}`,
    types: {
      [`${pool}.Pool`]: { role: 'pool', members: { Acquire: `${pool}.Conn`, ...begins } },
      [`${pool}.Conn`]: { role: 'conn', members: { ...begins, ...raw } },
      [`${pool}.Tx`]: { role: 'tx' },
      [`${pool}.Config`]: {},
      [`${path}.Conn`]: { role: 'dedicated', members: { ...begins, PgConn: `${pgconn}.PgConn` } },
      [`${pgconn}.PgConn`]: { role: 'dedicated' },
      [`${path}.Tx`]: { role: 'tx', members: { ...begins, ...raw } },
      [`${path}.Batch`]: {},
    },
    constructors: {
      ...each(
        `${pool}.Pool`,
        ...['New', 'New2', 'NewWithConfig', 'Connect', 'ConnectConfig'].map((name) => `${pool}.${name}`),
      ),
      ...each(
        `${path}.Conn`,
        `${path}.Connect`,
        `${path}.Connect2`,
        `${path}.ConnectConfig`,
        `${path}.ConnectWithOptions`,
        `${path}/stdlib.AcquireConn`,
      ),
      ...each(`${pgconn}.PgConn`, `${pgconn}.Connect`, `${pgconn}.ConnectConfig`),
      [`${pool}.ParseConfig`]: `${pool}.Config`,
    },
    queries: {
      Exec: { sql: 1, yields: 'result-and-error', onLockTx: true },
      QueryRow: { sql: 1, yields: 'other', returnsRows: true, onLockTx: true },
      Query: { sql: 1, yields: 'other', returnsRows: true },
      ...each({ sql: 1, yields: 'other', returnsRows: true }, 'QueryFunc', 'ExecParams'),
      Prepare: { sql: 2, yields: 'other' },
      Queue: { sql: 0, yields: 'other', defers: 'queue' },
    },
    effects: {
      any: {
        ...each('begin', 'Begin', 'BeginTx'),
        ...each('end', 'Commit', 'Rollback'),
        ...each('transact', 'BeginFunc', 'BeginTxFunc'),
        ...each('unwrap', 'Conn', 'PgConn'),
        ...each('query', 'Ping', 'SendBatch', 'CopyFrom', 'WaitForNotification'),
        Close: 'close',
        IsClosed: 'is-closed',
      },
      pool: { Acquire: 'acquire', AcquireFunc: 'lend' },
      conn: { Release: 'release', Hijack: 'detach' },
    },
    functions: {
      ...each({ effect: 'transact', handle: 1 }, `${path}.BeginFunc`, `${path}.BeginTxFunc`),
      [`${path}/stdlib.AcquireConn`]: { effect: 'acquire', handle: 0 },
      [`${path}/stdlib.ReleaseConn`]: { effect: 'release', handle: 1 },
    },
    dropsCancelledCalls: true,
    placeholder: '$',
    support: pgxSupport(major),
  };
}
