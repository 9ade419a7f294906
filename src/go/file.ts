import { basename, dirname } from 'node:path';
import { append, cached, floorIndex, groupBy } from '../text/collections.ts';
import type { Range } from '../text/edits.ts';
import { Lines } from '../text/lines.ts';
import type { NodeType } from './grammar.ts';
import { stringValue } from './literals.ts';
import type { Node } from './node.ts';
import { type Outlined, outline, skipQuoted } from './outline.ts';
import { ParseFailure, parseDeclaration } from './parser.ts';

export const NAME_TYPES: readonly NodeType[] = [
  'identifier',
  'field_identifier',
  'type_identifier',
  'package_identifier',
];

/** A top-level declaration. It is parsed when first asked for, and its errors are its own. */
export class Declaration implements Range {
  readonly start: number;
  readonly end: number;
  readonly keyword: string;
  readonly names: readonly string[];
  private result: Node | ParseFailure | undefined;
  private byName: Map<string, Node[]> | undefined;

  constructor(
    readonly file: GoFile,
    outlined: Outlined,
  ) {
    this.start = outlined.start;
    this.end = outlined.end;
    this.keyword = outlined.keyword;
    this.names = outlined.names.slice();
  }

  get text(): string {
    return this.file.text.slice(this.start, this.end);
  }

  get parsed(): Node | ParseFailure {
    this.result ??= parseDeclaration(this);
    return this.result;
  }

  get root(): Node | undefined {
    return this.parsed instanceof ParseFailure ? undefined : this.parsed;
  }

  /** Every identifier spelled `name`, whatever it refers to. */
  identifiers(name: string): readonly Node[] {
    this.byName ??= groupBy(this.root?.find(...NAME_TYPES) ?? [], (node) => node.text);
    return this.byName.get(name) ?? [];
  }
}

export interface Import {
  readonly path: string;
  readonly alias: string | undefined;
  readonly spec: Node;
}

const PLATFORM_SUFFIX =
  /(?:_(?:aix|android|darwin|dragonfly|freebsd|illumos|ios|js|linux|netbsd|openbsd|plan9|solaris|wasip1|windows|386|amd64|arm|arm64|loong64|mips\w*|ppc64\w*|riscv64|s390x|wasm))+(?=\.go$)/;

/** A file is indexed once it has been searched this often. A large package gets an index sooner, which spares most of its files. */
const SEARCHES_PER_INDEX = 1000;

export class GoFile {
  readonly dir: string;
  private readonly memo = new Map<string, unknown>();
  private searches = 0;

  constructor(
    readonly path: string,
    readonly text: string,
  ) {
    this.dir = dirname(path);
  }

  private once<T>(key: string, compute: () => T): T {
    return cached(this.memo, key, compute) as T;
  }

  get lines(): Lines {
    return this.once('lines', () => new Lines(this.text));
  }

  get declarations(): readonly Declaration[] {
    return this.once('declarations', () => outline(this.text).map((found) => new Declaration(this, found)));
  }

  /** The declarations that may declare `name`. */
  declaring(name: string): readonly Declaration[] {
    if (!this.memo.has('names') && ++this.searches <= SEARCHES_PER_INDEX && !this.text.includes(name)) return [];
    return this.indexBy('names', ({ names }) => names).get(name) ?? [];
  }

  /** The declarations whose text holds `name` as a word. */
  mentioning(name: string): readonly Declaration[] {
    if (++this.searches > SEARCHES_PER_INDEX) return this.wordIndex.get(name) ?? [];
    const found: Declaration[] = [];
    for (let at = this.text.indexOf(name); at >= 0; at = this.text.indexOf(name, at + 1)) {
      const isWord = !/\w/.test((this.text[at - 1] ?? '') + (this.text[at + name.length] ?? ''));
      const declaration = isWord ? this.declarationAt(at) : undefined;
      if (declaration && declaration !== found.at(-1)) found.push(declaration);
    }
    return found;
  }

  private get wordIndex(): Map<string, Declaration[]> {
    return this.indexBy('words', ({ text }) => text.match(/[\w\u0080-\uffff]+/g) ?? []);
  }

  private indexBy(key: string, namesOf: (declaration: Declaration) => readonly string[]): Map<string, Declaration[]> {
    return this.once(key, () => {
      const index = new Map<string, Declaration[]>();
      for (const declaration of this.declarations) {
        for (const name of new Set(namesOf(declaration))) append(index, name, declaration);
      }
      return index;
    });
  }

  declarationAt(offset: number): Declaration | undefined {
    const found = this.declarations[floorIndex(this.declarations, offset, ({ start }) => start)];
    return found && offset < found.end ? found : undefined;
  }

  /** The comments before the package clause. */
  get header(): string {
    return this.once('header', () => {
      const gap = /\s*/y;
      for (let at = 0; ; ) {
        gap.lastIndex = at;
        gap.test(this.text);
        at = this.text[gap.lastIndex] === '/' ? skipQuoted(this.text, gap.lastIndex) : gap.lastIndex;
        if (at === gap.lastIndex) return this.text.slice(0, at);
      }
    });
  }

  get packageName(): string | undefined {
    return this.once('package', () => /^package\s+([^\s;/]+)/.exec(this.text.slice(this.header.length))?.[1]);
  }

  get generated(): boolean {
    return /^\ufeff?\/\/ Code generated .* DO NOT EDIT\.\r?$/m.test(this.header);
  }

  /** Whether it is part of the package that argus fix generates. */
  get isSupport(): boolean {
    return this.header.includes('// Code generated by argus fix.');
  }

  /** Its build tags and platform suffix; empty if it is part of every build. */
  get constraint(): string {
    const tags = /^\ufeff?\/\/(?:go:build| \+build) (.*)/m.exec(this.header)?.[1] ?? '';
    return tags.trim() + (PLATFORM_SUFFIX.exec(basename(this.path))?.[0] ?? '');
  }

  get imports(): readonly Import[] {
    return this.once('imports', () =>
      this.declarations
        .filter(({ keyword }) => keyword === 'import')
        .flatMap(({ root }) => root?.find('import_spec') ?? [])
        .map((spec) => ({ path: stringValue(spec.child('path')), alias: spec.get('name')?.text, spec })),
    );
  }

  get comments(): readonly Range[] {
    return this.once('comments', () => {
      const found: Range[] = [];
      const marks = /["'`/]/g;
      while (marks.test(this.text)) {
        const start = marks.lastIndex - 1;
        const end = skipQuoted(this.text, start);
        if (end === start) continue;
        if (this.text[start] === '/') found.push({ start, end: this.text[end - 1] === '\r' ? end - 1 : end });
        marks.lastIndex = end;
      }
      return found;
    });
  }

  /** The comments that overlap a range. */
  commentsIn(range: Range): readonly Range[] {
    const { comments } = this;
    const first = floorIndex(comments, range.start, ({ end }) => end) + 1;
    return comments.slice(first, floorIndex(comments, range.end - 1, ({ start }) => start) + 1);
  }
}
