import { databaseSql } from '../drivers/database-sql.ts';
import type { Driver, Effect, Role } from '../drivers/driver.ts';
import { leaseDriver } from '../drivers/leases.ts';
import {
  driverType,
  functionEffect,
  isHandleInterface,
  likelyQueryMethod,
  mayHaveEffect,
  methodEffect,
} from '../drivers/lookup.ts';
import { DRIVERS } from '../drivers/table.ts';
import type { Node } from '../go/node.ts';
import { isLocal } from '../go/scope.ts';
import {
  argumentsOf,
  asParameter,
  calledName,
  calleeOf,
  isExported,
  parametersOf,
  receiverOf,
  targetsOf,
  unparen,
} from '../go/syntax.ts';
import { isDefined, unique } from '../text/collections.ts';
import { callsOf, destinationsOf, readsOf } from './forward.ts';
import { valuesOfField } from './instances.ts';
import { originsOf } from './origins.ts';
import { qualifiedName } from './packages.ts';
import type { Program } from './program.ts';
import { stringCarrying } from './strings.ts';
import {
  type ExternalType,
  externalName,
  type GoType,
  memberOf,
  referentOf,
  typeOf,
  typeOfDeclared,
  underlying,
} from './types.ts';

/** What a query is sent to. */
export interface Handle {
  /** `mixed` means that it can be a pool, and can be something else. */
  readonly role: Exclude<Role, 'session'> | 'mixed' | 'unknown';
  readonly driver?: Driver;
  /** The expression that the call starts from. */
  readonly root: Node;
  /** How generated code gets the library's own value from `root`; undefined if it cannot. */
  readonly access?: { readonly prefix: string; readonly suffix: string; readonly viaInterface: boolean };
  /** Set if it is taken for a pool only because nothing says otherwise. */
  readonly assumed?: true;
  /** Set if that is because it can come from this expression, whose value cannot be traced. */
  readonly untraced?: Node;
}

export function unknownHandle(root: Node): Handle {
  return { role: 'unknown', root };
}

function isInterface(program: Program, type: GoType): boolean {
  const name = externalName(type) ?? '';
  return name === 'any' || isHandleInterface(name) || underlying(program, type)?.is('interface_type') === true;
}

/** One handle that stands for several possible ones. */
export function mergeHandles(root: Node, handles: readonly Handle[], complete: boolean): Handle {
  const roles = unique([...handles.map(({ role }) => role), ...(complete ? [] : (['unknown'] as const))]);
  const [driver, ...otherDrivers] = unique(handles.map((handle) => handle.driver));
  const merged = {
    root,
    driver: otherDrivers.length === 0 ? driver : undefined,
    assumed: handles.find(({ assumed }) => assumed)?.assumed,
    untraced: handles.find(({ untraced }) => untraced)?.untraced,
  };
  if (roles.length === 1) return { ...merged, role: roles[0] as Handle['role'] };
  if (roles.includes('pool') || roles.includes('mixed')) return { ...merged, role: 'mixed' };
  if (roles.length === 0 || roles.includes('unknown')) return { ...merged, role: 'unknown' };
  return { ...merged, role: roles.includes('conn') ? 'conn' : 'dedicated' };
}

/** For `db.WithContext(ctx)`, `db`. */
function modified(program: Program, node: Node): Node | undefined {
  const wrapping =
    node.is('call_expression') && mayHaveEffect(calledName(node))
      ? functionEffect(qualifiedName(program, calleeOf(node)) ?? '')
      : undefined;
  if (wrapping?.effect === 'unwrap') return argumentsOf(node)[wrapping.handle];
  const receiver = node.is('call_expression') ? receiverOf(node) : undefined;
  const owner = receiver && memberOf(program, typeOf(program, receiver), calledName(node), node)?.owner;
  return owner && driverType(owner.name)?.driver.modifiers?.includes(calledName(node)) ? unparen(receiver) : undefined;
}

const CALLBACK_ROLES: Partial<Record<Effect, Handle['role']>> = { lend: 'conn', transact: 'tx' };

