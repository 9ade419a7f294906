import { commentsOn } from '../go/layout.ts';
import type { Node } from '../go/node.ts';
import {
  argumentsOf,
  calledName,
  calleeOf,
  enclosingFunction,
  enclosingLoop,
  enclosingStatement,
  sidesOf,
} from '../go/syntax.ts';
import type { LockSite } from '../locks/sites.ts';
import { goAtLeast } from '../project/modules.ts';
import { qualifiedName } from '../resolve/packages.ts';
import type { Program } from '../resolve/program.ts';
import { referentOf } from '../resolve/types.ts';
import { writesTo } from '../resolve/writes.ts';
import { refuse, type SourceEdit } from './fix.ts';
import { contextSetup } from './orphans.ts';
import { type Extras, indentOf, insertAt, isDirective, replace } from './statements.ts';
import { freshLocal, imported } from './symbols.ts';

/*
 *     defer conn.Exec(ctx, unlock, id)    defer func() {
 *                                             unlockCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
 *                                             defer cancel()
 *                                             _, _ = conn.Exec(unlockCtx, unlock, id)
 *                                         }()
 *
 * An unlock must be sent although the caller's context has ended, and must not wait for ever.
 */

/** The context that a library call is given. */
export function contextGiven({ call, query: { method } }: LockSite): Node | undefined {
  return method && method.sql > 0 && method.into !== 0 ? argumentsOf(call)[0] : undefined;
}

/** Gives a call another context. A method that takes none becomes its `…Context` twin. */
export function withContext(site: LockSite, context: string, extras: Extras = {}): SourceEdit[] {
  const { call } = site;
  const given = contextGiven(site);
  if (given) return replace(given, context, extras);
  const name = calleeOf(call).get('field') as Node;
  const range = { start: name.start, end: call.child('arguments').start + 1 };
  return replace(name, `${calledName(call)}Context(${context}, `, extras, range);
}

/** A deferred call's arguments are evaluated at the `defer`. In a closure they must still have those values. */
export function requireSteady(program: Program, names: readonly Node[]): void {
  const varying = names.find((name) => {
    const declared = referentOf(program, name);
    return declared && writesTo(program, declared).some(({ at }) => at !== declared && at.start > name.start);
  });
  if (varying)
    refuse(
      varying,
      'the deferred call has to move into a closure, and this variable changes before that runs',
      'Copy it into a variable of its own, then run argus again.',
    );
}

function isDetachedAndBounded(program: Program, context: Node): boolean {
  const setup = referentOf(program, context)?.parent?.parent;
  if (!setup || enclosingFunction(setup) !== enclosingFunction(context) || !contextSetup(program, setup)) return false;
  const made = sidesOf(setup)?.values[0] as Node;
  const [parent] = argumentsOf(made);
  const origin = parent?.is('call_expression') ? qualifiedName(program, calleeOf(parent)) : undefined;
  return (
    calledName(made) !== 'WithCancel' &&
    !enclosingStatement(context)?.is('defer_statement') &&
    ['context.Background', 'context.TODO', 'context.WithoutCancel'].includes(origin ?? '')
  );
}

/** Gives a direct unlock a context of its own, which outlives its caller's and ends after five seconds. */
export function detachUnlock(program: Program, unlock: LockSite): SourceEdit[] {
  const { call, query } = unlock;
  const given = contextGiven(unlock);
  if (given && isDetachedAndBounded(program, given)) return [];
  const uses = ['context', 'time'].map((path) => imported(program, call, path, [path, `std${path}`]));
  const [context, time] = uses.map(({ name }) => name);
  const module = program.moduleOf(call.file);
  const inherited =
    given?.is('identifier', 'selector_expression') && module && goAtLeast(module, '1.21') ? [given] : [];
  const parent = inherited[0] ? `${context}.WithoutCancel(${inherited[0].text})` : `${context}.Background()`;
  const name = freshLocal(program, call, call, ['unlockCtx']);
  const cancel = freshLocal(program, call, query, ['cancel', 'cancelUnlock']);
  const statement = enclosingStatement(call) as Node;
  const made = `${name}, ${cancel} := ${context}.WithTimeout(${parent}, 5*${time}.Second)`;
  const setup = (indent: string): string => `${made}\n${indent}defer ${cancel}()\n${indent}`;
  const edits = withContext(unlock, name, { keeps: inherited });
  const outer = indentOf(statement);
  // A `defer` in a loop would pile up.
  if (
    enclosingLoop(statement) &&
    statement.is('expression_statement', 'assignment_statement', 'short_var_declaration')
  ) {
    const end = commentsOn(statement).findLast(({ start }) => start >= statement.end)?.end ?? statement.end;
    return [
      insertAt(statement, statement.start, `${made}\n${outer}`, { uses }),
      ...edits,
      insertAt(statement, end, `\n${outer}${cancel}()`),
    ];
  }
  if (!statement.is('defer_statement')) return [insertAt(statement, statement.start, setup(outer), { uses }), ...edits];

  requireSteady(program, statement.find('identifier'));
  const directive = commentsOn(statement).find((each) => each.start >= statement.end && isDirective(call.file, each));
  const discard = query.use.yields === 'result-and-error' ? '_, _ = ' : '_ = ';
  const inner = `${outer}\t`;
  return [
    insertAt(statement, (statement.children[0] as Node).start, `func() {\n${inner}${setup(inner)}${discard}`, { uses }),
    ...edits,
    insertAt(statement, (directive ?? statement).end, `\n${outer}}()`),
  ];
}
