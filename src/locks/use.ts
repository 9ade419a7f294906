import type { QueryMethod, Yield } from '../drivers/driver.ts';
import type { Node } from '../go/node.ts';
import { isLocal } from '../go/scope.ts';
import { addressed, argumentsOf, calledName, callTaking, selectionFrom, targetsOf, unparen } from '../go/syntax.ts';
import { readsOf } from '../resolve/forward.ts';
import type { Program } from '../resolve/program.ts';
import { externalName, referentOf, typeOf } from '../resolve/types.ts';

/** What the code does with a query's result. */
export interface Use {
  /** The call together with the `.Scan(…)` or `.Error` that finishes it. */
  readonly expression: Node;
  readonly yields: Yield;
  /** The pointer that the first column is scanned into. */
  readonly into?: Node;
  /** The rows are handed back for later code to read. */
  readonly returnsRows: boolean;
}

const GORM_FINISHERS = /^(?:Scan|Find|First|Take|Pluck)$/;

/** go-pg is given its pointer as `pg.Scan(&x)`. */
function pointerIn(destination: Node | undefined): Node | undefined {
  const isWrapped = destination?.is('call_expression') && calledName(destination) === 'Scan';
  return isWrapped ? argumentsOf(destination as Node)[0] : destination;
}

export function useOf(call: Node, method: QueryMethod | undefined, isGorm: boolean): Use {
  let use: Use = {
    expression: call,
    yields: method?.yields ?? 'other',
    into: method?.into === undefined ? undefined : pointerIn(argumentsOf(call)[method.into]),
    returnsRows: method ? method.returnsRows === true : true,
  };
  let chained = isGorm;
  for (let next = selectionFrom(call); next; next = selectionFrom(next.node)) {
    const { name, node: expression } = next;
    const args = argumentsOf(expression);
    const into = args.find(addressed) ?? args.at(-1);
    if (chained && GORM_FINISHERS.test(name)) use = { ...use, expression, into, returnsRows: false };
    else if (chained && name === 'Row') [use, chained] = [{ ...use, expression }, false];
    else if (name === (chained ? 'Error' : 'Err')) return { ...use, expression, yields: 'error', returnsRows: false };
    else if (name === 'Scan') return { expression, yields: 'error', into, returnsRows: false };
    else if (name === 'Get' && method?.builds)
      return { expression, yields: 'result-and-error', into, returnsRows: false };
    else if (name === 'Exec') return { expression, yields: 'result-and-error', returnsRows: false };
    else return { ...use, expression, yields: 'other' };
  }
  return use;
}

/** For `row := db.QueryRow(…)`, whose one use is a Scan: that use. Any other use is finished already. */
export function finishedUse(program: Program, use: Use): Use {
  const [row, ...others] = use.returnsRows ? targetsOf(use.expression) : [];
  const [read, ...more] = row && others.length === 0 && referentOf(program, row) === row ? readsOf(program, row) : [];
  return read && more.length === 0 && selectionFrom(read)?.name === 'Scan' ? useOf(read, undefined, false) : use;
}

/** Whether nothing looks at what is scanned into a pointer. */
export function isNeverRead(program: Program, pointer: Node): boolean {
  const into = unparen(pointer);
  if (into.is('nil') || (into.is('call_expression') && calledName(into) === 'new')) return true;
  const variable = addressed(into);
  const declared = variable?.is('identifier') ? referentOf(program, variable) : undefined;
  if (!declared || !isLocal(declared) || declared.parent?.parent?.field === 'result') return false;
  return readsOf(program, declared).every((read) => {
    const scan = addressed(read.parent as Node) && callTaking(read.parent as Node);
    return scan ? /^(?:Scan|Get)/.test(calledName(scan)) : targetsOf(read)[0]?.text === '_';
  });
}

export function pointsToBool(program: Program, pointer: Node): boolean {
  return externalName(typeOf(program, pointer)) === 'bool';
}
