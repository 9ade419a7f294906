import { parentPort } from 'node:worker_threads';
import { type SkimJob, Skimmer } from './skim.ts';

const skimmer = new Skimmer();
parentPort?.on('message', (jobs: SkimJob[]) => parentPort?.postMessage(jobs.map((job) => skimmer.skim(job))));
