import { dirname } from 'node:path';
import { driverType } from '../drivers/lookup.ts';
import type { GoFile } from '../go/file.ts';
import type { Node } from '../go/node.ts';
import {
  addressed,
  argumentsOf,
  CASE_TYPES,
  calleeOf,
  invocationOf,
  receiverOf,
  targetsOf,
  wholeName,
} from '../go/syntax.ts';
import type { Module } from '../project/modules.ts';
import { integerOf, withoutConversions } from './integers.ts';
import { type Origins, originsOf } from './origins.ts';
import { qualifiedName } from './packages.ts';
import { type Program, remembered } from './program.ts';
import { constantString, textsOf } from './strings.ts';
import { externalName, functionCalled, memberOf, referentOf, typeOf } from './types.ts';

function isLibraryValue(program: Program, node: Node): boolean {
  return driverType(externalName(typeOf(program, node)) ?? '') !== undefined;
}

/** The calls that open a pool, followed through the libraries' own wrappers and accessors. */
export function openingsOf(program: Program, pool: Node): Origins {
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

/** Whether a call opens a database that has no advisory locks: SQLite, by its driver's name or package. */
function opensSqlite(program: Program, opening: Node): boolean {
  const names = opening.find('call_expression').flatMap((call) => {
    const [first] = argumentsOf(call);
    return [qualifiedName(program, calleeOf(call)), first && constantString(program, first)];
  });
  return names.some((name) => /^sqlite3?$|\/sqlite\.\w+$/.test(name ?? ''));
}

interface Sizing {
  readonly at: Node;
  readonly isOne: boolean;
  /** Whether one is among the numbers that can be seen to reach it. */
  readonly mayBeOne: boolean;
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
        const isOne =
          unseen.length === 0 && sources.length > 0 && sources.every((source) => integerOf(program, source) === 1n);
        const mayBeOne = sources.some((source) => integerOf(program, source) === 1n);
        return [{ at: call ?? selector, pool, isOne, mayBeOne }];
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

/** The calls that open a pool which is then always limited to one connection. */
const openingsOfOne = remembered<readonly Node[], Module>([], (program, module) =>
  sizingFiles(program, module).flatMap((file) => {
    const sizings = sizingsIn(program, file);
    return sizings.flatMap(({ at, pool, isOne }) => {
      const isResized = sizings.some(
        (other) =>
          !other.isOne &&
          other.at.declaration === at.declaration &&
          referentOf(program, other.pool) === referentOf(program, pool),
      );
      const branch = at.closest((node) => node.is('if_statement', ...CASE_TYPES));
      return isOne && !isResized
        ? openingsOf(program, pool).sources.filter((opening) => !branch || opening.within(branch))
        : [];
    });
  }),
);

/** Whether a pool is sure to have one connection, wherever it comes from. */
export function isPoolOfOne(program: Program, pool: Node): boolean {
  const module = program.moduleOf(pool.file);
  if (!module) return false;
  const limited = openingsOfOne(program, module);
  const inAddress = sizingFiles(program, module).some((file) => file.mentioning('pool_max_conns').length > 0);
  if (limited.length === 0 && !inAddress) return false;

  const { sources, unseen } = openingsOf(program, pool);
  const openings = sources.filter((source) => !opensSqlite(program, source));
  const saysOne = (address: Node): boolean =>
    textsOf(program, address, false).every(({ value }) => /\bpool_max_conns=1(?![\d\ue000])/.test(value));
  const isLimited = (opening: Node): boolean => limited.includes(opening) || argumentsOf(opening).some(saysOne);
  if (unseen.length > 0 || openings.length === 0 || !openings.every(isLimited)) return false;
  // One function can open pools for callers that each give theirs another size. Its own size is only a default.
  const resizes = ({ at, pool: sized, isOne }: Sizing): boolean =>
    !isOne &&
    openingsOf(program, sized).sources.some((each) => openings.includes(each) && each.declaration !== at.declaration);
  return !sizingFiles(program, module).some((file) => sizingsIn(program, file).some(resizes));
}

/** A statement that can limit this pool to one connection. */
export function possibleLimitOfOne(program: Program, pool: Node): Node | undefined {
  const module = program.moduleOf(pool.file);
  const openings = openingsOf(program, pool).sources.filter((source) => !opensSqlite(program, source));
  return (module ? sizingFiles(program, module) : [])
    .flatMap((file) => sizingsIn(program, file))
    .find(
      (sizing) =>
        sizing.mayBeOne && openingsOf(program, sizing.pool).sources.some((source) => openings.includes(source)),
    )?.at;
}
