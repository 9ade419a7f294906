import type { Node } from '../go/node.ts';
import {
  addressed,
  argumentsOf,
  calledName,
  calleeOf,
  enclosingFunction,
  ownNodes,
  parametersOf,
  receiverOf,
  resultsOf,
  sidesOf,
  unparen,
} from '../go/syntax.ts';
import { qualifiedName } from '../resolve/packages.ts';
import type { Program } from '../resolve/program.ts';
import { externalName, functionCalled, referentOf, typeDenoted } from '../resolve/types.ts';
import { cached, unique } from '../text/collections.ts';
import { type Approach, startsGoroutine } from './calls.ts';
import { type Closure, Frame, idOf, placeOf } from './frames.ts';
import { edgesFrom, evaluatedBy, firstStep, type Test } from './graph.ts';
import {
  assign,
  assume,
  endedKey,
  isClosure,
  isReply,
  type Knowledge,
  knownValue,
  learn,
  type Reply,
  resultSlot,
  type Value,
  without,
} from './knowledge.ts';
import { type Path, signatureOf, Visits } from './paths.ts';

/*
 * The one walk of control flow. It runs a small state machine along every path of a function, and of
 * the functions that lead from there to the calls that the machine cares about. It follows errors,
 * flags and function values well enough to leave out paths that cannot happen. What a function does
 * from one state is worked out once and then reused: that is its summary.
 */

/** One way in which a call that the machine cares about can go. */
export interface Outcome<Mode extends string> {
  readonly mode: Mode;
  readonly reply?: Reply;
  /** Things to remember as true until the places that they name are assigned to. */
  readonly facts?: readonly string[];
}

export interface Machine<Mode extends string> {
  /** The functions to step into, and the calls that run them. */
  readonly approach: Pick<Approach, 'functions' | 'callees'>;
  /** The calls that it cares about. */
  readonly events: ReadonlySet<Node>;
  /** The ways in which one of those can go. None ends the path. */
  react(call: Node, path: Path<Mode>, frame: Frame): readonly Outcome<Mode>[];
  /** Is told of each step, and of each deferred statement as it runs. Undefined ends the path. */
  visit?(step: Node, mode: Mode, frame: Frame): Mode | undefined;
  cross?(from: Node, to: Node, mode: Mode, frame: Frame): Mode;
  /** Whether to follow a panic in this step too. */
  mayPanic?(step: Node, mode: Mode): boolean;
  /** The mode to go on in after a function ran at a time that cannot be known: in a goroutine, or from a library. */
  detach?(before: Mode, after: Mode, call: Node): Mode;
  /** Is told of each assignment, and of what the place held before. */
  assigned?(place: string, value: Value | undefined, mode: Mode, before: Value | undefined): void;
}

/** A way out of a function, after its deferred calls have run. */
export interface Exit<Mode extends string> {
  readonly mode: Mode;
  readonly known: Knowledge;
  /** A return statement, the function itself for the end of its body, or the step that panicked. */
  readonly at: Node;
  readonly results: readonly (Value | undefined)[];
  readonly isPanic: boolean;
}

export interface Solution<Mode extends string> {
  readonly exits: readonly Exit<Mode>[];
  /** Set if some paths were not followed: the recursive call, or the function that has too many. */
  readonly unknown: Node | undefined;
}

/** Past this many steps in one walk, the answer is that it is unknown. */
const MAX_STEPS = 20_000;
/** So it is at a call that can run more than this many of the functions that are followed. */
const MAX_TARGETS = 4;

/** What ends the process, in the standard library and in every logging library. */
function endsProcess(program: Program, call: Node): boolean {
  const name = calledName(call);
  if (name === 'Exit') return qualifiedName(program, calleeOf(call)) === 'os.Exit';
  return /^Fatal(?:f|ln|w)?$/.test(name) && !referentOf(program, calleeOf(call));
}

function isPanic(program: Program, call: Node): boolean {
  const name = calledName(call);
  return (name === 'panic' || /^Panic(?:f|ln|w)?$/.test(name)) && !referentOf(program, calleeOf(call));
}

