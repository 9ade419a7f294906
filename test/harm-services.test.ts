import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { generatedFile } from './contention/shapes.ts';
import { importsFor } from './harm/helpers.ts';
import { services } from './harm/services.ts';
import { buildProgram, fixModule, workspaceOf } from './harm/workspace.ts';
import { goFile } from './support/drivers.ts';
import { startCluster } from './support/postgres.ts';
import { ROOT } from './support/project.ts';

// SERVICES=1000 SEED=7 npx vitest run test/harm-services runs a longer batch. KEEP names a folder for the fixed code.
const SEED = Number(process.env.SEED ?? 1);
const COUNT = Number(process.env.SERVICES ?? 48);
// A service has hung after this many tenths of a second without a step.
const PATIENCE = process.env.PATIENCE ?? '600';
const LOAD = 'example.com/load';

const batch = services(SEED, COUNT).map((service) => {
  const module = `${service.hasConstantKeys ? 'constant' : 'varying'}${Math.floor(service.id / 120)}`;
  const pkg = `${service.driver}_${module}`;
  return { ...service, module, pkg, folder: `${module}/${pkg}`, path: `${module}/${pkg}/service${service.id}.go` };
});

function files() {
  const sources = batch.flatMap(({ driver, pkg, path, code, generated }) => [
    [path, goFile(pkg, code, [...importsFor(driver), LOAD])],
    ...(generated ? [[path.replace('.go', '.sql.go'), generatedFile(pkg, generated)]] : []),
  ]);
  const entries = batch.map(
    ({ id, pkg, size, pool, isContended }) =>
      `{ID: ${id}, Size: ${size}, Bouncer: ${pool === 'bouncer'}, Contended: ${isContended}, Run: ${pkg}.Service${id}},`,
  );
  const main = `func main() {\nload.Main([]load.Service{\n${entries.join('\n')}\n})\n}`;
  return {
    ...Object.fromEntries(sources),
    'load/load.go': readFileSync(join(ROOT, 'test/harm/load.go')),
    'run/main.go': goFile('main', main, [LOAD, ...new Set(batch.map(({ folder }) => `example.com/${folder}`))]),
  };
}

/** What went wrong in one run of a service. */
function faultsOf({ locks }, outcomes) {
  const actors = Object.entries(outcomes).filter(([actor]) => !actor.endsWith(' inner'));
  return [
    ...actors.flatMap(([actor, { finished, errors, lost }]) => [
      !finished && `${actor} hangs`,
      errors.length > 0 && `${actor} fails: ${errors[0]}`,
      lost > 0 && `${actor} loses ${lost} writes`,
    ]),
    ...locks
      .filter(({ job, actor, runs }) => outcomes[job]?.finished && (outcomes[actor]?.ran ?? 0) < runs)
      .map(({ actor, runs }) => `${actor} does its work ${outcomes[actor]?.ran ?? 0} times of ${runs}`),
  ].filter(Boolean);
}

const overlapsOf = ({ locks }, outcomes) =>
  locks
    .filter(({ actor, isExclusive }) => isExclusive && outcomes[actor]?.overlaps > 0)
    .map(({ actor }) => `${actor} has two holders at once`);

const describeService = ({ path, pool, size, jobs }) =>
  `${path} (${pool} pool of ${size}; ${jobs.map(({ lock, inner }) => [lock, inner].flatMap((each) => each?.shape.shape ?? []).join(' around ')).join(', ')})`;

test(`whatever finishes in ${COUNT} generated services still finishes after their default fixes`, {
  timeout: 7_200_000,
}, async () => {
  // Eight services at once need most of a server's connections, so they get a server of their own.
  const { dsn, bouncerDsn, stop } = await startCluster();
  onTestFinished(stop);
  const project = await workspaceOf(files());
  const run = async (CONTENDED_PATIENCE) => {
    const settings = { PATIENCE, CONTENDED_PATIENCE, RESULTS: project.path('results.json') };
    const env = { ...process.env, ...settings, ARGUS_TEST_DSN: dsn, ARGUS_TEST_BOUNCER_DSN: bouncerDsn };
    await project.must(await buildProgram(project), [], { env });
    return JSON.parse(project.read('results.json'));
  };

  // An unfixed service whose callers contend often hangs on a leaked lock. It is not worth a long wait.
  const before = await run('15');
  const reports = [];
  for (const module of new Set(batch.map(({ module }) => module))) {
    const own = batch.filter((service) => service.module === module);
    const main = own.map(({ id, pkg }) => `${pkg}.Service${id}(&load.Env{DSN: os.Args[1]})`).join('\n');
    reports.push(
      await fixModule(project, module, main, ['os', LOAD, ...own.map(({ folder }) => `example.com/${folder}`)]),
    );
  }
  if (process.env.KEEP) {
    project.write({ 'reports.json': JSON.stringify(reports) });
    await project.must('cp', ['-a', '.', process.env.KEEP]);
  }
  const after = await run(PATIENCE);

  const pathsOf = (list) =>
    new Set(reports.flatMap((report) => report[list].map(({ file }) => file.replace('.sql.go', '.go'))));
  const [changed, unfinished] = [pathsOf('fixed'), pathsOf('findings')];
  const isFullyFixed = ({ path }) => changed.has(path) && !unfinished.has(path);
  const list = (some, faults) =>
    some.flatMap((each) => faults(each).map((text) => `${describeService(each)}: ${text}`));
  const uncontended = batch.filter(({ isContended }) => !isContended);
  // Whether a contended service with a lock left unfixed finishes is luck, both before and after.
  const judged = batch.filter((each) => changed.has(each.path) && (isFullyFixed(each) || !each.isContended));
  const harm = list(judged, (each) => [
    ...faultsOf(each, after[each.id]),
    ...(isFullyFixed(each) ? overlapsOf(each, after[each.id]) : []),
  ]);
  const worked = judged.filter((each) => faultsOf(each, before[each.id]).length === 0);
  console.log(
    `${judged.length} of ${COUNT} services judged, with ${reports.flatMap(({ fixed }) => fixed).length} fixes;`,
    `${judged.filter(isFullyFixed).length} fully fixed; ${worked.length} finished before the fix;`,
    `${worked.filter((each) => faultsOf(each, after[each.id]).length > 0).length} of those no longer do.`,
  );

  expect.soft(list(uncontended, (each) => faultsOf(each, before[each.id]))).toEqual([]);
  expect.soft(harm).toEqual([]);
  expect(reports.flatMap(({ errors }) => errors)).toEqual([]);
  expect(judged.length, 'enough services get a default fix').toBeGreaterThan(COUNT * 0.75);
});
