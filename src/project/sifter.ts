import { dirname } from 'node:path';
import { cached } from '../text/collections.ts';
import { CONFIG_FILE, type Config, type Configs, helperNames } from './config.ts';
import { type Folder, isGoSource, pathsIn } from './discover.ts';
import { ImportGraph } from './import-graph.ts';
import type { Modules } from './modules.ts';
import { Searcher } from './search.ts';
import { childPath, type Workspace } from './workspace.ts';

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
  private readonly searchers = new Map<Config, Searcher>();

  constructor(
    private readonly workspace: Workspace,
    private readonly configs: Configs,
    modules: Modules,
  ) {
    this.graph = new ImportGraph(modules);
  }

  private searcherFor(dir: string): Searcher {
    return cached(
      this.searchers,
      this.configs.at(dir),
      () => new Searcher([...POOL_SIZING, ...LOCK_WORDS, ...helperNames(this.configs, dir)]),
    );
  }

  speaksOfLock(path: string, bytes: Buffer): boolean {
    return (this.searcherFor(dirname(path)).search(bytes) & LOCK_BITS) !== 0;
  }

  /** The files, not seen before, that speak of a lock. */
  async sift(folders: readonly Folder[], onProgress?: Progress): Promise<string[]> {
    const hits: string[] = [];
    const total = onProgress ? new Set(pathsIn(folders, isGoSource)).size : 0;
    for (const { dir, files } of folders) {
      if (files.includes(CONFIG_FILE)) await this.configs.load(dir);
      const searcher = this.searcherFor(dir);
      for (const name of files) {
        const path = childPath(dir, name);
        if (!isGoSource(name) || this.seen.has(path)) continue;
        this.seen.add(path);
        let found = 0;
        this.workspace.skim(path, (piece, offset) => {
          // Go source has no NUL byte. UTF-16 does, and it would hide a lock from the search.
          found |= offset === 0 && (piece[2] === 0 || piece[3] === 0) ? LOCK_BITS : searcher.search(piece);
          if (offset === 0) this.graph.note(dir, piece);
        });
        if (found & LOCK_BITS) hits.push(path);
        if (found & ~LOCK_BITS) this.sizingPools.push(path);
      }
      onProgress?.(this.seen.size, total);
    }
    return hits;
  }
}
