import type { Effect } from '../drivers/driver.ts';
import { functionEffect, mayHaveEffect, methodEffect } from '../drivers/lookup.ts';
import type { Node } from '../go/node.ts';
import { argumentsOf, calledName, calleeOf, receiverOf } from '../go/syntax.ts';
import { type Handle, handleOf } from './handles.ts';
import { withoutConversions } from './integers.ts';
import { qualifiedName } from './packages.ts';
import { type Program, remembered } from './program.ts';
import { externalName, functionCalled, referentOf, typeDenoted, typeOf } from './types.ts';

/** What a call of a database library does, and to which handle. */
export interface CallEffect {
  readonly effect: Effect;
  /** The expression that it acts on: its receiver, or one of its arguments. */
  readonly subject: Node;
  readonly handle: Handle;
}

/** The effect of a call, or of a method value such as `conn.Release`. Undefined unless it is a library's. */
export const effectOf = remembered<CallEffect | undefined>(undefined, (program, node) => {
  const isCall = node.is('call_expression');
  const name = isCall ? calledName(node) : (node.get('field')?.text ?? '');
  if (!mayHaveEffect(name) || (isCall && functionCalled(program, node))) return undefined;
  const qualified = qualifiedName(program, isCall ? calleeOf(node) : node);
  const listed = qualified === undefined ? undefined : functionEffect(qualified);
  const subject = qualified
    ? listed && argumentsOf(node)[listed.handle]
    : isCall
      ? receiverOf(node)
      : node.get('operand');
  if (!subject) return undefined;
  const asked = handleOf(program, subject, listed ? 'Exec' : name);
  const handle = asked.driver ? asked : handleOf(program, subject, 'Exec');
  const effect = listed?.effect ?? (handle.driver && methodEffect(handle.driver, handle.role, name));
  return effect && { effect, subject, handle };
});

const INERT_PACKAGES =
  /^(?:fmt|errors|log|log\/slog|context|strconv|strings|github\.com\/pkg\/errors|go\.uber\.org\/zap|github\.com\/sirupsen\/logrus|github\.com\/rs\/zerolog(?:\/log)?)\.\w+$/;
const INERT_BUILTINS = /^(?:len|cap|make|new|min|max|panic|recover)$/;

/** Whether a call only builds a value or an error, or logs, and so is not work that a lock could guard. */
export function isInert(program: Program, call: Node): boolean {
  const callee = calleeOf(call);
  if (withoutConversions(program, call) !== call) return true;
  if (callee.is('identifier'))
    return (
      !referentOf(program, callee) && (INERT_BUILTINS.test(callee.text) || typeDenoted(program, callee) !== undefined)
    );
  const qualified = qualifiedName(program, callee);
  if (qualified) return INERT_PACKAGES.test(qualified) && !qualified.startsWith('fmt.Fprint');
  const receiver = receiverOf(call);
  if (!receiver) return false;
  const type = externalName(typeOf(program, receiver)) ?? '';
  return (
    type === 'error' || INERT_PACKAGES.test(type) || (receiver.is('call_expression') && isInert(program, receiver))
  );
}
