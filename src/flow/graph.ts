import type { NodeType } from '../go/grammar.ts';
import type { Node } from '../go/node.ts';
import { CASE_TYPES, enclosingFunction, FUNCTION_TYPES, ownNodes } from '../go/syntax.ts';
import { cached, reachable } from '../text/collections.ts';

/*
 * Control flow inside one function, read straight off the syntax tree. A step is a simple
 * statement, a condition, a case, or a loop, switch or select standing for its own header. The
 * function itself stands for the end of its body.
 */

const BRANCHING: readonly NodeType[] = ['expression_switch_statement', 'type_switch_statement', 'select_statement'];

/** The step of the node's own function during which the node is evaluated. */
export function stepOf(node: Node): Node | undefined {
  return node.closest(
    ({ field, parent, type }) =>
      field === 'statement' ||
      field === 'condition' ||
      field === 'initializer' ||
      field === 'update' ||
      CASE_TYPES.includes(type) ||
      (field !== 'body' && parent?.is('labeled_statement', 'for_statement') === true && type !== 'range_clause'),
  );
}

/** The code that a step runs itself, leaving out the bodies that it leads to. */
export function evaluatedBy(step: Node): readonly Node[] {
  if (step.is(...FUNCTION_TYPES)) return [];
  if (step.is('for_statement')) return step.children.filter((child) => child.is('range_clause'));
  if (step.is(...BRANCHING)) return step.all('value');
  return step.is(...CASE_TYPES) ? step.children.filter((child) => child.field !== 'statement') : [step];
}

export function firstStep(statement: Node): Node {
  if (statement.is('block')) return firstStepIn(statement);
  if (statement.is('labeled_statement'))
    return statement.children[1] ? firstStep(statement.children[1]) : after(statement);
  const header = statement.is('for_statement') ? statement.children.find((child) => child.is('for_clause')) : statement;
  return header?.get('initializer') ?? (statement.is('if_statement') ? statement.child('condition') : statement);
}

function firstStepIn(body: Node): Node {
  const first = body.get('statement');
  return first ? firstStep(first) : endOf(body);
}

function endOf(body: Node): Node {
  return after(body.is('block') ? body : (body.parent as Node));
}

function nextIteration(loop: Node): Node {
  return loop.children.find((child) => child.is('for_clause'))?.get('update') ?? loop;
}

function after(node: Node): Node {
  const parent = node.parent as Node;
  if (node.field === 'statement') return node.next ? firstStep(node.next) : endOf(parent);
  if (parent.is(...FUNCTION_TYPES)) return parent;
  if (parent.is('for_clause')) return parent.parent as Node;
  if (parent.is('for_statement')) return nextIteration(parent);
  if (node.field !== 'initializer') return after(parent);
  return parent.is('if_statement') ? parent.child('condition') : parent;
}

/** The statement that a `break`, `continue` or `goto` refers to. */
export function jumpTarget(jump: Node): Node | undefined {
  const label = jump.children[0]?.text;
  if (label === undefined) {
    return jump.closest((node) => node.is('for_statement') || (jump.is('break_statement') && node.is(...BRANCHING)));
  }
  const fn = enclosingFunction(jump) as Node;
  const labeled = ownNodes(fn, 'labeled_statement').find((statement) => statement.get('label')?.text === label);
  return jump.is('goto_statement') ? labeled : labeled?.children[1];
}

function loopCondition(loop: Node): Node | undefined {
  const [header] = loop.children;
  if (!header || header.field === 'body' || header.is('range_clause')) return undefined;
  return header.is('for_clause') ? header.get('condition') : header;
}

/** A condition, or one value of a case together with what the switch compares it to. */
export interface Test {
  readonly node: Node;
  /** The switch statement, for a case that is compared with a value or a type. */
  readonly against?: Node;
  readonly holds: boolean;
}

/** A way from one step to the next, and the tests that must come out so for it to be taken. */
export interface Edge {
  readonly to: Node;
  readonly tests: readonly Test[];
}

function always(to: Node | undefined): Edge[] {
  return to ? [{ to, tests: [] }] : [];
}

function fork(node: Node, yes: Node, no: Node): Edge[] {
  return [true, false].map((holds) => ({ to: holds ? yes : no, tests: [{ node, holds }] }));
}

function edgesToCases(statement: Node): Edge[] {
  const cases = statement.children.filter((child) => child.is(...CASE_TYPES));
  if (statement.is('select_statement')) return cases.flatMap(always);
  const against = statement.get('value') && statement;
  const edges: Edge[] = [];
  const missed: Test[] = [];
  for (const to of cases) {
    for (const node of to.is('type_case') ? to.all('type') : to.list('value')) {
      edges.push({ to, tests: [...missed, { node, against, holds: true }] });
      missed.push({ node, against, holds: false });
    }
  }
  return [...edges, { to: cases.find((clause) => clause.is('default_case')) ?? after(statement), tests: missed }];
}

function findEdges(step: Node): Edge[] {
  const parent = step.parent as Node;
  if (step.is('return_statement', ...FUNCTION_TYPES)) return [];
  if (step.is(...CASE_TYPES)) return always(firstStepIn(step));
  if (step.is(...BRANCHING)) return edgesToCases(step);
  if (step.is('for_statement')) {
    const entered = always(loopCondition(step) ?? firstStep(step.child('body')));
    return step.children[0]?.is('range_clause') ? [...entered, ...always(after(step))] : entered;
  }
  if (step.field === 'condition' && parent.is('if_statement')) {
    const otherwise = parent.get('alternative');
    return fork(step, firstStep(parent.child('consequence')), otherwise ? firstStep(otherwise) : after(parent));
  }
  const loop = parent.is('for_clause') ? (parent.parent as Node) : parent;
  if (loop.is('for_statement') && loopCondition(loop) === step)
    return fork(step, firstStep(loop.child('body')), after(loop));
  if (step.is('fallthrough_statement')) return always(parent.next && firstStepIn(parent.next));
  if (!step.is('break_statement', 'continue_statement', 'goto_statement')) return always(after(step));
  const target = jumpTarget(step);
  if (!target || step.is('goto_statement')) return always(target && firstStep(target));
  return always(step.is('break_statement') ? after(target) : nextIteration(target));
}

const edges = new WeakMap<Node, Edge[]>();

/** The ways on from a step. A return and the end of the function have none. */
export function edgesFrom(step: Node): readonly Edge[] {
  return cached(edges, step, () => findEdges(step));
}

/** Every step that can run after one, whatever the conditions. */
export function stepsAfter(start: Node): Set<Node> {
  return reachable(
    edgesFrom(start).map(({ to }) => to),
    (step) => edgesFrom(step).map(({ to }) => to),
  );
}

/** The calls in some steps, in source order. Those in function literals count too. */
export function callsInSteps(steps: Iterable<Node>): Node[] {
  const code = [...steps].flatMap(evaluatedBy);
  return code.flatMap((node) => node.find('call_expression')).sort((a, b) => a.start - b.start);
}
