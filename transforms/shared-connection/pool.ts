import type { Node } from '../../src/go/node.ts';
import { enclosingFunction } from '../../src/go/syntax.ts';
import type { Life } from '../../src/locks/connection.ts';
import type { Program } from '../../src/resolve/program.ts';
import { fieldsOf, memberOf, referentOf, typeOf } from '../../src/resolve/types.ts';
import { writesTo } from '../../src/resolve/writes.ts';
import { refuse, type SourceEdit } from '../../src/rewrite/fix.ts';
import { meansSameAt } from '../../src/rewrite/names.ts';
import { insertAt } from '../../src/rewrite/statements.ts';

const BY_HAND = 'Keep the pool beside the connection, in the same struct, then run argus again.';

/** The pool that a struct's connection came from, as a field of that struct. The field is added if there is none. */
export function poolBeside(program: Program, conn: Node, { sources }: Life): { pool: string; edits: SourceEdit[] } {
  const owner = conn.get('operand');
  const field = referentOf(program, conn);
  const struct = field?.closest((node) => node.is('struct_type'));
  const [source, ...otherSources] = sources;
  const [write, ...otherWrites] = field ? writesTo(program, field) : [];
  const braces = write?.at.closest((node) => node.is('literal_value'));
  if (!owner || !struct || !source || !braces || otherSources.length + otherWrites.length > 0)
    refuse(conn, 'the pool that this connection comes from cannot be named here', BY_HAND);
  const { root } = source.handle;
  const declared = referentOf(program, root);
  if (enclosingFunction(braces) !== enclosingFunction(root) || !declared || !meansSameAt(program, root, braces))
    refuse(braces, 'the pool cannot be named where the connection is stored', BY_HAND);

  const kept = fieldsOf(struct).find((sibling) => {
    const [only, ...others] = writesTo(program, sibling);
    return (
      only?.value && others.length === 0 && only.at.within(braces) && referentOf(program, only.value.node) === declared
    );
  });
  if (kept) return { pool: `${owner.text}.${kept.text}`, edits: [] };

  const type = root.is('identifier') && declared.file === struct.file ? declared.parent?.get('type') : undefined;
  const last = fieldsOf(struct)
    .at(-1)
    ?.closest((node) => node.is('field_declaration'));
  const element = braces.children.at(-1);
  if (
    !type ||
    !last ||
    !element ||
    struct.file.dir !== conn.file.dir ||
    memberOf(program, typeOf(program, owner), root.text, conn)
  )
    refuse(conn, 'the struct has no field for the pool that this connection comes from', BY_HAND);
  const isOneLine = (node: Node): boolean => !node.text.includes('\n');
  const value = element.is('keyed_element') ? `${root.text}: ${root.text}` : root.text;
  return {
    pool: `${owner.text}.${root.text}`,
    edits: [
      isOneLine(struct)
        ? insertAt(struct, last.end, `; ${root.text} ${type.text}`)
        : insertAt(struct, struct.end - 1, `\t${root.text} ${type.text}\n`),
      insertAt(braces, element.end, `,${isOneLine(braces) ? ' ' : '\n'}${value}`),
    ],
  };
}
