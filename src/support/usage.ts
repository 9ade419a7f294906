import type { Driver } from '../drivers/driver.ts';
import { DRIVERS } from '../drivers/table.ts';
import type { GoFile } from '../go/file.ts';
import type { Node } from '../go/node.ts';
import { isLocal, lookupLocal } from '../go/scope.ts';
import {
  argumentsOf,
  calledName,
  callTaking,
  invocationOf,
  isExported,
  isWritten,
  parametersOf,
  selectionFrom,
  targetsOf,
} from '../go/syntax.ts';
import { walk } from '../project/discover.ts';
import { mayImport } from '../project/modules.ts';
import { childPath, isInside } from '../project/workspace.ts';
import { integerOf, withoutConversions } from '../resolve/integers.ts';
import { type Program, remembered } from '../resolve/program.ts';
import { referencesTo } from '../resolve/references.ts';
import { constantString } from '../resolve/strings.ts';
import { referentOf } from '../resolve/types.ts';
import { onlyValueOf } from '../resolve/writes.ts';
import { cached, unique } from '../text/collections.ts';
import { library } from './library.ts';
import type { Needs } from './select.ts';
import type { Home } from './support.ts';

/** One place where code names something of the generated package, and what it does with the result. */
export interface Use {
  readonly name: string;
  readonly at?: Node;
  readonly members: string[];
  escapes: boolean;
  /** Every lock that it takes is exclusive and has a constant key, so each has one holder. */
  isSteady: boolean;
  /** The calls that send it a statement. */
  readonly statements: Node[];
  /** Rows that are not scanned in sight. Their statement would run late, or never. */
  readonly unscanned: Node[];
}

function isConstant(program: Program, written: Node, depth = 0): boolean {
  const node = withoutConversions(program, written);
  if (integerOf(program, node) !== undefined || constantString(program, node) !== undefined) return true;
  if (depth > 8) return false;
  const inner = (part: Node): boolean => isConstant(program, part, depth + 1);
  if (node.is('call_expression')) return calledName(node) === 'LockKey' && argumentsOf(node).every(inner);
  const declared = referentOf(program, node);
  const value = declared && onlyValueOf(program, declared);
  return value !== undefined && inner(value);
}

function takesOneLock(program: Program, [sql, ...keys]: readonly Node[]): boolean {
  const text = sql && constantString(program, sql);
  return text?.toLowerCase().includes('_lock_shared') === false && keys.every((key) => isConstant(program, key));
}

const ROW_METHODS = /^(?:QueryRowx?(?:Context)?|Row)$/;

/** Follows a value of the package through chained calls and local variables. Returns the methods called on it. */
function follow(program: Program, use: Use, driver: Driver | undefined, value: Node, seen: Set<Node>): string[] {
  const onwards = (next: Node): string[] => follow(program, use, driver, next, seen);
  const reads = (declared: Node): string[] => {
    if (seen.has(declared)) return [];
    seen.add(declared);
    return referencesTo(program, declared).flatMap((reference) => (isWritten(reference) ? [] : onwards(reference)));
  };
  const selection = selectionFrom(value);
  const isPool = value.is('call_expression') && calledName(value) === driver?.support.closure?.lockPool;
  const call = isPool ? (callTaking(value) ?? selection?.node) : undefined;
  const body = call?.is('call_expression') && calledName(call) === 'BeginFunc' ? argumentsOf(call).at(-1) : undefined;
  if (body?.is('func_literal')) return parametersOf(body).flatMap(({ name }) => (name ? reads(name) : []));

  if (selection?.node.is('call_expression') && !isPool) {
    const { name, node } = selection;
    use.members.push(name);
    const query = driver?.queries[name];
    if (query) use.statements.push(node);
    if (query && !takesOneLock(program, argumentsOf(node).slice(query.sql))) use.isSteady = false;
    const isRow = ROW_METHODS.test(name);
    if (isRow || library().returnsPruned.has(name)) {
      const called = onwards(node);
      if (isRow && called.length === 0) use.unscanned.push(node);
    }
    return [name];
  }
  const [target, ...others] = targetsOf(value);
  const declared = target?.is('identifier') && others.length === 0 ? referentOf(program, target) : undefined;
  if (declared && isLocal(declared) && !declared.closest((node) => node.is('parameter_list'))) return reads(declared);
  use.escapes ||= target?.text !== '_' && !value.parent?.is('expression_statement', 'binary_expression');
  return [];
}

function useOf(program: Program, reference: Node, name: string): Use {
  const driver = DRIVERS.find(({ support }) => support.newLockTx === name || support.closure?.lockPool === name);
  const call = invocationOf(reference);
  const use: Use = {
    name,
    at: reference,
    members: [],
    escapes: !call,
    isSteady: driver !== undefined,
    statements: [],
    unscanned: [],
  };
  if (call && (driver || library().returnsPruned.has(name))) follow(program, use, driver, call, new Set());
  return use;
}

