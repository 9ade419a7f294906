import type { ReportedFinding } from '../../engine/report.ts';
import { placeText, printable } from '../terminal.ts';
import { type FormatContext, rootPath } from './format.ts';

const TIERS = { safe: 'Safe fix', unsafe: 'Unsafe fix', manual: 'Manual fix' } as const;

const closed = (text: string): string => (text.endsWith('.') ? text : `${text}.`);

/** Printable lines: what is wrong, then the fix, what stands in its way and what to do. */
export function adviceOn(finding: ReportedFinding, context: FormatContext): string[] {
  const { file, message, fix, fixTitle, cost, reason, obstacle, recipe, note } = finding;
  const where =
    obstacle &&
    (obstacle.file === file
      ? `line ${obstacle.line}`
      : placeText({ file: rootPath(obstacle.file, context), line: obstacle.line }));
  const isHere = obstacle?.file === file && obstacle.line === finding.line;
  const why = reason && (where && !isHere ? `${reason} (${where})` : reason);
  return [
    closed(message),
    `${TIERS[fix]}: ${closed(fixTitle ?? why ?? 'see the code')}`,
    fixTitle && why && `Needs review: ${closed(why)}`,
    recipe,
    cost && `Cost: ${closed(cost)}`,
    note && `Note: ${closed(note)}`,
  ].flatMap((line) => (line ? [printable(line)] : []));
}
