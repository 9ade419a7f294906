import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Project, ROOT } from '../support/project.ts';
import { asSaved } from './programs.ts';

export async function projectOf(programs, extra = {}) {
  const project = new Project({
    'trace/trace.go': readFileSync(join(ROOT, 'test/generated/trace.go')),
    ...Object.fromEntries(programs.map(({ path, source }) => [path, source])),
    ...extra,
  });
  // gofmt can need a second pass to settle comments.
  for (let pass = 0; pass < 2; pass++) await project.must('gofmt', ['-w', '.']);
  project.write(Object.fromEntries(programs.map(({ path, ending }) => [path, asSaved(project.read(path), ending)])));
  return project;
}