/** Where the names cannot be told from the code's own, each word that could be one counts. */
function usesByWord(text: string): Use[] {
  return unique(text.match(/\w+/g) ?? [])
    .filter((name) => isExported(name) && library().byName.has(name))
    .map((name) => ({ name, members: [], escapes: true, isSteady: false, statements: [], unscanned: [] }));
}

function readUses(program: Program, home: Home, file: GoFile): Use[] {
  if (file.isSupport) return [];
  if (file.dir === home.dir && file.packageName === 'argus') {
    const code = file.declarations.map(({ text }) => text.replace(/\/\/.*/g, ''));
    return usesByWord(code.join('\n'));
  }
  return file.imports
    .filter(({ path }) => path === home.importPath)
    .flatMap(({ alias = 'argus' }) =>
      alias === '.'
        ? usesByWord(file.text)
        : file.mentioning(alias).flatMap((declaration) => {
            if (!declaration.root) return usesByWord(declaration.text);
            return declaration.identifiers(alias).flatMap((node) => {
              const reference = node.parent as Node;
              const name = reference.get(reference.is('qualified_type') ? 'name' : 'field');
              const isOurs = name && name !== node && !lookupLocal(alias, node);
              return isOurs ? [useOf(program, reference, name.text)] : [];
            });
          }),
    );
}

const usesByHome = remembered<Map<string, Use[]>, GoFile>(new Map(), () => new Map());

export function usesIn(program: Program, home: Home, file: GoFile): readonly Use[] {
  return cached(usesByHome(program, file), home.dir, () => readUses(program, home, file));
}

/** The Go files in some folders, tests included, that are in the package or may import it. */
function usersIn(program: Program, home: Home, dirs: readonly string[]): GoFile[] {
  const { scan } = program;
  const importers = scan.graph.importers.get(home.dir);
  const allIn = (dir: string): string[] =>
    scan.workspace.list(dir).files.filter((name) => name.endsWith('.go') && !/^[._]/.test(name));
  return unique([home.dir, ...dirs]).flatMap((dir) =>
    (dir === home.dir || importers?.has(dir) ? allIn(dir) : scan.notableIn(dir))
      .map((name) => childPath(dir, name))
      .filter((path) => dir === home.dir || scan.workspace.bytes(path).includes(home.importPath))
      .map((path) => program.file(path)),
  );
}

/** The package's users in the folders that the scan saw import it. That is enough to find it lacking. */
export const knownUsers = remembered<readonly GoFile[], Home>([], (program, home) =>
  usersIn(program, home, [...(program.scan.graph.importers.get(home.dir) ?? [])].sort()),
);

/** What all of a module's code shows, whatever was scanned. */
export interface Survey {
  /** Nothing that one of these needs may be dropped from the package. */
  readonly users: readonly GoFile[];
  /** A *sql.DB may draw on a pgx pool, whose limit it cannot raise. Then even a few locks need admitting. */
  readonly hidesLimit: boolean;
}

export const surveyOf = remembered<Survey, Home>({ users: [], hidesLimit: true }, (program, home) => {
  const { scan } = program;
  const related = scan.modules.usersOf(home.module, scan.scanned);
  const dirs = related
    .filter((module) => mayImport(module, home.importPath))
    .flatMap(({ root }) => walk(scan.workspace, root, 'module').map(({ dir }) => dir));
  const drawsOnPool = (path: string): boolean => /OpenDBFromPool|GetPoolConnector/.test(scan.workspace.read(path));
  const sizing = scan.sizingPools.filter((path) => related.some(({ root }) => isInside(root, path)));
  const notable = dirs.flatMap((dir) => scan.notableIn(dir).map((name) => childPath(dir, name)));
  const hidesLimit = [...sizing, ...notable.filter((path) => !path.endsWith('_test.go'))].some(drawsOnPool);
  return { users: usersIn(program, home, dirs), hidesLimit };
});

function repeats({ at, statements }: Use): boolean {
  const loopOf = (node: Node | undefined): Node | undefined => node?.closest((outer) => outer.is('for_statement'));
  return statements.length > 1 || statements.some((call) => loopOf(call) !== loopOf(at));
}

export function needsOf(uses: readonly Use[]): Needs {
  const sorted = (names: string[]): string[] => unique(names).sort();
  const namesOf = (test: (use: Use) => boolean): string[] => sorted(uses.filter(test).map(({ name }) => name));
  return {
    names: namesOf(() => true),
    members: sorted(uses.flatMap(({ members }) => members)),
    escaping: namesOf(({ escapes }) => escapes),
    varying: namesOf(({ isSteady }) => !isSteady),
    repeats: uses.some(repeats),
  };
}
