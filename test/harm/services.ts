import fc from 'fast-check';
import { shapesFor, spellingOf } from '../contention/shapes.ts';
import { DRIVERS } from '../support/drivers.ts';
import { holdConnection, isOnSql, withHelpers } from './helpers.ts';

// A service is one pool and the actors that share it: jobs with several callers each, a listener, a health check,
// a worker that holds a lock until shutdown, and the shutdown itself. Its pool is just large enough for it to finish.

const oneOf = (...values) => fc.constantFrom(...values);

const LOCK = fc.record({
  shape: fc.nat(),
  key: oneOf('fresh', 'fresh', 'fresh', 'fresh', 'popular', 'constant', 'literal'),
  work: fc.array(oneOf('write', 'write', 'cursor', 'transaction', 'provider'), { minLength: 1, maxLength: 2 }),
});

const JOB = fc.record({
  lock: LOCK,
  inner: fc.option(LOCK, { freq: 2 }),
  callers: oneOf(1, 2, 3, 3, 6),
  calls: oneOf(1, 2),
  callerHoldsConnection: oneOf(false, false, false, true),
  meets: oneOf(false, false, true),
  ending: oneOf('success', 'success', 'success', 'error', 'cancel'),
});

const SERVICE = fc.record({
  pool: oneOf('plain', 'plain', 'plain', 'stdlib', 'unlimited', 'overPgx', 'bouncer'),
  spare: oneOf(0, 0, 0, 1, 3),
  jobs: fc.array(JOB, { minLength: 1, maxLength: 3 }),
  allowsContention: oneOf(false, false, false, true),
  hasListener: oneOf(false, false, true),
  hasHealthCheck: fc.boolean(),
  worker: oneOf(undefined, undefined, undefined, 'loop', 'loop', 'singleton', 'elector'),
  closesFirst: fc.boolean(),
});

const WORK = {
  write: 'write(ctx, pool, call)',
  cursor: 'writeEachRow(ctx, pool, call)',
  transaction: 'writeInTransaction(ctx, pool, call)',
};
const checked = (call) => `if err := ${call}; err != nil { return err }`;
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
const locksOf = (job) => [job.lock, job.inner].filter(Boolean);
const isConstant = ({ key }) => key === 'constant' || key === 'literal';

/** How many connections one call of a job keeps while it asks for another. */
const keptBy = (job) =>
  Number(job.callerHoldsConnection) +
  sum(locksOf(job).map(({ shape }) => Number(shape.apart ?? false))) +
  Number(locksOf(job).some(({ work }) => work.includes('cursor')));

/** Whether a call can wait for a lock that an earlier call has leaked. */
const isContended = (job) =>
  job.callers * job.calls > 1 &&
  locksOf(job).some(({ key, shape }) => key !== 'fresh' && !shape.skips && !shape.shared);

/** Turns the drawn parts of a job into ones that fit together, and that fit its service. */
function settleJob(drawn, service) {
  // Beneath a limit that the client cannot see, a lock has no connection to take but the work's. Such services are
  // only given work that leaves one spare: see "What the harm test leaves out" in docs/accuracy.md.
  const isLimitHidden = service.pool === 'overPgx';
  const settleLock = (lock) => {
    const key = service.hasConstantKeys && !isConstant(lock) ? 'constant' : lock.key;
    const shapes = shapesFor(service.driver).filter(
      ({ tier, config, apart, variesKey, shape }) =>
        tier === undefined &&
        config === undefined &&
        shape !== 'magic' &&
        !(shape === 'prepared' && service.pool === 'bouncer') &&
        !(apart && isLimitHidden) &&
        !(variesKey && isConstant({ key })),
    );
    const work = lock.work.map((kind) => (isLimitHidden && kind === 'cursor' ? 'write' : kind));
    return { key, work, shape: shapes[lock.shape % shapes.length] };
  };
  const job = {
    ...drawn,
    lock: settleLock(drawn.lock),
    inner: drawn.inner && !isLimitHidden ? settleLock(drawn.inner) : undefined,
    callerHoldsConnection: drawn.callerHoldsConnection && !isLimitHidden,
  };
  if (isContended(job) && !service.allowsContention) Object.assign(job, { callers: 1, calls: 1 });
  if (keptBy(job) > 0) job.callers = Math.min(job.callers, 2);
  job.meets &&= job.lock.key === 'fresh' && !isLimitHidden;
  return job;
}

