import { basename, dirname } from 'node:path';
import { cached } from '../text/collections.ts';
import { UserError } from '../text/errors.ts';
import { CONFIG_FILE, type Config, type Configs, helperNames } from './config.ts';
import { type Folder, isGoSource } from './discover.ts';
import { embeddedSql, embedPatterns } from './embeds.ts';
import { ImportGraph } from './import-graph.ts';
import type { Modules } from './modules.ts';
import { Searcher } from './search.ts';
import { type SkimJob, type Skimmed, Skimmer, UNREADABLE } from './skim.ts';
import { skimAll } from './skim-threads.ts';
import { childPath, type Workspace } from './workspace.ts';

const LOCK_WORDS = ['pg_advisory', 'try_advisory', 'advisory_lock', 'advisory_xact'];
const POOL_SIZING = [
  'SetMaxOpenConns',
  'pool_max_conns',
  '/v4/pgxpool',
  '/v5/pgxpool',
  'OpenDBFromPool',
  'GetPoolConnector',
];
const CONCURRENTLY = 'concurrently';
const EMBEDDING = ['//go:embed ', '//go:embed\t'];

/** The bits that a search gives to the groups of `needlesFor`. */
const LOCKS = 1;
const SIZES_POOL = 2;
const EMBEDS = 4;
const SAYS_CONCURRENTLY = 8;

export type Progress = (done: number, total: number) => void;

/** What the bytes of some files show. */
export interface Sifted {
  readonly withLocks: string[];
  readonly sizingPools: string[];
  readonly sayingConcurrently: string[];
  readonly graph: ImportGraph;
}

const lockWords = new Searcher([LOCK_WORDS]);

/** The files that a Go file embeds and that may hold SQL. */
export function embeddedIn(workspace: Workspace, path: string): string[] {
  return embedPatterns(workspace.read(path)).flatMap((pattern) => embeddedSql(workspace, dirname(path), pattern));
}

/** The files that a Go file embeds and that speak of a lock. */
export function embeddedLocks(workspace: Workspace, path: string): string[] {
  return embeddedIn(workspace, path).filter((embedded) => lockWords.search(workspace.bytes(embedded)) !== 0);
}

/** What cannot be read may hold a lock. The analysis says so, unless the file turns out to be ignored. */
function mayEmbedLock(workspace: Workspace, path: string): boolean {
  try {
    return embeddedLocks(workspace, path).length > 0;
  } catch (error) {
    if (error instanceof UserError) return true;
    throw error;
  }
}

function record(workspace: Workspace, into: Sifted, dir: string, { hits, imports }: Skimmed): void {
  into.graph.note(dir, imports);
  for (const [name, found] of hits) {
    const path = childPath(dir, name);
    if (found & (LOCKS | UNREADABLE) || (found & EMBEDS && mayEmbedLock(workspace, path))) into.withLocks.push(path);
    if (found & SIZES_POOL) into.sizingPools.push(path);
    if (found & (SAYS_CONCURRENTLY | EMBEDS)) into.sayingConcurrently.push(path);
  }
}

/** Reads each Go file once, and notes all that can be known of it without parsing. */
export class Sifter implements Sifted {
  readonly withLocks: string[] = [];
  readonly sizingPools: string[] = [];
  readonly sayingConcurrently: string[] = [];
  readonly graph: ImportGraph;
  /** The folders that could not be listed. */
  readonly unlisted = new Map<string, string>();
  fileCount = 0;
  /** The names of the Go files that have been read, by folder. */
  private readonly seen = new Map<string, readonly string[]>();
  private readonly hits = new Set<string>();
  private readonly skimmer = new Skimmer();
  private readonly needles = new Map<Config, string[][]>();

  constructor(
    private readonly workspace: Workspace,
    private readonly configs: Configs,
    modules: Modules,
    /** Called when the first file turns out to speak of a lock. */
    private readonly onLock?: () => void,
  ) {
    this.graph = new ImportGraph(modules);
  }

  hasSeen(dir: string): boolean {
    return this.seen.has(dir);
  }

  /** The names of a folder's files that have been read and hold no needle, unless it is that common word, concurrently. */
  plainIn(dir: string): ReadonlySet<string> {
    return new Set(this.seen.get(dir)?.filter((name) => !this.hits.has(childPath(dir, name))));
  }

  /** A file that imports the generated package takes locks without naming a lock function. */
  private needlesFor(dir: string): string[][] {
    const config = this.configs.at(dir);
    return cached(this.needles, config, () => [
      [...LOCK_WORDS, ...helperNames(this.configs, dir), `/${config.packageDir}"`, `/${config.packageDir}lock"`],
      POOL_SIZING,
      EMBEDDING,
      [CONCURRENTLY],
    ]);
  }

  private jobFor(dir: string, names: readonly string[]): SkimJob {
    return { dir, names, needles: this.needlesFor(dir), imports: this.graph.patternFor(dir) };
  }

  /** Sifts one file as a workspace's overlay has it. */
  siftOverlaid(workspace: Workspace, path: string, into: Sifted): void {
    const job = this.jobFor(dirname(path), [basename(path)]);
    const skimmed = this.skimmer.skim(job, (_, take) => take(workspace.bytes(path), 0));
    record(workspace, into, job.dir, skimmed);
  }

  /** Reads the files that have not been seen before. */
  async sift(folders: readonly Folder[], onProgress?: Progress): Promise<void> {
    const { workspace } = this;
    const jobs: SkimJob[] = [];
    let done = this.fileCount;
    for (const { dir, files, problem } of folders) {
      if (problem !== undefined) this.unlisted.set(dir, problem);
      if (files.includes(CONFIG_FILE)) await this.configs.load(dir);
      const earlier = this.seen.get(dir) ?? [];
      let names = files.filter((name) => isGoSource(name) && !earlier.includes(name));
      this.seen.set(dir, earlier.concat(names));
      this.fileCount += names.length;
      if (workspace.overlay.size > 0) {
        const isOverlaid = (name: string): boolean => workspace.overlay.has(childPath(dir, name));
        for (const name of names.filter(isOverlaid)) this.siftOverlaid(workspace, childPath(dir, name), this);
        names = names.filter((name) => !isOverlaid(name));
      }
      if (names.length > 0) jobs.push(this.jobFor(dir, names));
    }

    await skimAll(this.skimmer, jobs, ({ dir, names }, skimmed) => {
      const hadNone = this.withLocks.length === 0;
      record(workspace, this, dir, skimmed);
      for (const [name, found] of skimmed.hits) if (found !== SAYS_CONCURRENTLY) this.hits.add(childPath(dir, name));
      if (hadNone && this.withLocks.length > 0) this.onLock?.();
      done += names.length;
      onProgress?.(done, this.fileCount);
    });
  }
}
