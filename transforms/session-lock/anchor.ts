import { descentFrom, startsGoroutine } from '../../src/flow/calls.ts';
import { firstStep, jumpTarget, stepOf } from '../../src/flow/graph.ts';
import { commentsOn } from '../../src/go/layout.ts';
import type { Node } from '../../src/go/node.ts';
import { isLocal, lookupLocal } from '../../src/go/scope.ts';
import {
  addressed,
  CASE_TYPES,
  callTaking,
  deferralOf,
  enclosingFunction,
  enclosingLoop,
  enclosingStatement,
  invocationOf,
  ownNodes,
  sidesOf,
} from '../../src/go/syntax.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import type { Span } from '../../src/locks/spans.ts';
import { calleesOf } from '../../src/resolve/origins.ts';
import type { Program } from '../../src/resolve/program.ts';
import { referentOf } from '../../src/resolve/types.ts';
import { writesTo } from '../../src/resolve/writes.ts';
import { refuse } from '../../src/rewrite/fix.ts';
import { isSameName } from '../../src/rewrite/names.ts';
import { poolOf } from './behind.ts';

/* Where the lock transaction is declared: before one statement, in scope for every lock and unlock. */

function commonStatement(fn: Node, calls: readonly Node[]): Node {
  const first = calls.reduce((a, b) => (b.start < a.start ? b : a));
  const holdsAll = (node: Node): boolean =>
    node.field === 'statement' &&
    enclosingFunction(node) === fn &&
    calls.every((call) => call.within(node.parent as Node));
  return first.closest(holdsAll) as Node;
}

/** `s.pg.db`, `s.pg` and `s`. */
function prefixesOf(node: Node): Node[] {
  const inner = node.get('operand') ?? node.get('function');
  return [node, ...(inner ? prefixesOf(inner) : [])];
}

/** Whether a statement is sure to make a call, before any other step of its own. */
export function opens(statement: Node, call: Node): boolean {
  const step = stepOf(call);
  return (
    firstStep(statement) === step &&
    !statement.is('labeled_statement', 'for_statement') &&
    !step.find('binary_expression').some(({ operator }) => operator === '&&' || operator === '||')
  );
}

/** Whether the pool's expression means the same before `anchor` as at the call, and is safe to evaluate there. */
function canNamePoolAt(program: Program, anchor: Node, lock: LockSite): boolean {
  const { call } = lock;
  const { root, access } = poolOf(program, lock);
  if (opens(anchor, call)) return true;
  if (root.find('index_expression', 'type_assertion_expression', 'unary_expression').length > 0) return false;
  if (root.find('call_expression').some((inner) => inner.list('arguments').length > 0)) return false;
  if (root.find('identifier').some((name) => lookupLocal(name.text, name) !== lookupLocal(name.text, anchor)))
    return false;

  const path = prefixesOf(root);
  const isOn = (node: Node, steps: readonly Node[]): boolean => steps.some((step) => isSameName(program, node, step));
  const passed = (anchor.parent as Node).children.filter(
    (statement) => statement.start >= anchor.start && statement.start <= call.start,
  );
  const assigned = passed
    .flatMap((statement) => statement.find('assignment_statement', 'short_var_declaration'))
    .flatMap((node) => sidesOf(node)?.targets ?? []);
  const nilChecked = passed
    .flatMap((statement) => statement.find('nil'))
    .flatMap(({ parent }) => (parent?.is('binary_expression') ? parent.children : []));
  if (
    assigned.some((node) => isOn(node, path)) ||
    nilChecked.some((node) => isOn(node, access.suffix ? path : path.slice(1)))
  )
    return false;

  // A guard may be all that keeps `s.pg.db` from a nil pointer.
  const isGuarded =
    call.closest(
      (node) =>
        node === anchor ||
        (node.is('block', ...CASE_TYPES) &&
          node.parent?.is('if_statement', 'expression_switch_statement', 'type_switch_statement') === true),
    ) !== anchor;
  if (isGuarded && root.find('selector_expression', 'call_expression').length > 1) return false;
  // A method that reconnects, or connects late, replaces the pool under a lock transaction made earlier.
  const field = referentOf(program, root);
  const replacers = (field && !isLocal(field) ? writesTo(program, field) : [])
    .filter(({ at }) => at.is('selector_expression', 'identifier') && !at.parent?.is('keyed_element'))
    .flatMap(({ at }) => enclosingFunction(at) ?? []);
  const calls = passed
    .flatMap((statement) => statement.find('call_expression'))
    .filter((other) => other.start < call.start || enclosingLoop(call)?.within(anchor));
  if (replacers.length === 0) return true;
  const { calls: below, unknown } = descentFrom(program, calls);
  return !unknown && !below.some((other) => calleesOf(program, other).functions.some((fn) => replacers.includes(fn)));
}

