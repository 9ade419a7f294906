import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { cpus } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { HOME, manySites, oneFile, realRepository, run, tree } from './inputs.ts';
import { type Case, interleave, median, peakMemory, promptTimes, type Timing } from './measure.ts';

// `npm run bench -- tree small` runs some sections; `--no-peers` leaves out ast-grep and semgrep.
const sections = process.argv.slice(2).filter((word) => !word.startsWith('-'));
const withPeers = !process.argv.includes('--no-peers');

const CLI = resolve('dist/argus.js');
const NODE = process.execPath;
mkdirSync(HOME, { recursive: true });

function argus(cwd: string, args: string, extra: Partial<Case> = {}): Case {
  const reset = args.includes('--yes')
    ? (): void => void run('sh', ['-c', 'git checkout -q . && git clean -fdq'], cwd)
    : undefined;
  return { name: `argus ${args}`, cwd, command: [NODE, CLI, ...args.split(' ')], reset, ...extra };
}

function everyInterface(cwd: string): Case[] {
  const formats = ['json', 'sarif', 'github', 'gitlab', 'rdjson', 'markdown'].map(
    (format) => `check --format ${format}`,
  );
  const script = `import(${JSON.stringify(resolve('dist/api.js'))}).then((api) => api.check())`;
  return [
    ...['fix --dry-run', 'check', 'fix --yes', 'keys', 'check --since HEAD', ...formats].map((args) =>
      argus(cwd, args),
    ),
    { name: 'API check()', cwd, command: [NODE, '-e', script] },
  ];
}

function peers(cwd: string, rounds: number): Case[] {
  const floor: Case = { name: 'rg -l', cwd, command: ['rg', '-liF', 'advisory_', '.'] };
  if (!withPeers) return [floor];
  const platform = `@ast-grep/cli-${process.platform}-${process.arch}${process.platform === 'linux' ? '-gnu' : ''}`;
  const astGrep = [
    join(dirname(createRequire(import.meta.url).resolve(`${platform}/package.json`)), 'ast-grep'),
    'scan',
    '--json=stream',
    '-r',
    resolve('bench/rules/ast-grep.yml'),
  ];
  const semgrep = join(HOME, 'venv/bin/semgrep');
  if (!existsSync(semgrep)) run('sh', ['-c', 'python3 -m venv venv && venv/bin/pip -q install semgrep==1.190.0']);
  return [
    floor,
    { name: 'rg -l | ast-grep', cwd, command: ['sh', '-c', 'rg -liF advisory_ . | xargs "$@"', 'sh', ...astGrep] },
    { name: 'ast-grep', cwd, command: [...astGrep, '.'], rounds },
    {
      name: 'semgrep',
      cwd,
      command: [
        semgrep,
        'scan',
        '-q',
        '--json',
        '--metrics=off',
        '--disable-version-check',
        '--config',
        resolve('bench/rules/semgrep.yml'),
        '.',
      ],
      rounds,
    },
  ];
}

function print(title: string, timings: ReadonlyMap<string, Timing>, base: string): void {
  const unit = timings.get(base)?.ms as number;
  console.log(`\n## ${title}\n\n| Command | ms | × ${base} |\n|---|--:|--:|`);
  for (const [name, { ms }] of timings)
    console.log(`| ${name.replace('|', '\\|')} | ${ms.toFixed(0)} | ${(ms / unit).toFixed(2)} |`);
}

/** Sorts what each tool reports by the shape that the site's comment names. */
function printFinds(cwd: string, timings: ReadonlyMap<string, Timing>): void {
  const output = (name: string): string => timings.get(name)?.stdout ?? '';
  const { findings, fixed } = JSON.parse(output('argus fix --dry-run --format json'));
  const places: Record<string, { file: string; line: number }[]> = {
    'argus finds': findings,
    'argus fixes': fixed,
    'ast-grep finds': output('ast-grep')
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line))
      .map(({ file, range }) => ({ file, line: range.start.line + 1 })),
    'semgrep finds': JSON.parse(output('semgrep') || '{"results":[]}').results.map(
      ({ path, start }: { path: string; start: { line: number } }) => ({ file: path, line: start.line }),
    ),
  };
  for (const [tool, found] of Object.entries(places)) {
    const shapes = found.map(
      ({ file, line }) =>
        readFileSync(join(cwd, file), 'utf8')
          .split('\n')
          .slice(0, line)
          .join('\n')
          .match(/(?<=is a )\w+(?= site)/g)
          ?.at(-1) ?? 'other',
    );
    console.log(
      `${tool}: ${
        [...new Set(shapes)]
          .sort()
          .map((shape) => `${shapes.filter((each) => each === shape).length} ${shape}`)
          .join(', ') || 'none'
      }`,
    );
  }
}

