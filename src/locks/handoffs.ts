import { approachTo, callersOf } from '../flow/calls.ts';
import { evaluatedBy } from '../flow/graph.ts';
import type { Node } from '../go/node.ts';
import { calledName, calleeOf, parametersOf } from '../go/syntax.ts';
import { mayBeSame } from '../keys/key.ts';
import { effectOf } from '../resolve/effects.ts';
import { calleesOf, originsOf } from '../resolve/origins.ts';
import { type Program, remembered } from '../resolve/program.ts';
import { externalName, functionCalled, typeDenoted } from '../resolve/types.ts';
import { cached, unique } from '../text/collections.ts';
import type { LockSite } from './sites.ts';
import { firstLock, type Pairing, type Span } from './spans.ts';

/* Ways in which work under a lock can reach another lock with no call between them that the source shows. */

/** The methods that gorm and bun call on a model while they run a query. */
const MODEL_HOOK = /^(?:Before|After)(?:Save|Create|Insert|Update|Delete|Find|Select|ScanRow|AppendModel)$/;

function isModelHook(program: Program, fn: Node): boolean {
  return (
    fn.is('method_declaration') && MODEL_HOOK.test(fn.child('name').text) && callersOf(program, fn).callers.length === 0
  );
}

function isHttpHandler(program: Program, fn: Node): boolean {
  return parametersOf(fn).some(({ type }) => externalName(typeDenoted(program, type)) === 'net/http.ResponseWriter');
}

/** The `make` calls that a channel can come from. */
function makersOf(program: Program, channel: Node): readonly Node[] {
  const isMake = (node: Node): boolean => node.is('call_expression') && calleeOf(node).text === 'make';
  return originsOf(program, channel, (node) => isMake(node) || undefined).sources.filter(isMake);
}

/** What some code receives from, or ranges over. */
function sourcesRead(code: readonly Node[]): Node[] {
  return code
    .flatMap((node) => node.find('unary_expression', 'range_clause'))
    .flatMap((node) =>
      node.is('range_clause') ? node.child('right') : node.operator === '<-' ? node.child('operand') : [],
    );
}

/** The steps under a lock, the functions that they call, and those that these call. */
function codeUnder(program: Program, pairing: Pairing, span: Span): Node[] {
  const own = [...pairing.stepsUnder(span)].flatMap(evaluatedBy);
  const calledBy = (code: readonly Node[]): Node[] =>
    unique(code.flatMap((node) => node.find('call_expression')).flatMap((call) => calleesOf(program, call).functions));
  const called = calledBy(own);
  return [...own, ...called, ...calledBy(called)];
}

/** How the code that leads to a lock can be set going. */
interface Entrances {
  readonly isHook: boolean;
  readonly handlers: readonly Node[];
  /** The channels that it reads, found only when asked for. */
  channels(): readonly Node[];
}

const entrancesTo = remembered<Entrances>({ isHook: false, handlers: [], channels: () => [] }, (program, call) => {
  const functions = [...approachTo(program, [call]).functions];
  let channels: readonly Node[] | undefined;
  return {
    isHook: functions.some((fn) => isModelHook(program, fn)),
    handlers: functions.filter((fn) => isHttpHandler(program, fn)),
    channels: () => (channels ??= sourcesRead(functions).flatMap((channel) => makersOf(program, channel))),
  };
});

export interface Handoff {
  readonly outer: Span;
  readonly inner: LockSite;
  /** The call or send, under the outer lock, that can set the inner lock's code going. */
  readonly at: Node;
}

function handoffsFrom(program: Program, pairing: Pairing, outer: Span, hooked: readonly LockSite[]): Handoff[] {
  const code = codeUnder(program, pairing, outer);
  const calls = code.flatMap((node) => node.find('call_expression'));
  const runsHooksOf = ({ query }: LockSite, call: Node): boolean =>
    !outer.unlocks.some((unlock) => unlock.call === call) &&
    effectOf(program, call)?.handle.driver === query.handle.driver;
  const serving = calls.find((call) => calledName(call) === 'ServeHTTP' && !functionCalled(program, call));
  const sends = code.flatMap((node) => node.find('send_statement'));
  const held = firstLock(outer);
  const isRival = ({ call, fn, keys }: LockSite): boolean =>
    program.moduleOf(call.file) === program.moduleOf(held.call.file) &&
    !(fn.shared && held.fn.shared) &&
    mayBeSame(held.keys, keys);
  const candidates = serving || sends.length > 0 ? [...pairing.spanOf.keys()] : hooked;
  return candidates.filter(isRival).flatMap((inner) => {
    const { isHook, handlers, channels } = entrancesTo(program, inner.call);
    const at =
      (isHook && !outer.locks.includes(inner) ? calls.find((call) => runsHooksOf(inner, call)) : undefined) ??
      (serving && handlers.some((fn) => !serving.within(fn)) ? serving : undefined) ??
      sends.find((send) => makersOf(program, send.child('channel')).some((maker) => channels().includes(maker)));
    return at ? [{ outer, inner, at }] : [];
  });
}

const known = new WeakMap<Pairing, Handoff[]>();

/** Where work under a session lock on a pool hands over to a model's hook, an HTTP handler or a worker that may take its key. */
export function handoffsOf(program: Program, pairing: Pairing): Handoff[] {
  return cached(known, pairing, () => {
    const hooked = [...pairing.spanOf.keys()].filter(({ call }) => entrancesTo(program, call).isHook);
    return unique([...pairing.spanOf.values()])
      .filter(({ locks: [lock] }) => lock?.fn.scope === 'session' && lock.query.handle.role === 'pool')
      .flatMap((outer) => handoffsFrom(program, pairing, outer, hooked));
  });
}