/** Go forbids a jump over a declaration. */
export function jumpOver(fn: Node, anchor: Node): Node | undefined {
  return ownNodes(fn, 'goto_statement').find((jump) => {
    const label = jumpTarget(jump);
    return (
      label !== undefined && label.parent === anchor.parent && jump.start < anchor.start && label.start >= anchor.start
    );
  });
}

/** A lock in a callback shares the function's variable, so the callback must run at once. */
function runsAtOnce(program: Program, fn: Node, call: Node): boolean {
  const closure = enclosingFunction(call) as Node;
  if (closure === fn) return true;
  const runner = invocationOf(closure) ?? callTaking(closure);
  return (
    runner !== undefined && !deferralOf(runner) && !startsGoroutine(program, runner) && runsAtOnce(program, fn, closure)
  );
}

/** The declaration that leads into a lock's statement, such as the `var acquired bool` that it fills, or else that statement. */
export function withDeclarations(statement: Node): Node {
  const above = statement.parent?.children[statement.index - 1];
  const touches = above && above.file.lines.lineAt(above.end) + 1 === statement.line;
  const scanned = statement.find('unary_expression').flatMap((node) => addressed(node) ?? []);
  const isInert = (spec: Node): boolean =>
    (spec.is('const_spec') && commentsOn(spec.parent as Node).length > 0) ||
    (spec.is('var_spec') &&
      !spec.get('value') &&
      spec.all('name').every((name) => scanned.some((use) => lookupLocal(use.text, use) === name)));
  return touches && above.is('var_declaration', 'const_declaration') && above.children.every(isInert)
    ? above
    : statement;
}

/** `outOfLoops` lifts it above the loops around it where it can, so that one `defer` serves them. */
export function anchorOf(program: Program, { fn: owner, locks, unlocks }: Span, outOfLoops: boolean): Node {
  const fn = owner as Node;
  const first = locks[0] as LockSite;
  const late = locks.find(({ call }) => !runsAtOnce(program, fn, call));
  if (late)
    refuse(
      late.call,
      'the lock is taken in a closure that runs apart from its unlock',
      'Lock and unlock in one function, then run argus again.',
    );

  let anchor = commonStatement(
    fn,
    [...locks, ...unlocks].map(({ call }) => call),
  );
  const fits = (statement: Node): boolean => locks.every((lock) => canNamePoolAt(program, statement, lock));
  if (!fits(anchor)) {
    refuse(
      first.query.handle.root,
      'the pool cannot be named before the statement that holds both the lock and its unlock',
      'Put the pool in a variable before that statement, then run argus again.',
    );
  }
  for (let loop = enclosingLoop(anchor); outOfLoops && loop; loop = enclosingLoop(loop)) {
    const statement = enclosingStatement(loop) as Node;
    if (fits(statement) && !jumpOver(fn, statement)) anchor = statement;
  }
  const jump = jumpOver(fn, anchor);
  if (jump)
    refuse(
      jump,
      'this goto would jump over the declaration of the lock transaction',
      'Move the locked part into a function of its own, then run argus again.',
    );
  return anchor;
}
