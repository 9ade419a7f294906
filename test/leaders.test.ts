import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { CASES, mainSource } from './leaders/shapes.ts';
import { DRIVERS, openerSource } from './support/drivers.ts';
import { GO_ENV } from './support/go.ts';
import { exec, MODULE, Project } from './support/project.ts';

// Each shape of leader is fixed by default, built, and run as two processes against PostgreSQL.
// Time is counted in the leader's own ticks of 50 ms, so a slow machine cannot fail a test.

const DSN = process.env.ARGUS_TEST_DSN ?? '';
const TICKS_IN_FIVE_SECONDS = 100;
const running = new Set();
let project;
let findings;

async function sql(statement) {
  const { code, stdout, stderr } = await exec('psql', ['-XAtc', statement, DSN]);
  if (code !== 0) throw new Error(stderr);
  return stdout.trim();
}

async function until(condition) {
  while (!(await condition())) await sleep(50);
}

class Instance {
  lines = [];

  constructor({ driver, shape }, letter) {
    this.name = `${driver}-${shape}-${letter}`;
    this.child = spawn(project.path('leader'), [`${driver}/${shape}`, `${DSN}&application_name=${this.name}`]);
    running.add(this.child);
    for (const input of [this.child.stdout, this.child.stderr])
      createInterface({ input }).on('line', (line) => this.lines.push(line));
  }

  get ticks() {
    return this.lines.filter((line) => line === 'work').length;
  }

  says(text) {
    return until(() => this.lines.some((line) => line.includes(text)));
  }

  obeys(order) {
    this.child.stdin.write(`${order}\n`);
    return this.says(`obeyed ${order}`);
  }

  /** Waits while it works for some ticks, during which `other` must not. */
  async leadsAlone(other, ticks) {
    const [from, idle] = [this.ticks, other.ticks];
    await until(() => this.ticks >= from + ticks);
    expect(other.ticks, `${other.name} works beside ${this.name}`).toBe(idle);
  }
}

beforeAll(async () => {
  project = new Project({
    'main.go': mainSource(MODULE),
    ...Object.fromEntries(Object.keys(DRIVERS).map((driver) => [`internal/${driver}/open.go`, openerSource(driver)])),
    ...Object.fromEntries(CASES.map(({ driver, shape, source }) => [`internal/${driver}/${shape}/shape.go`, source])),
  });
  await project.must('gofmt', ['-w', '.']);
  ({ findings } = await project.json('check'));
  expect((await project.json('fix', '--yes')).findings).toEqual([]);
  await project.must('go', ['build', '-o', 'leader', '.'], { env: GO_ENV });
}, 900_000);

afterAll(() => {
  for (const child of running) child.kill();
});

test.concurrent.for(CASES.map((each) => [`${each.driver}/${each.shape}`, each]))(
  '%s has one leader, through a lost connection, a stop and a closed pool',
  { timeout: 180_000 },
  async ([name, each]) => {
    const found = findings.filter(({ file }) => file === `internal/${name}/shape.go`);
    const kind = each.shape === 'unwatched' ? 'unwatched-leader' : 'session-lock';
    expect(found.map((finding) => `${finding.kind} ${finding.fix}`)).toEqual([`${kind} safe`]);
    const holding = `FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE locktype = 'advisory' AND objid = ${each.key} AND granted`;
    const holder = () => sql(`SELECT application_name ${holding}`);
    const isGuard = each.shape === 'guard';

    const a = new Instance(each, 'a');
    await a.says('work');
    const b = new Instance(each, 'b');
    await b.says(isGuard ? 'returned' : 'started');
    await a.leadsAlone(b, 40);
    expect([await holder(), b.ticks]).toEqual([a.name, 0]);
    const sessions = `application_name IN ('${a.name}', '${b.name}')`;
    expect(await sql(`SELECT count(*) FROM pg_stat_activity WHERE ${sessions} AND state LIKE '%in transaction%'`)).toBe(
      '0',
    );

    const before = a.ticks;
    expect(await sql(`SELECT pg_terminate_backend(pid) ${holding}`)).toBe('t');
    await a.says('advisory lock is lost');
    expect(a.ticks - before).toBeLessThan(TICKS_IN_FIVE_SECONDS);
    await until(holder);
    const [leader, follower] = (await holder()) === a.name ? [a, b] : [b, a];
    await leader.leadsAlone(follower, 30);

    // A guard has no unlock, so it stops with its process, and its successor is a new one.
    if (isGuard) leader.child.kill();
    else await leader.obeys('stop').then(() => leader.says('returned'));
    if (isGuard) await until(async () => !(await holder()));
    const next = isGuard ? new Instance(each, 'c') : follower;
    await next.leadsAlone(leader, 10);
    expect(await holder()).toBe(next.name);

    await next.obeys('close');
    await until(async () => !(await holder()));
    for (const { child } of [a, b, next]) child.kill();
  },
);
