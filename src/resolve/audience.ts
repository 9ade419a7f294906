import { relative } from 'node:path';
import type { GoFile } from '../go/file.ts';
import type { Node } from '../go/node.ts';
import { isExported } from '../go/syntax.ts';
import { importPathOf } from '../project/modules.ts';
import { type Program, remembered } from './program.ts';

/** Whether a command at hand, other than an example, is built from a package. */
const isInCommand = remembered<boolean, readonly GoFile[]>(false, (program, [file]) => {
  const dirs = new Set(file ? [file.dir] : []);
  for (const dir of dirs) {
    const [first] = program.filesIn(dir).filter(({ constraint }) => constraint !== 'ignore');
    const module = first && program.moduleOf(first);
    if (module && first.packageName === 'main' && !/example|demo|sample/i.test(relative(module.root, dir))) return true;
    for (const importer of program.scan.graph.importers.get(dir) ?? []) dirs.add(importer);
  }
  return false;
});

/** Whether a function is a library's, whose real callers are elsewhere: exported, not internal, and in no command at hand. */
export function isLibraryFunction(program: Program, fn: Node): boolean {
  const { file } = fn;
  const module = program.moduleOf(file);
  const isInternal = module && /(?:^|\/)internal(?:\/|$)/.test(importPathOf(module, file.dir));
  return (
    isExported(fn.get('name')?.text ?? '') &&
    file.packageName !== 'main' &&
    !isInternal &&
    !isInCommand(program, program.filesIn(file.dir))
  );
}
