import { relative, sep } from 'node:path';
import type { FixReport, Kind, Report } from '../engine/report.ts';
import type { WriteOptions } from '../engine/run.ts';
import type { Options } from '../engine/session.ts';
import { repositoryRoot } from '../project/git.ts';
import { FORMATS } from '../ui/formats/index.ts';
import { type ColorMode, type Colors, colorsFor, progressOn } from '../ui/terminal.ts';
import { VERSION } from './version.ts';

export interface CommonFlags {
  readonly color: ColorMode;
  readonly format: string;
  readonly exclude?: readonly string[];
}

export interface FindingFlags extends CommonFlags {
  readonly strict?: boolean;
  readonly select?: readonly Kind[];
  readonly ignore?: readonly Kind[];
  readonly since?: string;
  readonly baseline?: string;
}

export function optionsFrom<T extends CommonFlags>(paths: readonly string[], flags: T): T & Options & WriteOptions {
  return {
    ...flags,
    paths,
    patchFromCwd: flags.format === 'text',
    suggestions: flags.format === 'rdjson',
    onProgress: progressOn(process.stderr),
  };
}

export function outputs({ color }: Pick<CommonFlags, 'color'>): { out: Colors; err: Colors } {
  return { out: colorsFor(color, process.stdout), err: colorsFor(color, process.stderr) };
}

/** Prints a report in a format for programs. Returns false if the format is the one for people. */
export function printFormatted(report: Report | FixReport, { format }: CommonFlags): boolean {
  const formatter = FORMATS[format];
  if (!formatter) return false;
  const below = relative(repositoryRoot(process.cwd()) ?? process.cwd(), process.cwd()).replaceAll(sep, '/');
  process.stdout.write(formatter(report, { version: VERSION, prefix: below && `${below}/` }));
  return true;
}
