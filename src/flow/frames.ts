import { STRING_TYPES, stringValue } from '../go/literals.ts';
import type { Node } from '../go/node.ts';
import { isLocal, lookupLocal } from '../go/scope.ts';
import {
  addressed,
  argumentsOf,
  asParameter,
  enclosingFunction,
  isReceiver,
  ownNodes,
  receiverOf,
  unparen,
} from '../go/syntax.ts';
import { integerOf, withoutConversions } from '../resolve/integers.ts';
import { importOf } from '../resolve/packages.ts';
import type { Program } from '../resolve/program.ts';
import { functionCalled, referentOf } from '../resolve/types.ts';
import { onlyValueOf, writesTo } from '../resolve/writes.ts';
import { cached } from '../text/collections.ts';

/* What an expression stands for in one run of a function, so that code in two functions can be compared. */

const ids = new WeakMap<object, number>();
let nextId = 0;

/** A number that tells an object from every other. */
export function idOf(object: object): number {
  return cached(ids, object, () => nextId++);
}

/** A function as a value: a literal with the run that made it, or a method with its receiver. */
export interface Closure {
  readonly fn: Node;
  readonly outer?: Frame;
  readonly receiver?: Located;
}

/** One run of a function, with the chain of calls that led to it. */
export class Frame {
  private readonly inner = new Map<string, Frame>();

  constructor(
    readonly closure: Closure,
    /** Undefined for the function that a walk starts in, and for a callback of a library. */
    readonly call?: Node,
    readonly caller?: Frame,
  ) {}

  get fn(): Node {
    return this.closure.fn;
  }

  /** The run of a function that this one calls. The same call gives the same frame. */
  enter(closure: Closure, call: Node | undefined): Frame {
    const key = `${idOf(closure.fn)} ${call && idOf(call)} ${closure.outer && idOf(closure.outer)}`;
    return cached(this.inner, key, () => new Frame(closure, call, this));
  }

  isInside(fn: Node): boolean {
    return this.fn === fn || this.caller?.isInside(fn) === true;
  }

  /** The run that a local name belongs to: this one, or one around this function literal. */
  owning(declared: Node): Frame | undefined {
    return enclosingFunction(declared) === this.fn ? this : this.closure.outer?.owning(declared);
  }

  /** What the caller passed for a parameter or receiver of this function. */
  argumentFor(declared: Node): Located | undefined {
    const { call, caller, closure } = this;
    if (isReceiver(declared) && closure.receiver) return closure.receiver;
    if (!call || !caller || !declared.parent?.is('parameter_declaration')) return undefined;
    const node = isReceiver(declared) ? receiverOf(call) : argumentsOf(call)[asParameter(declared)?.position ?? -1];
    return node && { node, frame: caller };
  }
}

/** An expression in one run of its function. */
export interface Located {
  readonly node: Node;
  readonly frame: Frame;
}

function bare(node: Node): Node {
  const inner = unparen(node);
  const operand =
    addressed(inner) ?? (inner.is('unary_expression') && inner.operator === '*' && inner.child('operand'));
  return operand ? bare(operand) : inner;
}

/** What a parameter stands for, unless its function assigns to it. */
function passedFor(program: Program, declared: Node, frame: Frame): Located | undefined {
  const passed = frame.owning(declared)?.argumentFor(declared);
  return passed && writesTo(program, declared).length === 0 ? passed : undefined;
}

/**
 * Names the variable or field that an expression reads, as `<id>.field.field`. A parameter is named by
 * what its caller passed. Undefined if the expression is computed.
 */
export function placeOf(program: Program, { node: written, frame }: Located): string | undefined {
  const node = bare(written);
  if (node.is('selector_expression') && !importOf(program, node.child('operand'))) {
    const owner = placeOf(program, { node: node.child('operand'), frame });
    return owner && `${owner}.${node.child('field').text}`;
  }
  if (!node.is('identifier', 'selector_expression') || node.text === '_') return undefined;
  const declared = (node.is('identifier') && lookupLocal(node.text, node)) || referentOf(program, node);
  if (!declared) return `<${node.text}>`;
  const passed = passedFor(program, declared, frame);
  return (passed && placeOf(program, passed)) ?? `<${idOf(declared)}>`;
}

/** The one expression that a function returns, apart from `nil`, in the run that a call starts. */
export function soleResult(program: Program, { node, frame }: Located): Located | undefined {
  const fn = node.is('call_expression') ? functionCalled(program, node) : undefined;
  const [returned, ...others] = (fn && !frame.isInside(fn) ? ownNodes(fn, 'return_statement') : [])
    .flatMap(({ children }) => children[0]?.children[0] ?? [])
    .filter((value) => !value.is('nil'));
  return fn && returned && others.length === 0 ? { node: returned, frame: frame.enter({ fn }, node) } : undefined;
}

/** What a struct literal puts in a field that is only ever set in literals. */
function fieldValue(program: Program, { node, frame }: Located): Located | undefined {
  let owner = resolved(program, { node: node.child('operand'), frame });
  for (let made = soleResult(program, owner); made; made = soleResult(program, owner)) owner = resolved(program, made);
  const field = owner.node.is('composite_literal') ? referentOf(program, node) : undefined;
  const writes = field ? writesTo(program, field) : [];
  if (writes.some(({ at }) => at.is('selector_expression') && !at.parent?.is('literal_value'))) return undefined;
  const value = writes.find(({ at }) => at.parent?.closest((above) => above.is('composite_literal')) === owner.node);
  return value?.value && { node: value.value.node, frame: owner.frame };
}

/** Follows an expression back through parameters, and through names and fields that hold one value only. */
export function resolved(program: Program, start: Located): Located {
  const seen = new Set<Node>();
  for (let { node, frame } = start; ; ) {
    node = bare(withoutConversions(program, node));
    const declared = seen.has(node) ? undefined : referentOf(program, node);
    seen.add(node);
    if (!declared) return { node, frame };
    const only = onlyValueOf(program, declared);
    const next =
      passedFor(program, declared, frame) ??
      (only && { node: only, frame: (isLocal(declared) && frame.owning(declared)) || frame }) ??
      (node.is('selector_expression') ? fieldValue(program, { node, frame }) : undefined);
    if (!next || next.node.find('iota').length > 0) return { node, frame };
    ({ node, frame } = next);
  }
}

/**
 * Equal for two expressions that have the same value as long as nothing assigns to the places that it
 * names. A function is taken to give the same result for the same arguments.
 */
export function termOf(program: Program, located: Located): string {
  const number = integerOf(program, located.node);
  if (number !== undefined) return `=${number}`;
  const { node, frame } = resolved(program, located);
  if (node.is(...STRING_TYPES)) return `=${JSON.stringify(stringValue(node))}`;
  if (node.is('int_literal')) return `=${integerOf(program, node)}`;
  const part = (child: Node): string => termOf(program, { node: child, frame });
  if (node.is('selector_expression') && !importOf(program, node.child('operand')))
    return `${part(node.child('operand'))}.${node.child('field').text}`;
  // A value that a literal makes is told by where it was made.
  if (node.is('composite_literal', 'func_literal')) return `<${idOf(node)}>`;
  const place = placeOf(program, { node, frame });
  return place ?? (node.children.length > 0 ? `${node.operator}(${node.children.map(part).join()})` : node.text);
}