const deferrals = new WeakMap<Node, Node[]>();

class Solver<Mode extends string> {
  unknown: Node | undefined;
  private steps = 0;
  private readonly summaries = new Map<string, Exit<Mode>[]>();
  /** The panics that calls in the current step have passed up. */
  private panics: { path: Path<Mode>; at: Node }[] = [];

  constructor(
    private readonly program: Program,
    private readonly machine: Machine<Mode>,
  ) {}

  private value(node: Node, frame: Frame, { known }: Path<Mode>): Value | undefined {
    return knownValue(this.program, { node, frame }, known);
  }

  private write(target: Node, value: Value | undefined, frame: Frame, path: Path<Mode>): Path<Mode> {
    const place = placeOf(this.program, {
      node: target.is('index_expression') ? target.child('operand') : target,
      frame,
    });
    if (place !== undefined) this.machine.assigned?.(place, value, path.mode, path.known.get(place));
    return { ...path, known: assign(path.known, place, target.is('index_expression') ? undefined : value) };
  }

  private isFollowed(value: Value | undefined): value is Closure {
    return isClosure(value) && this.machine.approach.functions.has(value.fn);
  }

  /** The ways out of a function that is entered on a path. */
  summary(frame: Frame, entry: Path<Mode>): Exit<Mode>[] {
    return cached(this.summaries, `${idOf(frame)} ${signatureOf(entry)}`, () => {
      const outer = this.panics;
      const exits = this.walk(frame, entry);
      this.panics = outer;
      return exits;
    });
  }

  private walk(frame: Frame, entry: Path<Mode>): Exit<Mode>[] {
    const { machine, program } = this;
    const { fn } = frame;
    const named = resultsOf(fn).flatMap(({ name }) => name ?? []);
    const start = named.reduce((path, name) => this.write(name, false, frame, path), {
      ...entry,
      deferred: [],
    } as Path<Mode>);
    const body = fn.get('body');
    const queue = body ? [{ step: firstStep(body), path: start }] : [];
    const visits = new Visits();
    const exits: Exit<Mode>[] = [];
    const leave = (at: Node, path: Path<Mode>, given: Exit<Mode>['results'], isPanic: boolean): void => {
      const returning =
        given.length === 0 ? path : named.reduce((each, name, i) => this.write(name, given[i], frame, each), path);
      for (const { mode, known } of this.unwind(frame, returning, at)) {
        const results = named.length > 0 ? named.map((node) => knownValue(program, { node, frame }, known)) : given;
        exits.push({ mode, known, at, results, isPanic });
      }
    };

    for (const { step, path: queued } of queue) {
      const admitted = visits.admit(`${idOf(step)}`, queued);
      if (!admitted) continue;
      if (++this.steps > MAX_STEPS) {
        this.unknown ??= fn;
        break;
      }
      const mode = step === fn || !machine.visit ? admitted.mode : machine.visit(step, admitted.mode, frame);
      if (mode === undefined) continue;
      const path = { ...admitted, mode };
      this.panics = machine.mayPanic?.(step, mode) ? [{ path, at: step }] : [];
      const edges = edgesFrom(step);
      const isCondition = edges[0]?.tests[0]?.node === step;
      for (const after of isCondition ? [path] : this.execute(step, frame, path)) {
        if (edges.length === 0)
          leave(
            step,
            after,
            this.values(step === fn ? [] : (step.children[0]?.children ?? []), resultsOf(fn).length, frame, after),
            false,
          );
        for (const { to, tests } of edges) {
          for (const taken of tests.reduce(
            (paths, test) => paths.flatMap((each) => this.branch(test, frame, each)),
            [after],
          )) {
            const known = without(taken.known, (key) => key.startsWith('#'));
            queue.push({
              step: to,
              path: { ...taken, known, mode: machine.cross?.(step, to, taken.mode, frame) ?? taken.mode },
            });
          }
        }
      }
      for (const { path: panicking, at } of this.panics.splice(0)) {
        if (machine.mayPanic && visits.admit('panic', panicking)) leave(at, panicking, [], true);
      }
    }
    return exits;
  }

