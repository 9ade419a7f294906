import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { vi } from 'vitest';
import { openSession } from '../../src/engine/session.ts';
import { loadGoParser } from '../../src/go/parser.ts';
import { Project } from './project.ts';

// The source looks for the parsers beside itself, where only the build puts them.
vi.mock('../../src/text/assets.ts', () => ({
  readAsset: (name) => readFileSync(join(import.meta.dirname, '../../dist', name)),
}));

/** The model of one file of package main. `fn` finds a function by name, and `calls` the calls that begin with some text. */
export async function modelOf(source) {
  const project = new Project({ 'main.go': `package main\n\n${source}\n` });
  const { program } = (await openSession({ cwd: project.dir }, [])).analysis;
  await loadGoParser();
  const roots = program.file(project.path('main.go')).declarations.map(({ root }) => root);
  return {
    program,
    fn: (name) => roots.find((root) => root.get('name')?.text === name),
    calls: (start) =>
      roots.flatMap((root) => root.find('call_expression')).filter(({ text }) => text.startsWith(start)),
  };
}
