// Runs one command as the launcher would, and saves the code that V8 compiled for it.
import { writeFileSync } from 'node:fs';
import v8 from 'node:v8';
import { cachePath, runBundle } from './run-bundle.ts';

// A cache is stamped with V8's flags, and the launcher reads it before the command line sets any.
v8.setFlagsFromString = (): void => {};

const script = runBundle(import.meta.dirname);
process.on('exit', () => writeFileSync(cachePath(import.meta.dirname), script.createCachedData()));
