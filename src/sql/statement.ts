import type { ParseResult, SelectStmt, Node as SqlNode } from 'libpg-query';
import { cached } from '../text/collections.ts';
import type { Range } from '../text/edits.ts';
import { type LockFunction, lockFunction } from './functions.ts';
import { parseSql, scanSql } from './parser.ts';
import { asServerSql, mergePlaceholders, type Word } from './placeholders.ts';

export interface SqlKey {
  /** The argument without casts around it. */
  readonly words: readonly Word[];
  /** Set if it is an integer literal; the range covers its sign and digits. */
  readonly literal?: Range & { readonly value: bigint };
}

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
}

const statements = new Map<string, Statement>();

/** Reads the lock calls in a SQL string. A string that is not SQL has none. */
export function readStatement(sql: string): Statement {
  return cached(statements, sql, () => {
    const words = wordsOf(sql, 0);
    const tree = parseSql(asServerSql(words));
    const bodies = words.filter((word, i) => word.kind === 'SCONST' && isDoBody(words, i));
    const calls = tree && !invokesLock(tree) ? [] : callsIn(words);
    calls.push(...bodies.flatMap((body) => callsIn(bodyWords(body))));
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
    };
  });
}

/** The lock calls of a `.sql` file, those in the bodies of its functions included. */
export function readScript(sql: string): LockCall[] {
  const words = wordsOf(sql, 0);
  const bodies = words.filter((word) => word.kind === 'SCONST' && word.text.startsWith('$'));
  return [words, ...bodies.map(bodyWords)].flatMap(callsIn).sort((a, b) => a.at - b.at);
}

function wordsOf(sql: string, offset: number): Word[] {
  const tokens = scanSql(sql) ?? [];
  return mergePlaceholders(tokens.map((token) => ({ ...token, start: token.start + offset, end: token.end + offset })));
}

function isDoBody(words: readonly Word[], index: number): boolean {
  return [1, 3].some((back) => words[index - back]?.text.toUpperCase() === 'DO');
}

function bodyWords(body: Word): Word[] {
  const quote = /^\$[^$]*\$/.exec(body.text)?.[0].length ?? 1;
  return wordsOf(body.text.slice(quote, -quote), body.start + quote);
}

function invokesLock(tree: ParseResult): boolean {
  return /"funcname":\[(?:\{"String":\{"sval":"pg_catalog"\}\},)?\{"String":\{"sval":"pg_(?:try_)?advisory_/.test(
    JSON.stringify(tree),
  );
}

function callsIn(words: readonly Word[]): LockCall[] {
  return words.flatMap((word, i) => {
    const quoted = word.text.startsWith('"');
    const fn = lockFunction(quoted ? word.text.slice(1, -1) : word.text.toLowerCase());
    const schema = words[i - 1]?.text === '.' ? words[i - 2]?.text.toLowerCase() : 'pg_catalog';
    if (!fn || words[i + 1]?.text !== '(' || schema !== 'pg_catalog') return [];
    return [{ fn, at: word.start + Number(quoted), keys: argumentsAt(words, i + 2).map(keyOf) }];
  });
}

function argumentsAt(words: readonly Word[], from: number): Word[][] {
  const found: Word[][] = [[]];
  for (let i = from, depth = 0; i < words.length; i++) {
    const word = words[i] as Word;
    if (word.text === '(' || word.text === '[') depth++;
    if ((word.text === ')' || word.text === ']') && --depth < 0) break;
    if (word.text === ',' && depth === 0) found.push([]);
    else found.at(-1)?.push(word);
  }
  return found.filter((argument) => argument.length > 0);
}

function selectOf(tree: ParseResult | undefined): SelectStmt | undefined {
  const statement = tree?.stmts?.length === 1 ? tree.stmts[0]?.stmt : undefined;
  return statement && 'SelectStmt' in statement ? statement.SelectStmt : undefined;
}

function soleTarget(select: SelectStmt | undefined): SqlNode | undefined {
  const target = select?.targetList?.length === 1 ? select.targetList[0] : undefined;
  return target && 'ResTarget' in target ? target.ResTarget.val : undefined;
}

function uncast(node: SqlNode | undefined): SqlNode | undefined {
  return node && 'TypeCast' in node ? uncast(node.TypeCast.arg) : node;
}

const INTEGER = /^(?:\d[\d_]*|0[xob][\da-f_]+)$/i;

function keyOf(words: readonly Word[]): SqlKey {
  let value = uncast(soleTarget(selectOf(parseSql(`SELECT ${asServerSql(words)}`))));
  if (value && 'A_Expr' in value && !value.A_Expr.lexpr) value = uncast(value.A_Expr.rexpr);
  if (!value || !('A_Const' in value || 'ParamRef' in value || 'ColumnRef' in value)) return { words };

  const first = words.findIndex((word) => !/^(?:cast|\(|[-+])$/i.test(word.text));
  const atom = words[first] as Word;
  const sign = /^[-+]$/.test(words[first - 1]?.text ?? '') ? words[first - 1] : undefined;
  const signs = words.slice(0, first).filter((word) => /^[-+]$/.test(word.text)).length;
  if (signs > Number(sign !== undefined) || words[first + 1]?.text === '.') return { words };
  const [, minus, digits = ''] = /^'?(-?)(.*?)'?$/s.exec(atom.text) ?? [];
  const bare = sign ? [sign, atom] : [atom];
  if (!('A_Const' in value) || !INTEGER.test(digits)) return { words: bare };
  const magnitude = BigInt(digits.replaceAll('_', ''));
  const negative = (sign?.text === '-') !== (minus === '-');
  return {
    words: bare,
    literal: { start: (sign ?? atom).start, end: atom.end, value: negative ? -magnitude : magnitude },
  };
}

function isLockCall(node: SqlNode | undefined): boolean {
  const name = node && 'FuncCall' in node ? node.FuncCall.funcname?.at(-1) : undefined;
  return name !== undefined && 'String' in name && lockFunction(name.String.sval ?? '') !== undefined;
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
