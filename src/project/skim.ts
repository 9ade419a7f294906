import { closeSync, openSync, readSync } from 'node:fs';
import { cached } from '../text/collections.ts';
import { Searcher } from './search.ts';
import { childPath } from './workspace.ts';

/* The pass over the bytes of every file. It takes and gives plain data, so any thread can run it. */

/** Some files of one folder, and what to look for in them. */
export interface SkimJob {
  readonly dir: string;
  readonly names: readonly string[];
  readonly needles: readonly (readonly string[])[];
  /** A pattern for the import paths whose source is at hand. */
  readonly imports: string | undefined;
}

export interface Skimmed {
  /** The files that hold a needle, each with the bits of the groups that it holds. */
  readonly hits: readonly (readonly [name: string, found: number])[];
  /** Read without parsing, so there may be a few too many. */
  readonly imports: readonly string[];
}

/** The bit of a file that cannot be searched. Whoever reads it next learns why, and reports that. */
export const UNREADABLE = 1 << 29;

/** Small enough to stay in the processor's cache. */
const scratch = Buffer.allocUnsafeSlow(256 * 1024);
/** Longer than any needle. */
const OVERLAP = 512;
const HEAD_BYTES = 1024;
const PAST_IMPORTS = /(?:^|\n)package [\s\S]*?\n(?:func|type|var|const) [^\n]*[{(]\r?\n/;

/** Imports come first, so a file is read only as far as its first other declaration. */
function headOf(bytes: Buffer): string {
  let head = '';
  for (let size = HEAD_BYTES; head.length < bytes.length && !PAST_IMPORTS.test(head); size *= 4)
    head = bytes.toString('latin1', 0, size);
  return head;
}

/** Reads a file into the scratch buffer, in pieces that overlap a little. */
function eachPiece(path: string, take: (bytes: Buffer, offset: number) => void): void {
  const fd = openSync(path, 'r');
  try {
    for (let offset = 0; ; offset += scratch.length - OVERLAP) {
      const length = readSync(fd, scratch, 0, scratch.length, offset);
      take(scratch.subarray(0, length), offset);
      if (length < scratch.length) return;
    }
  } finally {
    closeSync(fd);
  }
}

export class Skimmer {
  private readonly searchers = new Map<string, Searcher>();
  private latest: { needles: SkimJob['needles']; searcher: Searcher } | undefined;
  private readonly patterns = new Map<string, RegExp>();

  private searcherFor(needles: SkimJob['needles']): Searcher {
    // Most jobs in a row have the very same list.
    if (needles !== this.latest?.needles)
      this.latest = { needles, searcher: cached(this.searchers, needles.join('\n'), () => new Searcher(needles)) };
    return this.latest.searcher;
  }

  /** Files are read from the disk, unless `read` gives their bytes. */
  skim({ dir, names, needles, imports: wanted }: SkimJob, read = eachPiece): Skimmed {
    const searcher = this.searcherFor(needles);
    const pattern = wanted && cached(this.patterns, wanted, () => new RegExp(`"(?:${wanted})"`, 'g'));
    const hits: [string, number][] = [];
    const imports = new Set<string>();
    for (const name of names) {
      let found = 0;
      try {
        read(childPath(dir, name), (bytes, offset) => {
          // Go source has no NUL byte. UTF-16 does, and it would hide every needle.
          const isWide = offset === 0 && (bytes[2] === 0 || bytes[3] === 0);
          found |= isWide ? UNREADABLE : searcher.search(bytes);
          if (offset === 0 && pattern) for (const path of headOf(bytes).match(pattern) ?? []) imports.add(path);
        });
      } catch {
        found = UNREADABLE;
      }
      if (found !== 0) hits.push([name, found]);
    }
    return { hits, imports: [...imports].map((quoted) => quoted.slice(1, -1)) };
  }
}
