import { STRING_TYPES, stringValue } from '../go/literals.ts';
import type { Node } from '../go/node.ts';
import { isLocal } from '../go/scope.ts';
import {
  addressed,
  argumentsOf,
  asParameter,
  calledName,
  callTaking,
  deferralOf,
  enclosingFunction,
  enclosingLoop,
  enclosingStatement,
  ownNodes,
  receiverOf,
  selectionFrom,
  unparen,
} from '../go/syntax.ts';
import { cached } from '../text/collections.ts';
import { LIMITS } from '../text/limits.ts';
import {
  type Assembly,
  additionBy,
  assemblyOf,
  builderNamed,
  callsBuiltIn,
  GIVES_TEXT,
  isNewBuffer,
  KEEPS_TEXT,
} from './assembly.ts';
import { embeddedBy, fileRead, filesNamed } from './embedded.ts';
import { readsOf } from './forward.ts';
import { originsOf } from './origins.ts';
import type { Program } from './program.ts';
import {
  capped,
  concatenated,
  EMPTY,
  hole,
  isHole,
  type Piece,
  speaksOfLock,
  spliced,
  Text,
  TooLarge,
  type Variants,
} from './text.ts';
import { functionCalled, referentOf } from './types.ts';
import { onlyValueOf, writesTo } from './writes.ts';

export { stringCarrying } from './assembly.ts';
export { type Piece, Text, TooLarge };