/** gorm has one type for all three roles, so its values are judged by where they come from. */
function sessionRole(program: Program, start: Node, root: Node, driver: Driver): Handle {
  const { sources, unseen } = originsOf(program, start, (node) => {
    const inner = modified(program, node);
    return inner && [inner];
  });
  const as = (role: Handle['role'], assumed?: true): Handle => ({ role, root, driver, assumed });
  const made = sources.map((source) => {
    const callee = source.is('call_expression') ? calleeOf(source) : undefined;
    if (callee && (qualifiedName(program, callee) ?? '') in driver.constructors) {
      // gorm can be opened over a transaction or a connection of database/sql.
      const given = source
        .find('keyed_element')
        .map(({ children }) => handleOf(program, children[1] as Node, 'Exec', 1).role);
      return as(given.find((role) => role === 'tx' || role === 'conn') ?? 'pool');
    }
    // A value taken from a context is as likely to be a transaction as a pool.
    if (callee && calledName(source) === 'Value') return as('unknown');
    return callee && calledName(source) === 'Begin' ? as('tx') : { ...as('pool', true), untraced: source };
  });
  const handed = unseen.flatMap((declared) => {
    const fn = asParameter(declared)?.fn;
    if (fn?.is('method_declaration') && driver.hooks?.test(fn.get('name')?.text ?? '')) return [as('tx')];
    const { handedTo = [], asCallback = [] } = fn ? callsOf(program, fn) : {};
    const roles = [...handedTo, ...asCallback].flatMap(
      (call) => CALLBACK_ROLES[methodEffect(driver, 'any', calledName(call)) ?? 'query'] ?? [],
    );
    return roles.length > 0 ? roles.map((role) => as(role)) : [as('pool', true)];
  });
  return mergeHandles(root, [...made, ...handed], true);
}

function libraryHandle(program: Program, root: Node, owner: ExternalType, via: readonly Node[]): Handle {
  const { role, driver } = driverType(owner.name) ?? {};
  if (!role || !driver) return unknownHandle(root);
  const path = via.filter((field) => isExported(field.text) || field.file.dir === root.file.dir);
  const access = {
    prefix: owner.isPointer ? '' : '&',
    suffix: path.map(({ text }) => `.${text}`).join(''),
    viaInterface: false,
  };
  return role === 'session'
    ? { ...sessionRole(program, via.at(-1) ?? root, root, driver), access }
    : { role, driver, root, access };
}

/** `only` narrows the values of `start`. */
function interfaceHandle(
  program: Program,
  root: Node,
  start: Node,
  method: string,
  depth: number,
  only?: readonly Node[],
): Handle {
  const { sources, unseen } = originsOf(program, start, (node) => {
    if (only && node === start) return only;
    const type = typeOf(program, node);
    return (
      (type && !isInterface(program, type) && !underlying(program, type)?.is('slice_type', 'array_type', 'map_type')) ||
      undefined
    );
  });
  const handles = sources.map((source) =>
    isInterface(program, typeOf(program, source))
      ? unknownHandle(source)
      : handleOf(program, source, method, depth + 1),
  );
  const merged = mergeHandles(root, handles, unseen.length === 0);
  // A store's field may be a transaction in some copies of it, which never come here.
  const [owner, field] = start === root ? [start.get('operand'), referentOf(program, start)] : [root, start];
  const reaching =
    merged.role === 'mixed' && !only && owner && field ? valuesOfField(program, owner, field) : undefined;
  if (reaching) return interfaceHandle(program, root, root, method, depth, reaching);
  const isBare = handles.every(({ access }) => access?.prefix === '' && access.suffix === '' && !access.viaInterface);
  const assertable = isBare && start === root && merged.driver?.support.asPool !== undefined;
  return assertable ? { ...merged, access: { prefix: '', suffix: '', viaInterface: true } } : merged;
}

/** The calls to which a function passes one of its parameters on, as a string or part of one. */
function callsPassedOn(program: Program, parameter: Node): { call: Node; argument: Node }[] {
  return readsOf(program, parameter)
    .flatMap((read) => destinationsOf(program, read, (node) => stringCarrying(program, node)))
    .flatMap((argument) =>
      argument.parent?.is('argument_list') ? [{ call: argument.parent.parent as Node, argument }] : [],
    );
}

/** A type's own `Exec` is judged by where it sends the SQL. */
function wrapperHandle(program: Program, root: Node, fn: Node, via: readonly Node[], depth: number): Handle {
  const texts = parametersOf(fn).flatMap(({ name }) =>
    name && externalName(typeOfDeclared(program, name)) === 'string' ? [name] : [],
  );
  const inner = texts
    .flatMap((name) => callsPassedOn(program, name))
    .filter(({ call, argument }) => receiverOf(call) && likelyQueryMethod(calledName(call), argument.index))
    .map(({ call }) => ({ call, handle: handleOf(program, receiverOf(call) as Node, calledName(call), depth + 1) }));
  const merged = mergeHandles(
    root,
    inner.map(({ handle }) => handle),
    true,
  );

  // Only a method that does nothing but forward to a field can be bypassed.
  const [{ call, handle } = { call: undefined, handle: undefined }] = inner;
  const [only, ...others] = fn.list('body');
  const forwards =
    call && others.length === 0 && only?.is('return_statement') && only.children[0]?.children[0] === call;
  if (!forwards || via.length > 0 || !handle.access || calledName(call) !== fn.get('name')?.text) return merged;
  const [self, ...fields] = handle.root.text.split('.');
  const passesAll =
    argumentsOf(call)
      .map(({ text }) => text.replace('...', ''))
      .join() ===
    parametersOf(fn)
      .map(({ name }) => name?.text)
      .join();
  const isVisible = fields.every(
    (field) => /^\w+$/.test(field) && (isExported(field) || fn.file.dir === root.file.dir),
  );
  if (!passesAll || !isVisible || self !== fn.get('receiver')?.children[0]?.get('name')?.text) return merged;
  return {
    ...merged,
    access: { ...handle.access, suffix: fields.map((field) => `.${field}`).join('') + handle.access.suffix },
  };
}

