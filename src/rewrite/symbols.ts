import { basename, dirname } from 'node:path';
import type { Driver } from '../drivers/driver.ts';
import type { Declaration, GoFile } from '../go/file.ts';
import type { Node } from '../go/node.ts';
import { lookupLocal } from '../go/scope.ts';
import { registryFaults } from '../keys/registry.ts';
import { isInside } from '../project/workspace.ts';
import { importName, importNamed, lookupIn, packageOf } from '../resolve/packages.ts';
import { type Program, remembered } from '../resolve/program.ts';
import { whyNoNewRegistry, whyNotGenerate, whyNotImport } from '../support/obstacles.ts';
import { type Home, homeOf } from '../support/support.ts';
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
  const [fault] = registryFaults(program, home.dir);
  if (fault) refuse(at, fault.reason, fault.recipe);
  return home;
}

/** The generated package, for code that uses it with a driver or else only for keys. It gets what that code names. */
export function support(program: Program, at: Node, driver?: Driver): Imported {
  const home = homeFor(program, at);
  const obstacle =
    whyNotGenerate(program, home) ??
    whyNoNewRegistry(program, home, false) ??
    (driver && whyNotImport(program, home, driver));
  if (obstacle) refuse(obstacle.at ?? at, obstacle.reason, obstacle.recipe);
  return { ...imported(program, at, home.importPath, ['argus', 'arguslock']), support: { home } };
}
