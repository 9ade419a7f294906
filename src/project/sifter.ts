import { basename, dirname } from 'node:path';
import { cached } from '../text/collections.ts';
import { CONFIG_FILE, type Config, type Configs, helperNames } from './config.ts';
import { type Folder, isGoSource } from './discover.ts';
import { ImportGraph } from './import-graph.ts';
import type { Modules } from './modules.ts';
import { type SkimJob, type Skimmed, Skimmer } from './skim.ts';
import { skimAll } from './skim-threads.ts';
import { childPath, type Workspace } from './workspace.ts';

/** The search's first needles; all the others are signs of a lock. */
const POOL_SIZING = ['SetMaxOpenConns', 'pool_max_conns', '/v4/pgxpool', '/v5/pgxpool'];
const LOCK_WORDS = ['pg_advisory', 'try_advisory', 'advisory_lock', 'advisory_xact'];
const LOCK_BITS = -1 << POOL_SIZING.length;

export type Progress = (done: number, total: number) => void;

/** What the bytes of some files show. */
export interface Sifted {
  readonly withLocks: string[];
  readonly sizingPools: string[];
  /** Their imports are added to this. */
  readonly graph: ImportGraph;
}

function record(into: Sifted, dir: string, { hits, imports }: Skimmed): void {
  into.graph.note(dir, imports);
  for (const [name, found] of hits) {
    if (found & LOCK_BITS) into.withLocks.push(childPath(dir, name));
    if (found & ~LOCK_BITS) into.sizingPools.push(childPath(dir, name));
  }
}

/** Reads each Go file once, and notes all that can be known of it without parsing. */
export class Sifter {
  readonly seen = new Set<string>();
  readonly sizingPools: string[] = [];
  readonly graph: ImportGraph;
  private readonly skimmer = new Skimmer();
  private readonly needles = new Map<Config, string[]>();

  constructor(
    private readonly workspace: Workspace,
    private readonly configs: Configs,
    modules: Modules,
  ) {
    this.graph = new ImportGraph(modules);
  }

  private needlesFor(dir: string): string[] {
    return cached(this.needles, this.configs.at(dir), () => [
      ...POOL_SIZING,
      ...LOCK_WORDS,
      ...helperNames(this.configs, dir),
    ]);
  }

  private jobFor(dir: string, names: readonly string[]): SkimJob {
    return { dir, names, needles: this.needlesFor(dir), imports: this.graph.patternFor(dir) };
  }

  /** Sifts one file as a workspace's overlay has it. */
  siftOverlaid(workspace: Workspace, path: string, into: Sifted): void {
    const job = this.jobFor(dirname(path), [basename(path)]);
    const skimmed = this.skimmer.skim(job, (_, take) => take(workspace.bytes(path), 0));
    record(into, job.dir, skimmed);
  }

  /** The files, not seen before, that speak of a lock. */
  async sift(folders: readonly Folder[], onProgress?: Progress): Promise<string[]> {
    const jobs: SkimJob[] = [];
    const sifted: Sifted = { withLocks: [], sizingPools: this.sizingPools, graph: this.graph };
    let done = this.seen.size;
    for (const { dir, files } of folders) {
      if (files.includes(CONFIG_FILE)) await this.configs.load(dir);
      const names: string[] = [];
      for (const name of files) {
        const path = childPath(dir, name);
        if (!isGoSource(name) || this.seen.has(path)) continue;
        this.seen.add(path);
        if (this.workspace.overlay.has(path)) this.siftOverlaid(this.workspace, path, sifted);
        else names.push(name);
      }
      if (names.length > 0) jobs.push(this.jobFor(dir, names));
    }

    await skimAll(this.skimmer, jobs, ({ dir, names }, skimmed) => {
      record(sifted, dir, skimmed);
      done += names.length;
      onProgress?.(done, this.seen.size);
    });
    this.sizingPools.sort();
    return sifted.withLocks.sort();
  }
}
