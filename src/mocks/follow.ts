/*
 * The edits that make one expectation follow a change of its lock.
 *
 *                                              + mock.ExpectBegin()
 *   - mock.ExpectExec("pg_advisory_lock")      + mock.ExpectExec("pg_advisory_xact_lock")
 *     mock.ExpectExec("UPDATE payouts")          mock.ExpectExec("UPDATE payouts")
 *   - mock.ExpectExec("pg_advisory_unlock")    + mock.ExpectCommit()
 */

import { commentsOn, leadingStart, standsAlone, startsLine } from '../go/layout.ts';
import { quote } from '../go/literals.ts';
import type { Node } from '../go/node.ts';
import { argumentsOf, calledName, compact, enclosingStatement, receiverOf } from '../go/syntax.ts';
import type { LockSite } from '../locks/sites.ts';
import { isNeverRead } from '../locks/use.ts';
import { integerOf } from '../resolve/integers.ts';
import { originsOf } from '../resolve/origins.ts';
import type { Program } from '../resolve/program.ts';
import type { Fix, Imported, SourceEdit } from '../rewrite/fix.ts';
import { indentOf, insertAt, insertBefore, remove, replace } from '../rewrite/statements.ts';
import { imported } from '../rewrite/symbols.ts';
import { applyEdits, type Edit } from '../text/edits.ts';
import type { SiteChange } from './changes.ts';
import { type Expectation, isDiscarded, patternsAccepting, refinement } from './expectations.ts';
import { followingEdits, type Pattern } from './pattern.ts';

/** Why an expectation cannot be updated. It completes "…, and argus cannot update it: ". */
export class CannotFollow extends Error {}

export interface Following {
  /** The program with its tests. */
  readonly program: Program;
  readonly fix: Fix;
  readonly expectation: Expectation;
  readonly change: SiteChange;
}

function patternEdits({ fix, change }: Following, pattern: Pattern, after: LockSite): SourceEdit[] {
  const edits = followingEdits(pattern, change.before, after);
  if (!edits) throw new CannotFollow('its pattern cannot be made to match the new SQL');
  return edits.flatMap(({ start, end, text }) => {
    const source = pattern.sourceOf({ start, end });
    if (!source) throw new CannotFollow('its pattern is put together from several strings');
    const { literal } = source;
    if (change.before.query.text.pieces.some(({ node }) => node === literal)) {
      // The test shares the code's own constant.
      if (fix.edits.some((edit) => edit.file === literal.file && literal.start < edit.start && edit.end < literal.end))
        return [];
      throw new CannotFollow('it uses a constant that the lock no longer does');
    }
    const written = literal.is('raw_string_literal') ? text : quote(text).slice(1, -1);
    return [{ file: literal.file, start: source.start, end: source.end, text: written }];
  });
}

const CONVERSIONS = ['int', 'int32', 'int64'];

/** A new argument of the fixed code, as the test has to spell it. */
function spelledInTest({ program, fix, expectation }: Following, argument: Node): { text: string; uses: Imported[] } {
  const packages = fix.edits.flatMap(({ file, uses = [] }) => (file.path === argument.file.path ? uses : []));
  const uses: Imported[] = [];
  const renames = argument.find('identifier').flatMap(({ text, start, end }): Edit[] => {
    if (CONVERSIONS.includes(text)) return [];
    const used = packages.find(({ name }) => name === text);
    if (!used || program.moduleOf(expectation.call.file) !== program.moduleOf(argument.file))
      throw new CannotFollow(`the new argument ${argument.text} cannot be named in the test`);
    const { name } = imported(program, expectation.call, used.path, ['argus', 'arguslock']);
    uses.push({ ...used, name });
    return [{ start, end, text: name }];
  });
  return { text: applyEdits(argument.file.text, renames, argument), uses };
}

function argumentEdits(following: Following, after: LockSite): SourceEdit[] {
  const { program, expectation, change } = following;
  const [was, now] = [change.before.query.args, after.query.args];
  const changed = now.filter((argument, i) => !was[i] || compact(argument) !== compact(was[i]));
  if (changed.length === 0 && was.length === now.length) return [];
  const withArgs = refinement(expectation, 'WithArgs');
  const expected = withArgs ? argumentsOf(withArgs) : [];
  const keyArguments = after.keys.flatMap(({ inputs }) => inputs);
  if (now.length < was.length || !changed.every((argument) => keyArguments.includes(argument)))
    throw new CannotFollow('the order of the arguments changes');
  if (expected.some((argument) => argument.is('variadic_argument')))
    throw new CannotFollow('its arguments come from a slice');
  // An expectation that did not look at the old arguments need not look at the new ones.
  if (!withArgs && was.length > 0) return [];

  const replaced = expected.flatMap((argument, i) => {
    // pgxmock compares types too, so a number has to become the key. A matcher such as AnyArg() stays.
    if (!changed.includes(now[i] as Node) || integerOf(program, argument) === undefined) return [];
    const { text, uses } = spelledInTest(following, now[i] as Node);
    return replace(argument, text, { uses });
  });
  const added = now.slice(was.length).map((argument) => spelledInTest(following, argument));
  if (added.length === 0) return replaced;
  const [list, uses] = [added.map(({ text }) => text).join(', '), added.flatMap((each) => each.uses)];
  const last = expected.at(-1);
  if (last) return [...replaced, insertAt(last, last.end, `, ${list}`, { uses })];
  const empty = withArgs ?? refinement(expectation, 'WithoutArgs');
  const { file, end } = empty ?? expectation.call;
  return empty
    ? [{ file, start: empty.get('function')?.get('field')?.start as number, end, text: `WithArgs(${list})`, uses }]
    : [{ file, start: end - 1, end, text: `).WithArgs(${list})`, uses }];
}

