import { closeSync, existsSync, openSync, readdirSync, readSync, statSync } from 'node:fs';
import { basename, dirname, sep } from 'node:path';
import { cached, groupBy } from '../text/collections.ts';
import { messageOf, UserError } from '../text/errors.ts';

export interface Listing {
  readonly files: readonly string[];
  /** Links to folders are left out, as the go command leaves them out. */
  readonly dirs: readonly string[];
  /** The files that are symbolic links. */
  readonly links: readonly string[];
}

/** Files that stand in for the disk's, by path. Null means that the file is absent. */
export type Overlay = ReadonlyMap<string, string | null>;

let scratch = Buffer.allocUnsafeSlow(256 * 1024);

/** The files as one analysis sees them: the disk under an overlay. */
export class Workspace {
  private readonly overlaid: Map<string, string[]>;
  private readonly listings = new Map<string, Listing>();

  constructor(
    readonly overlay: Overlay = new Map(),
    private readonly disk = new Map<string, Listing>(),
  ) {
    const paths = new Set<string>();
    for (let path of overlay.keys()) for (; path !== dirname(path); path = dirname(path)) paths.add(path);
    this.overlaid = groupBy(paths, dirname);
  }

  with(overlay: Overlay): Workspace {
    return new Workspace(overlay, this.disk);
  }

  list(dir: string): Listing {
    const onDisk = cached(this.disk, dir, () => readListing(dir));
    const paths = this.overlaid.get(dir);
    if (!paths) return onDisk;
    return cached(this.listings, dir, () => {
      const files = new Set(onDisk.files);
      const dirs = new Set(onDisk.dirs);
      for (const path of paths) {
        const text = this.overlay.get(path);
        if (text === null) files.delete(basename(path));
        else (text === undefined ? dirs : files).add(basename(path));
      }
      return { files: [...files].sort(), dirs: [...dirs].sort(), links: onDisk.links };
    });
  }

  has(dir: string, name: string): boolean {
    return this.list(dir).files.includes(name);
  }

  /** The nearest folder, from `dir` upwards, that holds a file of this name. */
  findUp(dir: string, name: string): string | undefined {
    // A folder above the project may not be listable, so one that has not been listed is only probed.
    const known = this.disk.has(dir) || this.overlay.has(childPath(dir, name));
    if (known ? this.has(dir, name) : existsSync(childPath(dir, name))) return dir;
    return dirname(dir) === dir ? undefined : this.findUp(dirname(dir), name);
  }

  /** A file's bytes, in a buffer that the next call reuses. */
  peek(path: string): Buffer {
    const text = this.overlay.get(path);
    if (text !== undefined) return Buffer.from(text ?? '');
    try {
      return readIntoScratch(path);
    } catch (error) {
      throw new UserError(`cannot read ${path}: ${messageOf(error)}`);
    }
  }

  read(path: string): string {
    return this.overlay.get(path) ?? this.peek(path).toString();
  }
}

/** `join` without its normalising, which shows in a walk of many thousand files. */
export function childPath(dir: string, name: string): string {
  return dir.endsWith(sep) ? dir + name : dir + sep + name;
}

export function isInside(dir: string, path: string): boolean {
  return path === dir || path.startsWith(childPath(dir, ''));
}

function readIntoScratch(path: string): Buffer {
  const fd = openSync(path, 'r');
  try {
    let length = 0;
    for (;;) {
      const read = readSync(fd, scratch, length, scratch.length - length, null);
      length += read;
      if (read === 0) return scratch.subarray(0, length);
      if (length === scratch.length) scratch = Buffer.concat([scratch], 2 * length);
    }
  } finally {
    closeSync(fd);
  }
}

function readListing(dir: string): Listing {
  const listing = { files: [] as string[], dirs: [] as string[], links: [] as string[] };
  try {
    for (const entry of readdirSync(dir, { withFileTypes: true })) {
      if (entry.isFile()) listing.files.push(entry.name);
      else if (entry.isDirectory()) listing.dirs.push(entry.name);
      else if (entry.isSymbolicLink() && leadsToFile(childPath(dir, entry.name))) {
        listing.files.push(entry.name);
        listing.links.push(entry.name);
      }
    }
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code !== 'ENOENT' && code !== 'ENOTDIR') throw new UserError(`cannot read ${dir}: ${messageOf(error)}`);
  }
  return listing;
}

function leadsToFile(link: string): boolean {
  try {
    return statSync(link).isFile();
  } catch {
    return false;
  }
}
