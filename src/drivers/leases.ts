/** How the generated package holds a leader's lock for one library. */
export interface LeaseSupport {
  /** `New<type>(pool)` makes a lease for one function, and `<type>Of(pool, key…)` finds the process's. */
  readonly type: string;
  /** The chains of calls that a lease has, as `QueryRow.Scan`. */
  readonly chains: readonly string[];
}

const SQL = ['Exec', 'ExecContext', 'QueryRow.Scan', 'QueryRowContext.Scan'];
const PGX = ['Exec', 'QueryRow.Scan'];
const GORM = ['Exec', 'Exec.Error', 'Raw.Scan', 'Raw.Scan.Error', 'Raw.Row.Scan'];

/** By the driver's name. */
export const LEASES: Readonly<Record<string, LeaseSupport>> = {
  'database/sql': { type: 'Lease', chains: SQL },
  sqlx: { type: 'Lease', chains: [...SQL, 'Get', 'GetContext', 'QueryRowx.Scan', 'QueryRowxContext.Scan'] },
  'pgx v5': { type: 'PgxLease', chains: PGX },
  'pgx v4': { type: 'PgxV4Lease', chains: PGX },
  gorm: { type: 'GormLease', chains: GORM.flatMap((chain) => [chain, `WithContext.${chain}`]) },
  bun: { type: 'BunLease', chains: [...SQL, 'NewRaw.Exec', 'NewRaw.Scan'] },
};

/** The name of the driver that a type of the generated package is the lease of, if it is one. */
export function leaseDriver(type: string): string | undefined {
  return Object.keys(LEASES).find((name) => LEASES[name]?.type === type);
}
