import { callersOf } from '../../src/flow/calls.ts';
import { firstStep, stepOf } from '../../src/flow/graph.ts';
import { nextLineStart, standsAlone } from '../../src/go/layout.ts';
import { quote } from '../../src/go/literals.ts';
import type { Node } from '../../src/go/node.ts';
import { Obstacle } from '../../src/go/obstacle.ts';
import { isLocal, lookupLocal } from '../../src/go/scope.ts';
import {
  argumentsOf,
  asParameter,
  calleeOf,
  deferralOf,
  enclosingFunction,
  enclosingStatement,
  FUNCTION_TYPES,
  isReceiver,
  loopsAround,
  parametersOf,
  receiverOf,
  receiverTypeName,
} from '../../src/go/syntax.ts';
import type { Leak } from '../../src/locks/leaks.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { effectOf } from '../../src/resolve/effects.ts';
import { handleOf } from '../../src/resolve/handles.ts';
import { importOf, lookup } from '../../src/resolve/packages.ts';
import type { Program } from '../../src/resolve/program.ts';
import { externalName, referentOf, typeOf } from '../../src/resolve/types.ts';
import { writesTo } from '../../src/resolve/writes.ts';
import { refuse, type SourceEdit } from '../../src/rewrite/fix.ts';
import { indentOf, insertAt, insertBefore } from '../../src/rewrite/statements.ts';
import { support } from '../../src/rewrite/symbols.ts';
import { isDefined } from '../../src/text/collections.ts';
import { applyEdits, type Edit } from '../../src/text/edits.ts';
import { connectionAt, isVisibleAt } from './connection.ts';

const BY_HAND = 'Unlock on the same connection on every path, with a context that cannot end.';

/** What a local name of the lock's function is called at a place in another: as its receiver, or as what it passes. */
function nameAt(declared: Node, place: Node, program: Program): string | undefined {
  const fn = enclosingFunction(declared) as Node;
  const root = place.declaration.root as Node;
  const own = root.get('receiver')?.children[0]?.get('name');
  if (isReceiver(declared) && own && receiverTypeName(root) === receiverTypeName(fn) && root.file.dir === fn.file.dir)
    return lookupLocal(own.text, place) === own ? own.text : undefined;
  const [caller, ...others] = callersOf(program, fn).callers.filter(
    ({ call }) => call.within(root) && call.end <= place.start,
  );
  const passed =
    caller &&
    (isReceiver(declared) ? receiverOf(caller.call) : argumentsOf(caller.call)[asParameter(declared)?.position ?? -1]);
  const isSteady =
    passed && others.length === 0 && passed.find('call_expression').length === 0 && isVisibleAt(passed, place);
  return isSteady && root.file.dir === fn.file.dir ? passed.text : undefined;
}

/** An argument of a lock or unlock as code at another place can write it, with the same value. */
function spellAt(program: Program, argument: Node, place: Node): string | undefined {
  const edits: Edit[] = [];
  for (const name of argument.find('identifier')) {
    const local = lookupLocal(name.text, name);
    if (local && writesTo(program, local).some(({ at }) => at !== local && at.start > name.start)) return undefined;
    const isSame = local
      ? lookupLocal(name.text, place) === local
      : lookup(program, name.text, place) === lookup(program, name.text, name) &&
        (!importOf(program, name) || name.file === place.file);
    const text = isSame
      ? name.text
      : local && local.declaration !== place.declaration
        ? nameAt(local, place, program)
        : undefined;
    if (text === undefined) return undefined;
    edits.push({
      start: name.start,
      end: name.end,
      text: isSame || name === argument || /^[\w.]+$/.test(text) ? text : `(${text})`,
    });
  }
  return applyEdits(argument.file.text, edits, argument);
}

