import type { Node as SqlNode, TypeName } from 'libpg-query';
import type { Range } from '../text/edits.ts';
import { parseSql } from './parser.ts';
import { asServerSql, type Word } from './placeholders.ts';
import { namesOf, nodesIn } from './tree.ts';

/** A key that is written as a number. Its range is what a placeholder would replace. */
export interface SqlLiteral extends Range {
  /** The number as it is written. */
  readonly written: bigint;
  /** What the lock function receives. Undefined if PostgreSQL rejects the key, or it goes through a cast that we do not know. */
  readonly value: bigint | undefined;
}

export interface SqlKey {
  /** The argument, without the casts around a lone name, placeholder or constant. */
  readonly words: readonly Word[];
  readonly literal?: SqlLiteral;
}

/** A constant on its way through casts. A string has the type `text`, and a string of bits the type `bit`. */
type Constant = { readonly type: string; readonly value: bigint | string };

const INTEGER = /^(?:\d[\d_]*|0[xob][\da-f_]+)$/i;
const BITS: Record<string, number | undefined> = { int2: 16, int4: 32, int8: 64 };

function fitting(type: string, value: bigint): Constant | undefined {
  return BigInt.asIntN(BITS[type] ?? 0, value) === value ? { type, value } : undefined;
}

function typeNameOf(type: TypeName | undefined): string {
  return type?.arrayBounds ? '' : namesOf(type?.names).join('.').replace('pg_catalog.', '');
}

function cast({ type: from, value }: Constant, target: TypeName | undefined): Constant | undefined {
  const type = typeNameOf(target);
  const [length] = nodesIn(target?.typmods, 'A_Const').map(({ ival }) => ival?.ival ?? 0);
  const bits = BITS[type];
  if (type === 'bit' && length !== undefined && length <= 64) {
    if (BITS[from]) return { type, value: BigInt.asUintN(length, BigInt(value)).toString(2).padStart(length, '0') };
    const isBits = typeof value === 'string' && /^[01]+$/.test(value);
    return isBits ? { type, value: value.slice(0, length).padEnd(length, '0') } : undefined;
  }
  if (length !== undefined) return undefined;
  if (type === 'text' || type === 'varchar') return { type: 'text', value: `${value}` };
  if (from === 'bit')
    return bits && bits > 16 && `${value}`.length <= bits
      ? { type, value: BigInt.asIntN(bits, BigInt(`0b${value}`)) }
      : undefined;
  if (typeof value === 'string' && !/^-?\d+$/.test(value)) return undefined;
  const number = BigInt(value);
  // An oid and an int4 are the same 32 bits, read without and with a sign.
  if (from === 'oid') return bits && bits > 16 ? { type, value: BigInt.asIntN(bits, number) } : undefined;
  if (type === 'oid' && from !== 'int8' && fitting('int4', number)) return { type, value: BigInt.asUintN(32, number) };
  if (type === 'oid')
    return from !== 'numeric' && BigInt.asUintN(32, number) === number ? { type, value: number } : undefined;
  return type === 'numeric' ? { type, value: number } : bits ? fitting(type, number) : undefined;
}

function numberOf(text: string): bigint {
  const magnitude = BigInt(text.replace(/^-|_/g, ''));
  return text.startsWith('-') ? -magnitude : magnitude;
}

function evaluate(node: SqlNode | undefined): Constant | undefined {
  if (node && 'A_Const' in node) {
    const { ival, fval, sval } = node.A_Const;
    if (sval) return { type: 'text', value: sval.sval ?? '' };
    const value = ival ? BigInt(ival.ival ?? 0) : numberOf(fval?.fval ?? '');
    return fitting('int4', value) ?? fitting('int8', value) ?? { type: 'numeric', value };
  }
  if (node && 'TypeCast' in node) {
    const operand = evaluate(node.TypeCast.arg);
    return operand && cast(operand, node.TypeCast.typeName);
  }
  const signed = node && 'A_Expr' in node ? node.A_Expr : undefined;
  const operand = signed && evaluate(signed.rexpr);
  if (!operand || !BITS[operand.type]) return undefined;
  return namesOf(signed.name)[0] === '-' ? fitting(operand.type, -BigInt(operand.value)) : operand;
}

export function uncast(node: SqlNode | undefined): SqlNode | undefined {
  return node && 'TypeCast' in node ? uncast(node.TypeCast.arg) : node;
}

/** What a parameter of the given type receives. Only a string without a cast, or a narrower integer, converts by itself. */
function received(argument: SqlNode, type: string, written: bigint): bigint | undefined {
  if ('A_Const' in argument) return fitting(type, written) && written;
  const constant = evaluate(argument);
  const width = BITS[constant?.type ?? ''];
  return constant && width && width <= (BITS[type] ?? 0) ? BigInt(constant.value) : undefined;
}

/** Reads an argument of a lock function, whose type is int8 if it is the only one and int4 if not. */
export function readKey(words: readonly Word[], type: 'int4' | 'int8'): SqlKey {
  const [argument] = nodesIn(parseSql(`SELECT ${asServerSql(words)}`), 'ResTarget').map(({ val }) => val);
  let core = uncast(argument);
  if (core && 'A_Expr' in core && !core.A_Expr.lexpr) core = uncast(core.A_Expr.rexpr);
  if (!argument || !core || !('A_Const' in core || 'ParamRef' in core || 'ColumnRef' in core)) return { words };

  const first = words.findIndex((word) => !/^(?:cast|\(|[-+])$/i.test(word.text));
  const atom = words[first] as Word;
  const sign = /^[-+]$/.test(words[first - 1]?.text ?? '') ? words[first - 1] : undefined;
  const signs = words.slice(0, first).filter((word) => /^[-+]$/.test(word.text)).length;
  if (signs > Number(sign !== undefined) || words[first + 1]?.text === '.') return { words };
  const [, minus, digits = ''] = /^'?(-?)(.*?)'?$/s.exec(atom.text) ?? [];
  const bare = sign ? [sign, atom] : [atom];
  const casts = nodesIn(argument, 'TypeCast').map(({ typeName }) => typeNameOf(typeName));
  if (!('A_Const' in core) || !INTEGER.test(digits) || Number.isNaN(Number(digits.replaceAll('_', '')))) {
    // A cast through bits or an oid changes the value, so it is part of the key.
    return { words: casts.some((name) => name === 'bit' || name === 'oid') ? words : bare };
  }
  const written = (sign?.text === '-') !== (minus === '-') ? -numberOf(digits) : numberOf(digits);
  // A cast to any other type would apply to the bound key too, so it goes with the number.
  const replaced = casts.every((name) => name === type) ? bare : words;
  const [start, end] = [(replaced[0] as Word).start, (replaced.at(-1) as Word).end];
  return { words: bare, literal: { start, end, written, value: received(argument, type, written) } };
}

/** A text as a SQL string that reads the same under any setting, and holds nothing that a terminal or a CI log acts on. */
export function sqlString(text: string): string {
  const escaped = text
    .replaceAll('\0', '')
    .replace(/['\\]/g, '$&$&')
    .replace(
      /[\p{Cc}\u202a-\u202e\u2066-\u2069\u2028\u2029]|(?<=##)\[/gu,
      (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
    );
  return `${escaped.includes('\\') ? 'E' : ''}'${escaped}'`;
}