async function printPrompt(cwd: string, answers: number): Promise<void> {
  const { first, steps } = await promptTimes(cwd, [CLI, 'fix'], answers);
  console.log(
    `First prompt ${first.toFixed(0)} ms; next prompt: median ${median(steps).toFixed(0)} ms, worst ${Math.max(...steps).toFixed(0)} ms of ${steps.length}.`,
  );
}

function sizeOf(cwd: string): string {
  const sizes = run('find', ['.', '-name', '*.go', '-printf', '%s\\n'], cwd).trim().split('\n').map(Number);
  return `${sizes.length} files, ${(sizes.reduce((a, b) => a + b) / 1e6).toFixed(1)} MB`;
}

const SECTIONS: Record<string, () => Promise<void>> = {
  async small() {
    const cwd = oneFile(1);
    const node: Case = { name: 'node -e 0', cwd, command: [NODE, '-e', '0'] };
    print(
      'One file',
      interleave(
        [node, argus(oneFile(0), 'check', { name: 'argus check, no lock' }), ...everyInterface(cwd), ...peers(cwd, 3)],
        15,
      ),
      node.name,
    );
    const real = realRepository();
    print(
      `golang-migrate: ${sizeOf(real)}`,
      interleave([node, ...everyInterface(real), ...peers(real, 3)], 7),
      node.name,
    );
  },
  async tree() {
    const cwd = tree(1);
    const mono = argus(tree(1, true), 'fix --dry-run', { name: 'argus fix --dry-run, as one module' });
    const named = argus(mono.cwd, 'check c0/m0/jobs/jobs0.go', { name: 'argus check on one file of that module' });
    const timings = interleave(
      [...peers(cwd, 2), ...everyInterface(cwd), argus(cwd, 'fix --dry-run --format json'), mono, named],
      7,
    );
    print(`The tree: ${sizeOf(cwd)}`, timings, 'rg -l');
    printFinds(cwd, timings);
    await printPrompt(cwd, 20);
  },
  async large() {
    const cwd = tree(10);
    const timings = interleave(
      [
        ...peers(cwd, 1),
        argus(cwd, 'fix --dry-run'),
        argus(tree(1), 'fix --dry-run', { name: 'argus fix --dry-run, one tree' }),
      ],
      3,
    );
    print(`Ten trees: ${sizeOf(cwd)}`, timings, 'rg -l');
    const largest = tree(14);
    console.log(
      `Peak memory of fix --dry-run on ${sizeOf(largest)}: ${peakMemory(largest, [CLI, 'fix', '--dry-run']).toFixed(0)} MB.`,
    );
  },
  async sites() {
    const cwd = manySites(2000);
    const smaller = argus(manySites(200), 'fix --dry-run', { name: '200 sites' });
    const inFile = [100, 1000].map((sites) =>
      argus(oneFile(sites), 'fix --dry-run', { name: `${sites} sites in one file` }),
    );
    print(`2,000 sites: ${sizeOf(cwd)}`, interleave([smaller, ...everyInterface(cwd), ...inFile], 3), smaller.name);
    await printPrompt(cwd, 100);
  },
  async go() {
    const { startCluster } = await import(resolve('test/support/postgres.ts'));
    const cluster = await startCluster();
    try {
      process.env.ARGUS_TEST_DSN = cluster.dsn;
      process.env.ARGUS_TEST_BOUNCER_DSN = cluster.bouncerDsn;
      console.log(
        `\n## Fixed code\n\n${run('go', ['test', '-run', '^$', '-bench', '.', '-count=5'], resolve('runtime'))}`,
      );
    } finally {
      await cluster.stop();
    }
  },
};

console.log(`${cpus().length} × ${cpus()[0]?.model}, Node ${process.version}`);
for (const [name, section] of Object.entries(SECTIONS))
  if (sections.length === 0 || sections.includes(name)) await section();
