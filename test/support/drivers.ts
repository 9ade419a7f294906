/** How each driver spells a statement on the handle `h`, so that a shape is written only once. */
const withContext = (exec, row) => ({
  exec: (h, sql, args) => `${h}.${exec}(ctx, ${[sql, ...args].join(', ')})`,
  discard: '_, _',
  execErr(h, sql, args, op = ':=') {
    return `_, err ${op} ${this.exec(h, sql, args)}`;
  },
  scan: (h, sql, args, into) => `${h}.${row}(ctx, ${[sql, ...args].join(', ')}).Scan(${into})`,
  mark: (n) => `$${n}`,
});

const pgx = (major, connect, simple) => ({
  ...withContext('Exec', 'QueryRow'),
  imports: [`github.com/jackc/pgx/v${major}/pgxpool`],
  pool: '*pgxpool.Pool',
  conn: '*pgxpool.Conn',
  dropsCancelled: true,
  acquire: 'Acquire(ctx)',
  release: 'Release()',
  begin: 'Begin(ctx)',
  end: (how) => `${how}(context.Background())`,
  open: (size) =>
    `if bouncer {\n dsn += "&${simple}"\n }\n pool, err := pgxpool.${connect}(context.Background(), fmt.Sprint(dsn, "&pool_max_conns=", ${size}))\n must(err)\n return pool, pool.Close`,
});

const openSql = (size) =>
  `db, err := sql.Open("postgres", dsn+"&binary_parameters=yes")\n must(err)\n db.SetMaxOpenConns(${size})\n db.SetMaxIdleConns(4)`;
const onSql = (imports, pool, wrap, extra = {}) => ({
  ...withContext('ExecContext', 'QueryRowContext'),
  imports: [imports[0]],
  openImports: ['database/sql', '_ github.com/lib/pq', ...imports.slice(1)],
  pool,
  conn: '*sql.Conn',
  acquire: 'Conn(ctx)',
  release: 'Close()',
  begin: 'BeginTx(ctx, nil)',
  end: (how) => `${how}()`,
  wrap,
  open: (size) => `${openSql(size)}\n ${wrap}\n return pool, func() { db.Close() }`,
  ...extra,
});

export const DRIVERS = {
  pgx5: {
    ...pgx(5, 'New', 'default_query_exec_mode=exec'),
    sqlcHandle: 'Exec(context.Context, string, ...interface{}) (pgconn.CommandTag, error)',
  },
  pgx4: pgx(4, 'Connect', 'prefer_simple_protocol=true&statement_cache_capacity=0'),
  stdsql: onSql(['database/sql'], '*sql.DB', 'pool := db', {
    prepares: true,
    sqlcHandle: 'ExecContext(context.Context, string, ...interface{}) (sql.Result, error)',
  }),
  withsqlx: onSql(['github.com/jmoiron/sqlx'], '*sqlx.DB', 'pool := sqlx.NewDb(db, "postgres")', {
    scan: (h, sql, args, into) => `${h}.GetContext(ctx, ${[into, sql, ...args].join(', ')})`,
    prepares: true,
    conn: '*sqlx.Conn',
    acquire: 'Connx(ctx)',
    begin: 'BeginTxx(ctx, nil)',
  }),
  withbun: onSql(
    ['github.com/uptrace/bun', 'github.com/uptrace/bun/dialect/pgdialect'],
    '*bun.DB',
    'pool := bun.NewDB(db, pgdialect.New())',
    {
      scan: (h, sql, args, into) => `${h}.NewRaw(${[sql, ...args].join(', ')}).Scan(ctx, ${into})`,
      mark: () => '?',
      conn: 'bun.Conn',
    },
  ),
  withgorm: onSql(
    ['gorm.io/gorm', 'gorm.io/driver/postgres', 'gorm.io/gorm/logger'],
    '*gorm.DB',
    'pool, err := gorm.Open(postgres.New(postgres.Config{Conn: db}), &gorm.Config{Logger: logger.Discard})\n must(err)',
    {
      exec: (h, sql, args) => `${h}.WithContext(ctx).Exec(${[sql, ...args].join(', ')})`,
      discard: '_',
      execErr(h, sql, args, op = ':=') {
        return `err ${op} ${this.exec(h, sql, args)}.Error`;
      },
      scan: (h, sql, args, into) => `${h}.WithContext(ctx).Raw(${[sql, ...args].join(', ')}).Scan(${into}).Error`,
      mark: () => '?',
      acquire: undefined,
      begin: undefined,
    },
  ),
};

export function importBlock(paths) {
  const spell = (path) => `\t${path.replace(/^(_ )?(.*)/, '$1"$2"')}\n`;
  const groups = [false, true].map((isOuter) =>
    [...new Set(paths)]
      .filter((path) => path.includes('.') === isOuter)
      .map(spell)
      .join(''),
  );
  return `import (\n${groups.filter(Boolean).join('\n')})\n`;
}

const COMMON_IMPORTS = ['context', 'database/sql', 'errors', 'fmt', 'time'];

/** A Go file with `code`, which imports those of the common packages and of `paths` that it names. */
export function goFile(name, code, paths) {
  const isNamed = (path) => new RegExp(`\\b${path.replace(/\/v\d$/, '').replace(/.*\//, '')}\\.[A-Z]`).test(code);
  const used = [...COMMON_IMPORTS, ...paths].filter((path) => path.startsWith('_ ') || isNamed(path));
  return `package ${name}\n\n${importBlock(used)}\n${code}`;
}

/** A file that opens a pool of four, and runs statements on it. */
export function openerSource(name) {
  const driver = DRIVERS[name];
  const code = `func must(err error) {
if err != nil { panic(err) }
}

func Open(dsn string, bouncer bool) (${driver.pool}, func()) {
${driver.open(4)}
}

func Exec(ctx context.Context, pool ${driver.pool}, query string) error {
${driver.execErr('pool', 'query', [])}
return err
}

func Number(ctx context.Context, pool ${driver.pool}, query string) (n int64, err error) {
err = ${driver.scan('pool', 'query', [], '&n')}
return n, err
}
`;
  return goFile(name, code, [...driver.imports, ...(driver.openImports ?? [])]);
}
