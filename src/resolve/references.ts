import type { Declaration, GoFile } from '../go/file.ts';
import type { Node } from '../go/node.ts';
import { isLocal } from '../go/scope.ts';
import { FUNCTION_TYPES, isExported, parametersOf } from '../go/syntax.ts';
import { cached, groupBy } from '../text/collections.ts';
import { type Program, remembered } from './program.ts';
import { declarationOf, memberOf, typeDenoted } from './types.ts';
import { filesWith } from './words.ts';

function isMember(declared: Node): boolean {
  return (
    declared.is('field_identifier') ||
    (declared.is('type_identifier') && declared.field !== 'name') ||
    declared.parent?.is('qualified_type') === true
  );
}

/** The folders whose code can name a declaration. */
function reachOf(program: Program, declared: Node): Iterable<string> {
  const dirs = new Set([declared.file.dir]);
  if (!isExported(declared.text) || (declared.file.packageName === 'main' && !isMember(declared))) return dirs;
  const neighbours = (side: 'imports' | 'importers', dir: string): string[] => [
    ...(program.scan.graph[side].get(dir) ?? []),
  ];
  if (!isMember(declared)) return [...dirs, ...neighbours('importers', declared.file.dir)];
  // A value travels further than its type's name does, and a method as far as an interface takes it.
  for (const dir of dirs) for (const importer of neighbours('importers', dir)) dirs.add(importer);
  const isMethod = declared.parent?.is('method_declaration');
  return isMethod ? new Set([...dirs].flatMap((dir) => [dir, ...neighbours('imports', dir)])) : dirs;
}

export function declarationsMentioning(files: readonly GoFile[], name: string): Declaration[] {
  return filesWith(files, name).flatMap((file) => file.mentioning(name));
}

type Uses = Map<Node | undefined, Node[]>;
const usesByFolder = remembered<Map<string, Uses>, readonly GoFile[]>(new Map(), () => new Map());

/** Every use of a name in a folder, by what it refers to. */
function usesIn(program: Program, dir: string, name: string, filter?: RegExp): Uses {
  const files = program.filesIn(dir);
  return cached(usesByFolder(program, files), `${name} ${filter}`, () =>
    groupBy(
      declarationsMentioning(files, name)
        .filter(({ text }) => filter?.test(text) ?? true)
        .flatMap((declaration) => declaration.identifiers(name)),
      (use) => declarationOf(program, use),
    ),
  );
}

/** Whether a method can be what a call of an interface's method runs. */
function mayImplement(program: Program, method: Node, element: Node): boolean {
  if (!element.is('method_elem') || parametersOf(element).length !== parametersOf(method).length) return false;
  const type = typeDenoted(program, method.get('receiver')?.children[0]?.get('type') as Node);
  const wanted = (element.parent as Node).children.flatMap((sibling) => sibling.all('name'));
  return wanted.every(({ text }) => memberOf(program, type, text, method));
}

/** The references in the declarations whose text passes a filter, which spares parsing the others. It may return more. */
export function referencesWhere(program: Program, declared: Node, filter?: RegExp): Node[] {
  const name = declared.text;
  if (name === '_') return [];
  if (isLocal(declared)) {
    return declared.declaration
      .identifiers(name)
      .filter((use) => use !== declared && declarationOf(program, use) === declared);
  }
  return [...new Set(reachOf(program, declared))].flatMap((dir) =>
    (usesIn(program, dir, name, filter).get(declared) ?? []).filter((use) => use !== declared),
  );
}

/** Text in which a function can be used: not as the name being declared, nor in a call that plainly has the wrong arguments. */
function mayUse(fn: Node, name: string): RegExp {
  const parameters = fn.list('parameters');
  const misfit =
    parameters.length === 0 ? '\\(\\s*[^\\s)/]' : parameters[0]?.is('parameter_declaration') ? '\\(\\)' : '(?!)';

  return new RegExp(`${name}(?<!^func (?:\\([^()]*\\) )?${name})(?!\\w|${misfit})`);
}

/** The identifiers that refer to a declaration, outside test files. Those that reach a method through an interface refer to the interface. */
export const namedReferencesTo = remembered<readonly Node[]>([], (program, declared) => {
  const fn = declared.parent as Node;
  return referencesWhere(program, declared, fn.is(...FUNCTION_TYPES) ? mayUse(fn, declared.text) : undefined);
});

const interfaceMethods = new WeakMap<Uses, Node[]>();

/** The names of the interface methods whose calls can run a method. */
export const interfaceMethodsOf = remembered<readonly Node[]>([], (program, method) => {
  const name = method.is('method_declaration') ? method.child('name') : undefined;
  if (!name) return [];
  const candidates = [...new Set(reachOf(program, name))].flatMap((dir) => {
    const uses = usesIn(program, dir, name.text, mayUse(method, name.text));
    return cached(interfaceMethods, uses, () =>
      [...uses.keys()].flatMap((target) => (target?.parent?.is('method_elem') ? target : [])),
    );
  });
  return [...new Set(candidates)].filter((candidate) => mayImplement(program, method, candidate.parent as Node));
});

/** The identifiers that refer to a declaration, and for a method also those that reach it through an interface. */
export function referencesTo(program: Program, declared: Node): readonly Node[] {
  const elements = declared.field === 'name' && declared.parent ? interfaceMethodsOf(program, declared.parent) : [];
  return elements.length === 0
    ? namedReferencesTo(program, declared)
    : [declared, ...elements].flatMap((name) => namedReferencesTo(program, name));
}
