import * as fs from 'node:fs';
import { basename, dirname, join } from 'node:path';

export interface Write {
  readonly path: string;
  /** Undefined for a file that must not exist yet. */
  readonly before: string | undefined;
  /** Undefined deletes the file. */
  readonly after: string | undefined;
}

/** Where a path's bytes are, or would be, once links are followed. */
export function realPath(path: string): string {
  return fs.existsSync(path) ? fs.realpathSync(path) : join(realPath(dirname(path)), basename(path));
}

export function stagedPath(path: string): string {
  return join(dirname(path), `.${basename(path)}.argus-tmp`);
}

/** Writes the new text beside its file, under a name that the go command ignores. */
export function stage(path: string, text: string): void {
  const old = fs.statSync(path, { throwIfNoEntry: false });
  const staged = stagedPath(path);
  fs.rmSync(staged, { force: true });
  const fd = fs.openSync(staged, 'wx', old?.mode);
  try {
    fs.writeFileSync(fd, text);
    if (old && process.getuid?.() === 0) fs.fchownSync(fd, old.uid, old.gid);
    if (old) fs.fchmodSync(fd, old.mode);
    fs.fsyncSync(fd);
  } finally {
    fs.closeSync(fd);
  }
}

/** Puts a staged file in its place. */
export function install(path: string): void {
  const staged = stagedPath(path);
  if ((fs.statSync(path, { throwIfNoEntry: false })?.nlink ?? 1) === 1) {
    fs.renameSync(staged, path);
    return;
  }
  // A rename would part the file from its hard links.
  const bytes = fs.readFileSync(staged);
  fs.writeFileSync(path, bytes, { flag: 'r+' });
  fs.truncateSync(path, bytes.length);
  fs.rmSync(staged);
}

/** Gives a file this text, or deletes it if there is none. */
export function put(path: string, text: string | undefined): void {
  if (text === undefined) fs.rmSync(path, { force: true });
  else {
    fs.mkdirSync(dirname(path), { recursive: true });
    stage(path, text);
    install(path);
  }
}
