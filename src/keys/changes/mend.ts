import { basename } from 'node:path';
import { GoFile } from '../../go/file.ts';
import { leadingStart, nextLineStart } from '../../go/layout.ts';
import type { Node } from '../../go/node.ts';
import { compact } from '../../go/syntax.ts';
import { git } from '../../project/git.ts';
import type { Program } from '../../resolve/program.ts';
import { render } from '../../rewrite/render.ts';
import { groupBy } from '../../text/collections.ts';
import type { Range } from '../../text/edits.ts';
import { UserError } from '../../text/errors.ts';
import { addEntries, constantsIn, type Entry } from '../entries.ts';
import { homesIn } from '../homes.ts';
import { conflictAt, fieldsOfPin, type Registry, readRegistry, registryIn } from '../registry.ts';

/*
 * A three-way merge of a registry's entries. The two sides of a conflict do not say whether an
 * entry that only one has was added by it or dropped by the other, and bringing a dropped pin back
 * changes a lock. Their common ancestor, which git keeps during a merge, does say.
 */

const CONFLICT = /^<{7}.*\r?\n([\s\S]*?)(?:^\|{7}.*\r?\n[\s\S]*?)?^={7}\r?\n([\s\S]*?)^>{7}.*\r?\n?/gm;

/** A constant or a pin. `line` has its comments. */
interface Item extends Entry {
  readonly node: Node;
}

/** A registry's entries, by their code. */
type Items = Map<string, Item>;

/** Why the conflict is one for a person. */
class Undecidable extends Error {}

/** A node's lines, with the comments above and after it. */
function linesOf(node: Node): Range {
  return { start: leadingStart(node), end: nextLineStart(node.file, node.end - 1) };
}

function itemsOf({ file, list, pins }: Registry): Items {
  const names = new Map([...pins].map(([name, { node }]) => [node, name]));
  const entries = [
    ...constantsIn(file).map((constant) => ({ ...constant, kind: 'constant' as const })),
    ...(list?.children ?? []).map((node) => ({ node, key: names.get(node) ?? compact(node), kind: 'pin' as const })),
  ];
  return new Map(
    entries.map((entry) => {
      const { start, end } = linesOf(entry.node);
      if (
        entry.kind === 'pin' &&
        (start <= (list as Node).start || end >= (list as Node).end || (entry.node.next?.start ?? end) < end)
      )
        throw new Undecidable(`the pin ${entry.key} shares its line`);
      return [compact(entry.node), { ...entry, line: file.text.slice(start, end).trim().replaceAll('\r\n', '\n') }];
    }),
  );
}

/** The text of the common ancestor: empty if both branches created the file. */
function ancestorOf({ dir, path }: GoFile): string {
  const stages = git(dir, ['--literal-pathspecs', 'ls-files', '--unmerged', '--', basename(path)]).out.toString();
  if (stages === '')
    throw new Undecidable(
      'git does not know of the conflict, so there is no common ancestor to compare the sides with',
    );
  const blob = /^\d+ (\w+) 1\t/m.exec(stages)?.[1];
  if (blob === undefined) return '';
  const { status, out, complaint } = git(dir, ['cat-file', 'blob', blob]);
  if (status !== 0) throw new Undecidable(`git cannot read the common ancestor: ${complaint}`);
  return out.toString();
}

/** Throws if both sides changed one pin, each in its own way: say one renamed it, and the other dropped it. */
function requireOneChange(base: Items, ours: Items, theirs: Items): void {
  const traitsOf = ({ node }: Item): string[] => {
    const [domain, resource, value] = fieldsOfPin(node).map((field) => field && compact(field));
    return [`${domain},${resource}`, `${value}`];
  };
  const isNewOnOneSide = ([code, { kind }]: [string, Item]): boolean =>
    kind === 'pin' && !base.has(code) && ours.has(code) !== theirs.has(code);
  const added = new Set([...ours, ...theirs].filter(isNewOnOneSide).flatMap(([, item]) => traitsOf(item)));
  for (const [code, item] of base) {
    if (item.kind === 'pin' && !ours.has(code) && !theirs.has(code) && traitsOf(item).some((trait) => added.has(trait)))
      throw new Undecidable(`both sides changed the pin of ${item.key}`);
  }
}

