import type { Script } from 'node:vm';

// An import of a built-in module evaluates all of its lazy exports, which takes milliseconds.
const { existsSync, readFileSync } = process.getBuiltinModule('node:fs');
const { createRequire } = process.getBuiltinModule('node:module');
const { join } = process.getBuiltinModule('node:path');
const vm = process.getBuiltinModule('node:vm');

/**
 * V8 refuses a code cache made by another version of itself or under other flags. It does not
 * notice Node's own patches to it, so the file is named after the release of Node as well.
 */
export function cachePath(dist: string): string {
  return join(dist, `cli-${process.version}-${process.platform}-${process.arch}.cache`);
}

/** Runs the command line's bundle, from its code cache if the build made one for this Node. */
export function runBundle(dist: string): Script {
  const filename = join(dist, 'cli.cjs');
  const cachedData = existsSync(cachePath(dist)) ? readFileSync(cachePath(dist)) : undefined;
  const script = new vm.Script(readFileSync(filename, 'latin1'), { filename, cachedData });
  script.runInThisContext()(createRequire(filename), filename, dist);
  return script;
}
