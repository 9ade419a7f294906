import { dirname } from 'node:path';
import { driverType } from '../drivers/lookup.ts';
import type { GoFile } from '../go/file.ts';
import type { Node } from '../go/node.ts';
import { addressed, argumentsOf, CASE_TYPES, invocationOf, receiverOf, targetsOf, wholeName } from '../go/syntax.ts';
import type { Module } from '../project/modules.ts';
import { integerOf, withoutConversions } from './integers.ts';
import { type Origins, originsOf } from './origins.ts';
import { type Program, remembered } from './program.ts';
import { constantString } from './strings.ts';
import { externalName, functionCalled, memberOf, referentOf, typeOf } from './types.ts';

/** A statement that limits a pool to one connection. */
export interface Limit {
  readonly at: Node;
  /** Whether the pool in question always runs under it. */
  readonly certain: boolean;
}

function isLibraryValue(program: Program, node: Node): boolean {
  return driverType(externalName(typeOf(program, node)) ?? '') !== undefined;
}

/** The calls that open a pool, followed through the libraries' own wrappers and accessors. */
function openingsOf(program: Program, pool: Node): Origins {
  return originsOf(program, pool, (node) => {
    if (node.is('selector_expression') && !referentOf(program, node) && isLibraryValue(program, node))
      return node.all('operand');
    if (!node.is('call_expression') || functionCalled(program, node)) return undefined;
    const receiver = receiverOf(node);
    const nested = argumentsOf(node).flatMap((argument) => [
      argument,
      ...argument.find('keyed_element').map(({ children }) => children[1] as Node),
    ]);
    const wrapped = [...(receiver ? [receiver] : []), ...nested].filter(
      (inner) => !addressed(inner) && isLibraryValue(program, inner),
    );
    return wrapped.length > 0 ? wrapped : undefined;
  });
}

/** Whether a call opens a database that has no advisory locks, or runs only where one is chosen. */
function concernsSqlite(node: Node): boolean {
  const guards = (ancestor: Node): Node[] =>
    ancestor.is(...CASE_TYPES)
      ? ancestor.all('value')
      : ancestor.field === 'consequence'
        ? (ancestor.parent?.all('condition') ?? [])
        : [];
  const named = (part: Node): boolean => /sqlite/i.test(part.text) && !part.text.includes('!=');
  return (
    (node.is('call_expression') && named(node)) ||
    node.closest((ancestor) => guards(ancestor).some(named)) !== undefined
  );
}

interface Sizing {
  readonly at: Node;
  /** Whether the size can be one, and whether it can also be something else. */
  readonly isOne: boolean;
  readonly varies: boolean;
  readonly pool: Node;
}

function sizingsIn(program: Program, file: GoFile): Sizing[] {
  return ['SetMaxOpenConns', 'MaxConns'].flatMap((name) =>
    file
      .mentioning(name)
      .filter(({ text }) => /\.(?:SetMaxOpenConns\s*\(|MaxConns\s*[,=])/.test(text))
      .flatMap((declaration) => declaration.identifiers(name))
      .flatMap((use): Sizing[] => {
        const selector = wholeName(use);
        const pool = selector.get('operand');
        const call = invocationOf(selector);
        const size = call
          ? argumentsOf(call)[0]
          : selector.parent?.parent?.list('right').find((value) => targetsOf(value).includes(selector));
        if (!pool || !size) return [];
        const isOurs = isLibraryValue(program, pool) || memberOf(program, typeOf(program, pool), name, use)?.owner;
        if (!isOurs) return [];
        const { sources, unseen } = originsOf(program, size, (node) => {
          const bare = withoutConversions(program, node);
          // What comes out of an `any` is a setting read at run time.
          return (
            node.is('type_assertion_expression') ||
            integerOf(program, node) !== undefined ||
            (bare === node ? undefined : [bare])
          );
        });
        const ones = sources.filter((source) => integerOf(program, source) === 1n && !concernsSqlite(source));
        return [
          { at: call ?? selector, pool, isOne: ones.length > 0, varies: ones.length < sources.length + unseen.length },
        ];
      }),
  );
}

/** The files that may size a pool which a module's code uses. */
const sizingFiles = remembered<readonly GoFile[], Module>([], (program, module) => {
  const { modules, scanned, sizingPools } = program.scan;
  const related = new Set([...modules.usersOf(module, scanned), ...modules.visibleFrom(module)]);
  return sizingPools
    .filter((path) => related.has(modules.containing(dirname(path)) as Module))
    .map((path) => program.file(path));
});

const limitsIn = remembered<readonly (Limit & { openings: readonly Node[] })[], Module>([], (program, module) =>
  sizingFiles(program, module).flatMap((file) => {
    const sizings = sizingsIn(program, file);
    return sizings
      .filter(({ isOne, at }) => isOne && !concernsSqlite(at))
      .flatMap(({ at, pool, varies }) => {
        const { sources } = openingsOf(program, pool);
        const openings = sources.filter((source) => !concernsSqlite(source));
        const branch = at.closest((node) => node.is('if_statement', ...CASE_TYPES));
        const isResized = sizings.some(
          (other) => !other.isOne && other.at.declaration === at.declaration && other.pool.text === pool.text,
        );
        const certain = !varies && !isResized && openings.every((opening) => !branch || opening.within(branch));
        return sources.length > 0 && openings.length === 0 ? [] : [{ at, certain, openings }];
      });
  }),
);

/** The limit of one connection that a pool is under, or may be under. */
export function limitOfOne(program: Program, pool: Node): Limit | undefined {
  const module = program.moduleOf(pool.file);
  if (!module) return undefined;
  const limits = limitsIn(program, module);
  const inAddress = sizingFiles(program, module).some((file) => file.mentioning('pool_max_conns').length > 0);
  if (limits.length === 0 && !inAddress) return undefined;

  const { sources, unseen } = openingsOf(program, pool);
  const found = sources
    .filter((source) => !concernsSqlite(source))
    .map((source): Limit | undefined => {
      const addresses = source.is('call_expression') ? argumentsOf(source) : [];
      const isSingle = addresses.some((address) =>
        /\bpool_max_conns=1\b/.test(constantString(program, address) ?? address.text),
      );
      return isSingle ? { at: source, certain: true } : limits.find(({ openings }) => openings.includes(source));
    });
  const limit = found.find(Boolean);
  return limit && { at: limit.at, certain: unseen.length === 0 && found.every((each) => each?.certain) };
}