function merged(program: Program, file: GoFile): string {
  const read = (text: string): Registry => {
    const registry = readRegistry(program, new GoFile(file.path, text)) as Registry;
    if (!registry.list && text !== '') throw new Undecidable('one side of the conflict does not parse');
    return registry;
  };
  const [ancestor, ourSide, theirSide] = [
    ancestorOf(file),
    file.text.replace(CONFLICT, '$1'),
    file.text.replace(CONFLICT, '$2'),
  ].map(read) as [Registry, Registry, Registry];
  const [base, ours, theirs] = [itemsOf(ancestor), itemsOf(ourSide), itemsOf(theirSide)];
  requireOneChange(base, ours, theirs);

  // gofmt aligns a comment with those of its neighbours, so spaces do not count.
  const wordsOf = (item: Item | undefined): string | undefined => item?.line.replace(/\s+/g, ' ');
  const takesTheirs = (code: string): boolean => {
    const [was, own, other] = [base, ours, theirs].map((items) => wordsOf(items.get(code)));
    if (own === other || other === was) return false;
    if (own === was) return true;
    // Both sides added it, and one of them has a comment more.
    if (was === undefined && own && other && other.includes(own) !== own.includes(other)) return other.includes(own);
    throw new Undecidable(`both sides changed the lines of ${(ours.get(code) ?? theirs.get(code))?.key}`);
  };
  const dropped = [...ours].filter(([code]) => takesTheirs(code)).map(([, { node }]) => node);
  const rest = render(
    ourSide.file,
    dropped.map((node) => ({ ...linesOf(node), text: '', wholeLines: true })),
  );
  const taken = [...theirs].filter(([code]) => takesTheirs(code)).map(([, item]) => item);
  const left = read(rest);
  const result = read(render(left.file, addEntries(left, taken)));

  const [twice] = [
    ...groupBy(
      result.file.declarations.filter(({ keyword }) => keyword === 'const').flatMap(({ names }) => names),
      (name) => name,
    ),
  ].filter(([name, same]) => name !== '_' && same.length > 1);
  if (twice) throw new Undecidable(`the two sides give ${twice[0]} different values`);
  if (result.faults[0]) throw new Undecidable(`with the entries of both sides, ${result.faults[0].reason}`);
  const othersOf = ({ file: { declarations } }: Registry): string =>
    declarations
      .flatMap(({ keyword, names, text }) =>
        keyword === 'const' || keyword === 'import' || names[0] === 'pins' ? [] : text,
      )
      .join('\n');
  const importsOf = (side: Registry): string => side.file.imports.map(({ spec }) => spec.text).join();
  const lostComment = theirSide.file.comments
    .map(({ start, end }) => theirSide.file.text.slice(start, end))
    .some((comment) => !result.file.text.includes(comment) && !ancestor.file.text.includes(comment));
  if (lostComment || othersOf(ourSide) !== othersOf(theirSide) || importsOf(ourSide) !== importsOf(theirSide))
    throw new Undecidable('the conflict is over more than keys');
  return result.file.text;
}

/** The registries that have git's conflict markers, and their texts without them. */
export function mendRegistries(
  program: Program,
  show: (path: string) => string,
): { path: string; before: string; after: string }[] {
  const files = homesIn(program).flatMap(({ dir }) => registryIn(program, dir)?.file ?? []);
  return files
    .filter((file) => conflictAt(file) >= 0)
    .map((file) => {
      try {
        return { path: file.path, before: file.text, after: merged(program, file) };
      } catch (error) {
        if (!(error instanceof Undecidable)) throw error;
        throw new UserError(`${show(file.path)}: ${error.message}; resolve the conflict by hand`);
      }
    });
}
