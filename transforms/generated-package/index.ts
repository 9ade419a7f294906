import { basename, dirname, relative, sep } from 'node:path';
import type { GoFile } from '../../src/go/file.ts';
import type { Node } from '../../src/go/node.ts';
import { isExported } from '../../src/go/syntax.ts';
import type { Program } from '../../src/resolve/program.ts';
import { packageChanges } from '../../src/rewrite/compose.ts';
import { insertAt } from '../../src/rewrite/statements.ts';
import { support } from '../../src/rewrite/symbols.ts';
import type { Rule } from '../../src/rules/rule.ts';
import { draftOf, essenceOf, generatedFilesOf, RELEASE, releaseOf } from '../../src/support/generate.ts';
import { piecesOf } from '../../src/support/library.ts';
import { type Home, homeOf } from '../../src/support/support.ts';
import { knownUsers, needsOf, usesIn } from '../../src/support/usage.ts';
import { unique } from '../../src/text/collections.ts';

/*
 * The generated package is judged by generating it again. Parts that the module has stopped using
 * are no fault, so they are asked for too.
 */

/** What is wrong with the package, to follow its name in a sentence. */
function faultOf(program: Program, home: Home): string | undefined {
  const files = generatedFilesOf(program, home);
  const needs = needsOf(knownUsers(program, home).flatMap((file) => usesIn(program, home, file)));
  const present = files.flatMap(({ path, text }) =>
    piecesOf(path, text.replaceAll('\r\n', '\n')).flatMap(({ names }) => names),
  );
  const draft = draftOf(program, home, { ...needs, names: [...needs.names, ...present] });
  const texts = new Map(files.map(({ path, text }) => [basename(path), text]));
  const differing = unique([...texts.keys(), ...draft.files.keys()]).filter(
    (name) => essenceOf(texts.get(name) ?? '') !== essenceOf(draft.files.get(name) ?? ''),
  );
  if (differing.length === 0) return undefined;
  const release = files.map(releaseOf).find((stamp) => stamp !== RELEASE);
  if (release) return `is from release ${release} of argus, and differs from what ${RELEASE} writes`;
  const missing = draft.selected.flatMap(({ piece }) => piece.names).filter((name) => !present.includes(name));
  if (missing.includes('lockTx.admit') && present.includes('lockTx.run'))
    return 'is incomplete: it was written for constant keys, and a lock may now have many holders';
  const named =
    missing.find((name) => needs.names.includes(name)) ?? missing.find((name) => isExported(name.replace(/.*\./, '')));
  if (missing.length > 0) return `is incomplete: it lacks ${named ?? missing[0]}`;
  return `is not as argus writes it: ${differing[0]} was edited, or fix.header or go.mod has changed`;
}

/** The first import of the package in a file that the user asked about and can edit. */
function importOf(program: Program, home: Home): Node | undefined {
  const isAsked = (file: GoFile): boolean => !file.generated && program.scan.isReported(file.path);
  for (const dir of [...(program.scan.graph.importers.get(home.dir) ?? [])].sort()) {
    for (const file of program.filesIn(dir)) {
      const mayImport = isAsked(file) && file.text.includes(home.importPath);
      const found = mayImport && file.imports.find(({ path }) => path === home.importPath);
      if (found) return found.spec;
    }
  }
  return undefined;
}

function folderOf({ module, dir }: Home): string {
  return relative(module.root, dir).replaceAll(sep, '/');
}

export const generatedPackage: Rule<'generated-package', { home: Home }> = {
  kind: 'generated-package',
  title: 'The generated package is outdated, edited or incomplete',
  harm: 'Locks run on code that this release has not written and cannot vouch for. The package of 0.1.0 takes its connections from the work, which can hang a service.',
  remedy: 'Run `argus generate`, and commit the result.',

  check({ program }) {
    const { scanned, withLocks } = program.scan;
    const dirs =
      withLocks.length === 0 ? [] : [...scanned.map(({ root }) => root), ...withLocks.map((path) => dirname(path))];
    return unique(unique(dirs).flatMap((dir) => homeOf(program, dir) ?? [])).flatMap((home) => {
      const at = importOf(program, home);
      const fault = at && faultOf(program, home);
      return fault
        ? [{ home, at, severity: 'high', subject: folderOf(home), message: `${folderOf(home)} ${fault}` }]
        : [];
    });
  },

  fixes({ at, home }, { program }) {
    const argus = support(program, at);
    const replaced = packageChanges(program, home, []).flatMap(({ path, before }) => (before ? basename(path) : []));
    const title = `Generate ${folderOf(home)} again${replaced.length > 0 ? `, in place of ${replaced.sort().join(', ')}` : ''}`;
    return [{ title, edits: [insertAt(at, at.start, '', { uses: [argus] })], caveats: [] }];
  },
};
