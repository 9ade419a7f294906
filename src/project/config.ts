import { join, relative, resolve } from 'node:path';
import { isInside, type Workspace } from './workspace.ts';

export const CONFIG_FILE = '.argus.yaml';

export interface Config {
  /** The file that it was read from, if any. */
  readonly path: string | undefined;
  readonly enabled: boolean;
  /** Absolute paths to scan when the command names none. */
  readonly scanDirs: readonly string[];
  /** Where the generated package goes, relative to each module's root. */
  readonly packageDir: string;
  /** Functions that take a lock's name, besides the built-in ones. */
  readonly helpers: readonly string[];
  /** The text of a licence header for generated files, as the user wrote it. */
  readonly header: string | undefined;
  /** Whether to apply the fixes that keep a lock on a connection of its own. */
  readonly connection: boolean;
  /** `transaction` if a transaction-mode pooler stands before the database. */
  readonly pooler: 'session' | 'transaction' | undefined;
  excludes(path: string): boolean;
}

const DEFAULTS: Config = {
  path: undefined,
  enabled: true,
  scanDirs: [],
  packageDir: 'internal/argus',
  helpers: [],
  header: undefined,
  connection: false,
  pooler: undefined,
  excludes: () => false,
};

/** Tests paths under `dir` against patterns in gitignore syntax. */
export async function pathMatcher(dir: string, patterns: readonly string[]): Promise<(path: string) => boolean> {
  if (patterns.length === 0) return DEFAULTS.excludes;
  const { default: ignore } = await import('ignore');
  const rules = ignore({ ignorecase: false }).add(patterns.map((pattern) => pattern.replace(/^\.\//, '/')));
  return (path) => path !== dir && isInside(dir, path) && rules.ignores(relative(dir, path));
}

/** Each folder follows the first `.argus.yaml` found walking up from it. */
export class Configs {
  private readonly loaded = new Map<string, Config>();

  constructor(
    private readonly workspace: Workspace,
    private readonly cwd: string,
  ) {}

  private homeOf(dir: string): string | undefined {
    return this.workspace.findUp(dir, CONFIG_FILE);
  }

  /** Reads the config that governs `dir`, so that `at` can answer for it and the folders below. */
  async load(dir: string): Promise<Config> {
    const home = this.homeOf(dir);
    if (home !== undefined && !this.loaded.has(home)) {
      const path = join(home, CONFIG_FILE);
      const { isOn, parseConfig } = await import('./config-file.ts');
      const { rules, options, fix } = parseConfig(this.workspace.bytes(path), relative(this.cwd, path));
      this.loaded.set(home, {
        path,
        enabled: isOn(rules?.['ARGUS-A09']?.enabled ?? true),
        scanDirs: (options?.scan_dirs ?? []).map((scanned) => resolve(home, String(scanned))),
        packageDir: fix?.package ?? DEFAULTS.packageDir,
        helpers: fix?.helpers ?? [],
        header: fix?.header ?? undefined,
        connection: isOn(fix?.connection ?? false),
        pooler: fix?.pooler ?? undefined,
        excludes: await pathMatcher(home, fix?.exclude ?? []),
      });
    }
    return this.at(dir);
  }

  at(dir: string): Config {
    return this.loaded.get(this.homeOf(dir) ?? '') ?? DEFAULTS;
  }
}

const BUILT_IN_HELPERS = ['WithAdvisoryLock', 'ExecuteLockedTx', 'TryAdvisoryLock'];

/** The functions that take a lock's name, in a folder. */
export function helperNames(configs: Configs, dir: string): string[] {
  return [...BUILT_IN_HELPERS, ...configs.at(dir).helpers];
}