  /** Runs the deferred calls, last to first. Those that do not matter are only shown to the machine. */
  private unwind(frame: Frame, start: Path<Mode>, at: Node): Path<Mode>[] {
    const all = cached(deferrals, frame.fn, () => ownNodes(frame.fn, 'defer_statement'));
    const end = at === frame.fn || !at.within(frame.fn) ? frame.fn.end : at.start;
    const due = all.filter((statement) => statement.start < end || start.deferred.includes(statement));
    return due.reduceRight(
      (paths, statement) =>
        paths.flatMap((path) => {
          if (path.deferred.includes(statement)) return this.call(statement.children[0] as Node, frame, path);
          if (!this.matters(statement, frame, path)) this.machine.visit?.(statement, path.mode, frame);
          return [path];
        }),
      [start],
    );
  }

  /** Whether a deferred call can lead to an event. */
  private matters(deferral: Node, frame: Frame, path: Path<Mode>): boolean {
    const call = deferral.children[0] as Node;
    const { events, approach } = this.machine;
    const functions = [calleeOf(call), ...argumentsOf(call)].map((node) => this.value(node, frame, path));
    return events.has(call) || approach.callees.has(call) || functions.some((value) => this.isFollowed(value));
  }

  /** The values of a list of expressions, or of one call with several results. */
  private values(nodes: readonly Node[], count: number, frame: Frame, path: Path<Mode>): (Value | undefined)[] {
    const [only] = nodes;
    if (nodes.length !== 1 || count < 2 || !only) return nodes.map((node) => this.value(node, frame, path));
    const first = path.known.get(resultSlot(unparen(only), 0));
    const isShared = isReply(first) && !path.known.has(resultSlot(unparen(only), -1));
    return Array.from({ length: count }, (_, i) => (isShared ? first : path.known.get(resultSlot(unparen(only), i))));
  }

  private execute(step: Node, frame: Frame, start: Path<Mode>): Path<Mode>[] {
    if (step.is('defer_statement')) {
      const call = step.children[0] as Node;
      return this.evaluateAll(call.children, frame, start).map((path) =>
        this.matters(step, frame, path) && !path.deferred.includes(step)
          ? { ...path, deferred: [...path.deferred, step] }
          : path,
      );
    }
    const paths = this.evaluateAll(evaluatedBy(step), frame, start);
    const received = step.get('communication')?.find('unary_expression')[0]?.get('operand');
    const ended = received && endedKey(this.program, { node: received, frame });
    return paths.map((path) => ({ ...path, known: learn(path.known, ended, true) }));
  }

  private evaluateAll(nodes: readonly Node[], frame: Frame, start: Path<Mode>): Path<Mode>[] {
    return nodes.reduce((paths, node) => paths.flatMap((path) => this.evaluate(node, frame, path)), [start]);
  }

  /** Runs the calls and assignments in some code, in Go's order. */
  private evaluate(node: Node, frame: Frame, start: Path<Mode>): Path<Mode>[] {
    if (node.children.length === 0 || node.is('func_literal')) return [start];
    const [left, right] = node.children;
    if (left && right && node.is('binary_expression') && /^(?:&&|\|\|)$/.test(node.operator)) {
      const goesOn = node.operator === '&&';
      return [
        ...this.branch({ node: left, holds: !goesOn }, frame, start),
        ...this.branch({ node: left, holds: goesOn }, frame, start).flatMap((path) =>
          this.evaluate(right, frame, path),
        ),
      ];
    }
    const paths = this.evaluateAll(node.children, frame, start);
    if (node.is('call_expression')) return paths.flatMap((path) => this.call(node, frame, path));
    const sides = sidesOf(node);
    const targets =
      sides?.targets ??
      (node.is('inc_statement', 'dec_statement')
        ? node.children
        : node.is('range_clause', 'receive_statement')
          ? node.list('left')
          : []);
    if (targets.length === 0) return paths;
    const isPlain = sides !== undefined && /^=?$/.test(node.operator);
    return paths.map((path) => {
      const values = isPlain ? this.values(sides.values, targets.length, frame, path) : [];
      const isZero = isPlain && sides.values.length === 0;
      return targets.reduce((each, target, i) => this.write(target, isZero ? false : values[i], frame, each), path);
    });
  }

