import { spawnSync } from 'node:child_process';
import { spawn } from '@lydell/node-pty';

export interface Case {
  readonly cwd: string;
  readonly command: readonly string[];
  /** Fewer rounds for a slow command. */
  readonly rounds?: number;
  /** The command may not exist in the build that it runs, so a failure leaves a gap and stops nothing. */
  readonly mayFail?: boolean;
  /** Undoes what the command wrote. Not timed. */
  reset?(): void;
}

export interface Timing {
  readonly ms: number;
  readonly stdout: string;
  /** The peak resident memory, if the command ran with MEMORY_PROBE. */
  readonly megabytes: number;
}

// The variable makes every Node process parse a certificate bundle as it starts.
const { NODE_EXTRA_CA_CERTS: _, ...rest } = process.env;
export const ENV = rest;

/** Node's arguments that make it write its peak memory to descriptor 3 as it exits. */
export const MEMORY_PROBE = [
  '--import',
  'data:text/javascript,process.on("exit",()=>process.getBuiltinModule("fs").writeSync(3,String(process.resourceUsage().maxRSS)))',
];

/** A run that takes longer is stopped, and its time is infinite. */
const PATIENCE_SECONDS = 30;

export function quantile(values: readonly number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length * share)] as number;
}

function timeOnce({ cwd, command, mayFail, reset }: Case): Timing | undefined {
  const [program = '', ...args] = command;
  const start = performance.now();
  const { status, stdout, stderr, output, error } = spawnSync(program, args, {
    cwd,
    env: ENV,
    encoding: 'utf8',
    timeout: PATIENCE_SECONDS * 1000,
    maxBuffer: Number.POSITIVE_INFINITY,
    stdio: ['ignore', 'pipe', 'pipe', 'pipe'],
  });
  const ms = performance.now() - start;
  reset?.();
  if ((error as NodeJS.ErrnoException | undefined)?.code === 'ETIMEDOUT')
    return { ms: Number.POSITIVE_INFINITY, stdout, megabytes: Number.NaN };
  // 1 means findings; xargs turns it into 123.
  if ([0, 1, 123].includes(status ?? -1)) return { ms, stdout, megabytes: Number(output[3]) / 1024 };
  if (!mayFail) {
    console.error(`${command.join(' ')} failed in ${cwd}: ${error ?? stderr.slice(0, 500)}`);
    process.exitCode = 1;
  }
  return undefined;
}

/** Runs whole processes in turn, round after round, and keeps each one's median run. A case that fails is left out. */
export function interleave(cases: readonly Case[], rounds: number): Map<Case, Timing> {
  const samples = new Map(cases.map((each) => [each, [] as Timing[]]));
  for (let round = 0; round < rounds; round++) {
    for (const [each, timings] of samples) {
      if (round >= (each.rounds ?? rounds) || timings[0]?.ms === Number.POSITIVE_INFINITY) continue;
      const timing = timeOnce(each);
      if (timing) timings.push(timing);
      else samples.delete(each);
    }
  }
  return new Map(
    [...samples].map(([each, timings]) => [each, timings.sort((a, b) => a.ms - b.ms)[timings.length >> 1] as Timing]),
  );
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
