import { join, relative, sep } from 'node:path';
import { cached } from '../text/collections.ts';
import type { Workspace } from './workspace.ts';

/** A line of a go.mod or go.work as words. A line of a block is led by the block's verb. */
export type Directive = readonly string[];

function parseDirectives(text: string): Directive[] {
  let verb: string[] = [];
  return text.split('\n').flatMap((line) => {
    const words = (line.match(/\/\/.*|"[^"]*"|`[^`]*`|[()]|=>|(?:(?!\/\/)[^\s()])+/g) ?? [])
      .filter((word) => !word.startsWith('//'))
      .map((word) => word.replace(/^["`]|["`]$/g, ''));
    if (words.at(-1) === '(') verb = words.slice(0, 1);
    else if (words[0] === ')') verb = [];
    else if (words.length > 0 && words[1] !== '(') return [[...verb, ...words]];
    return [];
  });
}

const parsed = new WeakMap<Workspace, Map<string, Map<string | undefined, Directive[]>>>();

/** The arguments of each directive with this verb in a go.mod or go.work. */
export function directivesOf(workspace: Workspace, path: string, verb: string): readonly Directive[] {
  const byVerb = cached(
    cached(parsed, workspace, () => new Map()),
    path,
    () => {
      const found = new Map<string | undefined, Directive[]>();
      for (const [first, ...rest] of parseDirectives(workspace.read(path))) cached(found, first, () => []).push(rest);
      return found;
    },
  );
  return byVerb.get(verb) ?? [];
}

/** Whether an `ignore` line of the go.mod in `root` covers a folder. A path that starts with `./` counts from the root. */
export function isIgnoredByGoMod(workspace: Workspace, root: string, dir: string): boolean {
  const enclosed = (path: string): string => `/${path}/`.replace(/\/+/g, '/');
  return directivesOf(workspace, join(root, 'go.mod'), 'ignore').some(([pattern = '']) => {
    const path = enclosed(relative(root, dir).replaceAll(sep, '/'));
    return pattern.startsWith('./') ? path.startsWith(enclosed(pattern.slice(2))) : path.includes(enclosed(pattern));
  });
}
