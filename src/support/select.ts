import { isExported } from '../go/syntax.ts';
import { recent } from '../sql/cache.ts';
import { isPruned, library, type Piece } from './library.ts';
import { adapt } from './variants.ts';

/** What some code asks of the generated package. runtime/doc.go tells how that chooses its declarations. */
export interface Needs {
  /** The names that it uses. */
  readonly names: readonly string[];
  /** The methods that it calls on what those return. */
  readonly members: readonly string[];
  /** The names whose results go out of sight, so that any method may be called. */
  readonly escaping: readonly string[];
  /** The names that may be used to take any number of different locks. */
  readonly varying: readonly string[];
  /** One lock transaction may be sent a further statement while it holds a lock. */
  readonly repeats: boolean;
}

export interface Selected {
  readonly piece: Piece;
  readonly code: string;
  /** The names of the packages that it uses. */
  readonly packages: readonly string[];
}

const WITH = /\s*\/\/argus:with (.+?)(?: else (.*)=(.*))?$/;

/** A piece without its directives, and without the lines whose condition does not hold. */
function render({ text }: Piece, holds: (condition: string) => boolean): string {
  let closing: string | undefined;
  const lines = text.replace(/^(?:\/\/\n)?\/\/argus:\w+\n/gm, '').split('\n');
  return lines
    .flatMap((line) => {
      if (closing !== undefined) {
        if (line === closing) closing = undefined;
        return [];
      }
      const [directive, conditions = '', from, to = ''] = WITH.exec(line) ?? [];
      if (directive === undefined) return line;
      const code = line.slice(0, -directive.length);
      if (conditions.split(' ').some(holds)) return code;
      if (from !== undefined) return code.replace(from, to);
      if (code.endsWith('{')) closing = `${/^\t*/.exec(code)?.[0]}}`;
      return [];
    })
    .join('\n');
}

interface Mentions {
  readonly names: string[];
  readonly members: string[];
  readonly operands: string[];
}

const mentionsIn = recent((code): Mentions => {
  const found: Mentions = { names: [], members: [], operands: [] };
  let last = '';
  for (const [token, dot, word] of code.matchAll(/\/\/.*|"(?:\\.|[^"\\])*"|`[^`]*`|\.\.\.|(\.?)(\w+)|\S/g)) {
    if (word !== undefined && !dot) found.names.push(word);
    else if (word !== undefined) {
      found.operands.push(last);
      if (!isExported(word) || /^(?:l|\.?lock)$/.test(last)) found.members.push(word);
    }
    last = token;
  }
  return found;
});

function choose(needs: Needs, traits: readonly string[]): Selected[] {
  const { pieces, byName, methodsOf } = library();
  const conditions = new Set(traits);
  const members = new Set(needs.members);
  const codeOf = (piece: Piece): string =>
    adapt(
      render(piece, (condition) => conditions.has(condition)),
      piece.source.name,
      traits,
    );
  const reached = new Set<Piece>();

  const reach = (roots: readonly string[], isWhole: boolean): void => {
    const seen = new Set(roots.flatMap((name) => byName.get(name) ?? []));
    for (let before = -1; before !== seen.size + members.size + conditions.size; ) {
      before = seen.size + members.size + conditions.size;
      for (const piece of seen) {
        reached.add(piece);
        conditions.add(piece.method?.name ?? (piece.names[0] as string));
        const mentions = mentionsIn(codeOf(piece));
        for (const member of mentions.members) members.add(member);
        const methods = (methodsOf.get(piece.names[0]) ?? []).filter(
          ({ method: { name = '' } = {}, text }) =>
            !isPruned(piece) || members.has(name) || (isWhole && isExported(name)) || text.includes('//argus:keep\n'),
        );
        for (const next of [...mentions.names.flatMap((name) => byName.get(name) ?? []), ...methods]) seen.add(next);
      }
    }
  };

  reach(needs.escaping, true);
  if (needs.repeats || conditions.has('run')) conditions.add('spare');
  reach(needs.varying, false);
  if (conditions.has('run')) conditions.add('admit');
  reach([...needs.names, ...[...reached].flatMap(({ names }) => names)], false);
  return pieces
    .filter((piece) => reached.has(piece))
    .map((piece) => {
      const code = codeOf(piece);
      return { piece, code, packages: mentionsIn(code).operands.filter((name) => piece.source.imports.has(name)) };
    });
}

const chosen = recent((request) => choose(...(JSON.parse(request) as Parameters<typeof choose>)));

/** The declarations that some needs reach, in the order of their source. */
export function select(needs: Needs, traits: readonly string[]): readonly Selected[] {
  return chosen(JSON.stringify([needs, traits]));
}
