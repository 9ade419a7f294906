import { join } from 'node:path';
import { DRIVERS } from '../drivers/table.ts';
import type { GoFile } from '../go/file.ts';
import { REGISTRY_FILE, registryFormat } from '../keys/registry.ts';
import { importPathOf, type Module, requiresOlder } from '../project/modules.ts';
import { type Program, remembered } from '../resolve/program.ts';
import { readAsset } from '../text/assets.ts';
import { cached } from '../text/collections.ts';
import { forPgxBefore541, forPgxV4, forPgxV4WithoutPgconn } from './variants.ts';

/** Where a module's generated package is, or will be. */
export interface Home {
  readonly module: Module;
  readonly dir: string;
  readonly importPath: string;
}

export const KEY_FILES = ['lockkey.go'];
export const LOCK_FILES = [...KEY_FILES, 'gate.go', 'locktx.go'];

/** Each file compiles with only those before it, so an interrupted write leaves a package that builds. */
const WRITE_ORDER = [REGISTRY_FILE, ...LOCK_FILES, 'lock_sql.go'];

export function writeRank(name: string): number {
  return WRITE_ORDER.includes(name) ? WRITE_ORDER.indexOf(name) : WRITE_ORDER.length;
}

function isOurs(file: GoFile): boolean {
  return file.isSupport || registryFormat(file) !== undefined;
}

const homesOf = remembered<Map<string, Home | undefined>, Module>(new Map(), () => new Map());

/** The configured folder, or if a package of the user's is there, the same name with `lock` added. */
export function homeOf(program: Program, from: string): Home | undefined {
  const module = program.scan.modules.containing(from);
  const { packageDir } = program.scan.configs.at(from);
  return (
    module &&
    cached(homesOf(program, module), packageDir, () => {
      const dirs = [packageDir, `${packageDir}lock`].map((path) => join(module.root, path));
      const isFree = (dir: string): boolean =>
        !program.scan.workspace.list(dir).files.some((name) => name.endsWith('.go'));
      const dir = dirs.find((candidate) => program.filesIn(candidate).some(isOurs)) ?? dirs.find(isFree);
      return dir === undefined ? undefined : { module, dir, importPath: importPathOf(module, dir) };
    })
  );
}

const KNOWN_FILES = new Set([...WRITE_ORDER, ...DRIVERS.flatMap(({ support }) => support.files)]);
const sources = new Map<string, string>();

/** The source of a generated file, for the library releases that the module uses. */
export function supportSource({ module }: Home, name: string): string | undefined {
  if (!KNOWN_FILES.has(name)) return undefined;
  const source = cached(sources, name, () => readAsset(`runtime/${name.replace('pgxv4', 'pgx')}`).toString());
  if (name === 'lock_pgxv4.go')
    return module.requires.has('github.com/jackc/pgconn') ? forPgxV4(source) : forPgxV4WithoutPgconn(source);
  return name === 'lock_pgx.go' && requiresOlder(module, 'github.com/jackc/pgx/v5', 'v5.4.1')
    ? forPgxBefore541(source)
    : source;
}
