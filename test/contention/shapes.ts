import { DRIVERS, goFile } from '../support/drivers.ts';

// Each shape is the body of a function with the parameters ctx, pool and key, which returns the error of `s.work`.
// A try-lock that is refused returns nil without running the work. The contention and harm tests both use them.
//   after:   further declarations, whose names come from `s.name`
//   generated: declarations for a file that is marked as the output of sqlc
//   config:  the .argus.yaml that asks for its form, which is then not the default one
//   shows:   the scenario in which the unfixed code is seen to go wrong, if not 'busy connection'
//   keys:    how the lock function's arguments are written, if not as one bound key
//   skips:   it is a try-lock that gives up when the lock is taken
//   apart:   it keeps a connection of its own choosing while the work runs
//   needs:   a trait that the driver must have
//   tier:    the tier of its fix, if that is not 'safe'
//   variesKey: it makes no sense with a constant key
const declare = (s, name, more, results, body) =>
  `func ${s.name(name)}(ctx context.Context, pool ${s.pool}, key int64${more}) ${results} {\n${body}\n}\n`;
const onConnection = (s) => `conn, err := pool.${s.acquire}\n if err != nil { return err }\n defer conn.${s.release}`;

export const SHAPES = {
  deferred: { body: (s) => `if ${s.lock()}; err != nil { return err }\n defer ${s.unlock()}\n return ${s.work}` },
  magic: { keys: '4242', body: (s) => SHAPES.deferred.body(s) },
  twokeys: { keys: '7, KEY', body: (s) => SHAPES.deferred.body(s) },
  shared: { shared: true, body: (s) => SHAPES.deferred.body(s) },
  try: {
    skips: true,
    body: (s) =>
      `var got bool\n if err := ${s.try()}; err != nil || !got { return err }\n defer func() { ${s.discard} = ${s.unlock()} }()\n return ${s.work}`,
  },
  tryshared: { skips: true, shared: true, body: (s) => SHAPES.try.body(s) },
  logging: {
    body: (s) =>
      `${s.lock()}\n if err != nil { return err }\n defer func() {\n if ${s.unlockErr()}; err != nil { ${s.name('report')}(err) }\n }()\n return ${s.work}`,
    after: (s) => `func ${s.name('report')}(error) {}`,
  },
  noresult: {
    body: (s) =>
      `var failure error\n ${s.name('locked')}(ctx, pool, key, func() { failure = ${s.work} })\n return failure`,
    after: (s) =>
      declare(s, 'locked', ', fn func()', '', `if ${s.lock()}; err != nil { return }\n defer ${s.unlock()}\n fn()`),
  },
  result: {
    body: (s) => `_, err := ${s.name('counted')}(ctx, pool, key, func() error { return ${s.work} })\n return err`,
    after: (s) =>
      declare(
        s,
        'counted',
        ', fn func() error',
        '(int, error)',
        `if ${s.lock()}; err != nil { return 0, err }\n defer ${s.unlock()}\n if err := fn(); err != nil { return 0, err }\n return 1, nil`,
      ),
  },
  branches: {
    body: (s) =>
      `if ${s.lock()}; err != nil { return err }\n if err := ${s.work}; err != nil {\n ${s.unlock()}\n return err\n }\n ${s.unlock()}\n return nil`,
  },
  loop: {
    skips: true,
    variesKey: true,
    body: (s) =>
      `var failure error\n for _, key := range []int64{key} {\n var got bool\n if err := ${s.try()}; err != nil || !got { continue }\n if failure = ${s.work}; failure != nil { continue }\n ${s.unlock()}\n }\n return failure`,
  },
  retry: {
    body: (s) =>
      `for {\n var got bool\n if err := ${s.try()}; err != nil { return err }\n if got { break }\n time.Sleep(5 * time.Millisecond)\n }\n defer ${s.unlock()}\n return ${s.work}`,
  },
  closure: {
    body: (s) =>
      `release, err := ${s.name('acquire')}(ctx, pool, key)\n if err != nil { return err }\n defer release()\n return ${s.work}`,
    after: (s) =>
      declare(
        s,
        'acquire',
        '',
        '(func(), error)',
        `if ${s.lock()}; err != nil { return nil, err }\n return func() { ${s.unlock()} }, nil`,
      ),
  },
  separate: {
    body: (s) =>
      `if err := ${s.name('lock')}(ctx, pool, key); err != nil { return err }\n defer ${s.name('unlock')}(ctx, pool, key)\n return ${s.work}`,
    after: (s) =>
      `${declare(s, 'lock', '', 'error', `${s.lock()}\n return err`)}\n${declare(s, 'unlock', '', 'error', `${s.unlockErr()}\n return err`)}`,
  },
  tryresult: {
    skips: true,
    body: (s) => SHAPES.result.body(s),
    after: (s) =>
      declare(
        s,
        'counted',
        ', fn func() error',
        '(int, error)',
        `var got bool\n if err := ${s.try()}; err != nil { return 0, err }\n if !got { return 0, nil }\n defer ${s.unlock()}\n return 1, fn()`,
      ),
  },
  helper: {
    body: (s) => {
      const send = (fn) => `${s.name('send')}(${['ctx', 'pool', s.sql(fn), ...s.args].join(', ')})`;
      return `if err := ${send('advisory_lock')}; err != nil { return err }\n defer ${send('advisory_unlock')}\n return ${s.work}`;
    },
    after: (s) =>
      `func ${s.name('send')}(ctx context.Context, pool ${s.pool}, query string, args ...any) error {\n ${s.execErr('pool', 'query', ['args...'])}\n return err\n }`,
  },
  prepared: {
    needs: 'prepares',
    shows: 'second caller',
    body: (s) =>
      `take, err := pool.PrepareContext(ctx, ${s.sql('advisory_lock')})\n if err != nil { return err }\n defer take.Close()\n if _, err := take.ExecContext(${['ctx', ...s.args].join(', ')}); err != nil { return err }\n defer ${s.unlock()}\n return ${s.work}`,
  },
  chosen: {
    body: (s) =>
      `take, free := ${s.sql('advisory_lock')}, ${s.sql('advisory_unlock')}\n if key < 0 {\n take, free = ${s.sql('advisory_lock', '_shared')}, ${s.sql('advisory_unlock', '_shared')}\n }\n if ${s.execErr('pool', 'take', s.args)}; err != nil { return err }\n defer ${s.exec('pool', 'free', s.args)}\n return ${s.work}`,
  },
  sqlc: {
    needs: 'sqlcHandle',
    variesKey: true,
    body: (s) =>
      `queries := ${s.name('New')}(pool)\n if err := queries.Lock(ctx, key); err != nil { return err }\n defer queries.Unlock(ctx, key)\n return ${s.work}`,
    generated: (s) => {
      const method = (name, fn) =>
        `const ${s.name(`${name.toLowerCase()}Query`)} = "-- name: ${name} :exec\\n${s.sql(fn).slice(1)}\n\nfunc (q *${s.name('Queries')}) ${name}(ctx context.Context, key int64) error {\n ${s.execErr('q.db', s.name(`${name.toLowerCase()}Query`), ['key'])}\n return err\n }`;
      return [
        `type ${s.name('DBTX')} interface {\n${s.sqlcHandle}\n}`,
        `func ${s.name('New')}(db ${s.name('DBTX')}) *${s.name('Queries')} {\n return &${s.name('Queries')}{db: db}\n }`,
        `type ${s.name('Queries')} struct {\n db ${s.name('DBTX')}\n }`,
        method('Lock', 'advisory_lock'),
        method('Unlock', 'advisory_unlock'),
      ].join('\n\n');
    },
  },
  bare: {
    tier: 'unsafe',
    shows: 'second caller',
    body: (s) => `if ${s.lock('pool', 'xact_')}; err != nil { return err }\n return ${s.work}`,
  },
  intx: {
    needs: 'begin',
    apart: true,
    shows: 'success',
    body: (s) =>
      `tx, err := pool.${s.begin.replace('x(ctx', 'x(context.Background()')}\n if err != nil { return err }\n defer tx.${s.end('Rollback')}\n if ${s.lock('tx')}; err != nil { return err }\n defer ${s.unlock('tx')}\n if err := ${s.work}; err != nil { return err }\n return tx.${s.end('Commit')}`,
  },
  leaky: {
    needs: 'acquire',
    apart: true,
    shows: 'error',
    body: (s) =>
      `${onConnection(s)}\n if ${s.lock('conn')}; err != nil { return err }\n if err := ${s.work}; err != nil { return err }\n ${s.unlock('conn')}\n return nil`,
  },
  cancellable: {
    needs: 'dropsCancelled',
    apart: true,
    shows: 'cancel',
    body: (s) =>
      `${onConnection(s)}\n if ${s.lock('conn')}; err != nil { return err }\n defer ${s.unlock('conn')}\n return ${s.work}`,
  },
  misdirected: {
    needs: 'acquire',
    apart: true,
    shows: 'success',
    body: (s) =>
      `conn, err := ${s.name('take')}(ctx, pool, key)\n if err != nil { return err }\n defer ${s.name('free')}(context.Background(), conn, key)\n return ${s.work}`,
    after: (s) =>
      [
        declare(
          s,
          'take',
          '',
          `(conn ${s.conn}, err error)`,
          `conn, err = pool.${s.acquire}\n if err != nil { return conn, err }\n if ${s.lock()}; err != nil {\n conn.${s.release}\n return conn, err\n }\n return conn, nil`,
        ),
        `func ${s.name('free')}(ctx context.Context, conn ${s.conn}, key int64) {\n ${s.unlock('conn')}\n conn.${s.release}\n }`,
      ].join('\n'),
  },
  connection: {
    needs: 'acquire',
    apart: true,
    config: 'fix:\n  connection: true\n',
    body: (s) => SHAPES.deferred.body(s),
  },
};

