import type { Node } from '../go/node.ts';
import {
  addressed,
  argumentsOf,
  calledName,
  calleeOf,
  callTaking,
  receiverOf,
  selectionFrom,
  targetsOf,
  unparen,
} from '../go/syntax.ts';
import { LIMITS } from '../text/limits.ts';
import { fileRead, subtreeOf } from './embedded.ts';
import { destinationsOf, readsOf } from './forward.ts';
import { qualifiedName } from './packages.ts';
import type { Program } from './program.ts';
import { TooLarge } from './text.ts';
import { externalName, functionCalled, referentOf, typeDenoted, typeOf } from './types.ts';
import { onlyValueOf } from './writes.ts';

/* The ways in which Go code puts strings together, and where a string goes through them. */

/** What a call does with its arguments. `print` joins them as they are, and `same` passes the first one on. */
export type Assembly = 'format' | 'print' | 'same' | 'number' | 'join' | 'append' | 'replace' | 'inline-keys';

const ASSEMBLERS = new Map<string, Assembly>([
  ['fmt.Sprintf', 'format'],
  ['fmt.Sprint', 'print'],
  ['fmt.Sprintln', 'print'],
  ['strings.TrimSpace', 'same'],
  ['strings.Clone', 'same'],
  ['bytes.TrimSpace', 'same'],
  ['strconv.Itoa', 'number'],
  ['strconv.FormatInt', 'number'],
  ['strconv.FormatUint', 'number'],
  ['strings.Join', 'join'],
  ['strings.Replace', 'replace'],
  ['strings.ReplaceAll', 'replace'],
]);

/** Whether a call is of the predeclared function of this name. */
export function callsBuiltIn(program: Program, call: Node, ...names: string[]): boolean {
  const callee = calleeOf(call);
  return callee.is('identifier') && names.includes(callee.text) && !referentOf(program, callee);
}

export function assemblyOf(program: Program, call: Node): Assembly | undefined {
  const callee = calleeOf(call);
  const known = ASSEMBLERS.get(qualifiedName(program, callee) ?? '');
  if (known) return known;
  if (callsBuiltIn(program, call, 'append')) return 'append';
  const fn = functionCalled(program, call);
  // The generated package's InlineKeys writes lock keys in place of $1 and $2.
  if (fn) return fn.file.isSupport && calledName(call) === 'InlineKeys' ? 'inline-keys' : undefined;
  if (argumentsOf(call).length !== 1) return undefined;
  // A conversion to a string type, or sqlx's Rebind, which only respells placeholders.
  const type = callee.is('identifier') || referentOf(program, callee) ? typeDenoted(program, callee) : undefined;
  const isSame = callee.get('field')?.text === 'Rebind' || type?.kind === 'named' || externalName(type) === 'string';
  return isSame ? 'same' : undefined;
}

/** The larger string expression that an expression is built into. */
export function stringCarrying(program: Program, node: Node): Node | undefined {
  const { parent } = node;
  if (parent?.is('binary_expression') && parent.operator === '+') return parent;
  if (parent?.is('type_conversion_expression', 'variadic_argument')) return parent;
  const call = callTaking(node);
  const assembly = call && assemblyOf(program, call);
  const isPattern = assembly === 'replace' && node.index === 1;
  return assembly && !isPattern ? call : undefined;
}

/** A call that adds text to a strings.Builder or a bytes.Buffer. */
export interface Addition {
  readonly builder: Node;
  readonly how: 'format' | 'print';
  readonly args: readonly Node[];
}

const WRITERS = new Map<string, Addition['how']>([
  ['fmt.Fprintf', 'format'],
  ['fmt.Fprint', 'print'],
  ['fmt.Fprintln', 'print'],
  ['io.WriteString', 'print'],
]);

/** The call of bytes.NewBufferString or bytes.NewBuffer that gives a buffer its first text. */
export function isNewBuffer(program: Program, node: Node | undefined): boolean {
  const name = node?.is('call_expression') ? qualifiedName(program, calleeOf(node)) : undefined;
  return name === 'bytes.NewBufferString' || name === 'bytes.NewBuffer';
}

/** The variable, field or parameter that an expression names, if it is a strings.Builder or a bytes.Buffer. */
export function builderNamed(program: Program, expression: Node | undefined): Node | undefined {
  const name = expression && (addressed(unparen(expression)) ?? expression);
  const declared = name && referentOf(program, name);
  if (!declared) return undefined;
  const type = externalName(typeOf(program, name));
  if (type === 'strings.Builder' || type === 'bytes.Buffer') return declared;
  return type === undefined && declared.parent?.field === 'left' && isNewBuffer(program, onlyValueOf(program, declared))
    ? declared
    : undefined;
}

export function additionBy(program: Program, call: Node): Addition | undefined {
  const [first, ...rest] = argumentsOf(call);
  const how = WRITERS.get(qualifiedName(program, calleeOf(call)) ?? '');
  const isMethod = !how && /^Write(?:String|Byte|Rune)?$/.test(calledName(call));
  const builder = builderNamed(program, how ? first : isMethod ? receiverOf(call) : undefined);
  return builder && { builder, how: how ?? 'print', args: how ? rest : argumentsOf(call) };
}

/** Methods of a builder that give its text, and those that neither give nor change it. */
export const GIVES_TEXT = /^(?:String|Bytes)$/;
export const KEEPS_TEXT = /^(?:Len|Cap|Grow|Available)$/;

/** The expressions at which a builder's text leaves it: the calls that give the text, and the builder where it is handed on. */
function outletsOf(program: Program, builder: Node): Node[] {
  return readsOf(program, builder).flatMap((read) => {
    const whole = addressed(read.parent as Node) ? (read.parent as Node) : read;
    const method = selectionFrom(read);
    const call = method?.node ?? callTaking(whole);
    if (call?.is('call_expression') && additionBy(program, call)?.builder === builder) return [];
    if (!method) return [whole];
    return KEEPS_TEXT.test(method.name) || method.name === 'Reset' ? [] : [method.node];
  });
}

/** Where a string goes, alone or as part of larger ones. */
export interface Flow {
  /** The expressions at which it ends up being used. */
  readonly uses: readonly Node[];
  /** Every expression on the way, the uses included. */
  readonly carriers: ReadonlySet<Node>;
}

/** Throws TooLarge if the string goes to too many places to follow. */
export function flowFrom(program: Program, starts: readonly Node[]): Flow {
  const carriers = new Set<Node>();
  const uses = new Set<Node>();
  const pending = new Set(starts);
  const carry = (node: Node): Node | undefined => {
    if (carriers.add(node).size >= LIMITS.foldSteps) throw new TooLarge();
    const call = callTaking(node) ?? selectionFrom(node)?.node;
    const isRead = call?.is('call_expression') && fileRead(program, call)?.files === node;
    return isRead ? call : (stringCarrying(program, node) ?? subtreeOf(program, node));
  };
  for (const start of pending) {
    for (const use of carriers.has(start) ? [] : destinationsOf(program, start, carry)) {
      // What `q += …` reads goes on in the same variable.
      if (use.parent?.field === 'left' && use.parent.is('expression_list')) continue;
      const call = callTaking(use);
      const addition = call && additionBy(program, call);
      const first = call && isNewBuffer(program, call) ? builderNamed(program, targetsOf(call)[0]) : undefined;
      const builder = addition?.args.includes(use) ? addition.builder : first;
      if (!builder) uses.add(use);
      else for (const outlet of outletsOf(program, builder)) pending.add(outlet);
    }
  }
  return { uses: [...uses], carriers };
}
