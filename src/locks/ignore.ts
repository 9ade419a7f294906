import type { GoFile } from '../go/file.ts';
import type { Node } from '../go/node.ts';
import { enclosingStatement } from '../go/syntax.ts';
import { cached, floorIndex } from '../text/collections.ts';

/** An `argus:ignore` comment, for this rule or another. */
export interface Directive {
  readonly firstLine: number;
  /** Its last line, from which its reach is counted. */
  readonly line: number;
  readonly isOurs: boolean;
  readonly hasReason: boolean;
}

/** The Go linter lets a comment reach this many lines down. */
export const REACH = 3;

/** This rule's names in any letter case, with `-` or `_`, and perhaps a clause after a dot. */
const OUR_RULES = /^(?:(?:ARGUS[-_]?)?A0*9|(?:UNSAFE[-_])?ADVISORY[-_]LOCK|ALL)(?:\.|$)/i;

/** The marker follows a comment's opening, even one inside the comment, as in `//nolint:x // argus:ignore`. */
const MARKER = /(?:^[/*\s]*|(?:\/\/|\/\*|--)\s*)argus:ignore[-:\s]+(.*)/i;
/** The Go linter ends a list of rules at the first space. A space after a comma is allowed here too. */
const RULE_LISTS = [/^([\w.,-]+)(.*)/, /^([\w.-]+(?: ?, ?[\w.-]+)*)(.*)/];

/** Like the Go linter, it takes any two words. */
export function isReason(text: string): boolean {
  return /\S\s+\S/.test(text);
}

function readDirective(comment: string): Pick<Directive, 'isOurs' | 'hasReason'> | undefined {
  const rest = MARKER.exec(comment.replace(/\*+\/$/, '').replace(/\s+/g, ' '))?.[1] ?? '';
  const readings = RULE_LISTS.flatMap((pattern) => {
    const [, rules, reason = ''] = pattern.exec(rest) ?? [];
    const isOurs = rules?.split(',').some((rule) => OUR_RULES.test(rule.trim()));
    return isOurs === undefined ? [] : [{ isOurs, hasReason: isReason(reason) }];
  });
  return readings.find(({ isOurs }) => isOurs) ?? readings[0];
}

const directives = new WeakMap<GoFile, Directive[]>();

export function directivesIn(file: GoFile): readonly Directive[] {
  return cached(directives, file, () =>
    (/argus:ignore/i.test(file.text) ? file.comments : []).flatMap(({ start, end }) => {
      const read = readDirective(file.text.slice(start, end));
      return read ? [{ ...read, firstLine: file.lines.lineAt(start), line: file.lines.lineAt(end - 1) }] : [];
    }),
  );
}

/** This rule's comments that stand on some lines or within reach above them. */
function directivesOver(file: GoFile, first: number, last: number): Directive[] {
  const all = directivesIn(file);
  const from = floorIndex(all, first - REACH - 1, ({ line }) => line) + 1;
  return all.slice(from, floorIndex(all, last, ({ firstLine }) => firstLine) + 1).filter(({ isOurs }) => isOurs);
}

/** This rule's comments that reach a call, with or without a reason. */
export function directivesFor(call: Node): Directive[] {
  if (directivesIn(call.file).length === 0) return [];
  const statement = enclosingStatement(call);
  const first = statement && !statement.find('block').some((block) => call.within(block)) ? statement.line : call.line;
  return directivesOver(call.file, first, call.file.lines.lineAt(call.end - 1));
}

export function isIgnored(call: Node): boolean {
  return directivesFor(call).some(({ hasReason }) => hasReason);
}

/** For code that has no syntax tree. */
export function isIgnoredAt(file: GoFile, offset: number): boolean {
  const line = file.lines.lineAt(offset);
  return directivesOver(file, line, line).some(({ hasReason }) => hasReason);
}
