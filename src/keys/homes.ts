import { dirname } from 'node:path';
import type { Failure } from '../locks/sites.ts';
import type { Program } from '../resolve/program.ts';
import { type Home, homeOf } from '../support/support.ts';
import { isDefined, uniqueBy } from '../text/collections.ts';
import { registryFaults } from './registry.ts';

/** The generated packages of the scanned modules, and any other that the config of a folder with a lock names. */
export function homesIn(program: Program): Home[] {
  const { scanned, withLocks } = program.scan;
  const dirs = [...scanned.map(({ root }) => root), ...withLocks.map((path) => dirname(path))];
  return uniqueBy(dirs.map((dir) => homeOf(program, dir)).filter(isDefined), ({ dir }) => dir);
}

/** What is wrong with the registries, and what to do about it. The Go parser must be loaded. */
export function faultsOfRegistries(program: Program): Failure[] {
  return homesIn(program)
    .flatMap(({ dir }) => registryFaults(program, dir))
    .map(({ reason, recipe, ...where }) => ({ ...where, reason: `${reason}. ${recipe}` }));
}