export const shapesFor = (driver) =>
  Object.entries(SHAPES)
    .filter(([, { needs }]) => !needs || DRIVERS[driver][needs])
    .map(([shape, traits]) => ({ driver, shape, ...traits }));

export const ALL_CASES = Object.keys(DRIVERS).flatMap(shapesFor);

/** How a shape's statements are written on its driver. KEY in `keys` is bound to the Go expression `key`. */
export function spellingOf({ driver: name, keys = 'KEY', shared }, { work, key = 'key', suffix = '' }) {
  const driver = DRIVERS[name];
  const args = keys.includes('KEY') ? [key] : [];
  const sql = (fn, mode = shared ? '_shared' : '') =>
    `"SELECT pg_${fn}${mode}(${keys.replace('KEY', driver.mark(1))})"`;
  return {
    ...driver,
    work,
    sql,
    args,
    name: (stem) => stem + suffix,
    lock: (handle = 'pool', scope = '') => driver.execErr(handle, sql(`advisory_${scope}lock`), args),
    try: (handle = 'pool') => driver.scan(handle, sql('try_advisory_lock'), args, '&got'),
    unlock: (handle = 'pool') => driver.exec(handle, sql('advisory_unlock'), args),
    unlockErr: () => driver.execErr('pool', sql('advisory_unlock'), args),
  };
}

// A *gorm.DB may be a transaction, unless it can be seen to come from Open.
const WIRE_GORM =
  'func Wire() {\n pool, _ := gorm.Open(nil)\n Run(context.TODO(), pool, int64(time.Now().Day()), nil)\n }\n';

export const generatedFile = (pkg, code) =>
  `// Code generated by sqlc. DO NOT EDIT.\n\n${goFile(pkg, code, ['github.com/jackc/pgx/v5/pgconn'])}`;

/** The files of a package whose Run has the shape. */
export function shapeFiles(each) {
  const s = spellingOf(each, { work: 'work()' });
  const code = `func Run(ctx context.Context, pool ${s.pool}, key int64, work func() error) error {\n${each.body(s)}\n}\n\n${each.after?.(s) ?? ''}\n`;
  return {
    'shape.go': goFile(each.shape, each.driver === 'withgorm' ? code + WIRE_GORM : code, s.imports),
    ...(each.config && { '.argus.yaml': each.config }),
    ...(each.generated && { 'queries.sql.go': generatedFile(each.shape, each.generated(s)) }),
  };
}
