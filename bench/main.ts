import { mkdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { cpus, loadavg } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { Command } from 'commander';
import { generated, HOME, manySites, oneFile, realRepository, run, sizeOf, tree, withoutCodeCache } from './inputs.ts';
import { type Case, interleave, MEMORY_PROBE, promptTimes, quantile, type Timing } from './measure.ts';
import { typeInto } from './server.ts';
import { largeScript, lockPairs, migrations, runMethods, workModules } from './shapes.ts';

const command = new Command('npm run bench --')
  .argument(
    '[cases...]',
    'sections (targets, commands, growth, go), or section:words for the rows that hold those words',
  )
  .option('--against <argus.js>', 'also time this other build, side by side')
  .option('--quick', 'one round and few edits, to see that the cases work')
  .parse();
const { against, quick } = command.opts<{ against?: string; quick?: boolean }>();

const NODE = process.execPath;
const CLI = resolve('dist/argus.js');
const BUILDS = [CLI, ...(against === undefined ? [] : [resolve(against)])];

type Wanted = (row: string) => boolean;

const rounds = (full: number): number => (quick ? 1 : full);
const figure = (value: number | undefined, digits = 0): string =>
  value === undefined || Number.isNaN(value)
    ? 'n/a'
    : value.toLocaleString('en', { minimumFractionDigits: digits, maximumFractionDigits: digits });
/** A cell with one figure for each build. */
const cell = (figures: readonly string[]): string => figures.map((each, i) => (i ? `(${each})` : each)).join(' ');

function printTable(title: string, header: readonly string[], rows: readonly (readonly string[])[]): void {
  const lines = [header, header.map((_, i) => (i === 0 ? '---' : '--:')), ...rows];
  console.log(`\n## ${title}\n\n${lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n')}`);
}

/** The same command for each build. */
function argus(cwd: string, args: string, nodeArgs: readonly string[] = []): Case[] {
  const writes = /--yes|^generate/.test(args);
  const reset = writes ? (): void => void run('sh', ['-c', 'git checkout -q . && git clean -fdq'], cwd) : undefined;
  return BUILDS.map((cli) => ({
    cwd,
    command: [NODE, ...nodeArgs, cli, ...args.split(' ')],
    reset,
    mayFail: cli !== CLI,
  }));
}

function astGrep(): string[] {
  const platform = `@ast-grep/cli-${process.platform}-${process.arch}${process.platform === 'linux' ? '-gnu' : ''}`;
  const home = dirname(createRequire(import.meta.url).resolve(`${platform}/package.json`));
  return [join(home, 'ast-grep'), 'scan', '--json=stream', '-r', resolve('bench/rules/ast-grep.yml')];
}

/** A row that sets each build's time against a peer's. */
function versus(name: string, timings: ReadonlyMap<Case, Timing>, ours: readonly Case[], peer: Case): string[] {
  const unit = timings.get(peer)?.ms ?? Number.NaN;
  const times = ours.map((each) => timings.get(each)?.ms ?? Number.NaN);
  const ratios = times.map((ms) => {
    if (!Number.isFinite(ms + unit)) return 'n/a';
    return ms < unit ? `${figure(unit / ms, 1)}× faster` : `${figure(ms / unit, 1)}×`;
  });
  return [name, `${cell(times.map((ms) => figure(ms)))} against ${figure(unit)} ms`, cell(ratios)];
}

const TARGETS: Record<string, () => Promise<string[][]>> = {
  async tree() {
    const cwd = tree(1);
    const ours = argus(cwd, 'fix --dry-run');
    const peers: Record<string, Case> = {
      '`rg -l`': { cwd, command: ['rg', '-liF', 'advisory_', '.'] },
      'ast-grep': { cwd, command: [...astGrep(), '.'], rounds: 1 },
      'ast-grep behind `rg -l`': { cwd, command: ['sh', '-c', 'rg -liF advisory_ . | xargs "$@"', 'sh', ...astGrep()] },
    };
    const timings = interleave([...Object.values(peers), ...ours], rounds(9));
    return Object.entries(peers).map(([name, peer]) =>
      versus(`\`fix --dry-run\` on the tree, against ${name}`, timings, ours, peer),
    );
  },
  async file() {
    const cwd = oneFile(1);
    const node: Case = { cwd, command: [NODE, '-e', '0'] };
    const ours = argus(cwd, 'check');
    const uncached = [{ cwd, command: [NODE, withoutCodeCache(CLI), 'check'] }];
    const timings = interleave([node, ...ours, ...uncached], rounds(21));
    return [
      versus('`check` on one locking file, against `node -e 0`', timings, ours, node),
      versus('The same on a Node for which the build made no code cache', timings, uncached, node),
    ];
  },
  async keystroke() {
    const { first, times } = await typeInto(CLI, tree(1, true), 'c0/m0/jobs/jobs0.go', quick ? 20 : 200);
    return [
      [
        'From a keystroke to diagnostics, with the tree as one module',
        `95th percentile ${figure(quantile(times, 0.95))} ms; start-up ${figure(first)} ms`,
        `${figure(quantile(times, 0.5))} ms`,
      ],
    ];
  },
  async memory() {
    const edits = quick ? 50 : 5000;
    const { memory } = await typeInto(CLI, oneFile(5), 'jobs.go', edits);
    const series = (part: 'heapUsed' | 'rss'): string =>
      memory.map((each) => figure(each[part] / 2 ** 20, 1)).join(', ');
    return [
      [
        `The server's memory after each ${figure(edits / 5)} of ${figure(edits)} edits`,
        `resident ${series('rss')} MB`,
        `heap ${series('heapUsed')} MB`,
      ],
    ];
  },
};

async function targets(wanted: Wanted): Promise<void> {
  const rows: string[][] = [];
  for (const [name, measure] of Object.entries(TARGETS)) if (wanted(name)) rows.push(...(await measure()));
  printTable('Headline figures', ['Case', 'Measured', 'Result'], rows);
}

const COMMANDS = [
  'check',
  'check --since HEAD',
  'check --format json',
  'check --format sarif',
  'check --format rdjson',
  'fix --dry-run',
  'fix --dry-run --stat',
  'fix --yes',
  'keys',
  'keys --sql',
  'generate',
  'explain session-lock',
];

async function commands(wanted: Wanted): Promise<void> {
  const inputs = [oneFile(1), realRepository(), tree(1)];
  const api = (cwd: string): Case[] =>
    BUILDS.map((cli) => ({
      cwd,
      command: [NODE, '-e', 'import(process.argv[1]).then((api) => api.check())', join(dirname(cli), 'api.js')],
    }));
  const rows = [
    ...COMMANDS.map((args) => ({ name: `\`${args}\``, cells: inputs.map((cwd) => argus(cwd, args)) })),
    { name: 'API `check()`', cells: inputs.map(api) },
  ].filter(({ name }) => wanted(name));
  const timings = interleave(
    rows.flatMap(({ cells }) => cells.flat()),
    rounds(3),
  );
  printTable(
    'Commands, in milliseconds',
    ['Command', 'One file', 'Repository', 'Tree'],
    rows.map(({ name, cells }) => [
      name,
      ...cells.map((cases) => cell(cases.map((each) => figure(timings.get(each)?.ms)))),
    ]),
  );
  console.log(`\nThe repository has ${sizeOf(realRepository())}; the tree has ${sizeOf(tree(1))}.`);
  if (!wanted('prompt')) return;
  const { first, steps } = await promptTimes(tree(1), [CLI, 'fix'], 20);
  console.log(
    `On the tree, the first prompt takes ${figure(first)} ms, and the next ${figure(quantile(steps, 0.5))} ms.`,
  );
}

/** Each shape, its usual size, the command, and its input at a size. */
const SHAPES: [string, number, string, (size: number) => string][] = [
  ['Types with a `Run` method, a tenth of which lock', 100, 'fix --dry-run', (size) => generated(runMethods, size)],
  ['`Lock` and `Unlock` pairs in one package', 20, 'fix --dry-run', (size) => generated(lockPairs, size)],
  ['Modules in a `go.work`', 30, 'fix --dry-run', (size) => generated(workModules, size)],
  ['`keys`: kilobytes in one `.sql` file', 1200, 'keys', (size) => generated(largeScript, size)],
  ['`keys`: migrations that share a key', 200, 'keys', (size) => generated(migrations, size)],
  ['Sites in one file', 100, 'fix --dry-run', oneFile],
  ['Sites in packages of 10,000 declarations', 200, 'fix --dry-run', manySites],
  ['Copies of the tree', 1, 'fix --dry-run', tree],
];

function growth(wanted: Wanted): void {
  const rows = SHAPES.filter(([name]) => wanted(name)).map(([name, usual, args, inputOf]) => {
    const small = argus(inputOf(usual), args, MEMORY_PROBE);
    const large = argus(inputOf(usual * 10), args, MEMORY_PROBE).map((each) => ({ ...each, rounds: 1 }));
    const timings = interleave([...small, ...large], rounds(3));
    const both = (read: (timing: Timing) => number): string[] =>
      [small, large].map((cases) =>
        cell(cases.map((each) => timings.get(each)).map((timing) => figure(timing && read(timing)))),
      );
    return [
      name,
      figure(usual),
      ...both(({ ms }) => ms),
      ...both(({ megabytes }) => megabytes),
      ...both(({ ms, stdout }) => (Number.isFinite(ms) ? Math.ceil(stdout.length / 1000) : Number.NaN)),
    ];
  });
  printTable('Growth', ['Shape', 'Usual', 'ms', 'ms, 10×', 'MB', 'MB, 10×', 'kB printed', 'kB, 10×'], rows);
}

async function go(wanted: Wanted): Promise<void> {
  // This starts PostgreSQL and PgBouncer, and names them in the environment.
  const stop = await (await import(resolve('test/support/postgres.ts'))).default();
  try {
    const bench = (...args: string[]): string => run('go', ['test', '-run=^$', ...args], resolve('runtime'));
    // One pass of a load is a whole experiment, so those are not repeated.
    const output =
      bench('-bench=.', '-skip=Loads', `-benchtime=${quick ? '10x' : '1s'}`) + bench('-bench=Loads', '-benchtime=1x');
    const results = [...output.matchAll(/^Benchmark(\S+?)(?:-\d+)?\s+\d+\s+([\d.]+) ns\/op(.*)/gm)];
    const rows = results.map(([, name = '', ns, metrics = '']) => [
      name,
      figure(Number(ns) / 1e6, 3),
      metrics.trim().replace(/\s*\t\s*/g, ', '),
    ]);
    printTable(
      'Fixed code',
      ['Benchmark', 'ms', 'Also measured'],
      rows.filter(([name = '']) => wanted(name)),
    );
  } finally {
    await stop();
  }
}

const SECTIONS = { targets, commands, growth, go };
const picks = (command.args.length > 0 ? command.args : Object.keys(SECTIONS)).map((pick) => pick.split(':'));
const unknown = picks.find(([section = '']) => !(section in SECTIONS));
if (unknown) command.error(`no section is called ${unknown[0]}; they are ${Object.keys(SECTIONS).join(', ')}`);

mkdirSync(HOME, { recursive: true });
console.log(`${cpus().length} × ${cpus()[0]?.model}, Node ${process.version}, load ${figure(loadavg()[0], 1)}.`);
if (against !== undefined) console.log(`In brackets: version ${run(NODE, [resolve(against), '--version']).trim()}.`);
for (const [name, section] of Object.entries(SECTIONS)) {
  const words = picks.filter(([picked]) => picked === name).map(([, word = '']) => word.toLowerCase());
  if (words.length > 0) await section((row) => words.some((word) => row.toLowerCase().includes(word)));
}
console.log(`\nThis took ${figure(process.uptime())} s.`);
