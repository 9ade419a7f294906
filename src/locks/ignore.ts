import type { GoFile } from '../go/file.ts';
import type { Node } from '../go/node.ts';
import { enclosingStatement } from '../go/syntax.ts';
import { cached, floorIndex } from '../text/collections.ts';

/** An `argus:ignore` comment, for this rule or another. */
export interface Directive {
  readonly line: number;
  readonly isOurs: boolean;
  readonly hasReason: boolean;
}

/** The Go linter lets a comment reach this many lines down. */
export const REACH = 3;

const OUR_RULES = /^(?:ARGUS-A09|A09|A9|ADVISORY_LOCK|UNSAFE_ADVISORY_LOCK|ALL)$/i;
const DIRECTIVE = /^[/*\s]*argus:ignore(?:-(\w+)|\s+([\w-]+(?:\s*,\s*[\w-]+)*))(.*)/i;

export function isReason(text: string): boolean {
  return text.split(/\s+/).filter((word) => /[\p{L}\p{N}]/u.test(word)).length >= 2;
}

const directives = new WeakMap<GoFile, Directive[]>();

export function directivesIn(file: GoFile): readonly Directive[] {
  return cached(directives, file, () =>
    (/argus:ignore/i.test(file.text) ? file.comments : []).flatMap(({ start, end }) => {
      const [, short, listed, reason] =
        DIRECTIVE.exec(file.text.slice(start, end).replace(/\*\/$/, '').replace(/\s+/g, ' ')) ?? [];
      if (reason === undefined) return [];
      const isOurs = (short ?? listed ?? '').split(',').some((rule) => OUR_RULES.test(rule.trim()));
      return [{ line: file.lines.lineAt(end - 1), isOurs, hasReason: isReason(reason) }];
    }),
  );
}

/** This rule's comments that reach a call, with or without a reason. */
export function directivesFor(call: Node): Directive[] {
  const all = directivesIn(call.file);
  if (all.length === 0) return [];
  const statement = enclosingStatement(call);
  const first = statement && !statement.find('block').some((block) => call.within(block)) ? statement.line : call.line;
  const last = call.file.lines.lineAt(call.end - 1);
  const from = floorIndex(all, first - REACH - 1, ({ line }) => line) + 1;
  return all.slice(from, floorIndex(all, last, ({ line }) => line) + 1).filter(({ isOurs }) => isOurs);
}

export function isIgnored(call: Node): boolean {
  return directivesFor(call).some(({ hasReason }) => hasReason);
}
