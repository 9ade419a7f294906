import { basename, dirname, join, resolve } from 'node:path';
import type { Program } from '../resolve/program.ts';
import type { FileChange } from '../rewrite/compose.ts';
import { groupBy, unique } from '../text/collections.ts';
import { type GoOverlay, go, withOverlay } from './go-command.ts';
import type { Objection } from './self-check.ts';

interface Diagnostic {
  /** Empty if it names no file. */
  readonly path: string;
  readonly line: number;
  readonly message: string;
  /** A complaint of one of vet's analysers, as opposed to an error that stops the type check. */
  readonly isAdvice: boolean;
}

function vet(cwd: string, dirs: readonly string[], flags: readonly string[]): Diagnostic[] {
  const { ok, stderr } = go(cwd, ['vet', ...flags, ...dirs]);
  const lines = ok
    ? []
    : stderr.split('\n').filter((line) => /^[^#\s]/.test(line) && !line.startsWith('go: downloading'));
  if (!ok && lines.length === 0) lines.push('go vet failed without a message');
  return lines.map((text) => {
    const [, stopped, path, line, message = text] = /^(vet: )?(.+?\.go):(\d+):(?:\d+:)? (.*)/.exec(text) ?? [];
    const isAdvice = path !== undefined && !stopped && !/\b(?:module|package|import)\b/.test(message);
    return { path: path ? resolve(cwd, path) : '', line: Number(line), message, isAdvice };
  });
}

export function moduleRoot(program: Program, dir: string): string {
  return program.scan.modules.containing(dir)?.root ?? dir;
}

/** The user's files that are edited. */
export function editedPaths(changes: readonly FileChange[]): string[] {
  return changes
    .filter(({ before, after, isSupport }) => before !== undefined && after !== undefined && !isSupport)
    .map(({ path }) => path);
}

/** Those of the files that their build tags or names keep out of this machine's build. */
function leftOutOfBuild(root: string, paths: readonly string[]): string[] {
  const template = '{{range .IgnoredGoFiles}}{{$.Dir}}/{{.}}{{"\\n"}}{{end}}';
  const { stdout } = go(root, ['list', '-e', '-f', template, ...unique(paths.map(dirname))]);
  const ignored = new Set(stdout.split('\n').map((path) => join(path)));
  return paths.filter((path) => ignored.has(path));
}

/** The edited files that the go command does not look at here, such as `a_windows.go` on Linux. */
export function unverifiable(program: Program, changes: readonly FileChange[]): string[] {
  const constrained = editedPaths(changes).filter((path) => program.file(path).constraint !== '');
  return [...groupBy(constrained, (path) => moduleRoot(program, dirname(path)))].flatMap(([root, paths]) =>
    leftOutOfBuild(root, paths),
  );
}

function vetModule(after: Program, overlay: GoOverlay, root: string, paths: readonly string[]): Objection[] {
  /** Vets some packages with their own edits and the generated package. */
  const vetEdited = (dirs: readonly string[]): Diagnostic[] => {
    const isShown = ({ path }: FileChange): boolean =>
      dirs.includes(dirname(path)) || after.filesIn(dirname(path)).some(({ isSupport }) => isSupport);
    return vet(root, dirs, [overlay.flag(isShown)]);
  };

  const checkPackage = (dir: string, edited: readonly string[]): Objection[] => {
    const found = vetEdited([dir]);
    const old = groupBy(
      found.length > 0 ? vet(root, [dir], []) : [],
      ({ path, message }) => `${basename(path)} ${message}`,
    );
    return found.flatMap(({ path: reported, line, message: text }): Objection[] => {
      const path = overlay.original(reported);
      const earlier = old.get(`${basename(path)} ${text}`)?.pop();
      if (earlier?.isAdvice) return [];
      const message = `go vet ${earlier ? 'cannot check the package even before the fix' : 'objects to the result'}: ${text}`;
      if (earlier || !edited.includes(path)) return edited.map((each) => ({ path: each, message }));
      const declaration = after.file(path).declarationAt(after.file(path).lines.start(line));
      return [{ path, declaration: declaration?.keyword === 'func' ? declaration.names[0] : undefined, message }];
    });
  };

  const packages = groupBy(paths, dirname);
  // One run clears a whole module. Only if it fails is each package asked on its own.
  return vetEdited([...packages.keys()]).length === 0
    ? []
    : [...packages].flatMap(([dir, own]) => checkPackage(dir, own));
}

/** Runs `go vet` on the changed packages and their tests as they would be, and objects to each new error. */
export function verify(after: Program, changes: readonly FileChange[]): Objection[] {
  const unseen = unverifiable(after, changes);
  const seen = editedPaths(changes).filter((path) => !unseen.includes(path));
  return withOverlay(changes, (overlay) =>
    [...groupBy(seen, (path) => moduleRoot(after, dirname(path)))].flatMap(([root, paths]) =>
      vetModule(after, overlay, root, paths),
    ),
  );
}
