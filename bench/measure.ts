import { spawnSync } from 'node:child_process';
import { spawn } from '@lydell/node-pty';

export interface Case {
  readonly name: string;
  readonly cwd: string;
  readonly command: readonly string[];
  /** Fewer rounds for a slow command. */
  readonly rounds?: number;
  /** Undoes what the command wrote. Not timed. */
  reset?(): void;
}

export interface Timing {
  readonly ms: number;
  readonly stdout: string;
}

// The variable makes every Node process parse a certificate bundle as it starts.
const { NODE_EXTRA_CA_CERTS: _, ...ENV } = process.env;

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] as number;
}

/** Runs whole processes in turn, round after round, and takes medians. */
export function interleave(cases: readonly Case[], rounds: number): Map<string, Timing> {
  const samples = new Map(cases.map(({ name }) => [name, { times: [] as number[], stdout: '' }]));
  for (let round = 0; round < rounds; round++) {
    for (const {
      name,
      cwd,
      command: [program = '', ...args],
      rounds: own = rounds,
      reset,
    } of cases) {
      if (round >= own) continue;
      const start = performance.now();
      const { status, stdout, stderr, error } = spawnSync(program, args, {
        cwd,
        env: ENV,
        encoding: 'utf8',
        maxBuffer: Number.POSITIVE_INFINITY,
        stdio: ['ignore', 'pipe', 'pipe'],
      });
      const sample = samples.get(name) as { times: number[]; stdout: string };
      sample.times.push(performance.now() - start);
      sample.stdout = stdout;
      // 1 means findings; xargs turns it into 123.
      if (![0, 1, 123].includes(status ?? -1)) throw new Error(`${name} failed: ${error ?? stderr}`);
      reset?.();
    }
  }
  return new Map([...samples].map(([name, { times, stdout }]) => [name, { ms: median(times), stdout }]));
}

/** The peak resident memory of a Node command, in MB. */
export function peakMemory(cwd: string, args: readonly string[]): number {
  const probe = 'data:text/javascript,process.on("exit",()=>console.error("\\n"+process.resourceUsage().maxRSS))';
  const { stderr } = spawnSync(process.execPath, ['--import', probe, ...args], {
    cwd,
    env: ENV,
    encoding: 'utf8',
    stdio: ['ignore', 'ignore', 'pipe'],
    maxBuffer: Number.POSITIVE_INFINITY,
  });
  return Number(stderr.trim().split('\n').at(-1)) / 1024;
}

/** On a pseudo-terminal: the time to the first prompt, and from each `y` to the next. Nothing is written. */
export function promptTimes(
  cwd: string,
  args: readonly string[],
  answers: number,
): Promise<{ first: number; steps: number[] }> {
  return new Promise((resolve) => {
    const times: number[] = [];
    let since = performance.now();
    let output = '';
    const child = spawn(process.execPath, [...args], {
      cwd,
      cols: 200,
      rows: 50,
      env: { ...ENV, NO_COLOR: '1' } as Record<string, string>,
    });
    child.onData((data) => {
      output += data;
      if (!/\[\d+\/\d+\][\s\S]*\? .*\[.*\].*\([yn]\)/.test(output)) return;
      times.push(performance.now() - since);
      output = '';
      since = performance.now();
      child.write(times.length > answers ? '\x03' : 'y\r');
    });
    child.onExit(() => resolve({ first: times[0] as number, steps: times.slice(1) }));
  });
}
