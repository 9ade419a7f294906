/** How the generated package serves a driver. */
export interface Support {
  /** The packages, outside the standard library, that its code imports. */
  readonly imports: readonly string[];
  readonly newLockTx: string;
  /** The oldest release of the library that its code compiles against. */
  readonly since?: { readonly module: string; readonly version: string };
  /** Gets the pool out of an interface value. */
  readonly asPool?: string;
  /** The method that gives an acquired connection back. */
  readonly release?: { readonly method: string };
  /** The function that frees one session lock of an acquired connection. */
  readonly unlock?: string;
  readonly closure?: {
    /** The package that has `Tx`. */
    readonly path: string;
    readonly lockPool: string;
    /** Whether `BeginFunc` is a method of the pool rather than a function of that package. */
    readonly isMethod: boolean;
    /** A module that go.mod must list already. */
    readonly requires?: string;
  };
}

export const SQL_SUPPORT: Support = {
  imports: [],
  newLockTx: 'NewLockTx',
  asPool: 'AsSQLDB',
  unlock: 'UnlockSQLConn',
  release: { method: 'Close' },
};

export function pgxSupport(major: 4 | 5): Support {
  const path = `github.com/jackc/pgx/v${major}`;
  const tag = major === 4 ? 'V4' : '';
  return {
    imports: [path, `${path}/pgxpool`],
    newLockTx: `NewPgx${tag}LockTx`,
    since: major === 4 ? { module: path, version: 'v4.11.0' } : undefined,
    unlock: `UnlockPgx${tag}Conn`,
    release: { method: 'Release' },
    asPool: `AsPgx${tag}Pool`,
    closure: {
      path,
      lockPool: `LockPool${tag}`,
      isMethod: major === 4,
      requires: major === 4 ? 'github.com/jackc/pgconn' : undefined,
    },
  };
}

export const SQLX_SUPPORT: Support = {
  ...SQL_SUPPORT,
  imports: ['github.com/jmoiron/sqlx'],
  newLockTx: 'NewSqlxLockTx',
  asPool: 'AsSqlxDB',
};

export const GORM_SUPPORT: Support = { imports: ['gorm.io/gorm'], newLockTx: 'NewGormLockTx', unlock: 'UnlockSQLConn' };

export const BUN_SUPPORT: Support = {
  ...SQL_SUPPORT,
  imports: ['github.com/uptrace/bun'],
  newLockTx: 'NewBunLockTx',
  asPool: 'AsBunDB',
  since: { module: 'github.com/uptrace/bun', version: 'v1.1.13' },
};
