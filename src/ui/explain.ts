import type { Kind } from '../detect/finding.ts';
import { readAsset } from '../text/assets.ts';
import type { Colors } from './terminal.ts';

/** A kind's section of docs/kinds.md, so that the manual and the command cannot disagree. */
export function explanation(kind: Kind, colors: Colors): string {
  const section =
    readAsset('kinds.md')
      .toString()
      .split(/^(?=## )/m)
      .find((part) => part.startsWith(`## ${kind}\n`)) ?? '';
  const paint = (line: string): string =>
    `  ${line.startsWith('+') ? colors.green(line) : line.startsWith('-') ? colors.red(line) : line}`;
  return `${section
    .replace(/^```\w*\n([\s\S]*?)\n```$/gm, (_, code: string) => code.split('\n').map(paint).join('\n'))
    .replace(/^#+ (.*)/gm, (_, title: string) => colors.bold(title))
    .replace(/\[([^\]]+)\]\(([\w.-]+\.md)[^)]*\)/g, '$1 (docs/$2)')
    .trimEnd()}\n`;
}
