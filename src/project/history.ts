import { dirname, join, relative, sep } from 'node:path';
import { cached, groupBy } from '../text/collections.ts';
import { UserError } from '../text/errors.ts';
import { git, ignoredByGit, repositoryRoot } from './git.ts';
import { isInside, type Overlay } from './workspace.ts';

const SOURCES = ['*.go', '*go.mod', '*go.work', '*.sql'];

/** The code as it was at the merge base of HEAD and a ref, in submodules too. */
export class History {
  private readonly root: string;
  private readonly bases = new Map<string, string | undefined>();

  constructor(
    cwd: string,
    private readonly ref: string,
  ) {
    const root = repositoryRoot(cwd);
    if (root === undefined) throw new UserError('--since needs a git repository');
    this.root = root;
    this.baseOf(root);
  }

  private ask(repository: string, args: readonly string[], input?: string): Buffer {
    const { status, out, complaint } = git(repository, args, input);
    if (status === 0) return out;
    throw new UserError(`--since ${this.ref}: ${complaint || 'it has no history in common with HEAD; fetch more'}`);
  }

  /** The commit to compare a repository with. A submodule has none if it is new, or if its old commit was not fetched. */
  private baseOf(repository: string): string | undefined {
    return cached(this.bases, repository, () => {
      if (repository === this.root)
        return this.ask(repository, ['merge-base', '--end-of-options', this.ref, 'HEAD']).toString().trim();
      const parent = isInside(this.root, repository) ? repositoryRoot(dirname(repository)) : undefined;
      const parentBase = parent && this.baseOf(parent);
      if (!parent || !parentBase) return undefined;
      const link = git(parent, ['rev-parse', '--verify', `${parentBase}:${gitPath(parent, repository)}`]);
      const commit = link.out.toString().trim();
      return link.status === 0 && git(repository, ['cat-file', '-e', `${commit}^{commit}`]).status === 0
        ? commit
        : undefined;
    });
  }

  private textsOf(repository: string, blobs: readonly string[]): string[] {
    const out = this.ask(repository, ['cat-file', '--batch'], blobs.map((blob) => `${blob}\n`).join(''));
    let at = 0;
    return blobs.map((blob) => {
      const start = out.indexOf('\n', at) + 1;
      const size = Number(out.toString('latin1', at, start).split(' ')[2]);
      if (Number.isNaN(size)) throw new UserError(`--since ${this.ref}: git lacks the object ${blob}; fetch more`);
      at = start + size + 1;
      return out.toString('utf8', start, start + size);
    });
  }

  private changesIn(repository: string, base: string, paths: readonly string[]): [string, string | null][] {
    const others = paths.filter((path) => !/\.(?:go|sql)$/.test(path));
    const sources = ['--', ...SOURCES, ...others.map((path) => `:(literal)${gitPath(repository, path)}`)];
    const list = (...args: string[]): string =>
      this.ask(repository, [args[0] as string, '-z', ...args.slice(1), ...sources]).toString();
    const untracked = list('ls-files', '--others', '--exclude-standard').split('\0').filter(Boolean);
    const diff = list('diff', '--raw', '--no-abbrev', '--no-renames', '--no-relative', '--ignore-submodules', base);
    const changed = [...diff.matchAll(/:\d+ \d+ (\w+) \w+ (\w+)\0([^\0]*)\0/g)].map(
      ([, blob = '', how, name = '']) => ({
        blob,
        name,
        isAdded: how === 'A',
      }),
    );
    const added = [...untracked, ...changed.filter(({ isAdded }) => isAdded).map(({ name }) => name)];
    const old = changed.filter(({ isAdded }) => !isAdded);
    const texts = this.textsOf(
      repository,
      old.map(({ blob }) => blob),
    );
    return [
      ...added.map((name): [string, null] => [join(repository, name), null]),
      ...old.map(({ name }, i): [string, string] => [join(repository, name), texts[i] as string]),
    ];
  }

  /** An overlay that turns the repositories of these files back. A file with no history counts as new. */
  overlayFor(paths: readonly string[]): Overlay {
    const ignored = ignoredByGit(paths);
    const overlay = new Map<string, string | null>(
      paths.filter((path) => ignored.has(path)).map((path) => [path, null]),
    );
    const byRepository = groupBy(paths, (path) => repositoryRoot(dirname(path)));
    cached(byRepository, this.root, () => []);
    for (const [repository, inside] of byRepository) {
      const base = repository && this.baseOf(repository);
      if (!repository || !base) for (const path of inside) overlay.set(path, null);
      else for (const [path, text] of this.changesIn(repository, base, inside)) overlay.set(path, text);
    }
    return overlay;
  }
}

function gitPath(repository: string, path: string): string {
  return relative(repository, path).replaceAll(sep, '/');
}
