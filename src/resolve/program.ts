import { GoFile } from '../go/file.ts';
import type { Node } from '../go/node.ts';
import { isGoSource } from '../project/discover.ts';
import type { Module } from '../project/modules.ts';
import type { Scan } from '../project/scan.ts';
import { childPath, type Overlay } from '../project/workspace.ts';
import { cached } from '../text/collections.ts';

/** The Go code around a scan. Files are read and parsed when first asked for. */
export class Program {
  private readonly files = new Map<string, GoFile>();
  private readonly folders = new Map<string, GoFile[]>();

  constructor(
    readonly scan: Scan,
    private readonly unchanged?: Program,
  ) {}

  /** The same code with some files rewritten. The others are not parsed again. */
  with(overlay: Overlay): Program {
    return new Program(this.scan.under(overlay), this);
  }

  file(path: string): GoFile {
    const { workspace } = this.scan;
    if (this.unchanged && !workspace.overlay.has(path)) return this.unchanged.file(path);
    return cached(this.files, path, () => new GoFile(path, workspace.read(path)));
  }

  filesIn(dir: string): readonly GoFile[] {
    return cached(this.folders, dir, () =>
      this.scan.workspace
        .list(dir)
        .files.filter(isGoSource)
        .map((name) => this.file(childPath(dir, name))),
    );
  }

  moduleOf(file: GoFile): Module | undefined {
    return this.scan.modules.containing(file.dir);
  }
}

/** Questions about one node lead to others; past this many in a row the answer is "unknown". */
const MAX_CHAIN = 300;
let chain = 0;

/** Remembers a question's answers for each program. A question that depends on itself gets `fallback`. */
export function remembered<T, K extends object = Node>(
  fallback: T,
  answer: (program: Program, key: K) => T,
): (program: Program, key: K) => T {
  const tables = new WeakMap<Program, Map<K, T>>();
  return (program, key) => {
    const table = cached(tables, program, () => new Map());
    const known = table.get(key);
    if (known !== undefined || table.has(key)) return known as T;
    if (chain >= MAX_CHAIN) return fallback;
    table.set(key, fallback);
    chain++;
    try {
      const value = answer(program, key);
      table.set(key, value);
      return value;
    } finally {
      chain--;
    }
  };
}
