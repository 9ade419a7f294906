import { evaluatedBy } from '../flow/graph.ts';
import type { Node } from '../go/node.ts';
import {
  addressed,
  argumentsOf,
  calledName,
  calleeOf,
  compact,
  enclosingFunction,
  receiverOf,
  sidesOf,
  targetsOf,
  unparen,
} from '../go/syntax.ts';
import { isDefined } from '../text/collections.ts';
import type { Use } from './use.ts';

/** How a lock call went: it has the lock, a try-lock said no, or it returned an error. */
export type Outcome = 'held' | 'busy' | 'failed';

/** What is known after a lock call, by the spelling of the expressions concerned. */
export interface Belief {
  readonly outcome: Outcome;
  /** The call's error, and values that carry it. */
  readonly errors: readonly string[];
  /** Conditions that are true just when it is held: a try-lock's answer, flags set since, and the guards around the lock. */
  readonly truths: readonly string[];
}

function spell(...nodes: (Node | undefined)[]): string[] {
  return nodes.filter(isDefined).map(compact);
}

/** What is known once a call has taken its lock, during the step `start`. */
export function beliefAfter(
  { expression, into, returnsRows, yields }: Use,
  start: Node,
  outcome: Outcome = 'held',
): Belief {
  // A lock taken in a callback errors only if the call that ran the callback did.
  const call =
    enclosingFunction(expression) === enclosingFunction(start) ? expression : start.find('call_expression')[0];
  const targets = call ? targetsOf(call) : [];
  const returned = returnsRows && yields === 'result-and-error' ? (targets[0] ?? call) : undefined;
  const guards: Node[] = [];
  for (let node: Node | undefined = expression; node; node = node.parent) {
    if (node.field === 'consequence' && outcome === 'held') guards.push(node.parent?.get('condition') as Node);
  }
  return {
    outcome,
    errors: spell(call, targets.at(-1), returnsRows && !returned ? targets[0] : undefined),
    truths: spell(into && addressed(into), returned, ...guards),
  };
}

/** A condition's value. `known` may settle any part of it. */
export function judge(
  condition: Node,
  belief: Belief,
  known?: (part: Node) => boolean | undefined,
): boolean | undefined {
  const node = unparen(condition);
  const given = known?.(node);
  if (given !== undefined) return given;
  const isError = (operand: Node | undefined): boolean =>
    operand !== undefined &&
    [compact(operand), compact(operand).replace(/\.(?:Error|Err\(\))$/, '')].some((name) =>
      belief.errors.includes(name),
    );
  if (node.is('true', 'false')) return node.is('true');
  // The answer may be scanned into a struct of one field, or a sql.NullBool.
  const named = spell(node, node.is('selector_expression') ? node.get('operand') : undefined);
  if (named.some((name) => belief.truths.includes(name))) return belief.outcome === 'held';
  if (node.is('call_expression')) {
    const testsError = /^errors\.(?:Is|As)$/.test(calleeOf(node).text) && isError(argumentsOf(node)[0]);
    return testsError && belief.outcome !== 'failed' ? false : undefined;
  }
  const isEquality = node.operator === '==' || node.operator === '!=';
  if (isEquality && node.children.some(isError)) {
    const isNil = node.children.some((operand) => operand.is('nil'));
    if (belief.outcome === 'failed') return isNil ? node.operator === '!=' : undefined;
    return isNil === (node.operator === '==');
  }
  if (!isEquality && !/^(?:!|&&|\|\|)$/.test(node.operator)) return undefined;

  const values = node.children.map((operand) => judge(operand, belief, known));
  const decisive = node.operator === '||';
  if (!isEquality && node.operator !== '!' && values.includes(decisive)) return decisive;
  if (values.includes(undefined)) return undefined;
  if (node.operator === '!') return !values[0];
  return isEquality ? (values[0] === values[1]) === (node.operator === '==') : !decisive;
}

/** More flags than this are not tracked, so that the number of states stays small. */
const MAX_TRUTHS = 6;

/** Forgets what a step overwrites, and learns from `locked = true` or `row.Scan(&ok)`. */
export function beliefPast(step: Node, belief: Belief): Belief {
  const code = evaluatedBy(step);
  const { targets = [], values = [] } = (code[0] && sidesOf(code[0])) ?? {};
  const assigned = spell(...targets);
  const raised = targets.filter(
    (_, i) => values.length === targets.length && judge(values[i] as Node, belief) === (belief.outcome === 'held'),
  );
  const scan = code
    .flatMap((node) => (/Scan|Collect/.test(node.text) ? node.find('call_expression') : []))
    .find((call) => {
      const rows =
        calledName(call) === 'Scan'
          ? receiverOf(call)
          : calledName(call).startsWith('Collect')
            ? argumentsOf(call)[0]
            : undefined;
      return rows !== undefined && belief.errors.includes(compact(rows));
    });
  const results = scan ? targetsOf(scan) : [];
  const [into] = scan ? argumentsOf(scan) : [];
  const kept = (names: readonly string[], ...learnt: (Node | undefined)[]): string[] =>
    [...new Set([...names.filter((name) => !assigned.includes(name)), ...spell(...learnt)])].slice(0, MAX_TRUTHS);
  return {
    outcome: belief.outcome,
    errors: kept(belief.errors, scan, results.at(-1)),
    truths: kept(belief.truths, into && addressed(into), results.length > 1 ? results[0] : undefined, ...raised),
  };
}