/** The statement and arguments that free a site's lock, for code at some place. */
function unlockAt(program: Program, { query, fn, at }: LockSite, place: Node, isNumbered: boolean): string | undefined {
  const { text, statement, args, route, varies } = query;
  const isPositional = statement.placeholders.every(({ binds }) => typeof binds === 'number');
  if (
    statement.shape !== 'plain' ||
    !text.isConstant ||
    route !== 'direct' ||
    varies ||
    !isPositional ||
    fn.action === 'unlock-all'
  )
    return undefined;
  const keys = { start: at + fn.name.length, end: text.value.lastIndexOf(')') + 1 };
  const numbers = statement.placeholders.map(({ start, end, binds }) => ({
    start,
    end,
    text: `$${Number(binds) + 1}`,
  }));
  const sql = `SELECT pg_advisory_unlock${fn.shared ? '_shared' : ''}${applyEdits(text.value, isNumbered ? numbers : [], keys)}`;
  const spelled = args.map((argument) => spellAt(program, argument, place));
  return spelled.every(isDefined) ? [quote(sql), ...spelled].join(', ') : undefined;
}

/** Whether an unlock that is deferred just before the lock runs before the connection goes back. */
function canDeferAtLock(exposed: Node, lock: LockSite): boolean {
  const closure = enclosingFunction(exposed);
  const deferral = exposed.is(...FUNCTION_TYPES)
    ? undefined
    : (deferralOf(exposed) ?? (closure && deferralOf(closure)));
  const owner = exposed.is(...FUNCTION_TYPES)
    ? exposed
    : deferral && deferral.end <= lock.call.start && enclosingFunction(deferral);
  return owner === enclosingFunction(lock.call);
}

/** Where the new statement goes: deferred before the lock or its loop if that comes in time, and otherwise at the connection's return. */
function placeFor(
  program: Program,
  exposed: Node,
  lock: LockSite,
): { statement: Node; isDeferred: boolean; isAfter: boolean } {
  const locking = enclosingStatement(lock.call) as Node;
  if (canDeferAtLock(exposed, lock))
    return {
      statement: loopToDeferBefore(program, locking, exposed, lock) ?? locking,
      isDeferred: true,
      isAfter: false,
    };
  const statement = enclosingStatement(exposed);
  if (!exposed.is('call_expression') || !statement || firstStep(statement) !== stepOf(exposed))
    refuse(exposed, 'the connection is given back where no statement can go before it', BY_HAND);
  const isDeferred = statement.is('defer_statement');
  return { statement, isDeferred, isAfter: isDeferred };
}

/** Whether a variable or field, named in a loop, has the same value before the loop as in every lap. */
function isSteady(program: Program, name: Node, loop: Node): boolean {
  if (name.is('selector_expression')) {
    const operand = name.child('operand');
    // The loop may be all that keeps another pointer than the receiver from being nil.
    const owner = operand.is('identifier') ? lookupLocal(operand.text, operand) : undefined;
    if (!importOf(program, operand) && !(owner && isReceiver(owner) && isSteady(program, operand, loop))) return false;
  }
  const declared = referentOf(program, name);
  if (!declared || (isLocal(declared) && declared.start >= loop.start)) return false;
  return writesTo(program, declared).every(
    ({ at, how }) =>
      at === declared ||
      at.parent?.is('keyed_element') ||
      (isLocal(declared) &&
        how === 'whole' &&
        at.end <= loop.start &&
        enclosingFunction(at) === enclosingFunction(loop)),
  );
}

/** Whether a key is made only of constants and of steady numbers and strings. */
function isSteadyKey(program: Program, key: Node, loop: Node): boolean {
  const areSteady = (parts: readonly Node[]): boolean => parts.every((part) => isSteadyKey(program, part, loop));
  if (key.type.endsWith('_literal')) return !key.is('composite_literal', 'func_literal');
  if (key.is('parenthesized_expression', 'binary_expression')) return areSteady(key.children);
  if (key.is('call_expression')) {
    const receiver = receiverOf(key);
    const isFunction = receiver ? importOf(program, receiver) : !lookupLocal(calleeOf(key).text, key);
    return Boolean(isFunction) && argumentsOf(key).length > 0 && areSteady(argumentsOf(key));
  }
  if (!key.is('identifier', 'selector_expression')) return false;
  const isPlain =
    referentOf(program, key)?.parent?.is('const_spec') ||
    /^(?:u?int\d*|string)$/.test(externalName(typeOf(program, key)) ?? '');
  return isPlain && isSteady(program, key, loop);
}

