import { DRIVERS } from '../support/drivers.ts';

// The code around the locks of generated services: opening a pool, and the kinds of work. It takes no lock itself.

const ON_PGX = {
  acquire: 'pool.Acquire(ctx)',
  release: 'conn.Release()',
  listen: 'conn.Exec(ctx, "LISTEN news")',
  query: (sql) => `pool.Query(ctx, ${sql})`,
  begin: 'pool.Begin(ctx)',
  insert: 'tx.Exec(ctx, "INSERT INTO written VALUES ($1)", call.Row())',
  end: (how) => `tx.${how}(ctx)`,
};

const ON_SQL = {
  acquire: 'plain(pool).Conn(ctx)',
  release: 'conn.Close()',
  listen: 'conn.ExecContext(ctx, "LISTEN news")',
  query: (sql) => `plain(pool).QueryContext(ctx, ${sql})`,
  begin: 'plain(pool).BeginTx(ctx, nil)',
  insert: 'tx.ExecContext(ctx, "INSERT INTO written VALUES ($1)", call.Row())',
  end: (how) => `tx.${how}()`,
};

const PLAIN = { stdsql: 'return pool', withgorm: 'db, err := pool.DB()\n must(err)\n return db' };

export const isOnSql = (driver) => DRIVERS[driver].wrap !== undefined;

/** Statements that take a connection as `conn`, and give it back when the function returns. */
export function holdConnection(driver) {
  const { acquire, release } = isOnSql(driver) ? ON_SQL : ON_PGX;
  return `conn, err := ${acquire}\n if err != nil { return err }\n defer ${release}`;
}

const sqlOpeners = (name, { pool, wrap }) => `
func plain(pool ${pool}) *sql.DB {
${PLAIN[name] ?? 'return pool.DB'}
}

func openStdlib(dsn string, _ bool, size int) (${pool}, func()) {
db, err := sql.Open("pgx/v5", dsn)
must(err)
db.SetMaxOpenConns(size)
${wrap}
return pool, func() { db.Close() }
}

// openOverPgx returns a pool that reports no limit, though the one beneath it has one.
func openOverPgx(dsn string, _ bool, size int) (${pool}, func()) {
beneath, err := pgxpool.New(context.Background(), fmt.Sprint(dsn, "&pool_max_conns=", size))
must(err)
db := stdlib.OpenDBFromPool(beneath)
${wrap}
return pool, func() { db.Close(); beneath.Close() }
}
`;

export function helpersFor(name) {
  const driver = DRIVERS[name];
  const on = isOnSql(name) ? ON_SQL : ON_PGX;
  const work = (title) => `func ${title}(ctx context.Context, pool ${driver.pool}, call *load.Call) error`;
  const code = `func must(err error) {
if err != nil { panic(err) }
}

func open(dsn string, bouncer bool, size int) (${driver.pool}, func()) {
${driver.open('size')}
}
${isOnSql(name) ? sqlOpeners(name, driver) : ''}
${work('write')} {
${driver.execErr('pool', `"INSERT INTO written VALUES (${driver.mark(1)})"`, ['call.Row()'])}
return call.Wrote(err)
}

${work('writeEachRow')} {
rows, err := ${on.query('"SELECT generate_series(1, 2)"')}
if err != nil { return err }
defer rows.Close()
for rows.Next() {
if err := write(ctx, pool, call); err != nil { return err }
}
return rows.Err()
}

${work('writeInTransaction')} {
tx, err := ${on.begin}
if err != nil { return err }
defer ${on.end('Rollback')}
if _, err := ${on.insert}; err != nil { return err }
return call.Wrote(${on.end('Commit')})
}

// listen keeps a connection until stop is closed.
func listen(ctx context.Context, pool ${driver.pool}, started chan<- struct{}, stop <-chan struct{}) error {
${holdConnection(name)}
_, err = ${on.listen}
close(started)
<-stop
return err
}
`;
  const beneath = isOnSql(name) ? ['github.com/jackc/pgx/v5/pgxpool', 'github.com/jackc/pgx/v5/stdlib'] : [];
  return { code, imports: [...driver.imports, ...(driver.openImports ?? []), ...beneath] };
}
