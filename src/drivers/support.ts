/** How the generated package serves a driver. */
export interface Support {
  /** Its files, besides those that every lock transaction needs. */
  readonly files: readonly string[];
  readonly newLockTx: string;
  /** The oldest release of the library that those files compile against. */
  readonly since?: { readonly module: string; readonly version: string };
  /** Whether closing the pool waits for connections that are out. */
  readonly closeWaits?: true;
  /** Gets the pool out of an interface value. */
  readonly asPool?: string;
  /** The method that gives an acquired connection back, and the function that unlocks it first. */
  readonly release?: { readonly method: string; readonly replacement: string };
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
  files: ['lock_sql.go'],
  newLockTx: 'NewLockTx',
  asPool: 'AsSQLDB',
  release: { method: 'Close', replacement: 'ReleaseSQLConn' },
};

export function pgxSupport(major: 4 | 5): Support {
  const path = `github.com/jackc/pgx/v${major}`;
  const tag = major === 4 ? 'V4' : '';
  return {
    files: [major === 4 ? 'lock_pgxv4.go' : 'lock_pgx.go'],
    newLockTx: `NewPgx${tag}LockTx`,
    since: major === 4 ? { module: path, version: 'v4.11.0' } : undefined,
    closeWaits: true,
    asPool: `AsPgx${tag}Pool`,
    release: { method: 'Release', replacement: `ReleasePgx${tag}Conn` },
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
  files: ['lock_sql.go', 'lock_sqlx.go'],
  newLockTx: 'NewSqlxLockTx',
  asPool: 'AsSqlxDB',
};

export const GORM_SUPPORT: Support = { files: ['lock_sql.go', 'lock_gorm.go'], newLockTx: 'NewGormLockTx' };

export const BUN_SUPPORT: Support = {
  ...SQL_SUPPORT,
  files: ['lock_sql.go', 'lock_bun.go'],
  newLockTx: 'NewBunLockTx',
  asPool: 'AsBunDB',
  since: { module: 'github.com/uptrace/bun', version: 'v1.1.13' },
};
