import { join } from 'node:path';
import { type Hover, MarkupKind } from 'vscode-languageserver';
import { placeOf } from '../engine/describe.ts';
import type { Place } from '../engine/report.ts';
import type { Node } from '../go/node.ts';
import { type ListedKey, listKeys } from '../keys/listing/list.ts';
import type { KeyUse } from '../keys/uses.ts';
import { code } from '../ui/formats/markdown-text.ts';
import { count } from '../ui/terminal.ts';
import type { Documents } from './documents.ts';
import type { Snapshot } from './project.ts';

const MAX_SITES = 20;

/** Where a key is spelled: in Go arguments and their declarations, or else in the SQL. */
function spellings({ keys, site }: KeyUse): Node[] {
  return keys.flatMap(({ inputs, declared }) =>
    inputs.length === 0 ? [site.query.sql] : [...inputs, ...(declared ? [declared] : [])],
  );
}

function keyText(key: ListedKey, others: readonly Place[], uriOf: (place: Place) => string): string {
  const { name, values, pgLocks, collidesWith, collisions } = key;
  const links = others
    .slice(0, MAX_SITES)
    .map((site) => `- [${code(`${site.file}:${site.line}`)}](<${uriOf(site)}#L${site.line}>)`);
  if (others.length > MAX_SITES) links.push(`- and ${others.length - MAX_SITES} more`);
  return [
    `**Lock key**${name === null ? '' : ` ${code(name)}`}`,
    values ? `Value: ${code(values.join(', '))}` : 'Its value is known only at run time.',
    pgLocks && `In \`pg_locks\`: classid ${pgLocks.classid}, objid ${pgLocks.objid}, objsubid ${pgLocks.objsubid}`,
    collisions > 0 && `Collides with ${count(collisions, 'key')}: ${collidesWith.map(code).join(', ')}`,
    others.length === 0 ? 'No other site takes it.' : `${count(others.length, 'other site')}:`,
    links.join('\n'),
  ]
    .filter(Boolean)
    .join('\n\n');
}

/** What `argus keys` says about the key under the cursor. */
export async function hoverAt(
  { session }: Snapshot,
  path: string,
  offset: number,
  documents: Documents,
): Promise<Hover | null> {
  const { keyUses, pairing } = session.analysis;
  const covers = ({ file, start, end }: Node): boolean => file.path === path && start <= offset && offset < end;
  const use = keyUses.find((each) => spellings(each).some(covers));
  if (!use) return null;
  // Keys are listed by the sites that lock them, so an unlock is looked up by its lock.
  const lock = [...pairing.spanOf].find(([, span]) => span.unlocks.includes(use.site))?.[0];
  const at = lock && use.at === use.site.call ? lock.call : use.at;
  const own = placeOf(session, at.file, at.start);
  const isOwn = ({ file, line, column }: Place): boolean =>
    file === own.file && line === own.line && column === own.column;
  const uriOf = ({ file }: Place): string => documents.uri(join(session.cwd, file));
  const texts = (await listKeys(session)).keys
    .filter(({ sites }) => sites.some((site) => isOwn(site) || (site.lockedAt && isOwn(site.lockedAt))))
    .map((key) =>
      keyText(
        key,
        key.sites.filter((site) => !covers(use.at) || !isOwn(site)),
        uriOf,
      ),
    );
  if (texts.length === 0) return null;
  const spelled = spellings(use).find(covers) as Node;
  return {
    contents: { kind: MarkupKind.Markdown, value: texts.join('\n\n---\n\n') },
    range: documents.range(spelled.file, spelled),
  };
}
