import type { Node } from '../go/node.ts';
import { isLocal } from '../go/scope.ts';
import { unparen } from '../go/syntax.ts';
import { lookup } from '../resolve/packages.ts';
import type { Program } from '../resolve/program.ts';
import { referentOf } from '../resolve/types.ts';
import { writesTo } from '../resolve/writes.ts';

/** Whether two expressions name one variable, or the same field or getter of one. */
export function isSameName(program: Program, first: Node, second: Node): boolean {
  const [a, b] = [unparen(first), unparen(second)];
  if (a.type !== b.type || a.children.length !== b.children.length) return false;
  if (a.is('identifier')) return a.text === b.text && referentOf(program, a) === referentOf(program, b);
  if (a.children.length === 0) return a.text === b.text;
  return a.operator === b.operator && a.children.every((child, i) => isSameName(program, child, b.children[i] as Node));
}

/** Whether an expression, written elsewhere, names the same thing at `at`. */
export function meansSameAt(program: Program, expression: Node, at: Node): boolean {
  return (
    expression.find('call_expression', 'index_expression').length === 0 &&
    expression.find('identifier').every((name) => {
      const declared = referentOf(program, name);
      if (!declared || declared !== lookup(program, name.text, at)) return false;
      return !isLocal(declared) || writesTo(program, declared).every((write) => write.at.start < name.start);
    })
  );
}
