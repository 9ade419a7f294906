import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, sep } from 'node:path';
import { cached, groupBy } from '../text/collections.ts';
import { messageOf, UserError } from '../text/errors.ts';

export interface Listing {
  readonly files: readonly string[];
  /** Links to folders are left out, as the go command leaves them out. */
  readonly dirs: readonly string[];
  /** The files that are symbolic links. */
  readonly links: readonly string[];
  /** Why the folder could not be listed. */
  readonly problem?: string;
}

/** Files that stand in for the disk's, by path. Null means that the file is absent. */
export type Overlay = ReadonlyMap<string, string | null>;

/** The files as one analysis sees them: the disk under an overlay. */
export class Workspace {
  private readonly overlaid: Map<string, string[]>;
  private readonly nearest = new Map<string, string | undefined>();
  private readonly listings = new Map<string, Listing>();

  constructor(
    readonly overlay: Overlay = new Map(),
    private readonly disk = new Map<string, Listing>(),
  ) {
    const paths = new Set<string>();
    for (let path of overlay.keys()) for (; path !== dirname(path); path = dirname(path)) paths.add(path);
    this.overlaid = groupBy(paths, dirname);
  }

  /** The same files under one more overlay. */
  with(overlay: Overlay): Workspace {
    return new Workspace(new Map([...this.overlay, ...overlay]), this.disk);
  }

  list(dir: string): Listing {
    const listing = this.tryList(dir);
    if (listing.problem !== undefined) throw new UserError(`cannot read ${dir}: ${listing.problem}`);
    return listing;
  }

  /** For a caller that deals with a folder that cannot be read. */
  tryList(dir: string): Listing {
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
      return { ...onDisk, files: [...files].sort(), dirs: [...dirs].sort() };
    });
  }

  has(dir: string, name: string): boolean {
    return this.list(dir).files.includes(name);
  }

  /** The nearest folder, from `dir` upwards, that holds a file of this name. */
  findUp(dir: string, name: string): string | undefined {
    const path = childPath(dir, name);
    return cached(this.nearest, path, () => {
      // A folder above the project may not be listable, so one that has not been listed is only probed.
      const isListed = this.disk.has(dir) || this.overlay.has(path);
      const listing = isListed ? this.tryList(dir) : undefined;
      if (listing && listing.problem === undefined ? listing.files.includes(name) : existsSync(path)) return dir;
      return dirname(dir) === dir ? undefined : this.findUp(dirname(dir), name);
    });
  }

  bytes(path: string): Buffer {
    const text = this.overlay.get(path);
    return text === undefined ? reading(path, () => readFileSync(path)) : Buffer.from(text ?? '');
  }

  read(path: string): string {
    return this.overlay.get(path) ?? reading(path, () => readFileSync(path, 'utf8'));
  }
}

/** `join` without its normalising, which shows in a walk of many thousand files. */
export function childPath(dir: string, name: string): string {
  return dir.endsWith(sep) ? dir + name : dir + sep + name;
}

export function isInside(dir: string, path: string): boolean {
  return path === dir || path.startsWith(childPath(dir, ''));
}

export function reading<T>(path: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw new UserError(`cannot read ${path}: ${messageOf(error)}`);
  }
}

function readListing(dir: string): Listing {
  const listing = { files: [] as string[], dirs: [] as string[], links: [] as string[] };
  try {
    for (const entry of readdirSync(dir, { withFileTypes: true })) {
      if (entry.isFile()) listing.files.push(entry.name);
      else if (entry.isDirectory()) listing.dirs.push(entry.name);
      else if (entry.isSymbolicLink() && mayLeadToFile(childPath(dir, entry.name))) {
        listing.files.push(entry.name);
        listing.links.push(entry.name);
      }
    }
  } catch (error) {
    if (!isAbsence(error)) return { ...listing, problem: messageOf(error) };
  }
  return listing;
}

function isAbsence(error: unknown): boolean {
  return ['ENOENT', 'ENOTDIR', 'ELOOP'].includes((error as NodeJS.ErrnoException).code ?? '');
}

/** A link that may not be followed counts as a file, so that reading it gives the error. */
function mayLeadToFile(link: string): boolean {
  try {
    return statSync(link).isFile();
  } catch (error) {
    return !isAbsence(error);
  }
}
