import { pathsIn, walk } from './discover.ts';
import type { Workspace } from './workspace.ts';

function isGoTest(name: string): boolean {
  return name.endsWith('_test.go');
}

/** The test files of a module that hold some text. */
export function testsMentioning(workspace: Workspace, root: string, ...texts: string[]): string[] {
  return pathsIn(walk(workspace, root, 'module'), isGoTest).filter((path) => {
    const bytes = workspace.bytes(path);
    return texts.some((text) => bytes.includes(text));
  });
}
