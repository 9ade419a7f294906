import { readAsset } from '../text/assets.ts';
import type { Colors } from './terminal.ts';

/** The page beside a kind's rule, from which docs/kinds.md is made too. */
export function explanation(kind: string, colors: Colors): string {
  const section = readAsset(`kinds/${kind}.md`).toString();
  const paint = (line: string): string =>
    `  ${line.startsWith('+') ? colors.green(line) : line.startsWith('-') ? colors.red(line) : line}`;
  return `${section
    .replace(/^```\w*\n([\s\S]*?)\n```$/gm, (_, code: string) => code.split('\n').map(paint).join('\n'))
    .replace(/^#+ (.*)/gm, (_, title: string) => colors.bold(title))
    .replace(/\[([^\]]+)\]\(\.\.\/\.\.\/([\w./-]+\.md)[^)]*\)/g, '$1 ($2)')
    .trimEnd()}\n`;
}
