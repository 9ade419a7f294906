import { GoFile } from '../../go/file.ts';
import { leadingStart, nextLineStart } from '../../go/layout.ts';
import type { Node } from '../../go/node.ts';
import type { Program } from '../../resolve/program.ts';
import { render } from '../../rewrite/render.ts';
import { UserError } from '../../text/errors.ts';
import { addEntries, constantsIn, type Entry } from '../entries.ts';
import { type Registry, readRegistry } from '../registry.ts';

const CONFLICT = /^<{7}.*\r?\n([\s\S]*?)(?:^\|{7}.*\r?\n[\s\S]*?)?^={7}\r?\n([\s\S]*?)^>{7}.*\r?\n?/gm;

/** A node's lines, with the comments above and after it. */
function linesOf(node: Node): string {
  return node.file.text.slice(leadingStart(node), nextLineStart(node.file, node.end - 1)).trim();
}

/** A registry's text with git's conflict markers resolved: our side, and whatever only theirs has. */
export function mendRegistry(program: Program, path: string, shownPath: string): string {
  const { text } = program.file(path);
  const sideOf = (pick: string): Registry => {
    const file = new GoFile(path, text.replace(CONFLICT, pick));
    const registry = readRegistry(program, file);
    if (!registry?.list || file.declarations.some(({ root }) => !root))
      throw new UserError(`${shownPath}: one side of the conflict does not parse; resolve it by hand`);
    return registry;
  };
  const [ours, theirs] = [sideOf('$1'), sideOf('$2')];
  const disagree = (what: string): UserError =>
    new UserError(`${shownPath}: the two sides give ${what} different values; rename it on one branch and merge again`);

  const declared = new Map(constantsIn(ours.file).map(({ key, node }) => [key, node]));
  const constants = constantsIn(theirs.file).flatMap(({ key, node }): Entry[] => {
    if (declared.has(key) && declared.get(key)?.text !== node.text) throw disagree(key);
    return declared.has(key) ? [] : [{ kind: 'constant', key, line: linesOf(node) }];
  });
  const pins = [...theirs.pins].flatMap(([key, { node, value }]): Entry[] => {
    if ((ours.pins.get(key)?.value ?? value) !== value) throw disagree(key);
    return ours.pins.has(key) ? [] : [{ kind: 'pin', key, line: linesOf(node) }];
  });
  const mended = render(ours.file, addEntries(ours, [...constants, ...pins]));
  const comments = theirs.file.comments.map(({ start, end }) => theirs.file.text.slice(start, end));
  const others = theirs.file.declarations
    .filter(({ keyword, names }) => keyword !== 'const' && names[0] !== 'pins')
    .map((declaration) => declaration.text);
  if ([...comments, ...others].some((part) => !mended.includes(part))) {
    throw new UserError(`${shownPath}: the conflict is over more than keys; resolve it by hand`);
  }
  return mended;
}
