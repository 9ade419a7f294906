import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, rmdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import type { FileChange } from '../rewrite/compose.ts';
import { UserError } from '../text/errors.ts';

export function requireGo(): void {
  if (spawnSync('go', ['version']).status !== 0)
    throw new UserError('--verify needs the go command, which is not on the PATH');
}

export function go(cwd: string, args: readonly string[]): { ok: boolean; stdout: string; stderr: string } {
  // Go believes $PWD, and if that goes through a link, no path of an overlay matches.
  const env = { ...process.env, PWD: cwd };
  const run = spawnSync('go', args, { cwd, env, encoding: 'utf8', maxBuffer: Number.POSITIVE_INFINITY });
  if (run.error) throw new UserError(`cannot run go ${args[0]}: ${run.error.message}`);
  return { ok: run.status === 0, stdout: run.stdout, stderr: run.stderr };
}

/** Shows the go command files as they would be, without writing them. */
export interface GoOverlay {
  /** The flag that shows it the changes that pass the test. */
  flag(isShown?: (change: FileChange) => boolean): string;
  /** The file that a path in one of its messages stands for. */
  original(path: string): string;
}

/** Creates a folder and its missing parents, and returns those, the deepest first. */
function createFolders(dir: string): string[] {
  if (existsSync(dir)) return [];
  const parents = createFolders(dirname(dir));
  mkdirSync(dir);
  return [dir, ...parents];
}

export function withOverlay<T>(changes: readonly FileChange[], work: (overlay: GoOverlay) => T): T {
  const scratch = mkdtempSync(join(tmpdir(), 'argus-'));
  const copies = new Map(changes.map((change, i) => [join(scratch, `${i}.go`), change]));
  // vet changes into each package's folder, which an overlay cannot supply.
  const created: string[] = [];
  try {
    for (const [copy, { path, after }] of copies) {
      created.unshift(...createFolders(dirname(path)));
      writeFileSync(copy, after ?? '');
    }
    return work({
      flag: (isShown = () => true) => {
        const shown = [...copies].filter(([, change]) => isShown(change));
        const replaced = shown.map(([copy, { path, after }]) => [path, after === undefined ? '' : copy]);
        writeFileSync(join(scratch, 'overlay.json'), JSON.stringify({ Replace: Object.fromEntries(replaced) }));
        return `-overlay=${join(scratch, 'overlay.json')}`;
      },
      original: (path) => copies.get(path)?.path ?? path,
    });
  } finally {
    rmSync(scratch, { recursive: true, force: true });
    for (const dir of created) rmdirSync(dir);
  }
}