  /** The paths on which a test comes out as it says. */
  private branch(test: Test, frame: Frame, start: Path<Mode>): Path<Mode>[] {
    const node = unparen(test.node);
    const [left, right] = node.children;
    if (!test.against && left && node.operator === '!')
      return this.branch({ node: left, holds: !test.holds }, frame, start);
    if (!test.against && left && right && /^(?:&&|\|\|)$/.test(node.operator)) {
      const goesOn = node.operator === '&&';
      const both = this.branch({ node: left, holds: goesOn }, frame, start).flatMap((path) =>
        this.branch({ node: right, holds: test.holds }, frame, path),
      );
      return test.holds === goesOn ? both : [...this.branch({ node: left, holds: !goesOn }, frame, start), ...both];
    }
    return this.evaluate(node, frame, start).flatMap((path) => {
      const known = assume(this.program, test, frame, path.known);
      return known ? [{ ...path, known }] : [];
    });
  }

  private call(call: Node, frame: Frame, path: Path<Mode>): Path<Mode>[] {
    const { machine, program } = this;
    if (machine.events.has(call)) {
      return machine.react(call, path, frame).map(({ mode, reply, facts = [] }) =>
        this.replied(call, reply, frame, {
          ...path,
          mode,
          known: facts.reduce((known, fact) => learn(known, fact, true), path.known),
        }),
      );
    }
    if (endsProcess(program, call)) return [];
    if (isPanic(program, call)) {
      this.panics.push({ path, at: call });
      return [];
    }
    const given = argumentsOf(call).map((argument) => this.value(argument, frame, path));
    const callees = this.calleesAt(call, given, frame, path);
    const isDetached = startsGoroutine(program, call);
    if (callees.length > 0)
      return callees.flatMap((callee) => this.enter(callee, call, frame, path, isDetached ? 'detached' : 'plain'));
    const callback = given.find((value) => this.isFollowed(value));
    if (callback && this.value(call, frame, path) === undefined)
      return this.enter(callback, call, frame, path, 'callback');

    // What a library derives from a reply, such as Scan's error and what it scans, carries the reply on.
    const receiver = receiverOf(call);
    const source = (receiver && this.value(receiver, frame, path)) ?? given[0];
    const isDerived =
      isReply(source) &&
      !functionCalled(program, call) &&
      ((receiver !== undefined && this.value(receiver, frame, path) === source) ||
        /\/pgx\/v\d\./.test(qualifiedName(program, calleeOf(call)) ?? ''));
    if (isDerived && calledName(call) === 'Next') {
      const hasRow =
        source !== 'failed' &&
        (call.closest((node) => node.field === 'condition')?.parent?.is('if_statement') || undefined);
      return [{ ...path, known: learn(path.known, resultSlot(call, 0), hasRow) }];
    }
    return [this.replied(call, isDerived ? source : undefined, frame, path)];
  }

  /** After a call whose source is not followed: its results, and what it was given pointers to, hold the reply or are unknown. */
  private replied(call: Node, reply: Reply | undefined, frame: Frame, start: Path<Mode>): Path<Mode> {
    const callee = calleeOf(call);
    const closures = [callee, ...argumentsOf(call)].filter((node) => node.is('func_literal'));
    const overwritten = closures
      .flatMap((closure) => closure.find('assignment_statement'))
      .flatMap((node) => node.list('left'));
    const cleared = overwritten.reduce((path, target) => this.write(target, undefined, frame, path), start);
    const path = argumentsOf(call)
      .flatMap((argument) => addressed(argument) ?? [])
      .reduce((each, target) => this.write(target, reply, frame, each), cleared);
    return { ...path, known: learn(path.known, resultSlot(call, 0), reply) };
  }

