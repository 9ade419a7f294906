import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { buildProgram, fixModule, workspaceOf } from './harm/workspace.ts';
import { goFile } from './support/drivers.ts';
import { GO_ENV } from './support/go.ts';
import { startCluster } from './support/postgres.ts';
import { ROOT } from './support/project.ts';
import { parseTxtar } from './support/txtar.ts';

// With `mayRefuse`, a finding that is left with its reason is as good as a fix.
// `alsoHas` names a second fault in the program, which has no default fix.
const PROGRAMS = {
  cursors: { is: 'jobs that write while they read rows', prints: '3 of 3' },
  listener: { is: 'a pool that lends a connection to a listener', prints: '2 of 2' },
  hiddenlimit: { is: 'database/sql over a small pgx pool', prints: '9 of 9' },
  manyholders: { is: 'more slow holders than the pool has connections', prints: '20 of 20' },
  serverlimit: { is: 'more slow holders than the server allows connections', prints: '70 of 70' },
  pooler: { is: 'more holders than PgBouncer has server connections', prints: '64 of 64', bouncer: true },
  shutdown: { is: 'a pool that is closed while a worker holds a lock', prints: 'stopped' },
  poolofone: { is: 'a pool that is limited to one connection at run time', prints: '<nil>' },
  killed: { is: 'work that commits after its lock is lost', prints: 'refunds: 1' },
  reaper: { is: 'a long hold, where idle transactions are ended', prints: 'nothing to reap' },
  snapshot: {
    is: 'an index that is built beside a lock with a bare number',
    prints: '<nil> <nil>',
    alsoHas: 'waiter-index-deadlock',
  },
  interfaced: { is: 'an interface that is a transaction in tests', prints: '<nil>' },
  otherlock: { is: 'a leak on a connection that has another lock', prints: 'held: 91' },
  untraced: { is: 'a gorm transaction in a context', prints: '3 of 3', mayRefuse: true },
  sessionstate: { is: 'a search path that is set on the pool', prints: 'tenant', mayRefuse: true },
  trigger: { is: 'a trigger that takes the same lock', prints: '<nil>', mayRefuse: true },
  function: { is: 'a function in the schema that takes the same lock', prints: '<nil>', mayRefuse: true },
  claim: { is: 'a lock that is meant to outlive its transaction', prints: 'true false', mayRefuse: true },
  savepoint: { is: 'a lock in a nested transaction', prints: '2 of 2', mayRefuse: true },
};
const NAMES = Object.keys(PROGRAMS);
// A program has hung after this many tenths of a second. A working one needs a few seconds at most.
const PATIENCE = Number(process.env.PATIENCE ?? 1200);

const IMPORTS = [
  ...['os', 'strconv', 'strings', 'sync', 'testing', 'example.com/scene', '_ github.com/lib/pq'],
  ...['', '/pgconn', '/pgxpool', '/stdlib'].map((path) => `github.com/jackc/pgx/v5${path}`),
  ...['gorm.io/gorm', 'gorm.io/driver/postgres'],
];

// It runs the named program in a new database, into which it has loaded the program's schema.
const MAIN = `func main() {
name, dsn := os.Args[1], os.Getenv("DSN")
database := fmt.Sprint(name, os.Getpid())
scene.Must(scene.Must(sql.Open("postgres", dsn)).Exec("CREATE DATABASE " + database))
dsn = strings.Replace(dsn, "/postgres?", "/"+database+"?", 1)
if schema, err := os.ReadFile(name + "/schema.sql"); err == nil {
scene.Must(scene.Must(sql.Open("postgres", dsn)).Exec(string(schema)))
}
programs := map[string]func(context.Context, string) string{${NAMES.map((name) => `"${name}": ${name}.Run`)}}
fmt.Print(programs[name](context.Background(), dsn))
}`;

const reports = {};
let before;
let after;

beforeAll(async () => {
  const { files } = parseTxtar(readFileSync(join(ROOT, 'test/harm/programs.txtar'), 'utf8'));
  const project = await workspaceOf({
    ...Object.fromEntries(
      Object.entries(files).map(([path, text]) => [
        path,
        path.endsWith('.go') ? goFile(path.split('/')[0], text, IMPORTS) : text,
      ]),
    ),
    'run/main.go': goFile('main', MAIN, [...IMPORTS, ...NAMES.map((name) => `example.com/${name}`)]),
  });
  // Some programs use up a good part of a server's connections, so each run gets a server of its own.
  const run = async () => {
    const program = await buildProgram(project);
    const { dsn, bouncerDsn, stop } = await startCluster();
    const printed = {};
    try {
      for (const name of NAMES) {
        const env = { ...GO_ENV, DSN: PROGRAMS[name].bouncer ? bouncerDsn : dsn };
        const { stdout, stderr, code, signal } = await project.exec(program, [name], { env, timeout: PATIENCE * 100 });
        printed[name] = signal ? 'it hangs' : code === 0 ? stdout : stderr;
        if (!files[`${name}/program_test.go`]) continue;
        const tests = await project.exec('go', ['test', '-count=1', '-vet=off', `./${name}`], { env });
        if (tests.code !== 0) printed[name] += tests.stdout + tests.stderr;
      }
    } finally {
      await stop();
    }
    return printed;
  };
  before = await run();
  for (const name of NAMES)
    reports[name] = await fixModule(project, name, `${name}.Run(context.Background(), os.Args[1])`, [
      'os',
      `example.com/${name}`,
    ]);
  after = await run();
}, 3_600_000);

test.for(NAMES.map((name) => [PROGRAMS[name].is, name]))('a default fix does no harm to %s', ([, name]) => {
  const { prints, mayRefuse, alsoHas } = PROGRAMS[name];
  const { fixed, findings, errors } = reports[name];
  expect(errors).toEqual([]);
  expect(before[name]).toBe(prints);
  expect(after[name]).toBe(prints);
  expect(
    findings
      .filter(({ kind, reason }) => kind !== alsoHas && (!mayRefuse || !reason))
      .map(({ kind, reason }) => `${kind}: ${reason}`),
  ).toEqual([]);
  expect(fixed.length + findings.length, 'argus has something to say about it').toBeGreaterThan(0);
});
