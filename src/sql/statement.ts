import type { ParseResult, SelectStmt, Node as SqlNode } from 'libpg-query';
import { recent } from './cache.ts';
import { type LockFunction, lockFunction } from './functions.ts';
import { readKey, type SqlKey, uncast } from './literal.ts';
import { parseSql } from './parser.ts';
import { asServerSql, type Word } from './placeholders.ts';
import { namesOf, nodesIn } from './tree.ts';
import { argumentsAt, isDoBody, nameOf, wordsInString, wordsOf } from './words.ts';

export interface LockCall {
  readonly fn: LockFunction;
  /** The offset of the function's name. */
  readonly at: number;
  readonly keys: readonly SqlKey[];
}

export interface Statement {
  readonly calls: readonly LockCall[];
  /**
   * - `plain`: one SELECT of one lock call and nothing else
   * - `locks-only`: several lock calls, or one inside an expression, but no table and no other statement
   * - `work`: one statement that also reads or writes tables
   * - `script`: several statements, a DO block or another utility statement; these take no bind parameters
   * - `fragment`: not a whole statement, as given to a query builder
   */
  readonly shape: 'plain' | 'locks-only' | 'work' | 'script' | 'fragment';
  /** Whether it may do more than lock and change settings. */
  readonly doesWork: boolean;
  readonly placeholders: readonly Word[];
  /** Whether the result column takes its name from the lock function. */
  readonly unaliased: boolean;
  /** PostgreSQL's parse tree, unless it is a fragment. Every placeholder is `$1`, and locations are not those of the text. */
  readonly tree: ParseResult | undefined;
}

/** Reads the lock calls in a SQL string. A string that is not SQL has none. */
export const readStatement = recent((sql: string): Statement => {
  const words = wordsOf(sql) ?? [];
  const tree = parseSql(asServerSql(words));
  const invokesLock = nodesIn(tree, 'FuncCall').some((call) => isLockCall({ FuncCall: call }));
  const calls = tree && !invokesLock ? [] : lockCallsIn(words);
  const bodies = words.filter((_, i) => isDoBody(words, i));
  calls.push(...bodies.flatMap((body) => lockCallsIn(wordsInString(body) ?? [])));
  const select = selectOf(tree);
  return {
    calls: calls.sort((a, b) => a.at - b.at),
    shape: shapeOf(tree, calls.length),
    doesWork: !tree?.stmts?.every(
      (each) =>
        (each.stmt && 'VariableSetStmt' in each.stmt) || /^(?:plain|locks-only)$/.test(shapeOf({ stmts: [each] }, 1)),
    ),
    placeholders: words.filter((word) => word.binds !== undefined),
    unaliased: select?.targetList?.some((target) => 'ResTarget' in target && !target.ResTarget.name) ?? false,
    tree,
  };
});

/** The calls of lock functions among words. A function's name after FUNCTION, as in GRANT, is not a call. */
export function lockCallsIn(words: readonly Word[]): LockCall[] {
  return words.flatMap((word, i) => {
    const fn = words[i + 1]?.text === '(' ? lockFunction(nameOf(word)) : undefined;
    const schema = words[i - 1]?.text === '.' ? words[i - 2] : undefined;
    const isNamed = words[i - (schema ? 3 : 1)]?.text.toLowerCase() === 'function';
    if (!fn || isNamed || (schema && nameOf(schema) !== 'pg_catalog')) return [];
    const keys = argumentsAt(words, i + 2).map((key, _, all) => readKey(key, all.length === 1 ? 'int8' : 'int4'));
    return [{ fn, at: word.start + Number(word.text.startsWith('"')), keys }];
  });
}

function selectOf(tree: ParseResult | undefined): SelectStmt | undefined {
  const statement = tree?.stmts?.length === 1 ? tree.stmts[0]?.stmt : undefined;
  return statement && 'SelectStmt' in statement ? statement.SelectStmt : undefined;
}

function soleTarget(select: SelectStmt | undefined): SqlNode | undefined {
  const target = select?.targetList?.length === 1 ? select.targetList[0] : undefined;
  return target && 'ResTarget' in target ? target.ResTarget.val : undefined;
}

function isLockCall(node: SqlNode | undefined): boolean {
  return (
    node !== undefined && 'FuncCall' in node && lockFunction(namesOf(node.FuncCall.funcname).at(-1) ?? '') !== undefined
  );
}

function shapeOf(tree: ParseResult | undefined, calls: number): Statement['shape'] {
  if (!tree) return 'fragment';
  const [first, ...others] = tree.stmts ?? [];
  if (others.length > 0 || !/^(?:Select|Insert|Update|Delete|Merge)Stmt$/.test(Object.keys(first?.stmt ?? {})[0] ?? ''))
    return 'script';
  const select = selectOf(tree);
  if (!select || JSON.stringify(select).includes('"relname"')) return 'work';

  const { targetList, fromClause, limitOption: _limit, op: _op, ...clauses } = select;
  const [source, ...joined] = fromClause ?? [];
  const listed = source && 'RangeFunction' in source ? source.RangeFunction.functions?.[0] : undefined;
  const called = listed && 'List' in listed ? listed.List.items?.[0] : source ? undefined : soleTarget(select);
  const alone = calls === 1 && joined.length === 0 && Object.keys(clauses).length === 0 && targetList?.length === 1;
  if (alone && isLockCall(called)) return 'plain';
  const callsOthers = targetList?.some((target) => {
    const value = 'ResTarget' in target ? uncast(target.ResTarget.val) : undefined;
    return value && 'FuncCall' in value && !isLockCall(value);
  });
  return callsOthers ? 'work' : 'locks-only';
}
