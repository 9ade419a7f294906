import { jumpTarget } from '../../src/flow/graph.ts';
import type { Node } from '../../src/go/node.ts';
import { asParameter, calledName, calleeOf, enclosingFunction, receiverOf, unparen } from '../../src/go/syntax.ts';
import { comesOnlyFrom, originsOf } from '../../src/resolve/origins.ts';
import { qualifiedName } from '../../src/resolve/packages.ts';
import type { Program } from '../../src/resolve/program.ts';
import { externalName, functionCalled, referentOf, typeOf, underlying } from '../../src/resolve/types.ts';

/* Code that goes on until it is told to stop, as a leader's does. */

/**
 * What a receive waits for. A `tick` comes again if it is skipped, and a `timer` does not. A `signal`
 * is any other receive whose value is dropped.
 */
export type Awaited = 'tick' | 'timer' | 'context' | 'signal' | 'value';

function libraryCall(program: Program, node: Node): string | undefined {
  return node.is('call_expression') ? qualifiedName(program, calleeOf(node)) : undefined;
}

function comesFrom(program: Program, value: Node, ...functions: string[]): boolean {
  return comesOnlyFrom(program, value, (source) => functions.includes(libraryCall(program, source) ?? ''));
}

/** For `ctx.Done()` or `ctx.Err()`, the context. */
export function contextAsked(program: Program, node: Node, method: 'Done' | 'Err'): Node | undefined {
  const receiver = node.is('call_expression') && calledName(node) === method ? receiverOf(node) : undefined;
  if (!receiver || functionCalled(program, node)) return undefined;
  // What context.WithCancel and its like return has no declared type.
  const type = typeOf(program, receiver);
  return !type || externalName(type) === 'context.Context' ? receiver : undefined;
}

function channelKind(program: Program, written: Node): Awaited {
  const channel = unparen(written);
  if (contextAsked(program, channel, 'Done')) return 'context';
  const owner = channel.get('field')?.text === 'C' ? channel.get('operand') : undefined;
  const isA = (type: string): boolean =>
    owner !== undefined &&
    (externalName(typeOf(program, owner)) === `time.${type}` || comesFrom(program, owner, `time.New${type}`));
  if (isA('Ticker') || libraryCall(program, channel) === 'time.After' || comesFrom(program, channel, 'time.Tick'))
    return 'tick';
  return isA('Timer') ? 'timer' : 'signal';
}

/** The channel that a select's case, or a statement that is only a receive, reads. */
export function channelOf(node: Node): Node | undefined {
  const received = node.get('communication')?.get('right') ?? (node.is('expression_statement') && node.children[0]);
  return received && received.operator === '<-' ? received.get('operand') : undefined;
}

export function awaitedBy(program: Program, node: Node): Awaited {
  const channel = channelOf(node);
  const kind = channel ? channelKind(program, channel) : 'value';
  return kind === 'signal' && node.get('communication')?.get('left') ? 'value' : kind;
}

/** Whether a statement only lets time pass. */
export function isPause(program: Program, statement: Node): boolean {
  const call = statement.is('expression_statement') ? statement.children[0] : undefined;
  return (
    call !== undefined && (libraryCall(program, call) === 'time.Sleep' || awaitedBy(program, statement) === 'tick')
  );
}

/** The operand of `x == nil` or `x != nil`. */
export function comparedToNil(condition: Node | undefined, operator: string): Node | undefined {
  const [left, right] = condition?.operator === operator ? condition.children : [];
  return right?.is('nil') ? left : undefined;
}

