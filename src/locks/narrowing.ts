import { driverType } from '../drivers/lookup.ts';
import type { Node } from '../go/node.ts';
import { argumentsOf, selectionFrom, sidesOf } from '../go/syntax.ts';
import { type Handle, handleOf, mergeHandles } from '../resolve/handles.ts';
import type { Program } from '../resolve/program.ts';
import { externalName, referentOf, typeDenoted } from '../resolve/types.ts';
import type { LockSite } from './sites.ts';

/** The handle as one case of a switch leaves it: the type that the case names, or the value that it assigns. */
function handleInCase(program: Program, clause: Node, root: Node): Handle | undefined {
  const variable = referentOf(program, root);
  const assigned = clause.find('assignment_statement').flatMap((statement) => {
    const { targets = [], values = [] } = sidesOf(statement) ?? {};
    return values[targets.findIndex((target) => referentOf(program, target) === variable)] ?? [];
  });
  if (!variable || assigned.length > 0)
    return (
      variable &&
      mergeHandles(
        root,
        assigned.map((value) => handleOf(program, value, 'Exec')),
        true,
      )
    );
  const subject = clause.is('type_case') ? clause.parent?.get('value') : undefined;
  if (!subject || referentOf(program, subject) !== variable) return undefined;
  const handles = clause.all('type').map((type): Handle => {
    const { role, driver } = driverType(externalName(typeDenoted(program, type)) ?? '') ?? {};
    return { root, driver, role: role === undefined || role === 'session' ? 'unknown' : role };
  });
  return mergeHandles(root, handles, true);
}

/**
 * A site with the handle that it is really sent to. bun's `NewRaw(…).Conn(tx)` names another than its
 * receiver, and where a switch picks the handle and the lock function together, each case has its own.
 */
export function narrowed(program: Program, site: LockSite): LockSite {
  const { query, at, fn, call } = site;
  const redirection = query.method?.builds ? selectionFrom(call) : undefined;
  const [target] = redirection?.name === 'Conn' ? argumentsOf(redirection.node) : [];
  if (target) return { ...site, query: { ...query, route: 'indirect', handle: handleOf(program, target, 'Exec') } };
  if (
    !query.varies ||
    (query.handle.role !== 'mixed' && query.handle.role !== 'unknown' && query.handle.role !== 'conn')
  )
    return site;
  const written = [at, at + fn.name.length - 1].map((offset) => query.text.pieceAt(offset)?.piece.node);
  const clause = written
    .map((literal) => literal?.closest((node) => node.is('type_case', 'expression_case')))
    .find(Boolean);
  const handle =
    clause?.declaration === call.declaration ? handleInCase(program, clause, query.handle.root) : undefined;
  return handle && handle.role !== 'unknown' ? { ...site, query: { ...query, handle } } : site;
}
