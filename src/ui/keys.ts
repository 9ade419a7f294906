import type { ListedKey } from '../keys/listing/list.ts';
import { isScript } from '../keys/schema.ts';
import { type Colors, count, placeText, printable } from './terminal.ts';

function valueText({ values, source }: ListedKey): string {
  return values === null
    ? source === 'registry'
      ? 'unknown'
      : 'run time'
    : values.length === 1
      ? `${values[0]}`
      : `(${values.join(', ')})`;
}

export function keysText(keys: readonly ListedKey[], colors: Colors): string {
  const blocks = keys.map((key) => {
    const { name, source, pgLocks, sites, collidesWith, collisions } = key;
    const more = collisions > collidesWith.length ? ` and ${collisions - collidesWith.length} more` : '';
    const shown = pgLocks
      ? `classid ${pgLocks.classid}, objid ${pgLocks.objid}, objsubid ${pgLocks.objsubid}`
      : key.values && 'out of range, so PostgreSQL rejects it';
    return [
      `${colors.bold(valueText(key))}  ${name === null ? '' : `${colors.cyan(printable(name))}  `}${colors.dim(shown ? `${source}; ${shown}` : '')}`.trimEnd(),
      ...sites.map(
        (site) =>
          `    ${placeText(site)}  ${colors.dim(site.function + (site.lockedAt ? ` at ${placeText(site.lockedAt)}` : ''))}`,
      ),
      ...(sites.length === 0 ? [colors.dim('    no lock call can be traced to it')] : []),
      ...(collidesWith.length > 0
        ? [`    ${colors.red('collides')} with ${printable(collidesWith.join(', '))}${more}`]
        : []),
    ].join('\n');
  });
  const colliding = keys.filter(({ collisions }) => collisions > 0);
  const inScript = colliding.some(({ sites }) => sites.some(({ file }) => isScript(file)));
  const advice = [
    'Next: `argus keys --merge <name> --into <name>` if two are one lock, or `argus keys --rekey <name>` if not.',
    ...(inScript
      ? ["If a .sql file means one of Go's keys, put that key's name in a `--` comment on its line or the one above."]
      : []),
  ].join('\n');
  const summary =
    colliding.length > 0
      ? `${count(keys.length, 'key')}; ${colliding.length} collide.\n${advice}`
      : `${count(keys.length, 'key')}; none collide.`;
  return `${[...blocks, ...(blocks.length > 0 ? [''] : []), summary].join('\n')}\n`;
}