/** Refinements that say what a statement takes and returns, and nothing about when or how often it is sent. */
const PLAIN = [
  'WithArgs',
  'WithoutArgs',
  'WillReturnResult',
  'WillReturnRows',
  'RowsWillBeClosed',
  'WillReturnError',
  'Maybe',
];

/** The statement that holds the expectation and the mock that it is made on, if a statement can be added or removed there. */
function placeOf(
  { program, expectation, change }: Following,
  allowed: readonly string[],
): { statement: Node; mock: Node } {
  const { call, patterns, refinements } = expectation;
  const mock = receiverOf(call) as Node;
  const odd = refinements.find((each) => !allowed.includes(calledName(each)));
  const statement = enclosingStatement(call);
  if (odd) throw new CannotFollow(`it uses ${calledName(odd)}`);
  if (patternsAccepting(program, expectation, change.before).length < patterns.length)
    throw new CannotFollow('the same line expects other statements too');
  if (calledName(call) === 'ExpectPrepare' || !statement || mock.find('call_expression').length > 0)
    throw new CannotFollow('it is not a plain expectation of the mock');
  return { statement, mock };
}

function copied(expectation: Expectation, names: readonly string[]): { text: string; keeps: Node[] } {
  const calls = expectation.refinements.filter((call) => names.includes(calledName(call)));
  const keeps = calls.map((call) => call.child('arguments'));
  return { text: calls.map((call, i) => `.${calledName(call)}${keeps[i]?.text}`).join(''), keeps };
}

function beginEdit(following: Following): SourceEdit {
  const { statement, mock } = placeOf(following, [...PLAIN, 'WillDelayFor']);
  const line = `${mock.text}.ExpectBegin()${copied(following.expectation, ['Maybe']).text}`;
  // A comment above the lock describes both lines now, but a directive such as //nolint has to stay with its own.
  const above = statement.file.text.slice(leadingStart(statement), statement.start);
  return startsLine(statement.file, statement.start) && !/\/\/\s*(?:nolint|#nosec|lint:)/.test(above)
    ? insertAt(statement, statement.start, `${line}\n${indentOf(statement)}`)
    : insertBefore(statement, [line]);
}

function unlockEdits(following: Following): SourceEdit[] {
  const { program, expectation, change } = following;
  const { statement, mock } = placeOf(following, PLAIN);
  if (!statement.is('expression_statement') || statement.children[0] !== expectation.chain)
    throw new CannotFollow('other code refines it');
  const rows = refinement(expectation, 'WillReturnRows');
  const sources = (rows ? argumentsOf(rows) : []).flatMap((node) => originsOf(program, node, () => undefined).sources);
  const fails = refinement(expectation, 'WillReturnError') || sources.some((source) => source.find('false').length > 0);
  const { expression, into } = change.before.query.use;
  if (fails && (!isDiscarded(expression) || (into && !isNeverRead(program, into))))
    throw new CannotFollow('it tests an unlock that fails, which the code no longer gets to see');

  if (change.kind === 'commits') {
    const { text, keeps } = copied(expectation, ['WillReturnError', 'Maybe']);
    // It often follows the work's own commit, and would look like a slip.
    const comment = standsAlone(statement) && commentsOn(statement).length === 0 ? ' // frees the lock' : '';
    return replace(expectation.chain, `${mock.text}.ExpectCommit()${text}${comment}`, { keeps: [mock, ...keeps] });
  }
  if (statement.parent?.children.length === 1) throw new CannotFollow('its block would be left empty');
  // Comments above a statement that ends its paragraph are about that statement alone.
  const { lines } = statement.file;
  const removal = remove(statement);
  const endsParagraph = (statement.next?.line ?? Number.POSITIVE_INFINITY) > lines.lineAt(statement.end) + 1;
  return [endsParagraph && removal.wholeLines ? { ...removal, start: leadingStart(statement) } : removal];
}

/** Throws CannotFollow. */
export function follow(following: Following): SourceEdit[] {
  const { program, expectation, change } = following;
  if (change.kind === 'other') throw new CannotFollow('the fix changes which statements are sent, or in what order');
  const { before, after } = change;
  if (!after) return unlockEdits(following);
  const patterns = patternsAccepting(program, expectation, before);
  const args = argumentEdits(following, after);
  if (args.length > 0 && patterns.length < expectation.patterns.length)
    throw new CannotFollow('the same line expects other statements too');
  return [
    ...(change.kind === 'begins' ? [beginEdit(following)] : []),
    ...patterns.flatMap((pattern) => patternEdits(following, pattern, after)),
    ...args,
  ];
}
