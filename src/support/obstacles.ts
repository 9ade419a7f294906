import { basename, join, relative, sep } from 'node:path';
import type { Driver } from '../drivers/driver.ts';
import type { Node } from '../go/node.ts';
import { REGISTRY_FILE, registryFaults, registryIn } from '../keys/registry.ts';
import { requiresOlder } from '../project/modules.ts';
import { type Program, remembered } from '../resolve/program.ts';
import { generatedFilesOf, RELEASE, releaseOf } from './generate.ts';
import { library } from './library.ts';
import { type Home, KEY_FILES, LOCK_FILE } from './support.ts';
import { knownUsers, usesIn } from './usage.ts';

export interface Hindrance {
  readonly at?: Node;
  readonly reason: string;
  readonly recipe: string;
}

/** Why the package must not be written as things stand. */
export const whyNotGenerate = remembered<Hindrance | undefined, Home>(undefined, (program, home) => {
  const { workspace } = program.scan;
  if (relative(home.module.root, home.dir).split(sep).includes('vendor')) {
    return {
      reason: 'Go cannot import a package of the module from below a folder named vendor',
      recipe: 'Set fix.package in .argus.yaml to another folder.',
    };
  }
  const [fault] = registryFaults(program, home.dir);
  if (fault) return { reason: fault.reason, recipe: fault.recipe };
  const newer = generatedFilesOf(program, home).find(
    (file) => releaseOf(file).localeCompare(RELEASE, 'en', { numeric: true }) > 0,
  );
  if (newer)
    return {
      reason: `${basename(newer.path)} is from the later release ${releaseOf(newer)}`,
      recipe: 'Upgrade argus-fix.',
    };
  const foreign = [...KEY_FILES, LOCK_FILE, 'lock_pgxv4.go'].find(
    (name) => workspace.has(home.dir, name) && !program.file(join(home.dir, name)).isSupport,
  );
  if (foreign) {
    return {
      reason: `a file of yours, ${foreign}, stands where a generated one belongs`,
      recipe: 'Rename it, or set fix.package in .argus.yaml.',
    };
  }
  const [at] = knownUsers(program, home).flatMap((file) => usesIn(program, home, file).flatMap((use) => use.unscanned));
  return (
    at && {
      at,
      reason: "a lock statement runs when its row is scanned, and this row's Scan cannot be seen",
      recipe: 'Call Scan on it here, or use Exec; then run argus again.',
    }
  );
});

/** Code that names keys where there is no registry may have lost it, and a new one would not have its pins. */
export function whyNoNewRegistry(program: Program, home: Home, isAsked: boolean): Hindrance | undefined {
  if (registryIn(program, home.dir)) return undefined;
  const isDeclared = (name: string): boolean =>
    library().byName.has(name) || program.filesIn(home.dir).some((file) => file.declaring(name).length > 0);
  const use = knownUsers(program, home)
    .flatMap((file) => usesIn(program, home, file))
    .find(({ name }) => !isDeclared(name) || (name === 'LockKey' && !isAsked));
  return (
    use && {
      at: use.at,
      reason: `the code uses ${use.name}, and the package has no registry ${REGISTRY_FILE} to give it its value`,
      recipe: `Restore ${REGISTRY_FILE} from version control${use.name === 'LockKey' ? '; if there never was one, run `argus generate`' : ', or correct the name'}.`,
    }
  );
}

/** Why the package's code for a driver would not build in the module. */
export function whyNotImport(program: Program, { module }: Home, driver: Driver): Hindrance | undefined {
  const { since, imports } = driver.support;
  if (since && requiresOlder(module, since.module, since.version)) {
    return {
      reason: `the generated code needs ${since.module} ${since.version} or later`,
      recipe: 'Upgrade it, then run argus again.',
    };
  }
  const { workspace, modules } = program.scan;
  const provided = [module.path, ...modules.visibleFrom(module).flatMap(({ requires }) => [...requires.keys()])];
  const isListed = (path: string): boolean => provided.some((name) => `${path}/`.startsWith(`${name}/`));
  const vendor = join(module.root, 'vendor');
  const isVendored = (path: string): boolean =>
    !workspace.has(vendor, 'modules.txt') ||
    workspace.list(join(vendor, path)).files.some((name) => name.endsWith('.go'));
  const missing = imports.find((path) => !isListed(path) || !isVendored(path));
  return missing === undefined
    ? undefined
    : {
        reason: `the generated code imports ${missing}, which the module's ${isListed(missing) ? 'vendor folder' : 'go.mod'} lacks`,
        recipe: 'Import that package in a file that is built, update go.mod and vendor, then run argus again.',
      };
}