/** The loops that would repeat a deferred unlock, and not the connection's return, from the innermost out. */
function loopsRepeating(statement: Node, exposed: Node): Node[] {
  return loopsAround(statement).filter((loop) => !exposed.within(loop));
}

/** The outermost of those loops, if an unlock that is deferred before it frees the lock of every lap. */
function loopToDeferBefore(program: Program, statement: Node, exposed: Node, lock: LockSite): Node | undefined {
  const loop = loopsRepeating(statement, exposed).at(-1);
  const before = loop && enclosingStatement(loop);
  const { args, handle } = lock.query;
  const fits =
    before &&
    isSteady(program, handle.root, before) &&
    args.every((key) => isSteadyKey(program, key, before)) &&
    unlockAt(program, lock, before, false) !== undefined;
  return fits ? before : undefined;
}

/** What a person must judge if the unlock has to be deferred anew in each lap of a loop. */
export function whyPilesUp(program: Program, lock: LockSite, { exposed }: Leak): Obstacle[] {
  const locking = enclosingStatement(lock.call) as Node;
  const pilesUp = exposed.some(
    ({ at }) =>
      canDeferAtLock(at, lock) &&
      loopsRepeating(locking, at).length > 0 &&
      !loopToDeferBefore(program, locking, at, lock),
  );
  const reason = 'the key may change from lap to lap, so each lap defers an unlock that waits for the function to end';
  return pilesUp ? [new Obstacle(lock.call, reason, 'Unless the loop is short, move its body into a function.')] : [];
}

/** Frees the lock, if it is still held, before the connection goes back at one place. */
export function unlockBefore(program: Program, exposed: Node, lock: LockSite, { unlocks, life }: Leak): SourceEdit {
  const { statement, isDeferred, isAfter } = placeFor(program, exposed, lock);
  const conn = exposed.is(...FUNCTION_TYPES)
    ? parametersOf(exposed)[0]?.name
    : (effectOf(program, exposed)?.subject ?? connectionAt(program, life, statement));
  const driver = conn && handleOf(program, conn, 'Exec').driver;
  const type = (conn && externalName(typeOf(program, conn))) ?? '';
  const isNameable = conn && (exposed.is(...FUNCTION_TYPES) || isVisibleAt(conn, statement));
  if (!isNameable || !driver?.support.unlock || (driver.dropsCancelledCalls && !type.endsWith('/pgxpool.Conn')))
    refuse(exposed, 'the connection is behind a wrapper here', BY_HAND);
  // gorm keeps the connection of a session in its statement, and that takes PostgreSQL's own placeholders.
  const isSession = driver.types[type]?.role === 'session';
  const sent = [lock, ...unlocks].map((site) => unlockAt(program, site, statement, isSession)).find(isDefined);
  if (!sent) refuse(exposed, "the lock's key cannot be named where the connection is given back", BY_HAND);

  const argus = support(program, statement, driver);
  const line = `${isDeferred ? 'defer ' : ''}${argus.name}.${driver.support.unlock}(${conn.text}${isSession ? '.Statement.ConnPool' : ''}, ${sent})`;
  const extras = { uses: [argus] };
  if (!isAfter) return insertBefore(statement, [line], extras);
  return standsAlone(statement) || statement.next?.line !== statement.line
    ? insertAt(statement, nextLineStart(statement.file, statement.end - 1), `${indentOf(statement)}${line}\n`, extras)
    : insertAt(statement, statement.end, `; ${line}`, extras);
}
