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

/** The helpers by name. Each service gets a copy of those that it calls, so that argus can tell their pools apart. */
function helpersFor(name) {
  const driver = DRIVERS[name];
  const on = isOnSql(name) ? ON_SQL : ON_PGX;
  const opener = `(dsn string, bouncer bool, size int) (${driver.pool}, func())`;
  const work = `(ctx context.Context, pool ${driver.pool}, call *load.Call) error`;
  return {
    open: `${opener} {\n${driver.open('size')}\n}`,
    openStdlib: `${opener} {
db, err := sql.Open("pgx/v5", dsn)
must(err)
db.SetMaxOpenConns(size)
${driver.wrap}
return pool, func() { db.Close() }
}`,
    // This pool reports no limit, though the one beneath it has one.
    openOverPgx: `${opener} {
beneath, err := pgxpool.New(context.Background(), fmt.Sprint(dsn, "&pool_max_conns=", size))
must(err)
db := stdlib.OpenDBFromPool(beneath)
${driver.wrap}
return pool, func() { db.Close(); beneath.Close() }
}`,
    writeEachRow: `${work} {
rows, err := ${on.query('"SELECT generate_series(1, 2)"')}
if err != nil { return err }
defer rows.Close()
for rows.Next() {
if err := write(ctx, pool, call); err != nil { return err }
}
return rows.Err()
}`,
    writeInTransaction: `${work} {
tx, err := ${on.begin}
if err != nil { return err }
defer ${on.end('Rollback')}
if _, err := ${on.insert}; err != nil { return err }
return call.Wrote(${on.end('Commit')})
}`,
    write: `${work} {
${driver.execErr('pool', `"INSERT INTO written VALUES (${driver.mark(1)})"`, ['call.Row()'])}
return call.Wrote(err)
}`,
    listen: `(ctx context.Context, pool ${driver.pool}, started chan<- struct{}, stop <-chan struct{}) error {
${holdConnection(name)}
_, err = ${on.listen}
close(started)
<-stop
return err
}`,
    plain: `(pool ${driver.pool}) *sql.DB {\n${PLAIN[name] ?? 'return pool.DB'}\n}`,
    must: '(err error) {\nif err != nil { panic(err) }\n}',
  };
}

/** A service's code, with the helpers that it calls. They are listed above so that none calls an earlier one. */
export function withHelpers(driver, id, code) {
  return Object.entries(helpersFor(driver)).reduce((text, [name, rest]) => {
    const renamed = text.replaceAll(new RegExp(`\\b${name}\\(`, 'g'), `${name}${id}(`);
    return renamed === text ? text : `${renamed}\n\nfunc ${name}${id}${rest}`;
  }, code);
}

export function importsFor(name) {
  const beneath = ['github.com/jackc/pgx/v5/pgxpool', 'github.com/jackc/pgx/v5/stdlib'];
  const { imports, openImports } = DRIVERS[name];
  return isOnSql(name) ? [...imports, ...openImports, ...beneath, '_ github.com/jackc/pgx/v5/stdlib'] : imports;
}