const VERB = /%(?:%|[-+# 0]*\d*(?:\.\d+)?(?:\[(\d+)\])?[a-zA-Z])/g;
const PLACEHOLDER = /\$(\d+)/g;

function isText(node: Node): true | undefined {
  return node.is(...STRING_TYPES, 'binary_expression') || undefined;
}

/** Values that come from afar are followed only for a lock's sake; otherwise they stay holes. */
function speakingOfLocks(variants: Variants): Variants | undefined {
  return variants.some((pieces) => pieces.some(speaksOfLock)) ? capped(variants) : undefined;
}

/** Text that the Go code implies, such as the line break of Sprintln. No literal holds it, so it cannot be edited. */
function implied(text: string, node: Node): Variants {
  return [[{ text, node }]];
}

/** Something that happens to a variable, and what its value then is. */
interface Step {
  /** The assignment or call. */
  readonly at: Node;
  after(before: Variants): Variants;
}

/** Where a step counts as happening. One that is written after the use comes first in a loop's next turn, or if the use is deferred. */
function positionOf({ at }: Step, declared: Node, use: Node): number | undefined {
  if (at.start < use.start) return at.start;
  for (let loop = enclosingLoop(use); loop; loop = enclosingLoop(loop)) {
    const body = loop.child('body');
    if (at.within(loop) && !declared.within(body)) return body.start;
  }
  const fn = enclosingFunction(use) as Node;
  return fn !== enclosingFunction(declared) && deferralOf(fn) ? use.start : undefined;
}

/** The values that a local variable can have at `use`. */
function replay(declared: Node, steps: readonly Step[], use: Node, initial: Variants): Variants {
  const earlier = steps
    .flatMap((step) => {
      const position = use.within(step.at) ? undefined : positionOf(step, declared, use);
      return position === undefined ? [] : [{ ...step, position }];
    })
    .sort((a, b) => a.position - b.position);
  let variants = initial;
  for (const { at, after } of earlier) {
    const statement = enclosingStatement(at) as Node;
    const alwaysRuns = [at, at.parent].includes(statement) || use.within(statement);
    const isCertain = at.start < use.start && use.within(statement.parent as Node) && alwaysRuns;
    variants = capped(isCertain ? after(variants) : [...variants, ...after(variants)]);
  }
  return variants;
}

/** Folds one expression. A list of strings folds to its elements, each led by a separator. */
class Folding {
  private steps = 0;
  private readonly open = new Set<Node>();
  private readonly known = new Map<Node, Variants>();
  private readonly separator: Piece;

  constructor(
    private readonly program: Program,
    private readonly root: Node,
    /** Whether a name is followed through fields and parameters. */
    private readonly isFollowed: (name: Node) => boolean,
    private readonly through?: ReadonlySet<Node>,
  ) {
    this.separator = { text: '', node: root };
  }

  private visit(node: Node, fold: () => Variants): Variants {
    if (++this.steps > LIMITS.foldSteps || this.open.size > LIMITS.depth) throw new TooLarge();
    if (this.open.has(node)) return hole(node);
    this.open.add(node);
    const variants = cached(this.known, node, fold);
    this.open.delete(node);
    return variants;
  }

  private readonly text = (written: Node): Variants => {
    const node = unparen(written);
    return this.visit(node, () => {
      if (node.is(...STRING_TYPES)) return concatenated([[[{ text: stringValue(node), node, skip: 0 }]]]);
      if (node.is('binary_expression') && node.operator === '+') return concatenated(node.children.map(this.text));
      if (node.is('type_conversion_expression')) return this.text(node.child('operand'));
      if (node.is('call_expression')) return this.call(node);
      return node.is('identifier', 'selector_expression', 'index_expression') ? this.name(node) : hole(node);
    });
  };

  private constant(node: Node | undefined): string | undefined {
    const [pieces, ...others] = node ? this.text(node) : [];
    return pieces && others.length === 0 && !pieces.some(isHole) ? new Text(pieces).value : undefined;
  }

  private element(node: Node): Variants {
    if (node.is('variadic_argument')) return this.list(node.children[0] as Node);
    return concatenated([[[this.separator]], this.text(node.is('keyed_element') ? (node.children[1] as Node) : node)]);
  }

  private readonly list = (written: Node): Variants => {
    const node = unparen(written);
    const { program } = this;
    const unknown = concatenated([[[this.separator]], hole(node)]);
    return this.visit(node, () => {
      if (node.is('composite_literal')) return concatenated(node.list('body').map((each) => this.element(each)));
      if (node.is('nil')) return EMPTY;
      if (!node.is('call_expression')) return this.variable(node, this.list, EMPTY) ?? unknown;
      const [first, ...rest] = argumentsOf(node);
      if (callsBuiltIn(program, node, 'make') && rest[0]?.text === '0') return EMPTY;
      if (!first || assemblyOf(program, node) !== 'append') return unknown;
      return concatenated([this.list(first), ...rest.map((each) => this.element(each))]);
    });
  };

  private join(list: Node, separator: Node): Variants {
    return capped(
      this.list(list).flatMap((pieces) => {
        const rest = pieces[0] === this.separator ? pieces.slice(1) : pieces;
        return concatenated(rest.map((piece) => (piece === this.separator ? this.text(separator) : [[piece]])));
      }),
    );
  }

  private format([format, ...args]: readonly Node[], verbs: RegExp): Variants {
    const filled = (pieces: readonly Piece[]): Variants => {
      let next = 0;
      const changes = [...new Text(pieces).value.matchAll(verbs)].map(({ 0: verb, 1: position, index }) => {
        const end = index + verb.length;
        if (verb === '%%') return { start: index + 1, end, by: EMPTY };
        if (position) next = Number(position) - 1;
        const argument = args[next++];
        const isAsItIs = argument && /^%(?:\[\d+\])?[sv]$/.test(verb);
        return { start: index, end, by: isAsItIs ? this.text(argument) : hole(argument ?? (format as Node)) };
      });
      return spliced(pieces, changes);
    };
    return format ? capped(this.text(format).flatMap(filled)) : EMPTY;
  }

  private print(call: Node, args: readonly Node[]): Variants {
    const character = (node: Node): Variants | undefined =>
      node.is('rune_literal') ? implied(stringValue(node), node) : undefined;
    const parts = args.map(
      (argument) => (/^Write/.test(calledName(call)) && character(argument)) || this.text(argument),
    );
    if (!calledName(call).endsWith('ln')) return concatenated(parts);
    const spaced = parts.flatMap((part, i) => (i === 0 ? [part] : [implied(' ', call), part]));
    return concatenated([...spaced, implied('\n', call)]);
  }

  private replace(call: Node): Variants {
    const [subject, pattern, replacement, limit] = argumentsOf(call);
    const old = this.constant(pattern);
    const count = Number(limit?.text ?? -1);
    if (!subject || !replacement || !old || Number.isNaN(count)) return hole(call);
    const replaced = (pieces: readonly Piece[]): Variants => {
      const { value } = new Text(pieces);
      const starts: number[] = [];
      for (let at = value.indexOf(old); at >= 0 && starts.length !== count; at = value.indexOf(old, at + old.length))
        starts.push(at);
      // Each variant of the replacement is used throughout.
      return this.text(replacement).flatMap((by) =>
        spliced(
          pieces,
          starts.map((start) => ({ start, end: start + old.length, by: [by] })),
        ),
      );
    };
    return capped(this.text(subject).flatMap(replaced));
  }

  private assemble(how: Assembly, call: Node, args: readonly Node[]): Variants {
    const [first, second] = args;
    if (how === 'print') return this.print(call, args);
    if (!first) return hole(call);
    if (how === 'format' || how === 'inline-keys') return this.format(args, how === 'format' ? VERB : PLACEHOLDER);
    if (how === 'replace') return this.replace(call);
    if (how === 'join' && second) return this.join(first, second);
    return how === 'same' ? this.text(first) : hole(how === 'number' ? first : call);
  }

  /** The text of a builder at a call that reads it. Code that is handed the builder may add anything. */
  private built(builder: Node, use: Node): Variants {
    const { program } = this;
    const isOwn = isLocal(builder) && !asParameter(builder) && builder.parent?.parent?.field !== 'receiver';
    const reads = readsOf(program, builder);
    if (!isOwn || reads.some((read) => enclosingFunction(read) !== enclosingFunction(builder))) return hole(use);
    const steps = reads.flatMap((read): Step[] => {
      const method = selectionFrom(read);
      if (method && (GIVES_TEXT.test(method.name) || KEEPS_TEXT.test(method.name))) return [];
      const at = method?.node ?? callTaking(addressed(read.parent as Node) ? (read.parent as Node) : read) ?? read;
      const addition = at.is('call_expression') ? additionBy(program, at) : undefined;
      if (method?.name === 'Reset') return [{ at, after: () => EMPTY }];
      if (method && !addition) return [{ at, after: () => hole(read) }];
      const added = (): Variants =>
        addition?.builder === builder ? this.assemble(addition.how, at, addition.args) : hole(read);
      return [{ at, after: (before) => concatenated([before, added()]) }];
    });
    const values = writesTo(program, builder).flatMap(({ value }) => value?.node ?? []);
    const [value, ...others] = values;
    if (others.length > 0) return hole(use);
    const isEmpty =
      !value ||
      (addressed(value) ?? value).is('composite_literal') ||
      (value.is('call_expression') && callsBuiltIn(program, value, 'new'));
    const [first] = value && isNewBuffer(program, value) ? argumentsOf(value) : [];
    const initial = isEmpty || first?.is('nil') ? EMPTY : first ? this.text(first) : hole(builder);
    return replay(builder, steps, use, initial);
  }

  private call(call: Node): Variants {
    const { program } = this;
    const how = assemblyOf(program, call);
    if (how) return this.assemble(how, call, argumentsOf(call));
    const builder = GIVES_TEXT.test(calledName(call)) ? builderNamed(program, receiverOf(call)) : undefined;
    if (builder) return this.built(builder, call);
    const read = fileRead(program, call);
    if (read) {
      const name = this.constant(read.name);
      const files = filesNamed(program, read.files, name).filter(speaksOfLock);
      const variants = files.flatMap((file) => concatenated([[[file]]]));
      return name === undefined || files.length === 0 ? capped([...variants, ...hole(call)]) : variants;
    }
    const fn = functionCalled(program, call);
    const returned = fn
      ? ownNodes(fn, 'return_statement').flatMap(({ children }) => children[0]?.children[0] ?? [])
      : [];
    return speakingOfLocks(returned.flatMap(this.text)) ?? hole(call);
  }

  /** The value of a constant, or of a variable whose assignments are all in sight. `unset` is that of one declared without a value. */
  private variable(use: Node, fold: (value: Node) => Variants, unset: Variants): Variants | undefined {
    const { program } = this;
    const declared = referentOf(program, use);
    if (!declared || asParameter(declared)) return undefined;
    const only = onlyValueOf(program, declared);
    if (only) return fold(only);
    const writes = isLocal(declared) ? writesTo(program, declared) : [];
    if (writes.some(({ at, how }) => how === 'element' || enclosingFunction(at) !== enclosingFunction(declared)))
      return undefined;
    const steps = writes.map(({ at, how, value }): Step => {
      const assignment = at.parent?.is('expression_list') ? at.parent.parent : at.parent;
      const assigned = (): Variants => (value?.result === 0 && how !== 'unseen' ? fold(value.node) : hole(at));
      const after = (before: Variants): Variants =>
        how === 'append' ? concatenated([before.length > 0 ? before : EMPTY, assigned()]) : assigned();
      return { at: assignment as Node, after };
    });
    const isUnset = isLocal(declared) && declared.parent?.is('var_spec') && !declared.parent.get('value');
    const variants = replay(declared, steps, use, isUnset ? unset : []);
    return variants.length > 0 ? variants : undefined;
  }

  private name(node: Node): Variants {
    const { program } = this;
    const declared = referentOf(program, node);
    const [file, ...others] = declared ? embeddedBy(program, declared) : [];
    if (file && others.length === 0) return speakingOfLocks([[file]]) ? concatenated([[[file]]]) : hole(node);
    const variants = this.variable(node, this.text, []);
    if (variants) {
      // A variable that only names something unknown is itself the hole.
      const [[only, ...more] = [], ...others] = variants;
      const isAlias = only && isHole(only) && more.length + others.length === 0;
      return isAlias && declared && onlyValueOf(program, declared) ? hole(node) : variants;
    }
    const isFollowed = this.through?.has(node) || (this.isFollowed(node) && !(declared && asParameter(declared)));
    return (isFollowed && speakingOfLocks(this.origins(node))) || hole(node);
  }

  private origins(node: Node): Variants {
    const { sources, unseen } = originsOf(this.program, node, isText);
    const files = unseen.flatMap((variable) => embeddedBy(this.program, variable)).filter(speaksOfLock);
    return [...sources.flatMap(this.text), ...files.flatMap((file) => concatenated([[[file]]]))];
  }

  /** A hole that finishes a lock function's name, as in `pg_advisory_%s`, is filled with each value that can reach it. */
  private completeNames(pieces: readonly Piece[]): Variants {
    const at = pieces.findIndex(
      (piece, i) => isHole(piece) && /\bpg_(?:try_)?(?:advisory\w*)?$/i.test(pieces[i - 1]?.text ?? ''),
    );
    if (at < 0) return [pieces];
    const { node } = pieces[at] as Piece;
    const { sources, unseen } = originsOf(this.program, node, isText);
    const values = sources.filter(isText).flatMap(this.text);
    // The name can be something else as well, so the hole stays among its values.
    const isComplete = values.length > 0 && unseen.length === 0 && sources.every(isText);
    return concatenated([
      [pieces.slice(0, at)],
      isComplete ? values : [...values, ...hole(node)],
      [pieces.slice(at + 1)],
    ]);
  }

  all(): Text[] {
    return this.text(this.root)
      .flatMap((pieces) => this.completeNames(pieces.filter(({ text }) => text !== '')))
      .map((pieces) => new Text(pieces.filter(({ text }) => text !== '')));
  }
}

/**
 * Each string that an expression can be. With `afar`, a field's values are those that
 * any code gives it; so are those of the fields and parameters within it that are among `through`.
 * Throws TooLarge past the limits.
 */
export function textsOf(program: Program, expression: Node, afar = true, through?: ReadonlySet<Node>): Text[] {
  return new Folding(program, expression, (name) => afar && name === unparen(expression), through).all();
}

/** The value of a string expression that is the same on every run. Undefined means that it is not known to be. */
export function constantString(program: Program, expression: Node): string | undefined {
  try {
    const [text, ...others] = textsOf(program, expression, false);
    return text?.isConstant && others.length === 0 ? text.value : undefined;
  } catch (error) {
    if (error instanceof TooLarge) return undefined;
    throw error;
  }
}
