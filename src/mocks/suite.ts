import { dirname } from 'node:path';
import type { Declaration, GoFile } from '../go/file.ts';
import type { LockSite } from '../locks/sites.ts';
import { ImportGraph } from '../project/import-graph.ts';
import type { Module } from '../project/modules.ts';
import { testsMentioning } from '../project/tests.ts';
import { childPath } from '../project/workspace.ts';
import { Program, remembered } from '../resolve/program.ts';
import { referencesTo } from '../resolve/references.ts';
import { cached, unique } from '../text/collections.ts';

function isMockLibrary(importPath: string): boolean {
  return /^(?:(?:github\.com|gopkg\.in)\/DATA-DOG\/go-sqlmock|github\.com\/pashagolub\/pgxmock)\b/i.test(importPath);
}

export function isTest({ path }: GoFile): boolean {
  return path.endsWith('_test.go');
}

function testsIn(program: Program, dir: string): GoFile[] {
  const names = program.scan.workspace.list(dir).files.filter((name) => /^[^._].*_test\.go$/.test(name));
  return names.map((name) => program.file(childPath(dir, name)));
}

/** A program in which the tests of some folders are part of their packages. */
class TestedProgram extends Program {
  private readonly withTests = new Map<string, readonly GoFile[]>();

  constructor(
    private readonly base: Program,
    graph: ImportGraph,
    private readonly tested: ReadonlySet<string>,
  ) {
    super({ ...base.scan, graph });
  }

  override file(path: string): GoFile {
    return this.base.file(path);
  }

  override filesIn(dir: string): readonly GoFile[] {
    const own = this.base.filesIn(dir);
    return this.tested.has(dir) ? cached(this.withTests, dir, () => [...own, ...testsIn(this.base, dir)]) : own;
  }
}

/** The folders of a module whose tests, or helpers for them, set up a mock and speak of a lock. */
const foldersMockingLocks = remembered<readonly string[], Module>([], (program, { root, requires }) => {
  if (![...requires.keys()].some(isMockLibrary)) return [];
  const tests = testsMentioning(program.scan.workspace, root, 'advisory_', 'ADVISORY_').map((path) =>
    program.file(path),
  );
  const helpers = program.scan.withLocks
    .map((path) => program.file(path))
    .filter((file) => file.text.includes('mock') && file.imports.some(({ path }) => isMockLibrary(path)));
  const helped = helpers.length > 0 ? testsMentioning(program.scan.workspace, root, 'mock').map(dirname) : [];
  return unique([
    ...[...tests.filter(({ text }) => text.includes('.Expect')), ...helpers].map(({ dir }) => dir),
    ...helped,
  ]);
});

/** The tests that can stand in for the database of one package's locks, resolved together with the code. */
export class Suite {
  /** The tests, and the ordinary files that set up mocks for them. */
  readonly files: readonly GoFile[];
  readonly program: Program;
  /** The packages that those tests are built from. Calls through any other lead to none of them. */
  private readonly built: Set<string>;
  private readonly users = new Map<Declaration, ReadonlySet<Declaration>>();

  constructor(base: Program, dirs: readonly string[]) {
    const graph = new ImportGraph(base.scan.modules, base.scan.graph);
    const tests = dirs.flatMap((dir) => testsIn(base, dir));
    for (const { dir, imports } of tests)
      graph.note(
        dir,
        imports.map(({ path }) => path),
      );
    const helpers = dirs.flatMap((dir) => base.filesIn(dir)).filter((file) => file.text.includes('.Expect'));
    this.files = [...tests, ...helpers];
    this.program = new TestedProgram(base, graph, new Set(dirs));
    this.built = new Set(dirs);
    for (const dir of this.built) for (const imported of graph.imports.get(dir) ?? []) this.built.add(imported);
  }

  /** The declarations that name this one directly. */
  private referrers({ root }: Declaration): Declaration[] {
    const names = !root ? [] : root.get('name') ? root.all('name') : root.children.flatMap((spec) => spec.all('name'));
    return names
      .flatMap((name) => referencesTo(this.program, name))
      .filter(({ file }) => this.built.has(file.dir))
      .map(({ declaration }) => declaration);
  }

  /** A declaration, and all those that can run it: they name it, or name one that does. */
  usersOf(declaration: Declaration): ReadonlySet<Declaration> {
    return cached(this.users, declaration, () => {
      const found = new Set([declaration]);
      for (const each of found) for (const referrer of this.referrers(each)) found.add(referrer);
      return found;
    });
  }

  /** The tests that can run a declaration. A test is a declaration in a test file that nothing names. */
  testsOf(declaration: Declaration): Declaration[] {
    return [...this.usersOf(declaration)].filter(
      (user) => isTest(user.file) && this.referrers(user).every((referrer) => referrer === user),
    );
  }
}

const suites = remembered<Map<string, Suite | undefined>, Program>(new Map(), () => new Map());

/** Undefined if no test shows a sign of mocking or faking the site's database, which is known without parsing. */
export function suiteFor(program: Program, { call, query }: LockSite): Suite | undefined {
  const { dir } = call.file;
  const canBeFaked = query.handle.access?.viaInterface === true;
  const known = suites(program, program);
  return cached(known, `${dir} ${canBeFaked}`, () => {
    const module = program.scan.modules.containing(dir);
    const hasOwn = testsIn(program, dir).some(
      ({ text }) => canBeFaked || /advisory_|\.Expect(?:Exec|Query|Prepare)\b/i.test(text),
    );
    const dirs = unique([...(module ? foldersMockingLocks(program, module) : []), ...(hasOwn ? [dir] : [])]).sort();
    // Folders with the same tests share a suite.
    return dirs.length > 0 ? cached(known, `${dirs.join('\0')}\0`, () => new Suite(program, dirs)) : undefined;
  });
}
