import { parentPort } from 'node:worker_threads';
import { UserError } from '../text/errors.ts';
import { type SkimJob, Skimmer } from './skim.ts';

const skimmer = new Skimmer();
parentPort?.on('message', (jobs: SkimJob[]) => {
  try {
    parentPort?.postMessage(jobs.map((job) => skimmer.skim(job)));
  } catch (error) {
    // An error loses its class between threads, so a user's error travels as its message.
    if (!(error instanceof UserError)) throw error;
    parentPort?.postMessage(error.message);
  }
});
