import { isAbsolute, join, relative, resolve, sep } from 'node:path';
import { cached, isDefined, unique } from '../text/collections.ts';
import { directivesOf } from './go-mod.ts';
import type { Workspace } from './workspace.ts';

export interface Module {
  readonly root: string;
  readonly path: string;
  /** The version on the `go` line, such as `1.22.0`. Without that line Go assumes 1.16. */
  readonly goVersion: string;
  /** The versions that it builds with, by module path, after `replace` lines. A folder counts as the oldest version. */
  readonly requires: ReadonlyMap<string, string>;
  /** The folders that its own `replace` lines make importable, by module path. */
  readonly replaced: ReadonlyMap<string, string>;
  readonly work: Work | undefined;
}

/** A go.work. Its modules share this one value, so that work does not grow with the square of their number. */
export interface Work {
  readonly used: ReadonlySet<string>;
  readonly replacements: readonly Replacement[];
  /** The folders that its `use` and `replace` lines make importable, by module path. */
  readonly roots: ReadonlyMap<string, string>;
}

interface Replacement {
  readonly path: string;
  /** The one version that is replaced, if the line names one. */
  readonly only: string | undefined;
  readonly version: string;
  /** Set if the replacement is a folder. */
  readonly root: string | undefined;
}

function replacementsIn(workspace: Workspace, dir: string, name: string): Replacement[] {
  return directivesOf(workspace, join(dir, name), 'replace').map((words) => {
    const arrow = words.indexOf('=>');
    const [path = '', only] = words.slice(0, arrow);
    const [target = '', version = 'v0.0.0'] = words.slice(arrow + 1);
    return {
      path,
      only,
      version,
      root: target.startsWith('.') || isAbsolute(target) ? resolve(dir, target) : undefined,
    };
  });
}

function rootsOf(replacements: readonly Replacement[]): [path: string, root: string][] {
  return replacements.flatMap(({ path, root }): [string, string][] => (root === undefined ? [] : [[path, root]]));
}

export class Modules {
  private readonly byRoot = new Map<string, Module | undefined>();
  private readonly byDir = new Map<string, Module | undefined>();
  private readonly works = new Map<string, Work>();
  private readonly members = new Map<Work, readonly Module[]>();
  private readonly visible = new Map<Module | Work, readonly Module[]>();

  constructor(private readonly workspace: Workspace) {}

  containing(dir: string): Module | undefined {
    return cached(this.byDir, dir, () => {
      const root = this.workspace.findUp(dir, 'go.mod');
      return root === undefined ? undefined : this.at(root);
    });
  }

  private pathAt(root: string): string | undefined {
    const { workspace } = this;
    return workspace.has(root, 'go.mod') ? directivesOf(workspace, join(root, 'go.mod'), 'module')[0]?.[0] : undefined;
  }

  private workAt(dir: string): Work {
    return cached(this.works, dir, () => {
      const used = directivesOf(this.workspace, join(dir, 'go.work'), 'use').map(([path = '']) => resolve(dir, path));
      const replacements = replacementsIn(this.workspace, dir, 'go.work');
      const roots = new Map(rootsOf(replacements));
      for (const root of used) {
        const path = this.pathAt(root);
        if (path !== undefined) roots.set(path, root);
      }
      return { used: new Set(used), replacements, roots };
    });
  }

  private at(root: string): Module | undefined {
    return cached(this.byRoot, root, () => {
      const path = this.pathAt(root);
      if (path === undefined) return undefined;
      const { workspace } = this;
      const workDir = workspace.findUp(root, 'go.work');
      const work = workDir !== undefined && this.workAt(workDir).used.has(root) ? this.workAt(workDir) : undefined;
      const own = replacementsIn(workspace, root, 'go.mod');
      const replacements = [...(work?.replacements ?? []), ...own];
      const versionOf = (name: string, version: string): string =>
        replacements.find(({ path, only = version }) => path === name && only === version)?.version ?? version;
      const required = directivesOf(workspace, join(root, 'go.mod'), 'require');
      return {
        root,
        path,
        goVersion: directivesOf(workspace, join(root, 'go.mod'), 'go')[0]?.[0] ?? '1.16',
        requires: new Map(required.map(([name = '', version = '']) => [name, versionOf(name, version)])),
        replaced: new Map(rootsOf(own)),
        work,
      };
    });
  }

  private allAt(roots: Iterable<string>): Module[] {
    return [...roots].map((root) => this.at(root)).filter(isDefined);
  }

  private membersOf(work: Work): readonly Module[] {
    return cached(this.members, work, () => this.allAt(work.used));
  }

  /** The modules whose source `module` builds with, itself included. */
  visibleFrom(module: Module): readonly Module[] {
    return cached(this.visible, module, () => {
      const { work, replaced } = module;
      const shared = work ? cached(this.visible, work, () => this.allAt(work.roots.values())) : [module];
      return replaced.size === 0 ? shared : unique([...shared, ...this.allAt(replaced.values())]);
    });
  }

  /** The modules that build with the source of `module`: itself, those of its go.work, and those among `others`. */
  usersOf(module: Module, others: readonly Module[]): Module[] {
    const { work, path, root } = module;
    const fellows = work ? this.membersOf(work) : [module];
    const isOutside = (user: Module): boolean => (work ? user.work !== work : user !== module);
    return [...fellows, ...others.filter((user) => isOutside(user) && this.dirOf(path, user) === root)];
  }

  /** Some modules, and the others of their go.work files. */
  workingWith(modules: readonly Module[]): Module[] {
    const works = unique(modules.map(({ work }) => work).filter(isDefined));
    return unique([...modules, ...works.flatMap((work) => this.membersOf(work))]);
  }

  /** The folder of an imported package, if its source is at hand. */
  dirOf(importPath: string, from: Module): string | undefined {
    for (let end = importPath.length; end > 0; end = importPath.lastIndexOf('/', end - 1)) {
      const path = importPath.slice(0, end);
      const root = path === from.path ? from.root : (from.work?.roots.get(path) ?? from.replaced.get(path));
      if (root !== undefined) return join(root, importPath.slice(end));
    }
    return undefined;
  }
}

function isOlder(release: string, other: string): boolean {
  if (release === other) return false;
  const numbers = (version: string): number[] => (/\d+(?:\.\d+)*/.exec(version)?.[0] ?? '').split('.').map(Number);
  const own = numbers(release);
  const differences = numbers(other).map((part, i) => (own[i] ?? 0) - part);
  return (differences.find((difference) => difference !== 0) ?? 0) < 0;
}

/** Whether go.mod asks for a release of a dependency older than `version`. */
export function requiresOlder(module: Module, dependency: string, version: string): boolean {
  return isOlder(module.requires.get(dependency) ?? version, version);
}

/** Whether a module's code may use what a release of Go, such as `1.22`, added. */
export function goAtLeast(module: Module, version: string): boolean {
  return !isOlder(module.goVersion, version);
}

/** Whether Go's rule for `internal` folders lets some package of a module import a path. */
export function mayImport({ path }: Module, importPath: string): boolean {
  const at = `${importPath}/`.lastIndexOf('/internal/');
  const parent = `${importPath.slice(0, at)}/`;
  return at < 0 || `${path}/`.startsWith(parent) || parent.startsWith(`${path}/`);
}

export function importPathOf(module: Module, dir: string): string {
  return [module.path, ...relative(module.root, dir).split(sep)].filter(Boolean).join('/');
}
