import type { Driver } from '../../src/drivers/driver.ts';
import { driverType } from '../../src/drivers/lookup.ts';
import type { Node } from '../../src/go/node.ts';
import { Obstacle } from '../../src/go/obstacle.ts';
import { enclosingFunction, isExported, receiverOf, unparen } from '../../src/go/syntax.ts';
import { entTypeOf } from '../../src/locks/clients.ts';
import { handleGivenIn, handlesInside, relayOf } from '../../src/locks/generated.ts';
import type { Value } from '../../src/locks/relays.ts';
import type { LockSite } from '../../src/locks/sites.ts';
import { type Handle, handleOf } from '../../src/resolve/handles.ts';
import type { Program } from '../../src/resolve/program.ts';
import { externalName, fieldsOf, memberOf, referentOf, typeOf, typeOfDeclared } from '../../src/resolve/types.ts';
import { onlyValueOf, writesTo } from '../../src/resolve/writes.ts';
import { refuse, type SourceEdit } from '../../src/rewrite/fix.ts';
import { meansSameAt } from '../../src/rewrite/names.ts';
import { ACCESSOR, entAccessor, getterOf, sqlcAccessor } from './accessors.ts';

/* The pool behind a call that does not name it: a call of sqlc's output, of a helper, or of a prepared statement. */

/** How code at a lock or unlock can name its pool. */
export interface Pool {
  readonly driver: Driver;
  readonly root: Node;
  readonly access: NonNullable<Handle['access']>;
  /** What a person must confirm about it. */
  readonly doubt?: Obstacle;
  /** What must be added for `access` to compile. */
  readonly edits?: readonly SourceEdit[];
}

type Found = Omit<Pool, 'driver'> | undefined;

export function isVisible(field: Node, from: Node): boolean {
  return isExported(field.text) || field.file.dir === from.file.dir;
}

function named(program: Program, expression: Node | undefined, at: Node): Found {
  if (!expression || !(expression.within(at) || meansSameAt(program, expression, at))) return undefined;
  const { root, access } = handleOf(program, expression, 'Exec');
  return access && { root, access };
}

function path(fields: readonly Node[]): string {
  return fields.map(({ text }) => `.${text}`).join('');
}

/** The struct that has a value as a field, and that field. */
function asField(program: Program, { node, fields }: Value): { owner: Value; field: Node | undefined } | undefined {
  const last = fields.at(-1);
  if (last) return { owner: { node, fields: fields.slice(0, -1) }, field: last };
  if (!node.is('selector_expression')) return undefined;
  return { owner: { node: unparen(node.child('operand')), fields: [] }, field: referentOf(program, node) };
}

/** Whether `sibling` is given a pool wherever, and only where, something is made from that pool. */
function isKeptBeside(program: Program, sibling: Node, pools: readonly Node[]): boolean {
  const writes = writesTo(program, sibling);
  const sets = (pool: Node, value: Node | undefined): boolean =>
    value !== undefined &&
    enclosingFunction(value) === enclosingFunction(pool) &&
    referentOf(program, value) === referentOf(program, pool) &&
    meansSameAt(program, value, pool);
  const direct = pools.filter((pool) => referentOf(program, pool) === sibling);
  return (
    pools.length > 0 &&
    pools.every((pool) => direct.includes(pool) || writes.some(({ value }) => sets(pool, value?.node))) &&
    (direct.length > 0
      ? writes.length <= 1
      : writes.every(({ value }) => pools.some((pool) => sets(pool, value?.node))))
  );
}

/** The pool in the same struct as `held`, which was made from `pools`. */
function beside(program: Program, held: Value, pools: readonly Node[], { call, query }: LockSite): Found {
  const { owner, field } = asField(program, held) ?? {};
  const siblings = fieldsOf(field?.closest((node) => node.is('struct_type'))).filter((sibling) => {
    const type = driverType(externalName(typeOfDeclared(program, sibling)) ?? '');
    return type?.role === 'pool' && type.driver === query.handle.driver && isVisible(sibling, call);
  });
  const proved = siblings.find((sibling) => isKeptBeside(program, sibling, pools));
  const sibling = proved ?? (siblings.length === 1 ? siblings[0] : undefined);
  if (!owner || !sibling || !owner.fields.every((each) => isVisible(each, call))) return undefined;
  const suffix = path([...owner.fields, sibling]);
  const doubt = new Obstacle(
    call,
    `the lock would go to ${owner.node.text}${suffix}, which cannot be seen to be the pool behind this call`,
    'Check that both lead to the same database.',
  );
  return { root: owner.node, access: { prefix: '', suffix, viaInterface: false }, doubt: proved ? undefined : doubt };
}