/** A value of the generated package, whose driver is told by the function that made it. */
function lockTransaction(program: Program, root: Node): Handle {
  const madeBy = (node: Node): Driver | undefined =>
    node.is('call_expression') ? DRIVERS.find(({ support }) => support.newLockTx === calledName(node)) : undefined;
  const { sources } = originsOf(program, root, (node) => {
    const receiver = node.is('call_expression') ? receiverOf(node) : undefined;
    return madeBy(node) ? true : receiver && [receiver];
  });
  return { role: 'tx', root, driver: sources.map(madeBy).find(isDefined) };
}

/** A local variable whose value comes from code that is not at hand has the library type of whatever it is assigned to. */
function typeFromUse(program: Program, name: Node): GoType {
  const declared = name.is('identifier') ? referentOf(program, name) : undefined;
  const targets = (declared && isLocal(declared) ? readsOf(program, declared) : []).flatMap((read) => targetsOf(read));
  return targets
    .filter((target) => !target.parent?.parent?.is('short_var_declaration'))
    .map((target) => typeOf(program, target))
    .find(
      (type) =>
        driverType(externalName(type) ?? '')?.role !== undefined && externalName(type)?.endsWith('.Tx') === false,
    );
}

/** `db` in gorm's `db.ConnPool` or `db.Statement.ConnPool`, which is that session's handle of database/sql. */
function sessionAround(program: Program, node: Node): Node | undefined {
  if (node.get('field')?.text !== 'ConnPool') return undefined;
  const owner = node.child('operand');
  const session = owner.get('field')?.text === 'Statement' ? owner.child('operand') : owner;
  return driverType(externalName(typeOf(program, session)) ?? '')?.role === 'session' ? session : undefined;
}

/** Wrappers of wrappers are followed this deep, which also ends a cycle of them. Past it the handle is unknown. */
const MAX_WRAPPERS = 16;

/** What `receiver.method(…)` is sent to, judged from declarations and never from names. */
export function handleOf(program: Program, receiver: Node, method: string, depth = 0): Handle {
  let root = unparen(receiver);
  for (let inner = modified(program, root); inner; inner = modified(program, root)) root = inner;
  if (depth > MAX_WRAPPERS) return unknownHandle(root);
  const type = typeOf(program, root) ?? typeFromUse(program, root);
  if (type?.kind === 'named' && type.spec.file.isSupport) {
    const leased = leaseDriver(type.spec.child('name').text);
    return leased
      ? { role: 'dedicated', root, driver: DRIVERS.find(({ name }) => name === leased) }
      : lockTransaction(program, root);
  }
  const session = type ? undefined : sessionAround(program, root);
  if (session)
    return { ...handleOf(program, session, 'Exec', depth + 1), root, driver: databaseSql, access: undefined };
  const member = memberOf(program, type, method, root);
  if (member?.owner) return libraryHandle(program, root, member.owner, member.via);
  const declaration = member?.declared?.parent;
  if (member && declaration?.is('method_declaration'))
    return wrapperHandle(program, root, declaration, member.via, depth);
  if (member && declaration?.is('method_elem'))
    return interfaceHandle(program, root, member.via.at(-1) ?? root, method, depth);
  return isInterface(program, type) ? interfaceHandle(program, root, root, method, depth) : unknownHandle(root);
}

/** The handle of a call that runs SQL some other way: its receiver, or an argument that is one. */
export function handleNear(program: Program, call: Node): Handle {
  const candidates = argumentsOf(call).filter((argument) => !argument.is('func_literal'));
  for (let link = receiverOf(call); link; link = link.is('call_expression') ? receiverOf(link) : undefined)
    candidates.unshift(link);
  const handles = candidates.map((candidate) => handleOf(program, candidate, 'Exec'));
  const { access: _, ...found } =
    handles.find(({ role }) => role !== 'unknown') ?? unknownHandle(receiverOf(call) ?? call);
  return found;
}
