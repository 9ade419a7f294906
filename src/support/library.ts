import { readdirSync } from 'node:fs';
import { basename } from 'node:path';
import { outline } from '../go/outline.ts';
import { readAsset } from '../text/assets.ts';
import { groupBy } from '../text/collections.ts';
import { forPgxV4, hasPgxV4Twin } from './variants.ts';

/** A file of runtime/. */
export interface Source {
  readonly name: string;
  /** Import paths, by the name under which its code uses them. */
  readonly imports: ReadonlyMap<string, string>;
}

/** A top-level declaration of runtime/, with its comment. */
export interface Piece {
  readonly source: Source;
  /** What it declares. A method is `Type.name`. */
  readonly names: readonly string[];
  readonly method?: { readonly of: string; readonly name: string };
  readonly text: string;
  /** Its first line of code. */
  readonly head: string;
  /** No blank line parts it from the piece before. */
  readonly isAttached: boolean;
}

export interface Library {
  readonly pieces: readonly Piece[];
  readonly byName: ReadonlyMap<string, Piece>;
  readonly methodsOf: ReadonlyMap<string | undefined, readonly Piece[]>;
  /** The functions and methods that return a value whose methods are written only if they are called. */
  readonly returnsPruned: ReadonlySet<string>;
}

function importsIn(text: string): [string, string][] {
  return [...text.matchAll(/^(?:import |\t)(?:(\w+) )?"(.+)"/gm)].map(([, alias, path = '']) => [
    alias ?? basename(path.replace(/\/v\d+$/, '')),
    path,
  ]);
}

/** Splits a file as gofmt lays it out. That holds for runtime/, and for what is generated from it. */
export function piecesOf(name: string, text: string): Piece[] {
  const found = outline(text);
  const imports = found.filter(({ keyword }) => keyword === 'import').map(({ start, end }) => text.slice(start, end));
  const source = { name, imports: new Map(imports.flatMap(importsIn)) };
  return found.flatMap(({ keyword, start, end }, i) => {
    if (keyword === 'package' || keyword === 'import') return [];
    const gap = text.slice(found[i - 1]?.end, start);
    const comment = /(?<=\n)(?:\/\/.*\n)*$/.exec(gap)?.[0] ?? '';
    const code = text.slice(start, end) + (/^.*/.exec(text.slice(end))?.[0] ?? '');
    const [head = ''] = code.split('\n', 1);
    const [, of, own = ''] = /^\w+ (?:\((?:\w+ )?\*?(\w+)\) )?(\w*)/.exec(head) ?? [];
    const grouped = [...code.matchAll(/^\t(\w+(?:, \w+)*)/gm)].flatMap(([, list = '']) => list.split(', '));
    return {
      source,
      names: own === '' ? grouped : [of ? `${of}.${own}` : own],
      method: of ? { of, name: own } : undefined,
      text: comment + code,
      head,
      isAttached: !gap.includes('\n\n'),
    };
  });
}

export function isPruned(piece: Piece | undefined): boolean {
  return piece?.text.includes('//argus:prune\n') === true;
}

function load(): Library {
  const pieces = readdirSync(new URL('runtime', import.meta.url))
    .filter((name) => name !== 'keys.go')
    .sort()
    .flatMap((name) => {
      const text = readAsset(`runtime/${name}`).toString();
      const twin = hasPgxV4Twin(name) ? piecesOf(name.replace('pgx', 'pgxv4'), forPgxV4(name, text)) : [];
      return [...piecesOf(name, text), ...twin];
    });
  const byName = new Map(pieces.flatMap((piece) => piece.names.map((name) => [name, piece] as const)));
  const isOurs = (type: string): boolean => isPruned(byName.get(type));
  const returning = pieces.filter(({ head }) =>
    isOurs(/^func .*?\) \(?\*?(\w+)(?:, error\))? {/.exec(head)?.[1] ?? ''),
  );
  return {
    pieces,
    byName,
    methodsOf: groupBy(pieces, ({ method }) => method?.of),
    returnsPruned: new Set(returning.map(({ method, names }) => method?.name ?? (names[0] as string))),
  };
}

let loaded: Library | undefined;

/** The declarations of runtime/. They are split by their tokens, and never parsed. */
export function library(): Library {
  loaded ??= load();
  return loaded;
}