  /** The functions to step into: those on the way to an event, and those that are handed such a function or a reply's error. */
  private calleesAt(call: Node, given: readonly (Value | undefined)[], frame: Frame, path: Path<Mode>): Closure[] {
    const { program } = this;
    const callee = this.value(calleeOf(call), frame, path);
    if (!isClosure(callee)) {
      const targets = unique(this.machine.approach.callees.get(call) ?? []);
      if (targets.length <= MAX_TARGETS) return targets.map((fn) => ({ fn }));
      this.unknown ??= call;
      return [];
    }
    const { fn } = callee;
    if (
      this.machine.approach.functions.has(fn) ||
      (given.some((value) => this.isFollowed(value)) && !fn.file.isSupport)
    )
      return [callee];
    const isError = ({ type }: { type: Node }): boolean => externalName(typeDenoted(program, type)) === 'error';
    const passesError = given.some(isReply) && resultsOf(fn).some(isError) && parametersOf(fn).some(isError);
    return passesError && !frame.isInside(fn) ? [callee] : [];
  }

  /** `callback`: a library was handed the function, and is taken to run it once and to return its error. */
  private enter(
    closure: Closure,
    call: Node,
    caller: Frame,
    start: Path<Mode>,
    how: 'plain' | 'detached' | 'callback',
  ): Path<Mode>[] {
    const { fn } = closure;
    if (caller.isInside(fn)) {
      this.unknown ??= call;
      return [start];
    }
    const frame = caller.enter(closure, how === 'callback' ? undefined : call);
    // A parameter that does not stand for a place of the caller's holds a copy of its argument.
    const entry = parametersOf(fn).reduce(
      (path, { name }, i) => {
        const isCopy = name && placeOf(this.program, { node: name, frame }) === `<${idOf(name)}>`;
        const argument = how === 'callback' ? undefined : argumentsOf(call)[i];
        return isCopy ? this.write(name, argument && this.value(argument, caller, start), frame, path) : path;
      },
      { ...start, known: without(start.known, (key) => key.startsWith('#')) },
    );
    const pending = [...start.known].filter(([key]) => key.startsWith('#'));

    const visits = new Visits();
    return this.summary(frame, entry).flatMap(({ mode: after, known, results, at, isPanic }) => {
      const mode = how === 'plain' ? after : (this.machine.detach?.(start.mode, after, call) ?? after);
      const outlives = results.some((value) => isClosure(value) && value.outer !== undefined);
      const locals = outlives ? [] : localsOf(fn);
      const kept = new Map([
        ...without(known, (key) => key.startsWith('#') || locals.some((place) => key.startsWith(place))),
        ...pending,
      ]);
      // A slot of its own says that each result is known apart from the others.
      kept.set(resultSlot(call, -1), true);
      for (const [i, value] of (how === 'plain' ? results : results.slice(-1)).entries())
        if (value !== undefined) kept.set(resultSlot(call, i), value);
      if (how === 'callback') kept.delete(resultSlot(call, -1));
      const path = { mode, known: kept, deferred: start.deferred };
      if (isPanic && how !== 'detached') this.panics.push({ path, at });
      return (
        (!isPanic && visits.admit(results.map((value) => (isClosure(value) ? idOf(value.fn) : value)).join(), path)) ||
        []
      );
    });
  }
}

const locals = new WeakMap<Node, string[]>();

/** The places of the variables that a function declares with `:=` or `var`. */
function localsOf(fn: Node): string[] {
  return cached(locals, fn, () =>
    fn
      .find('short_var_declaration', 'var_spec')
      .filter((node) => enclosingFunction(node) === fn)
      .flatMap((node) => sidesOf(node)?.targets ?? [])
      .map((name) => `<${idOf(name)}>`),
  );
}

/** Runs a machine along every path of a function. */
export function solve<Mode extends string>(
  program: Program,
  machine: Machine<Mode>,
  closure: Closure,
  mode: Mode,
  known: Knowledge = new Map(),
): Solution<Mode> {
  const solver = new Solver(program, machine);
  const exits = solver.summary(new Frame(closure), { mode, known, deferred: [] });
  return { exits, unknown: solver.unknown };
}
