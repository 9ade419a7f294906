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
  dropsCancelled: true,
  acquire: 'Acquire(ctx)',
  release: 'Release()',
  begin: 'Begin(ctx)',
  end: (how) => `${how}(context.Background())`,
  open: `if bouncer {\n dsn += "&${simple}"\n }\n pool, err := pgxpool.${connect}(context.Background(), dsn+"&pool_max_conns=4")\n must(err)\n return pool, pool.Close`,
});

const OPEN_SQL =
  'db, err := sql.Open("postgres", dsn+"&binary_parameters=yes")\n must(err)\n db.SetMaxOpenConns(4)\n db.SetMaxIdleConns(4)';
const onSql = (imports, pool, wrap, extra = {}) => ({
  ...withContext('ExecContext', 'QueryRowContext'),
  imports: [imports[0]],
  openImports: ['database/sql', '_ github.com/lib/pq', ...imports.slice(1)],
  pool,
  acquire: 'Conn(ctx)',
  release: 'Close()',
  begin: 'BeginTx(ctx, nil)',
  end: (how) => `${how}()`,
  open: `${OPEN_SQL}\n ${wrap}\n return pool, func() { db.Close() }`,
  ...extra,
});

export const DRIVERS = {
  pgx5: pgx(5, 'New', 'default_query_exec_mode=exec'),
  pgx4: pgx(4, 'Connect', 'prefer_simple_protocol=true&statement_cache_capacity=0'),
  stdsql: onSql(['database/sql'], '*sql.DB', 'pool := db'),
  withsqlx: onSql(['github.com/jmoiron/sqlx'], '*sqlx.DB', 'pool := sqlx.NewDb(db, "postgres")', {
    scan: (h, sql, args, into) => `${h}.GetContext(ctx, ${[into, sql, ...args].join(', ')})`,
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

/** A file that opens a pool of four, and runs statements on it. */
export function openerSource(name) {
  const driver = DRIVERS[name];
  return `package ${name}

${importBlock(['context', ...driver.imports, ...(driver.openImports ?? [])])}
func must(err error) {
if err != nil { panic(err) }
}

func Open(dsn string, bouncer bool) (${driver.pool}, func()) {
${driver.open}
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
}
