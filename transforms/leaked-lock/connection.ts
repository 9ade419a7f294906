import { bareName, driverType } from '../../src/drivers/lookup.ts';
import type { Node } from '../../src/go/node.ts';
import { lookupLocal } from '../../src/go/scope.ts';
import { calledName } from '../../src/go/syntax.ts';
import type { Acquired } from '../../src/locks/leaks.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { handleOf } from '../../src/resolve/handles.ts';
import type { Program } from '../../src/resolve/program.ts';
import { externalName, typeOf } from '../../src/resolve/types.ts';
import { refuse, type SourceEdit } from '../../src/rewrite/fix.ts';
import { replace } from '../../src/rewrite/statements.ts';
import { support } from '../../src/rewrite/symbols.ts';

/** Has an acquired connection drop its locks, or be destroyed, wherever it goes back to its pool. */
export function guardReturns(program: Program, { variable, returns }: Acquired): SourceEdit[] {
  const type = externalName(typeOf(program, variable)) ?? '';
  const { embeds } = driverType(type) ?? {};
  const driver = driverType(embeds ?? type)?.driver;
  if (!driver?.support.release)
    refuse(
      variable,
      'the connection is behind a wrapper',
      'Unlock it with a context that cannot end, and destroy it if that fails.',
    );
  const conn = embeds ? `${variable.text}.${bareName(embeds)}` : variable.text;
  return returns.flatMap((call) => {
    if (!call.is('call_expression'))
      refuse(
        call,
        'the connection is given back through a method value',
        'Wrap it in a func literal, then run argus again.',
      );
    const argus = support(program, call, driver);
    return replace(call, `${argus.name}.${driver.support.release?.replacement}(${conn})`, {
      uses: [argus],
      keeps: [call],
    });
  });
}

/** Sends a call that goes to the pool to the acquired connection instead. */
export function redirect(program: Program, { call, query }: LockSite, variable: Node): SourceEdit[] {
  const { driver, root } = query.handle;
  const method = calledName(call);
  const isAvailable =
    driver === handleOf(program, variable, method).driver && (method.endsWith('Context') || driver?.support.closure);
  if (query.route !== 'direct' || !isAvailable || lookupLocal(variable.text, call) !== variable) {
    refuse(
      call,
      `it cannot be sent to ${variable.text} as it is written`,
      `Send it to ${variable.text}, with a context, then run argus again.`,
    );
  }
  return replace(root, variable.text);
}