function settle(drawn, id, hasConstantKeys) {
  const driver = Object.keys(DRIVERS)[id % Object.keys(DRIVERS).length];
  const pool = isOnSql(driver) || drawn.pool === 'bouncer' ? drawn.pool : 'plain';
  // A transaction pooler has no sessions to listen or to lead on.
  const sessions = pool === 'bouncer' ? { hasListener: false, worker: undefined, allowsContention: false } : {};
  const service = { ...drawn, ...sessions, id, driver, pool, hasConstantKeys };
  const jobs = drawn.jobs.map((job) => settleJob(job, service));
  const kept = Number(service.hasListener) + sum(jobs.map((job) => job.callers * keptBy(job)));
  const forLocks = pool === 'overPgx' ? 1 + Number(service.worker !== undefined) : 0;
  const size = pool === 'unlimited' ? 0 : kept + 1 + forLocks + service.spare;
  return { ...service, jobs, size, isContended: jobs.some(isContended) };
}

/** A function that takes the lock and does its work, named `run<suffix>`, and the key to call it with. */
function lockSource({ driver, id }, lock, suffix, number, { actor = '', first = [], last = ['return nil'] }) {
  const value = (id + 1) * 100 + number;
  // An inner lock has a first part of its own, so it can be seen to differ from the lock around it.
  const parts = actor ? `${value}, KEY` : (lock.shape.keys ?? 'KEY');
  const keys = lock.key === 'literal' ? parts.replace('KEY', value) : parts;
  const s = spellingOf(
    { ...lock.shape, keys },
    { work: `work${suffix}(ctx, pool, key, call)`, key: isConstant(lock) ? `key${suffix}` : 'key', suffix },
  );
  const signature = `(ctx context.Context, pool ${DRIVERS[driver].pool}, key int64, call *load.Call) error`;
  const steps = lock.work.map((kind) => (WORK[kind] ? checked(WORK[kind]) : 'time.Sleep(10 * time.Millisecond)'));
  const code = [
    lock.key === 'constant' ? `const key${suffix} = ${value}` : '',
    `func run${suffix}${signature} {\n${lock.shape.body(s)}\n}`,
    lock.shape.after?.(s) ?? '',
    `func work${suffix}${signature} {\n${[`call.Enter("${actor}", key)`, `defer call.Leave("${actor}", key)`, ...first, ...steps, ...last].join('\n')}\n}`,
  ];
  const key = { fresh: 'call.FreshKey()', popular: `call.PopularKey(${number})` }[lock.key] ?? '0';
  return { code, generated: lock.shape.generated?.(s), call: `run${suffix}(ctx, pool, ${key}, call)` };
}

const callers = (actor, { callers, calls }, call) =>
  `for _, caller := range env.Callers("${actor}", ${callers}) {\ngo func() {\ndefer caller.Done()\nfor range ${calls} {\nctx, call := caller.Next()\ncall.Returned(${call})\n}\n}()\n}`;

function jobSource(service, job, index) {
  const suffix = `${service.id}Job${index}`;
  const inner = job.inner && lockSource(service, job.inner, `${suffix}Inner`, 2 * index + 1, { actor: ' inner' });
  const ending = { success: 'return nil', error: 'return call.Fail()', cancel: 'call.Cancel()\nreturn nil' };
  // A transaction that is begun with the context cannot commit once that is cancelled.
  const end = ending[job.ending === 'cancel' && job.lock.shape.shape === 'intx' ? 'success' : job.ending];
  const outer = lockSource(service, job.lock, suffix, 2 * index, {
    first: job.meets ? [checked('call.Meet(ctx)')] : [],
    last: [...(inner ? [checked(inner.call)] : []), end],
  });
  const holder = `func hold${suffix}(ctx context.Context, pool ${DRIVERS[service.driver].pool}, call *load.Call) error {\n${holdConnection(service.driver)}\nreturn ${outer.call}\n}`;
  return {
    code: [job.callerHoldsConnection ? holder : '', ...outer.code, ...(inner?.code ?? [])],
    generated: [outer.generated, inner?.generated].filter(Boolean),
    start: callers(`job ${index}`, job, job.callerHoldsConnection ? `hold${suffix}(ctx, pool, call)` : outer.call),
  };
}

