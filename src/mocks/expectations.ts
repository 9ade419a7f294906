import type { Declaration } from '../go/file.ts';
import type { Node } from '../go/node.ts';
import { argumentsOf, calledName, receiverOf, selectionFrom, targetsOf } from '../go/syntax.ts';
import { keyFromGo } from '../keys/key.ts';
import type { LockSite } from '../locks/sites.ts';
import { readsOf } from '../resolve/forward.ts';
import { type Program, remembered } from '../resolve/program.ts';
import { referentOf } from '../resolve/types.ts';
import { matchersOf, type Pattern, patternsOf } from './pattern.ts';
import type { Suite } from './suite.ts';

const EXPECTS_SQL = ['ExpectExec', 'ExpectQuery', 'ExpectPrepare'];

/** A call such as `mock.ExpectExec(sql)`, which sqlmock and pgxmock spell alike. */
export interface Expectation {
  readonly call: Node;
  /** One for each value that the SQL can have: a helper or a table of cases gives it several. */
  readonly patterns: readonly Pattern[];
  /** The calls that refine it, such as `WithArgs(…)`, whether chained or made on a variable that holds it. */
  readonly refinements: readonly Node[];
  /** The call with all that is chained to it. */
  readonly chain: Node;
}

function chainedTo(start: Node): Node[] {
  const calls: Node[] = [];
  for (let next = selectionFrom(start); next?.node.is('call_expression'); next = selectionFrom(next.node))
    calls.push(next.node);
  return calls;
}

export const expectationsIn = remembered<readonly Expectation[], Declaration>([], (program, { root }) =>
  (root?.find('call_expression') ?? [])
    .filter((call) => EXPECTS_SQL.includes(calledName(call)) && receiverOf(call) && argumentsOf(call).length > 0)
    .map((call) => {
      const chained = chainedTo(call);
      const chain = chained.at(-1) ?? call;
      const variables = targetsOf(chain).flatMap((target) => referentOf(program, target) ?? []);
      const later = variables.flatMap((variable) => readsOf(program, variable)).flatMap(chainedTo);
      const patterns = patternsOf(program, argumentsOf(call).at(-1) as Node);
      return { call, patterns, refinements: [...chained, ...later], chain };
    }),
);

export function refinement({ refinements }: Expectation, name: string): Node | undefined {
  return refinements.find((call) => calledName(call) === name);
}

/** The expectations that may be about a site. Other tests are not parsed. */
export function expectationsNear(suite: Suite, site: LockSite): Expectation[] {
  const users = suite.usersOf(site.call.declaration);
  const isOtherTest = (declaration: Declaration): boolean =>
    declaration.names[0]?.startsWith('Test') === true && !users.has(declaration) && !/advisory/i.test(declaration.text);
  const declarations = new Set(suite.files.flatMap((file) => EXPECTS_SQL.flatMap((name) => file.mentioning(name))));
  return [...declarations].filter((each) => !isOtherTest(each)).flatMap((each) => expectationsIn(suite.program, each));
}

/** Whether a pattern speaks of a lock, as opposed to one like `.*` that matches other statements too. */
export function namesLock({ value }: Pattern): boolean {
  return /advisory/i.test(value);
}

/** Whether a mock sees the site's call as an Exec, as opposed to a Query. */
export function isExec({ query }: LockSite): boolean {
  return calledName(query.call).includes('Exec') || calledName(query.use.expression) === 'Exec';
}

function takesSameCall({ call }: Expectation, site: LockSite): boolean {
  const expected = calledName(call);
  return expected === 'ExpectPrepare' || !site.query.method || isExec(site) === (expected === 'ExpectExec');
}

/** Whether nothing receives what a call returns. */
export function isDiscarded(call: Node): boolean {
  const targets = targetsOf(call);
  return targets.length > 0
    ? targets.every(({ text }) => text === '_')
    : call.parent?.is('expression_statement', 'defer_statement') === true;
}

function mayTakeArguments(program: Program, expectation: Expectation, { query }: LockSite): boolean {
  const withArgs = refinement(expectation, 'WithArgs');
  const expected = withArgs ? argumentsOf(withArgs) : undefined;
  if (!expected || [...expected, ...query.args].some((node) => node.is('variadic_argument'))) return true;
  const mayEqual = (argument: Node, i: number): boolean => {
    const [a, b] = [keyFromGo(program, argument), keyFromGo(program, query.args[i] as Node)];
    return !a.isConstant || !b.isConstant || a.identity === b.identity;
  };
  return expected.length === query.args.length && expected.every(mayEqual);
}

/** The expectation's patterns that accept a site's call. */
export function patternsAccepting(program: Program, expectation: Expectation, site: LockSite): Pattern[] {
  if (!takesSameCall(expectation, site)) return [];
  const accepting = expectation.patterns.filter((pattern) => matchersOf(pattern.received(), site).length > 0);
  return accepting.length > 0 && mayTakeArguments(program, expectation, site) ? accepting : [];
}
