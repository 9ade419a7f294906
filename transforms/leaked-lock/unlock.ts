import { callersOf } from '../../src/flow/calls.ts';
import { firstStep, stepOf } from '../../src/flow/graph.ts';
import { nextLineStart, standsAlone } from '../../src/go/layout.ts';
import { quote } from '../../src/go/literals.ts';
import type { Node } from '../../src/go/node.ts';
import { lookupLocal } from '../../src/go/scope.ts';
import {
  argumentsOf,
  asParameter,
  deferralOf,
  enclosingFunction,
  enclosingStatement,
  FUNCTION_TYPES,
  isReceiver,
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
import { externalName, typeOf } from '../../src/resolve/types.ts';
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

/** Where the new statement goes: deferred just before the lock if that comes in time, and otherwise at the connection's return. */
function placeFor(exposed: Node, lock: LockSite): { statement: Node; isDeferred: boolean; isAfter: boolean } {
  const closure = enclosingFunction(exposed);
  const deferral = exposed.is(...FUNCTION_TYPES)
    ? undefined
    : (deferralOf(exposed) ?? (closure && deferralOf(closure)));
  const owner = exposed.is(...FUNCTION_TYPES)
    ? exposed
    : deferral && deferral.end <= lock.call.start && enclosingFunction(deferral);
  const locking = enclosingStatement(lock.call) as Node;
  if (owner === enclosingFunction(lock.call)) return { statement: locking, isDeferred: true, isAfter: false };
  const statement = enclosingStatement(exposed);
  if (!exposed.is('call_expression') || !statement || firstStep(statement) !== stepOf(exposed))
    refuse(exposed, 'the connection is given back where no statement can go before it', BY_HAND);
  const isDeferred = statement.is('defer_statement');
  return { statement, isDeferred, isAfter: isDeferred };
}

/** Frees the lock, if it is still held, before the connection goes back at one place. */
export function unlockBefore(program: Program, exposed: Node, lock: LockSite, { unlocks, life }: Leak): SourceEdit {
  const { statement, isDeferred, isAfter } = placeFor(exposed, lock);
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