/** A worker that closes `started` once it has its lock, and keeps the lock until its context ends. */
function workerSource({ driver, id, worker }) {
  const s = spellingOf({ driver, keys: '99, KEY' }, { work: '', key: `workerKey${id}` });
  const begin = 'call.Enter("", 0)\nclose(started)';
  const tick = (work) =>
    `for {\nselect {\ncase <-ctx.Done():\nreturn nil\ncase <-time.After(50 * time.Millisecond):\n${work}\n}\n}`;
  const ping = `${s.discard} = ${s.exec('pool', '"SELECT 1"', [])}`;
  const claim = `var got bool\nif err := ${s.try()}; err != nil { return err }`;
  const body = {
    loop: `if ${s.lock()}; err != nil { return err }\ndefer ${s.unlock()}\n${begin}\n${tick(ping)}`,
    singleton: `${claim}\nif !got { return errors.New("another instance runs") }\n${begin}\nreturn nil`,
    elector: `hasLed := false\n${tick(`var got bool\nif err := ${s.try()}; err != nil || !got { continue }\nif !hasLed {\nhasLed = true\n${begin}\n}\n${ping}`)}`,
  }[worker];
  return [
    `const workerKey${id} = ${(id + 1) * 100 + 99}`,
    `func worker${id}(ctx context.Context, pool ${s.pool}, call *load.Call, started chan<- struct{}) error {\n${body}\n}`,
  ];
}

function serviceSource(service) {
  const { id, pool, worker, hasListener, hasHealthCheck, closesFirst } = service;
  const jobs = service.jobs.map((job, index) => jobSource(service, job, index));
  const open = { stdlib: 'openStdlib', overPgx: 'openOverPgx' }[pool] ?? 'open';
  const lines = [
    'ctx, cancel := context.WithCancel(env.Context())\n_ = ctx',
    `pool, closePool := ${open}(env.DSN, env.Bouncer, env.Size)`,
    `defer env.End("shutdown", nil)\n${closesFirst ? 'defer cancel()\ndefer closePool()' : 'defer closePool()\ndefer cancel()'}\ndefer env.Begin("shutdown")`,
    hasListener &&
      'listening, stop := make(chan struct{}), make(chan struct{})\ndefer close(stop)\nenv.Begin("listener")\ngo listen(ctx, pool, listening, stop)\n<-listening\nenv.End("listener", nil)',
    worker &&
      `started, failure := make(chan struct{}), make(chan error, 1)\nenv.Begin("worker")\ngo func() {\nif err := worker${id}(ctx, pool, env.NewCall("worker"), started); err != nil { failure <- err }\n}()\nselect {\ncase <-started:\nenv.End("worker", nil)\ncase err := <-failure:\nenv.End("worker", err)\n}`,
    ...jobs.map(({ start }) => start),
    hasHealthCheck && callers('health check', { callers: 1, calls: 4 }, 'write(ctx, pool, call)'),
    'env.Wait()',
  ];
  const code = [
    `func Service${id}(env *load.Env) {\n${lines.filter(Boolean).join('\n')}\n}`,
    ...jobs.flatMap(({ code }) => code),
    ...(worker ? workerSource(service) : []),
  ]
    .filter(Boolean)
    .join('\n\n');
  return {
    code: withHelpers(service.driver, id, code),
    generated: jobs.flatMap(({ generated }) => generated).join('\n\n'),
  };
}

/** For each lock of a service, the actor that records its work, how often that must run, and whether alone. */
function locksToCheck({ jobs, worker }) {
  const ofJobs = jobs.flatMap((job, index) => {
    const runs = (lock, calls) => (lock.shape.skips && lock.key !== 'fresh' ? 1 : calls);
    const outer = runs(job.lock, job.callers * job.calls);
    return locksOf(job).map((lock) => ({
      actor: lock === job.lock ? `job ${index}` : `job ${index} inner`,
      job: `job ${index}`,
      runs: lock === job.lock ? outer : runs(lock, outer),
      isExclusive: !lock.shape.shared,
    }));
  });
  return [...ofJobs, ...(worker ? [{ actor: 'worker', job: 'worker', runs: 1, isExclusive: true }] : [])];
}

/** Every fourth round of drivers has constant keys only, since the package that argus generates then differs. */
export function services(seed, count) {
  return fc.sample(fc.noBias(SERVICE), { seed, numRuns: count }).map((drawn, id) => {
    const service = settle(drawn, id, Math.floor(id / Object.keys(DRIVERS).length) % 4 === 3);
    return { ...service, ...serviceSource(service), locks: locksToCheck(service) };
  });
}