function withEntAccessor(program: Program, found: NonNullable<Found>): Found {
  const client = entTypeOf(program, found.root);
  const edits = client ? entAccessor(program, client) : [];
  return edits && { ...found, edits };
}

function behindGenerated(program: Program, site: LockSite, { node, fields }: Value, method: string): Found {
  const { call } = site;
  const queries = { node, fields: fields.slice(0, -1) };
  const variable = node.is('identifier') ? referentOf(program, node) : undefined;
  const made = (variable && onlyValueOf(program, variable)) ?? node;
  const { handles } = handlesInside(program, call, method);
  const found =
    (queries.fields.length === 0 ? named(program, handleGivenIn(program, made), call) : undefined) ??
    beside(
      program,
      queries,
      handles.map(({ root }) => root),
      site,
    );
  if (found && !found.doubt) return found;

  // The generated package is handed the interface value, so that must be the pool itself and no wrapper of it.
  const isBare = handles.every(({ access }) => access?.prefix === '' && access.suffix === '');
  const own = memberOf(
    program,
    queries.fields.length > 0 ? typeOfDeclared(program, queries.fields.at(-1) as Node) : typeOf(program, node),
    (fields.at(-1) as Node).text,
    call,
  )?.declared;
  if (!isBare || !own || !queries.fields.every((field) => isVisible(field, call))) return found;
  if (isVisible(own, call)) return { root: node, access: { prefix: '', suffix: path(fields), viaInterface: true } };
  const edits = sqlcAccessor(program, own);
  const suffix = `${path(queries.fields)}.${ACCESSOR}()`;
  return edits ? { root: node, access: { prefix: '', suffix, viaInterface: true }, edits } : found;
}

function find(program: Program, site: LockSite): Found {
  const { call, query } = site;
  const { root, access } = query.handle;
  if (query.route === 'direct') return access && withEntAccessor(program, { root, access });
  if (query.route === 'prepared')
    return (
      named(program, root, call) ??
      beside(program, { node: unparen(receiverOf(call) ?? call), fields: [] }, [root], site)
    );
  const relay = relayOf(program, query);
  if (!relay) return undefined;
  const { node, fields } = relay.receiver;
  if (fields.length === 0) return named(program, node, call);
  if (query.route === 'generated') return behindGenerated(program, site, relay.receiver, relay.name);
  const inner = handleOf(program, relay.ownReceiver, relay.name).access;
  const steps = fields.map((field) => (isVisible(field, call) ? field.text : getterOf(program, field)));
  if (!inner || steps.includes(undefined) || !(node.within(call) || meansSameAt(program, node, call))) return undefined;
  return { root: node, access: { ...inner, suffix: `.${steps.join('.')}${inner.suffix}` } };
}

/** `.DB` for `.Store.DB`, where `Store` is embedded and so promotes it. */
function withoutEmbedded(program: Program, root: Node, suffix: string): string {
  const steps = suffix.split('.').slice(1);
  const promoted = steps.findLastIndex((step, i) => {
    const via = memberOf(program, typeOf(program, root), step, root)?.via.map(({ text }) => text);
    return via?.join() === steps.slice(0, i).join();
  });
  return promoted > 0 ? `.${steps.slice(promoted).join('.')}` : suffix;
}

export function poolOf(program: Program, site: LockSite): Pool {
  const { driver } = site.query.handle;
  const found = find(program, site);
  if (!found || !driver)
    refuse(
      site.call,
      'the pool behind this call cannot be named here',
      'Keep the pool in a field or variable that this function can see, then run argus again.',
    );
  const { prefix, suffix, viaInterface } = found.access;
  const isAsItIs = driver.isInterface || driver.toSqlDB;
  return {
    ...found,
    driver,
    access: {
      prefix: isAsItIs ? '' : prefix,
      suffix: withoutEmbedded(program, found.root, suffix) + (driver.toSqlDB ?? ''),
      viaInterface,
    },
  };
}