/** What a loop's header makes it wait for: the ticks that it ranges over, or the context that its condition asks. */
export function headerOf(program: Program, loop: Node): 'none' | 'other' | 'ticks' | { context: Node } {
  const [first] = loop.children;
  const header = first?.is('for_clause') ? first.get('condition') : first;
  if (!header || header.field === 'body' || header.is('true')) return 'none';
  if (header.is('range_clause')) {
    const ranged = header.child('right');
    // A channel yields one variable at most. Most loops are ruled out here, before their values are traced.
    const isCollection =
      header.list('left').length > 1 ||
      underlying(program, typeOf(program, ranged))?.is('slice_type', 'array_type', 'map_type');
    return !isCollection && channelKind(program, ranged) === 'tick' ? 'ticks' : 'other';
  }
  const asked = comparedToNil(header, '==');
  const context = asked && contextAsked(program, asked, 'Err');
  return context ? { context } : 'other';
}

function exitsOf(loop: Node): Node[] {
  const jumps = loop.find('return_statement', 'break_statement', 'continue_statement', 'goto_statement');
  const leaves = (jump: Node): boolean => {
    const target = jump.is('return_statement') ? undefined : jumpTarget(jump);
    return !target?.within(loop) || (target === loop && jump.is('break_statement'));
  };
  return jumps.filter((jump) => enclosingFunction(jump) === enclosingFunction(loop) && leaves(jump));
}

/** Whether a select's case is the order to stop: it waits for a context or a signal, and leaves the loop. */
export function isStop(program: Program, clause: Node, loop: Node): boolean {
  const last = clause.all('statement').at(-1);
  const awaited = awaitedBy(program, clause);
  return (awaited === 'context' || awaited === 'signal') && last !== undefined && exitsOf(loop).includes(last);
}

/**
 * Whether a loop waits on each round, and ends only when it is told to or on an error. `canRun` says
 * which of its exits count. A loop that retries, polls or drains has another way out.
 */
export function isEndless(program: Program, loop: Node, canRun: (step: Node) => boolean): boolean {
  const header = headerOf(program, loop);
  const clauses = loop.find('communication_case');
  const isForced = (above: Node): boolean =>
    clauses.includes(above)
      ? isStop(program, above, loop)
      : above.field === 'consequence' && comparedToNil(above.parent?.get('condition'), '!=') !== undefined;
  const waits =
    header !== 'none' ||
    clauses.some((clause) => clause.parent?.children.every((other) => !other.is('default_case'))) ||
    loop.find('expression_statement').some((statement) => isPause(program, statement));
  return (
    header !== 'other' &&
    waits &&
    exitsOf(loop).every((exit) => !canRun(exit) || exit.closest((above) => above === loop || isForced(above)) !== loop)
  );
}

/** Whether a loop ranges over a channel that its own function did not make, and so cannot be seen to close. */
export function drainsForeignChannel(program: Program, loop: Node): boolean {
  const ranged = loop.children[0]?.is('range_clause') ? loop.children[0].child('right') : undefined;
  if (!ranged || !underlying(program, typeOf(program, ranged))?.is('channel_type')) return false;
  const declared = referentOf(program, ranged);
  return !declared || declared.declaration !== loop.declaration || asParameter(declared) !== undefined;
}

/** Whether a step blocks until the program shuts down: it waits for a context or for the system's signal, or serves HTTP. */
export function parks(program: Program, step: Node): boolean {
  const isShutdown = (node: Node): boolean => {
    const channel = channelOf(node);
    const isSystems = (source: Node): boolean =>
      source.find('qualified_type').some((type) => qualifiedName(program, type) === 'os.Signal');
    const made = channel && originsOf(program, channel, (value) => isSystems(value) || undefined).sources;
    return awaitedBy(program, node) === 'context' || made?.some(isSystems) === true;
  };
  if (step.is('select_statement')) return step.children.every(isShutdown);
  if (step.is('expression_statement') && channelOf(step)) return isShutdown(step);
  return (
    !step.is('for_statement', 'go_statement', 'defer_statement') &&
    step.find('call_expression').some((call) => {
      if (!calledName(call).startsWith('ListenAndServe') || enclosingFunction(call) !== enclosingFunction(step))
        return false;
      const receiver = receiverOf(call);
      const owner = libraryCall(program, call) ?? (receiver && externalName(typeOf(program, receiver)));
      return owner?.startsWith('net/http.') === true;
    })
  );
}
