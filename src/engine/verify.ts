import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import type { Program } from '../resolve/program.ts';
import type { FileChange } from '../rewrite/compose.ts';
import { groupBy, unique } from '../text/collections.ts';
import { UserError } from '../text/errors.ts';
import type { Objection } from './self-check.ts';

export function requireGo(): void {
  if (spawnSync('go', ['version']).status !== 0)
    throw new UserError('--verify needs the go command, which is not on the PATH');
}

interface Diagnostic {
  readonly path: string | undefined;
  readonly line: number;
  readonly message: string;
}

function vet(root: string, dirs: readonly string[], flags: readonly string[]): Diagnostic[] {
  const { status, stderr } = spawnSync('go', ['vet', ...flags, ...dirs], {
    cwd: root,
    encoding: 'utf8',
    maxBuffer: Number.POSITIVE_INFINITY,
  });
  const lines =
    status === 0
      ? []
      : stderr.split('\n').filter((line) => /^[^#\s]/.test(line) && !line.startsWith('go: downloading'));
  return lines.map((text) => {
    const [, path, line, message = text] = /^(?:vet: )?(.+?\.go):(\d+):(?:\d+:)? (.*)/.exec(text) ?? [];
    return {
      path: path && resolve(root, path),
      line: Number(line),
      message: /^vet: /.test(text) || !path ? `\0${message}` : message,
    };
  });
}

/** Runs `go vet` on the changed packages and their tests as they would be, and objects to each new error. */
export function verify(after: Program, changes: readonly FileChange[]): Objection[] {
  const scratch = mkdtempSync(join(tmpdir(), 'argus-'));
  try {
    const copies = new Map(changes.map(({ path }, i) => [join(scratch, `${i}.go`), path]));
    for (const [i, { after: text }] of changes.entries()) writeFileSync(join(scratch, `${i}.go`), text);
    const overlay = join(scratch, 'overlay.json');
    writeFileSync(
      overlay,
      JSON.stringify({ Replace: Object.fromEntries([...copies].map(([copy, path]) => [path, copy])) }),
    );

    const edited = changes
      .filter(({ before, isSupport }) => before !== undefined && !isSupport)
      .map(({ path }) => path);
    return [...groupBy(edited, (path) => after.scan.modules.containing(dirname(path))?.root ?? dirname(path))].flatMap(
      ([root, paths]) => {
        const dirs = unique(paths.map(dirname));
        const found = vet(root, dirs, ['-overlay', overlay]);
        const old = groupBy(found.length > 0 ? vet(root, dirs, []) : [], ({ path, message }) => `${path} ${message}`);
        return found.flatMap((diagnostic): Objection[] => {
          const path = copies.get(diagnostic.path ?? '') ?? diagnostic.path;
          const blocksChecking = diagnostic.message.startsWith('\0');
          const isOld = old.get(`${path} ${diagnostic.message}`)?.pop() !== undefined;
          if (isOld && !blocksChecking) return [];
          const text = diagnostic.message.replace('\0', '');
          const message = isOld
            ? `go vet cannot check the package even before the fix: ${text}`
            : `go vet objects to the result: ${text}`;
          if (path && paths.includes(path) && !isOld) {
            const file = after.file(path);
            const declaration = file.declarationAt(file.lines.start(diagnostic.line));
            return [{ path, declaration: declaration?.keyword === 'func' ? declaration.names[0] : undefined, message }];
          }
          const near = paths.filter((other) => path && dirname(other) === dirname(path));
          return (near.length > 0 ? near : paths).map((other) => ({ path: other, message }));
        });
      },
    );
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
