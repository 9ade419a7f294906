import { DRIVERS, importBlock } from '../support/drivers.ts';

// Each shape is the body of `func Run(ctx, pool, key int64, work func() error) error`. A try-lock
// that is refused returns nil without running the work.
//   keys:  how the lock function's arguments are written, if not as one bound key
//   apart: the shape holds a connection of its own choosing, so the work uses another pool
export const SHAPES = {
  deferred: { body: (s) => `if ${s.lock()}; err != nil { return err }\n defer ${s.unlock()}\n return work()` },
  magic: { keys: '4242', body: (s) => SHAPES.deferred.body(s) },
  twokeys: { keys: '7, KEY', body: (s) => SHAPES.deferred.body(s) },
  shared: { shared: true, body: (s) => SHAPES.deferred.body(s) },
  try: {
    body: (s) =>
      `var got bool\n if err := ${s.try()}; err != nil || !got { return err }\n defer func() { ${s.discard} = ${s.unlock()} }()\n return work()`,
  },
  tryshared: { shared: true, body: (s) => SHAPES.try.body(s) },
  logging: {
    body: (s) =>
      `${s.lock()}\n if err != nil { return err }\n defer func() {\n if ${s.unlockErr()}; err != nil { report(err) }\n }()\n return work()`,
    after: () => 'func report(error) {}',
  },
  noresult: {
    body: () => 'var failure error\n locked(ctx, pool, key, func() { failure = work() })\n return failure',
    after: (s) =>
      `func locked(ctx context.Context, pool ${s.pool}, key int64, fn func()) {\n if ${s.lock()}; err != nil { return }\n defer ${s.unlock()}\n fn()\n }`,
  },
  branches: {
    body: (s) =>
      `if ${s.lock()}; err != nil { return err }\n if err := work(); err != nil {\n ${s.unlock()}\n return err\n }\n ${s.unlock()}\n return nil`,
  },
  loop: {
    body: (s) =>
      `var failure error\n for _, key := range []int64{key} {\n var got bool\n if err := ${s.try()}; err != nil || !got { continue }\n if failure = work(); failure != nil { continue }\n ${s.unlock()}\n }\n return failure`,
  },
  retry: {
    body: (s) =>
      `for {\n var got bool\n if err := ${s.try()}; err != nil { return err }\n if got { break }\n time.Sleep(5 * time.Millisecond)\n }\n defer ${s.unlock()}\n return work()`,
  },
  closure: {
    body: () =>
      'release, err := acquire(ctx, pool, key)\n if err != nil { return err }\n defer release()\n return work()',
    after: (s) =>
      `func acquire(ctx context.Context, pool ${s.pool}, key int64) (func(), error) {\n if ${s.lock()}; err != nil { return nil, err }\n return func() { ${s.unlock()} }, nil\n }`,
  },
  separate: {
    body: () =>
      'if err := lock(ctx, pool, key); err != nil { return err }\n defer unlock(ctx, pool, key)\n return work()',
    after: (s) =>
      ['lock', 'unlock']
        .map(
          (name) =>
            `func ${name}(ctx context.Context, pool ${s.pool}, key int64) error {\n ${name === 'lock' ? s.lock() : s.unlockErr()}\n return err\n }`,
        )
        .join('\n\n'),
  },
  bare: {
    tier: 'unsafe',
    // A *gorm.DB may be a transaction, unless it can be seen to come from Open.
    after: (s) =>
      s.pool === '*gorm.DB'
        ? 'func Wire() {\n pool, _ := gorm.Open(nil)\n Run(context.TODO(), pool, 0+1, nil)\n }'
        : '',
    body: (s) => `if ${s.lock('pool', 'xact_')}; err != nil { return err }\n return work()`,
  },
  intx: {
    needs: 'begin',
    apart: true,
    body: (s) =>
      `tx, err := pool.${s.begin.replace('Tx(ctx', 'Tx(context.Background()').replace('Txx(ctx', 'Txx(context.Background()')}\n if err != nil { return err }\n defer tx.${s.end('Rollback')}\n if ${s.lock('tx')}; err != nil { return err }\n defer ${s.unlock('tx')}\n if err := work(); err != nil { return err }\n return tx.${s.end('Commit')}`,
  },
  leaky: {
    needs: 'acquire',
    apart: true,
    body: (s) =>
      `conn, err := pool.${s.acquire}\n if err != nil { return err }\n defer conn.${s.release}\n if ${s.lock('conn')}; err != nil { return err }\n if err := work(); err != nil { return err }\n ${s.unlock('conn')}\n return nil`,
  },
  cancellable: {
    needs: 'dropsCancelled',
    apart: true,
    body: (s) =>
      `conn, err := pool.${s.acquire}\n if err != nil { return err }\n defer conn.${s.release}\n if ${s.lock('conn')}; err != nil { return err }\n defer ${s.unlock('conn')}\n return work()`,
  },
  misdirected: {
    needs: 'acquire',
    apart: true,
    body: (s) =>
      `conn, err := pool.${s.acquire}\n if err != nil { return err }\n defer conn.${s.release}\n if ${s.lock()}; err != nil { return err }\n defer ${s.unlock()}\n return work()`,
  },
};

export const CASES = Object.keys(DRIVERS).flatMap((driver) =>
  Object.entries(SHAPES)
    .filter(([, { needs }]) => !needs || DRIVERS[driver][needs])
    .map(([shape, traits]) => ({ driver, shape, ...traits })),
);

export function shapeSource({ driver: name, shape, body, after, keys = 'KEY', shared }) {
  const driver = DRIVERS[name];
  const args = keys.includes('KEY') ? ['key'] : [];
  const sql = (fn) => `"SELECT pg_${fn}${shared ? '_shared' : ''}(${keys.replace('KEY', driver.mark(1))})"`;
  const spelling = {
    ...driver,
    lock: (handle = 'pool', scope = '') => driver.execErr(handle, sql(`advisory_${scope}lock`), args),
    try: () => driver.scan('pool', sql('try_advisory_lock'), args, '&got'),
    unlock: (handle = 'pool') => driver.exec(handle, sql('advisory_unlock'), args),
    unlockErr: () => driver.execErr('pool', sql('advisory_unlock'), args),
  };
  const code = `func Run(ctx context.Context, pool ${driver.pool}, key int64, work func() error) error {\n${body(spelling)}\n}\n\n${after?.(spelling) ?? ''}\n`;
  return `package ${shape}\n\n${importBlock(['context', ...(code.includes('time.') ? ['time'] : []), ...driver.imports])}\n${code}`;
}
