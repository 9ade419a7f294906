import type { Node } from '../go/node.ts';
import { CASE_TYPES, calleeOf, enclosingFunction, FUNCTION_TYPES, ownNodes } from '../go/syntax.ts';

/*
 * Control flow inside one function, read straight off the syntax tree. A step is a simple
 * statement, a condition, a case, or a loop, switch or select standing for its own header. The
 * function itself stands for the end of its body.
 */

const BRANCHING = ['expression_switch_statement', 'type_switch_statement', 'select_statement'];
const ENDS_PROGRAM = /^(?:panic|os\.Exit|log\.(?:Fatal|Panic)(?:f|ln)?)$/;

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
  return (
    header?.get('initializer') ?? (statement.is('if_statement') ? (statement.get('condition') as Node) : statement)
  );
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
  return parent.is('if_statement') ? (parent.get('condition') as Node) : parent;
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

type Judge = (condition: Node) => boolean | undefined;

function fork(truth: boolean | undefined, yes: Node, no: Node): Node[] {
  return truth === undefined ? [yes, no] : [truth ? yes : no];
}

function casesEntered(statement: Node, judge: Judge): Node[] {
  const cases = statement.children.filter((child) => child.is(...CASE_TYPES));
  if (statement.is('select_statement')) return cases;
  const tagless = statement.is('expression_switch_statement') && !statement.get('value');
  const entered: Node[] = [];
  for (const clause of cases.filter((candidate) => !candidate.is('default_case'))) {
    const truths = tagless ? clause.list('value').map(judge) : [judge(clause)];
    if (truths.some((truth) => truth !== false)) entered.push(clause);
    if (truths.includes(true)) return entered;
  }
  return [...entered, cases.find((clause) => clause.is('default_case')) ?? after(statement)];
}

/** The steps that can follow. `judge` gives a condition's value, or whether a case matches, where the caller knows it. */
export function successors(step: Node, judge: Judge): Node[] {
  const parent = step.parent as Node;
  if (step.is('return_statement', ...FUNCTION_TYPES)) return [];
  if (step.is(...CASE_TYPES)) return [firstStepIn(step)];
  if (step.is(...BRANCHING)) return casesEntered(step, judge);
  if (step.is('for_statement')) {
    const condition = loopCondition(step);
    const body = firstStep(step.get('body') as Node);
    return condition ? [condition] : fork(step.children[0]?.is('range_clause') ? undefined : true, body, after(step));
  }
  if (step.field === 'condition' && parent.is('if_statement')) {
    const otherwise = parent.get('alternative');
    return fork(
      judge(step),
      firstStep(parent.get('consequence') as Node),
      otherwise ? firstStep(otherwise) : after(parent),
    );
  }
  const loop = parent.is('for_clause') ? (parent.parent as Node) : parent;
  if (loop.is('for_statement') && loopCondition(loop) === step) {
    return fork(judge(step), firstStep(loop.get('body') as Node), after(loop));
  }
  if (step.is('fallthrough_statement')) return parent.next ? [firstStepIn(parent.next)] : [];
  if (step.is('break_statement', 'continue_statement', 'goto_statement')) {
    const target = jumpTarget(step);
    if (!target) return [];
    if (step.is('goto_statement')) return [firstStep(target)];
    return [step.is('break_statement') ? after(target) : nextIteration(target)];
  }
  const call = step.is('expression_statement') ? step.children[0] : undefined;
  return call?.is('call_expression') && ENDS_PROGRAM.test(calleeOf(call).text) ? [] : [after(step)];
}

/** Every step that can run after one, whatever the conditions. */
export function stepsAfter(start: Node): Set<Node> {
  const steps = new Set(successors(start, () => undefined));
  for (const step of steps) for (const next of successors(step, () => undefined)) steps.add(next);
  return steps;
}
