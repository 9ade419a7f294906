import { cached } from '../text/collections.ts';
import { isHidden } from './discover.ts';
import { childPath, type Workspace } from './workspace.ts';

/** The patterns of the `//go:embed` lines in some Go source. */
export function embedPatterns(source: string): string[] {
  return [...source.matchAll(/^[ \t]*\/\/go:embed[ \t](.*)/gm)].flatMap(([, line = '']) =>
    (line.match(/"[^"]*"|`[^`]*`|\S+/g) ?? []).map((pattern) => pattern.replace(/^["`]|["`]$/g, '')),
  );
}

/** One element of a pattern, in the syntax of Go's path.Match. */
function matcherOf(element: string): RegExp {
  const literal = (char: string): string => `\\u{${char.codePointAt(0)?.toString(16)}}`;
  const source = element.replace(/\[(\^?)([^\]]+)\]|\\?./gsu, (part, negation?: string, members?: string) => {
    if (members) return `[${negation}${members.replace(/[^-]/gsu, literal)}]`;
    return { '*': '.*', '?': '.' }[part] ?? literal(part.replace(/^\\(?=.)/s, ''));
  });
  try {
    return new RegExp(`^${source}$`, 'su');
  } catch {
    // Go takes a backward range, such as [z-a], to match nothing.
    return /$./;
  }
}

function filesBelow(workspace: Workspace, dir: string, withHidden: boolean): string[] {
  const { files, dirs } = workspace.list(dir);
  const pathsOf = (names: readonly string[]): string[] =>
    names.filter((name) => withHidden || !isHidden(name)).map((name) => childPath(dir, name));
  return [...pathsOf(files), ...pathsOf(dirs).flatMap((below) => filesBelow(workspace, below, withHidden))];
}

function filesMatching(workspace: Workspace, dir: string, elements: readonly string[], withHidden: boolean): string[] {
  const [element, ...rest] = elements;
  if (element === undefined) return filesBelow(workspace, dir, withHidden);
  const matcher = matcherOf(element);
  const { files, dirs } = workspace.list(dir);
  const pathsOf = (names: readonly string[]): string[] =>
    names.filter((name) => matcher.test(name)).map((name) => childPath(dir, name));
  return [
    ...(rest.length === 0 ? pathsOf(files) : []),
    ...pathsOf(dirs).flatMap((below) => filesMatching(workspace, below, rest, withHidden)),
  ];
}

const embedded = new WeakMap<Workspace, Map<string, string[]>>();

/**
 * The files that a package in `dir` embeds with a pattern and that may hold SQL: the one file that
 * it matches, or of several, those with `sql` in an extension. A folder of web assets is not read.
 */
export function embeddedSql(workspace: Workspace, dir: string, pattern: string): readonly string[] {
  return cached(
    cached(embedded, workspace, () => new Map()),
    childPath(dir, pattern),
    () => {
      const paths = filesMatching(workspace, dir, pattern.replace(/^all:/, '').split('/'), pattern.startsWith('all:'));
      return paths.length === 1 ? paths : paths.filter((path) => /\.\w*sql[\w.]*$/i.test(path));
    },
  );
}
