import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, rmdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import type { Program } from '../resolve/program.ts';
import type { FileChange } from '../rewrite/compose.ts';
import { groupBy } from '../text/collections.ts';
import { UserError } from '../text/errors.ts';
import type { Objection } from './self-check.ts';

export function requireGo(): void {
  if (spawnSync('go', ['version']).status !== 0)
    throw new UserError('--verify needs the go command, which is not on the PATH');
}

interface Diagnostic {
  /** Empty if it names no file. */
  readonly path: string;
  readonly line: number;
  readonly message: string;
  /** A complaint of one of vet's analysers, as opposed to an error that stops the type check. */
  readonly isAdvice: boolean;
}

function vet(cwd: string, dirs: readonly string[], flags: readonly string[]): Diagnostic[] {
  const { status, stderr } = spawnSync('go', ['vet', ...flags, ...dirs], {
    cwd,
    encoding: 'utf8',
    maxBuffer: Number.POSITIVE_INFINITY,
  });
  const lines =
    status === 0
      ? []
      : stderr.split('\n').filter((line) => /^[^#\s]/.test(line) && !line.startsWith('go: downloading'));
  if (status !== 0 && lines.length === 0) lines.push(`go vet failed with status ${status}`);
  return lines.map((text) => {
    const [, stopped, path, line, message = text] = /^(vet: )?(.+?\.go):(\d+):(?:\d+:)? (.*)/.exec(text) ?? [];
    const isAdvice = path !== undefined && !stopped && !/\b(?:module|package|import)\b/.test(message);
    return { path: path ? resolve(cwd, path) : '', line: Number(line), message, isAdvice };
  });
}

/** Creates a folder and its missing parents, and returns those, the deepest first. */
function createFolders(dir: string): string[] {
  if (existsSync(dir)) return [];
  const parents = createFolders(dirname(dir));
  mkdirSync(dir);
  return [dir, ...parents];
}

/** Runs `go vet` on the changed packages and their tests as they would be, and objects to each new error. */
export function verify(after: Program, changes: readonly FileChange[]): Objection[] {
  const scratch = mkdtempSync(join(tmpdir(), 'argus-'));
  const copies = new Map(changes.map(({ path }, i) => [join(scratch, `${i}.go`), path]));
  /** The flags that show vet the generated package, and the edits in some folders. */
  const overlayOf = (dirs: readonly string[]): string[] => {
    const shown = [...copies].filter(
      ([, path]) => dirs.includes(dirname(path)) || after.filesIn(dirname(path)).some(({ isSupport }) => isSupport),
    );
    writeFileSync(
      join(scratch, 'overlay.json'),
      JSON.stringify({
        Replace: Object.fromEntries(
          shown.map(([copy, path]) => [path, after.scan.workspace.has(dirname(path), basename(path)) ? copy : '']),
        ),
      }),
    );
    return ['-overlay', join(scratch, 'overlay.json')];
  };

  const checkPackage = (root: string, dir: string, edited: readonly string[]): Objection[] => {
    const found = vet(root, [dir], overlayOf([dir]));
    const old = groupBy(
      found.length > 0 ? vet(root, [dir], []) : [],
      ({ path, message }) => `${basename(path)} ${message}`,
    );
    return found.flatMap(({ path: reported, line, message: text }): Objection[] => {
      const path = copies.get(reported) ?? reported;
      const earlier = old.get(`${basename(path)} ${text}`)?.pop();
      if (earlier?.isAdvice) return [];
      const message = `go vet ${earlier ? 'cannot check the package even before the fix' : 'objects to the result'}: ${text}`;
      if (earlier || !edited.includes(path)) return edited.map((each) => ({ path: each, message }));
      const declaration = after.file(path).declarationAt(after.file(path).lines.start(line));
      return [{ path, declaration: declaration?.keyword === 'func' ? declaration.names[0] : undefined, message }];
    });
  };

  // vet changes into each package's folder, which an overlay cannot supply.
  const created: string[] = [];
  try {
    for (const { path } of changes) created.unshift(...createFolders(dirname(path)));
    for (const [i, { after: text }] of changes.entries()) writeFileSync(join(scratch, `${i}.go`), text ?? '');

    const edited = changes
      .filter(({ before, isSupport }) => before !== undefined && !isSupport)
      .map(({ path }) => path);
    return [...groupBy(edited, (path) => after.scan.modules.containing(dirname(path))?.root ?? dirname(path))].flatMap(
      ([root, paths]) => {
        const packages = groupBy(paths, dirname);
        // One run clears a whole module. Only if it fails is each package asked on its own.
        const isClean = vet(root, [...packages.keys()], overlayOf([...packages.keys()])).length === 0;
        return isClean ? [] : [...packages].flatMap(([dir, own]) => checkPackage(root, dir, own));
      },
    );
  } finally {
    rmSync(scratch, { recursive: true, force: true });
    for (const dir of created) rmdirSync(dir);
  }
}
