import { readFileSync } from 'node:fs';
import { compare } from '../text/collections.ts';
import { messageOf, UserError } from '../text/errors.ts';

/** Only the fingerprint is matched. The rest is for reviewers, and for pruning. */
export interface BaselineEntry {
  /** Relative to the baseline file. */
  readonly file: string;
  readonly kind: string;
  readonly function: string;
  readonly fingerprint: string;
}

export interface Baseline {
  readonly text: string;
  readonly entries: readonly BaselineEntry[];
}

export function readBaseline(path: string): Baseline {
  try {
    const text = readFileSync(path, 'utf8');
    const { version, findings } = JSON.parse(text.trimStart());
    if (version !== 1)
      throw new Error(version > 1 ? `its format ${version} needs a newer argus-fix` : 'it has no "version": 1');
    const isEntry = (entry: BaselineEntry | null): boolean =>
      typeof entry?.fingerprint === 'string' && typeof entry.file === 'string';
    if (!Array.isArray(findings) || !findings.every(isEntry))
      throw new Error('each of its findings needs a file and a fingerprint');
    return { text, entries: findings };
  } catch (error) {
    throw new UserError(`cannot read the baseline ${path}: ${messageOf(error)}`);
  }
}

/** One entry to a line, in order, so that it reviews and merges well. */
export function formatBaseline(entries: readonly BaselineEntry[]): string {
  const lines = entries.map((entry) => `\n    ${JSON.stringify(entry)}`).sort(compare);
  return `{\n  "version": 1,\n  "findings": [${lines.join(',')}\n  ]\n}\n`;
}
