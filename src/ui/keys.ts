import type { ListedKey } from '../engine/key-list.ts';
import { type Colors, count, placeText, printable } from './terminal.ts';

function valueText({ values }: ListedKey): string {
  return values === null ? 'run time' : values.length === 1 ? `${values[0]}` : `(${values.join(', ')})`;
}

export function keysText(keys: readonly ListedKey[], colors: Colors): string {
  const blocks = keys.map((key) => {
    const { name, source, pgLocks, sites, collidesWith } = key;
    const shown = pgLocks && `classid ${pgLocks.classid}, objid ${pgLocks.objid}, objsubid ${pgLocks.objsubid}`;
    return [
      `${colors.bold(valueText(key))}  ${name === null ? '' : `${colors.cyan(printable(name))}  `}${colors.dim(shown ? `${source}; ${shown}` : '')}`.trimEnd(),
      ...sites.map((site) => `    ${placeText(site)}  ${colors.dim(site.function)}`),
      ...(sites.length === 0 ? [colors.dim('    no lock call can be traced to it')] : []),
      ...(collidesWith.length > 0 ? [`    ${colors.red('collides')} with ${printable(collidesWith.join(', '))}`] : []),
    ].join('\n');
  });
  const colliding = keys.filter(({ collidesWith }) => collidesWith.length > 0).length;
  const advice =
    'Next: `argus keys --merge <name> --into <name>` if two are one lock, or `argus keys --rekey <name>` if not.';
  const summary =
    colliding > 0
      ? `${count(keys.length, 'key')}; ${colliding} collide.\n${advice}`
      : `${count(keys.length, 'key')}; none collide.`;
  return `${[...blocks, ...(blocks.length > 0 ? [''] : []), summary].join('\n')}\n`;
}

/** An escape string reads the same whatever standard_conforming_strings is, and has no line break or control character. */
function sqlString(text: string): string {
  const escaped = printable(text.replaceAll('\0', '').replace(/['\\]/g, '$&$&'));
  return `${escaped.includes('\\') ? 'E' : ''}'${escaped}'`;
}

/** A query that names who holds or awaits each advisory lock in the current database. */
export function keysQuery(keys: readonly ListedKey[]): string {
  const rows = keys.flatMap(({ name, sql, values, sites }) => {
    const parts = values ?? sql?.split(/, (?=(?:[^']*'[^']*')*[^']*$)/);
    const label = name ?? `${sites[0]?.file}:${sites[0]?.line}`;
    const [first, second] = parts ?? [];
    return first === undefined
      ? []
      : [`    (${sqlString(label)}, (${first})::bigint, ${second === undefined ? 'NULL' : `(${second})`}::bigint)`];
  });
  return `WITH named (name, key1, key2) AS (
  VALUES
${rows.join(',\n') || '    (NULL::text, NULL::bigint, NULL::bigint)'}
), locks AS (
  SELECT pid, mode, granted,
         CASE objsubid WHEN 1 THEN (classid::bigint << 32) | objid::bigint ELSE classid::int END AS key1,
         CASE objsubid WHEN 2 THEN objid::int END AS key2
  FROM pg_locks
  WHERE locktype = 'advisory'
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
)
SELECT (SELECT string_agg(name, ' / ' ORDER BY name) FROM named n
        WHERE n.key1 = l.key1 AND n.key2 IS NOT DISTINCT FROM l.key2) AS name,
       concat_ws(', ', l.key1, l.key2) AS key,
       CASE WHEN l.granted THEN 'holds' ELSE 'awaits' END AS state,
       l.mode, l.pid, a.application_name, a.client_addr, now() - a.xact_start AS transaction_age
FROM locks l LEFT JOIN pg_stat_activity a USING (pid)
ORDER BY l.key1, l.key2, l.granted DESC, a.xact_start;
`;
}
