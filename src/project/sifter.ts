import { dirname } from 'node:path';
import { cached } from '../text/collections.ts';
import { CONFIG_FILE, type Config, type Configs, helperNames } from './config.ts';
import { type Folder, isGoSource } from './discover.ts';
import { ImportGraph } from './import-graph.ts';
import type { Modules } from './modules.ts';
import { type SkimJob, Skimmer } from './skim.ts';
import { skimAll } from './skim-threads.ts';
import { childPath } from './workspace.ts';

/** The search's first needles; all the others are signs of a lock. */
const POOL_SIZING = ['SetMaxOpenConns', 'pool_max_conns', '/v4/pgxpool', '/v5/pgxpool'];
const LOCK_WORDS = ['pg_advisory', 'try_advisory', 'advisory_lock', 'advisory_xact'];
const LOCK_BITS = -1 << POOL_SIZING.length;

export type Progress = (done: number, total: number) => void;

/** Reads each Go file once, and notes all that can be known of it without parsing. */
export class Sifter {
  readonly seen = new Set<string>();
  readonly sizingPools: string[] = [];
  readonly graph: ImportGraph;
  private readonly skimmer = new Skimmer();
  private readonly needles = new Map<Config, string[]>();

  constructor(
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

  speaksOfLock(path: string, bytes: Buffer): boolean {
    return (this.skimmer.searcherFor(this.needlesFor(dirname(path))).search(bytes) & LOCK_BITS) !== 0;
  }

  /** The files, not seen before, that speak of a lock. */
  async sift(folders: readonly Folder[], onProgress?: Progress): Promise<string[]> {
    const jobs: SkimJob[] = [];
    let done = this.seen.size;
    for (const { dir, files } of folders) {
      if (files.includes(CONFIG_FILE)) await this.configs.load(dir);
      const names: string[] = [];
      for (const name of files) {
        const path = childPath(dir, name);
        if (!isGoSource(name) || this.seen.has(path)) continue;
        this.seen.add(path);
        names.push(name);
      }
      if (names.length === 0) continue;
      jobs.push({ dir, names, needles: this.needlesFor(dir), imports: this.graph.patternFor(dir) });
    }

    const withLocks: string[] = [];
    await skimAll(this.skimmer, jobs, ({ dir, names }, { hits, imports }) => {
      this.graph.note(dir, imports);
      for (const [name, found] of hits) {
        if (found & LOCK_BITS) withLocks.push(childPath(dir, name));
        if (found & ~LOCK_BITS) this.sizingPools.push(childPath(dir, name));
      }
      done += names.length;
      onProgress?.(done, this.seen.size);
    });
    this.sizingPools.sort();
    return withLocks.sort();
  }
}
