import type { Node } from '../../src/go/node.ts';
import { lookupLocal } from '../../src/go/scope.ts';
import { argumentsOf, compact, ownNodes, receiverOf, resultsOf } from '../../src/go/syntax.ts';
import { lookup } from '../../src/resolve/packages.ts';
import type { Program } from '../../src/resolve/program.ts';
import { referencesTo } from '../../src/resolve/references.ts';
import { externalName, referentOf, typeDenoted, underlying } from '../../src/resolve/types.ts';
import { buildsError, isCaptured, isErrorType, isErrorVariable } from '../../src/rewrite/errors.ts';
import type { SourceEdit } from '../../src/rewrite/fix.ts';
import { indentOf, insertAt, replace } from '../../src/rewrite/statements.ts';
import { freshLocal } from '../../src/rewrite/symbols.ts';

/*
 *                          var result *Invoice
 *                          err := pgx.BeginFunc(…, func(tx pgx.Tx) error {
 *     return nil, err          return err
 *     return invoice, nil      result = invoice
 *                              return nil
 *                          })
 *                          return result, err
 *
 * BeginFunc's closure returns only an error, so a function's other result leaves it through a variable.
 */

/** The lines around the call of BeginFunc, and the edits of the returns inside it. */
export interface Returns {
  readonly before: readonly string[];
  /** What stands to the left of the call. */
  readonly receiver: string;
  readonly after: readonly string[];
  readonly edits: readonly SourceEdit[];
}

/** With more returns of a value than this, the inline form reads better. */
const MAX_ASSIGNMENTS = 2;

/** Whether a value is a `var zero T` that is only ever returned, as generic code spells its zero value. */
function isUnsetVariable(program: Program, value: Node, type: Node): boolean {
  const declared = value.is('identifier') ? lookupLocal(value.text, value) : undefined;
  const spec = declared?.parent;
  const given = spec?.is('var_spec') && !spec.get('value') ? spec.get('type') : undefined;
  if (!declared || !given || compact(given) !== compact(type)) return false;
  return referencesTo(program, declared).every((use) => use === declared || use.parent?.parent?.is('return_statement'));
}

function isZero(program: Program, value: Node, type: Node): boolean {
  if (value.is('nil')) return true;
  if (isUnsetVariable(program, value, type)) return true;
  if (compact(value) === `*new(${compact(type)})`) return !lookup(program, 'new', value);
  const denoted = typeDenoted(program, type);
  const literal = underlying(program, denoted);
  if (value.is('composite_literal'))
    return (
      value.list('body').length === 0 &&
      compact(value.child('type')) === compact(type) &&
      literal?.is('struct_type') === true
    );
  // In an interface, 0 is not the zero value.
  const isBasic = type.is('type_identifier') && denoted !== undefined && !literal && externalName(denoted) !== 'any';
  return isBasic && ['0', '""', 'false'].includes(value.text);
}

/** Whether a value reads the same before the error is evaluated. In `return n, row.Scan(&n)` it does not. */
function isIndependent(program: Program, value: Node, error: Node): boolean {
  const names = value.find('identifier').map((name) => referentOf(program, name));
  return error.find('call_expression').every((call) => {
    const receiver = receiverOf(call);
    const isGetter = receiver?.is('identifier') && argumentsOf(call).length === 0;
    return buildsError(program, call) || (isGetter && !names.includes(referentOf(program, receiver as Node)));
  });
}

/** For `return f()`, which yields both results. */
function forwarded(program: Program, exit: Node, call: Node, result: string): SourceEdit[] | undefined {
  const existing = lookupLocal('err', exit);
  if (existing && (!isErrorVariable(program, existing) || isCaptured(program, existing))) return undefined;
  const newline = `\n${indentOf(exit)}`;
  const declaration = existing ? '' : `var err error${newline}`;
  return [
    ...replace(exit, `${declaration}${result}, err = `, {}, { start: exit.start, end: call.start }),
    insertAt(exit, exit.end, `${newline}return err`),
  ];
}

/** How the returns of `fn`, from `first` on, work in a closure that returns only an error. Undefined if they cannot. */
export function returnsThroughClosure(program: Program, fn: Node, first: Node): Returns | undefined {
  const results = resultsOf(fn);
  const exits = ownNodes(fn, 'return_statement').filter(({ start }) => start >= first.start);
  if (!isErrorType(program, results.at(-1)?.type) || results.length > 2 || lookupLocal('error', first))
    return undefined;
  if (exits.some(({ children }) => children.length === 0)) return undefined;
  if (results.length === 1) return { before: [], receiver: 'return', after: [], edits: [] };

  const type = results[0]?.type as Node;
  const isShadowed = type
    .find('type_identifier', 'package_identifier')
    .some(({ text }) => lookupLocal(text, first) !== lookupLocal(text, type));
  const outer = lookupLocal('err', first);
  const isOuterFree =
    !outer || outer === results[1]?.name || (isErrorVariable(program, outer) && !isCaptured(program, outer));
  if (isShadowed || !isOuterFree) return undefined;

  const result = freshLocal(program, fn, fn, ['result', 'outcome']);
  let assignments = 0;
  const edits = exits.map((exit) => {
    const [value, error] = (exit.children[0] as Node).children as [Node, Node?];
    if (error && isZero(program, value, type)) return replace(value, '', {}, { start: value.start, end: error.start });
    assignments++;
    if (!error) return forwarded(program, exit, value, result);
    if (!isIndependent(program, value, error)) return undefined;
    return [
      ...replace(exit, `${result} = `, {}, { start: exit.start, end: value.start }),
      ...replace(exit, `\n${indentOf(exit)}return `, {}, { start: value.end, end: error.start }),
    ];
  });
  if (assignments > MAX_ASSIGNMENTS || edits.includes(undefined)) return undefined;
  return {
    before: [`var ${result} ${type.text}`],
    receiver: outer ? 'err =' : 'err :=',
    after: [`return ${result}, err`],
    edits: edits.flatMap((each) => each ?? []),
  };
}
