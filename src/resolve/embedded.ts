import { join } from 'node:path';
import type { Node } from '../go/node.ts';
import { argumentsOf, calledName, calleeOf, callTaking, receiverOf, selectionFrom } from '../go/syntax.ts';
import { embeddedSql, embedPatterns } from '../project/embeds.ts';
import { unique } from '../text/collections.ts';
import { originsOf } from './origins.ts';
import { qualifiedName } from './packages.ts';
import { type Program, remembered } from './program.ts';
import type { Piece } from './text.ts';
import { functionCalled } from './types.ts';

/** The files that may hold SQL among those that a variable embeds, each as a piece of text. */
export const embeddedBy = remembered<readonly Piece[]>([], (program, name) => {
  const spec = name.parent;
  const { file, declaration } = name;
  if (!spec?.is('var_spec') || spec.get('value') || spec.parent !== declaration.root) return [];
  const previous =
    spec.parent?.children[spec.index - 1] ?? file.declarations[file.declarations.indexOf(declaration) - 1];
  const { workspace } = program.scan;
  const paths = embedPatterns(file.text.slice(previous?.end, spec.start)).flatMap((pattern) =>
    embeddedSql(workspace, file.dir, pattern),
  );
  return unique(paths).map((path) => ({ text: workspace.read(path), node: name, embedded: { path, skip: 0 } }));
});

/** Whether a file system is only asked for the names of its files here. */
export function isListed(program: Program, files: Node): boolean {
  const call = callTaking(files);
  if (!call) return selectionFrom(files)?.name === 'ReadDir';
  return /^io\/fs\.(?:ReadDir|Glob|WalkDir|Stat)$/.test(qualifiedName(program, calleeOf(call)) ?? '');
}

/** The call `fs.Sub(files, dir)`, given `files`. */
export function subtreeOf(program: Program, files: Node): Node | undefined {
  const call = files.index === 0 ? callTaking(files) : undefined;
  return call && qualifiedName(program, calleeOf(call)) === 'io/fs.Sub' ? call : undefined;
}

/** The file system and the name in `files.ReadFile(name)` or `fs.ReadFile(files, name)`. */
export function fileRead(program: Program, call: Node): { files: Node; name: Node } | undefined {
  if (calledName(call) !== 'ReadFile' || functionCalled(program, call)) return undefined;
  const qualified = qualifiedName(program, calleeOf(call));
  if (qualified && qualified !== 'io/fs.ReadFile') return undefined;
  const [files, name] = [...(qualified ? [] : [receiverOf(call)]), ...argumentsOf(call)];
  return files && name && { files, name };
}

/** The embedded files that a file system can hand out under a name, or under any if the name is not known. */
export function filesNamed(program: Program, files: Node, name: string | undefined): Piece[] {
  const variables = originsOf(program, files, () => undefined).unseen;
  return variables
    .flatMap((variable) => embeddedBy(program, variable))
    .filter(({ node, embedded }) => name === undefined || embedded?.path === join(node.file.dir, name));
}
