import { basename, dirname, join } from 'node:path';
import type { Driver } from '../drivers/driver.ts';
import type { Declaration, GoFile } from '../go/file.ts';
import type { Node } from '../go/node.ts';
import { lookupLocal } from '../go/scope.ts';
import { REGISTRY_FILE, registryFormat, registryIn } from '../keys/registry.ts';
import { requiresOlder } from '../project/modules.ts';
import { isInside } from '../project/workspace.ts';
import { importName, importNamed, lookupIn, packageOf } from '../resolve/packages.ts';
import { type Program, remembered } from '../resolve/program.ts';
import { type Home, homeOf, KEY_FILES, LOCK_FILES } from '../support/support.ts';
import { cached } from '../text/collections.ts';
import { type Imported, refuse } from './fix.ts';

function* candidates(preferred: readonly string[]): Generator<string> {
  yield* preferred;
  for (let n = 2; ; n++) yield `${preferred.at(-1)}${n}`;
}

function firstFree(preferred: readonly string[], isFree: (name: string) => boolean): string {
  for (const name of candidates(preferred)) if (isFree(name)) return name;
  throw new Error('unreachable');
}

function isNamedIn(declaration: Declaration, name: string): boolean {
  return declaration.identifiers(name).some((node) => !node.is('field_identifier'));
}

const locals = remembered<Map<object, string>, Declaration>(new Map(), () => new Map());

/** A name that nothing in the declaration uses, and that no other `owner` there has been given. */
export function freshLocal(
  program: Program,
  { declaration }: Node,
  owner: object,
  preferred: readonly string[],
): string {
  const given = locals(program, declaration);
  return cached(given, owner, () =>
    firstFree(preferred, (name) => !isNamedIn(declaration, name) && ![...given.values()].includes(name)),
  );
}

const newImportNames = remembered<Map<string, string>, GoFile>(new Map(), () => new Map());

/** The name under which code at a node can use a package, imported already or not. */
export function imported(program: Program, at: Node, path: string, preferred: readonly string[]): Imported {
  const { file } = at;
  const present = file.imports.filter((spec) => spec.path === path).map((spec) => importName(program, spec));
  const visible = present.find((name) => name !== '_' && name !== '.' && !lookupLocal(name, at));
  if (visible) return { name: visible, path };
  // One new name serves the whole file, so no function there may use it for something else.
  const isFree = (name: string): boolean =>
    !importNamed(program, file, name) &&
    !lookupIn(packageOf(program, file), name, file) &&
    !file.mentioning(name).some((declaration) => declaration.keyword !== 'package' && isNamedIn(declaration, name));
  return { name: cached(newImportNames(program, file), path, () => firstFree(preferred, isFree)), path };
}

/** The generated package that code at a node can use. */
export function homeFor(program: Program, at: Node): Home {
  const { file } = at;
  if (!program.moduleOf(file))
    refuse(
      at,
      'the file is in no Go module, so there is no place for the generated package',
      'Run `go mod init`, then run argus again.',
    );
  const home = homeOf(program, file.dir);
  const elsewhere = 'Set fix.package in .argus.yaml to a free folder that this package can import.';
  if (!home) refuse(at, "the generated package's folder holds a package of yours", elsewhere);
  let internal = home.dir;
  while (internal !== home.module.root && basename(internal) !== 'internal') internal = dirname(internal);
  if (
    file.dir === home.dir ||
    !isInside(dirname(internal), file.dir) ||
    program.scan.modules.containing(home.dir) !== home.module
  ) {
    refuse(at, 'this package cannot import the generated package', elsewhere);
  }
  const registry = registryIn(program, home.dir);
  if (registry && (registryFormat(registry.file) ?? 1) > 1)
    refuse(at, `${REGISTRY_FILE} is in a newer format than this release reads`, 'Upgrade argus-fix.');
  if (registry && (!registry.list || registry.file.declarations.some(({ root }) => !root))) {
    refuse(
      at,
      `the registry ${REGISTRY_FILE} does not parse, or has no list of pins`,
      'After a merge conflict run `argus keys --mend`; otherwise restore the file.',
    );
  }
  return home;
}

/** The generated package, with the files for a driver's locks or else only those for keys. */
export function support(program: Program, at: Node, driver?: Driver): Imported {
  const home = homeFor(program, at);
  const since = driver?.support.since;
  if (since && requiresOlder(home.module, since.module, since.version)) {
    refuse(
      at,
      `the generated code needs ${since.module} ${since.version} or later`,
      'Upgrade it, then run argus again.',
    );
  }
  const files = driver ? [...LOCK_FILES, ...driver.support.files] : KEY_FILES;
  const foreign = files.find(
    (name) => program.scan.workspace.has(home.dir, name) && !program.file(join(home.dir, name)).isSupport,
  );
  if (foreign)
    refuse(
      at,
      `a file of yours, ${foreign}, stands where a generated one belongs`,
      'Rename it, or set fix.package in .argus.yaml.',
    );
  return { ...imported(program, at, home.importPath, ['argus', 'arguslock']), support: { home, files } };
}
