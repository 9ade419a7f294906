import { join } from 'node:path';
import type { GoFile } from '../go/file.ts';
import { registryFormat } from '../keys/registry.ts';
import { importPathOf, type Module } from '../project/modules.ts';
import { type Program, remembered } from '../resolve/program.ts';
import { cached } from '../text/collections.ts';

/** Where a module's generated package is, or will be. */
export interface Home {
  readonly module: Module;
  readonly dir: string;
  readonly importPath: string;
}

export const KEY_FILES = ['lockkey.go'];
export const LOCK_FILE = 'lock.go';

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
