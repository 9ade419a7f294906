import { queryMethod } from '../../src/drivers/lookup.ts';
import type { Node } from '../../src/go/node.ts';
import { isLocal } from '../../src/go/scope.ts';
import {
  callTaking,
  enclosingStatement,
  isExported,
  isWritten,
  selectionFrom,
  targetsOf,
} from '../../src/go/syntax.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { readsOf } from '../../src/resolve/forward.ts';
import type { Program } from '../../src/resolve/program.ts';
import { referencesTo } from '../../src/resolve/references.ts';
import { declarationOf, referentOf } from '../../src/resolve/types.ts';
import { writesTo } from '../../src/resolve/writes.ts';
import { checkAfter, testsError } from '../../src/rewrite/errors.ts';
import { type Retirement, refuse } from '../../src/rewrite/fix.ts';
import { isUsedUnseen } from '../../src/rewrite/orphans.ts';
import { drop, removeElement } from '../../src/rewrite/statements.ts';
import { unique } from '../../src/text/collections.ts';

/* A prepared lock statement is written out where it runs. Once no run is left, its preparation goes too. */

function stuck(at: Node): never {
  return refuse(
    at,
    'the prepared statement would be left unused, and cannot be taken out here',
    'Send the SQL straight to the pool, without preparing it; then run argus again.',
  );
}

/** The statement that prepares, and the `if` that handles its failure. */
function preparing(program: Program, prepare: Node): Node[] {
  const { error, statement, check } = checkAfter(prepare) ?? {};
  if (targetsOf(prepare)[1]?.text === '_' && enclosingStatement(prepare) === prepare.parent?.parent)
    return [enclosingStatement(prepare) as Node];
  if (!error || !statement || !check || check.get('alternative')) stuck(prepare);
  if (!testsError(program, check.child('condition'), error)) stuck(check);
  const declared = referentOf(program, error) as Node;
  const next = referencesTo(program, declared).find(({ start }) => start >= check.end);
  // Later code may rely on the nil that a successful Prepare leaves there.
  if (next && declared !== error && !isWritten(next)) stuck(next);
  return unique([statement, check]);
}

/** The statement that only closes a prepared statement. */
function closing(read: Node): Node | undefined {
  const { name, node } = selectionFrom(read) ?? {};
  const statement = node && enclosingStatement(node);
  const isAlone = node?.parent === statement || (node && targetsOf(node)[0]?.text === '_');
  return name === 'Close' && isAlone && statement?.parent?.parent?.is('if_statement') !== true ? statement : undefined;
}

/** The calls that run a site's prepared statement, and the edits that remove it once they are gone. */
export function retirement(program: Program, { query }: LockSite): Retirement {
  const prepare = callTaking(query.sql) as Node;
  const [target] = targetsOf(prepare);
  const holders = new Set([(target && referentOf(program, target)) ?? stuck(prepare)]);
  const edits = preparing(program, prepare).map(drop);
  const users: Node[] = [];
  for (const holder of holders) {
    if (writesTo(program, holder).length !== 1) stuck(holder);
    if (!isLocal(holder)) {
      const spec = holder.parent as Node;
      if (isExported(holder.text) || spec.all('name').length > 1 || isUsedUnseen(program, holder)) stuck(holder);
      edits.push(drop(spec.is('var_spec') && spec.parent?.children.length === 1 ? spec.parent : spec));
    }
    for (const read of readsOf(program, holder)) {
      const closer = closing(read);
      const [copy, ...others] = targetsOf(read);
      const element = read.parent?.is('keyed_element') ? read.parent : undefined;
      if (query.handle.driver && queryMethod(query.handle.driver, selectionFrom(read)?.name ?? '')) users.push(read);
      else if (closer) edits.push(drop(closer));
      else if (element) {
        holders.add(declarationOf(program, element.children[0] as Node) ?? stuck(read));
        edits.push(removeElement(element));
      } else if (copy && others.length === 0 && read.parent?.children.length === 1) {
        holders.add(referentOf(program, copy) ?? stuck(read));
        edits.push(drop(enclosingStatement(read) as Node));
      } else stuck(read);
    }
  }
  return { users, edits };
}
