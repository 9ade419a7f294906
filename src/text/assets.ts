import { readFileSync } from 'node:fs';

/** Reads a file that scripts/build.ts places beside the bundle. */
export function readAsset(name: string): Buffer<ArrayBuffer> {
  return readFileSync(new URL(name, import.meta.url));
}
