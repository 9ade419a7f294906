import { realpathSync } from 'node:fs';
import { basename } from 'node:path';
import type { GoFile } from '../go/file.ts';
import type { Node } from '../go/node.ts';
import { isInside } from '../project/workspace.ts';
import type { Program } from '../resolve/program.ts';
import { refuse } from './fix.ts';

/** Why a file must not be edited, and what to do instead. */
export function whyUneditable(program: Program, file: GoFile): [reason: string, recipe: string] | undefined {
  const name = basename(file.path);
  if (file.generated) {
    const source = /^\/\/ source: (.+?)\r?$/m.exec(file.header)?.[1];
    return [
      `${name} is generated${source ? ` from ${source}` : ''}`,
      `Change ${source ?? 'its source'} and generate it again.`,
    ];
  }
  if (!program.scan.isReported(file.path)) {
    return [
      `the fix must also edit ${name}, which is excluded or outside the named paths`,
      'Run argus on paths that include it.',
    ];
  }
  const isLink = program.scan.workspace.list(file.dir).links.includes(name);
  if (isLink && !isInside(program.moduleOf(file)?.root ?? file.dir, realpathSync(file.path))) {
    return [`${name} is a link to a file outside its module`, 'Run argus where that file lives.'];
  }
  return undefined;
}

export function requireEditable(program: Program, at: Node, file: GoFile = at.file): void {
  const why = whyUneditable(program, file);
  if (why) refuse(at, ...why);
}
