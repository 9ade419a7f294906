import type { GoFile, Import } from '../go/file.ts';
import type { Node } from '../go/node.ts';
import { lookupLocal } from '../go/scope.ts';
import { receiverTypeName } from '../go/syntax.ts';
import { cached, groupBy } from '../text/collections.ts';
import { type Program, remembered } from './program.ts';
import { filesWith } from './words.ts';

/** The files of the package that `file` belongs to. */
export function packageOf(program: Program, { dir, packageName }: GoFile): readonly GoFile[] {
  return packagesIn(program, program.filesIn(dir)).get(packageName) ?? [];
}

const packagesIn = remembered<Map<string | undefined, readonly GoFile[]>, readonly GoFile[]>(new Map(), (_, files) => {
  const packages: Map<string | undefined, readonly GoFile[]> = groupBy(files, ({ packageName }) => packageName);
  // What is remembered about a list of files, such as its index of words, then serves the folder and its package alike.
  return packages.size === 1 ? new Map([[files[0]?.packageName, files]]) : packages;
});

/** The files of an imported package; none if its source is not at hand. */
export const importedPackage = remembered<readonly GoFile[], Import>([], (program, { path, spec }) => {
  const module = program.moduleOf(spec.file);
  const dir = module && program.scan.modules.dirOf(path, module);
  if (dir === undefined) return [];
  return program.filesIn(dir).filter((file) => file.packageName !== 'main' && file.constraint !== 'ignore');
});

function conventionalName(path: string): string {
  const base = path.replace(/[/.]v\d+$/, '').replace(/^.*\//, '');
  return base.replace(/^go-/, '').replace(/\W.*/, '');
}

/** The name under which a file sees an import. */
export function importName(program: Program, imported: Import): string {
  return imported.alias ?? importedPackage(program, imported)[0]?.packageName ?? conventionalName(imported.path);
}

export function importNamed(program: Program, file: GoFile, name: string): Import | undefined {
  const likely = file.imports.find((imported) => (imported.alias ?? conventionalName(imported.path)) === name);
  if (likely && importName(program, likely) === name) return likely;
  return file.imports.find((imported) => importName(program, imported) === name);
}

/** The import that an identifier refers to. */
export function importOf(program: Program, name: Node): Import | undefined {
  if (!name.is('identifier', 'package_identifier') || lookupLocal(name.text, name)) return undefined;
  return importNamed(program, name.file, name.text);
}

/** `import/path.Name` for `pkg.Name`. */
export function qualifiedName(program: Program, node: Node): string | undefined {
  const [qualifier, name] = node.is('selector_expression', 'qualified_type') ? node.children : [];
  const imported = qualifier && importOf(program, qualifier);
  return imported && `${imported.path}.${name?.text}`;
}

function declaredIn(file: GoFile, name: string, receiver: string | undefined): Node[] {
  return file.declaring(name).flatMap((declaration) => {
    if (receiver !== undefined && (declaration.keyword !== 'func' || !declaration.text.includes(receiver))) return [];
    const { root } = declaration;
    if (!root || receiverTypeName(root) !== receiver || root.is('import_declaration', 'package_clause')) return [];
    if (declaration.keyword === 'func') return root.all('name');
    return declaration.identifiers(name).filter((node) => node.field === 'name' && node.parent?.parent === root);
  });
}

const declared = new WeakMap<readonly GoFile[], Map<string, Node[]>>();

/**
 * The identifier that declares a package-level name, or a method of the type `receiver`. Where
 * files for different builds declare it, only one built together with `from` counts.
 */
export function lookupIn(files: readonly GoFile[], name: string, from: GoFile, receiver?: string): Node | undefined {
  const named = filesWith(files, name);
  const ofType = receiver === undefined ? named : filesWith(files, receiver);
  const candidates = ofType.length < named.length ? ofType : named;
  const [own] = candidates.includes(from) ? declaredIn(from, name, receiver) : [];
  if (own) return own;
  const found = cached(
    cached(declared, files, () => new Map()),
    `${receiver} ${name}`,
    () => candidates.flatMap((file) => declaredIn(file, name, receiver)),
  );
  const fitting = found.length > 1 ? found.filter(({ file }) => file.constraint === from.constraint) : found;
  return fitting.length === 1 ? fitting[0] : undefined;
}

/** The identifier that declares `name` as seen from a node: in its function, package or dot imports. */
export function lookup(program: Program, name: string, at: Node): Node | undefined {
  if (name === '_') return undefined;
  const { file } = at;
  const dotted = file.imports.filter(({ alias }) => alias === '.');
  return (
    lookupLocal(name, at) ??
    declaredIn(file, name, undefined)[0] ??
    lookupIn(packageOf(program, file), name, file) ??
    dotted.map((imported) => lookupIn(importedPackage(program, imported), name, file)).find(Boolean)
  );
}
