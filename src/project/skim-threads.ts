import { availableParallelism } from 'node:os';
import type { SkimJob, Skimmed, Skimmer } from './skim.ts';

/** Starting a thread costs about as much as reading half this many files. */
const FILES_PER_THREAD = 3000;
/** More threads than this only wait for the kernel, and each takes memory. */
const MAX_WORKERS = 3;
const FILES_PER_BATCH = 150;

function batchesOf(jobs: readonly SkimJob[]): SkimJob[][] {
  const batches: SkimJob[][] = [];
  let size = FILES_PER_BATCH;
  for (const job of jobs) {
    if (size >= FILES_PER_BATCH) size = 0;
    if (size === 0) batches.push([]);
    batches.at(-1)?.push(job);
    size += job.names.length;
  }
  return batches;
}

/** Runs every job, here and on a large tree in other threads too. Results come in any order. */
export async function skimAll(
  skimmer: Skimmer,
  jobs: readonly SkimJob[],
  take: (job: SkimJob, skimmed: Skimmed) => void,
): Promise<void> {
  const files = jobs.reduce((sum, { names }) => sum + names.length, 0);
  const count = Math.min(Math.floor(files / FILES_PER_THREAD), availableParallelism() - 1, MAX_WORKERS);
  const queue = batchesOf(jobs).values();
  const drain = async (run: (batch: SkimJob[]) => Promise<Skimmed[]>): Promise<void> => {
    for (const batch of queue)
      for (const [i, skimmed] of (await run(batch)).entries()) take(batch[i] as SkimJob, skimmed);
  };

  const inWorker = async (): Promise<void> => {
    const { Worker } = await import('node:worker_threads');
    const worker = new Worker(new URL('skim-worker.js', import.meta.url), { execArgv: [] });
    const waiting: ((results: Skimmed[]) => void)[] = [];
    const failure = new Promise<never>((_, reject) => {
      worker.on('error', reject);
      worker.on('message', (reply: Skimmed[]) => waiting.shift()?.(reply));
    });
    const ask = (batch: SkimJob[]): Promise<Skimmed[]> =>
      new Promise((resolve) => {
        waiting.push(resolve);
        worker.postMessage(batch);
      });
    try {
      // With a batch in reserve, the worker need not wait for this thread to finish one of its own.
      await Promise.race([failure, Promise.all([drain(ask), drain(ask), drain(ask)])]);
    } finally {
      void worker.terminate();
    }
  };
  const here = async (batch: SkimJob[]): Promise<Skimmed[]> => {
    if (count > 0) await new Promise(setImmediate);
    return batch.map((job) => skimmer.skim(job));
  };
  await Promise.all([...Array.from({ length: count }, inWorker), drain(here)]);
}
