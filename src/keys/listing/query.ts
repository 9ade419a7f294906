import { sqlString } from '../../sql/literal.ts';
import { type ListedKey, titleOf } from './list.ts';

/**
 * A query that names who holds or awaits each advisory lock in the current database.
 *
 * A lock on an idle connection is a session lock. If the code takes that key on a pool, the
 * connection has gone back to the pool with it, and the unlock may well go to another. A key that
 * is only known at run time could be any key of its form that has no name.
 */
export function keysQuery(keys: readonly ListedKey[]): string {
  const rows = keys.flatMap((key) =>
    key.sql === null ? [] : [`    (${sqlString(titleOf(key))}, ARRAY[${key.sql}]::bigint[], ${key.onPool})`],
  );
  const varying = [1, 2].filter((n) =>
    keys.some(({ values, sql, onPool, parts }) => !values && !sql && onPool && parts === n),
  );
  const unnamed = varying.length === 0 ? 'false' : `cardinality(l.key) IN (${varying.join(', ')})`;
  return `WITH named (name, key, on_pool) AS (
  VALUES
${rows.join(',\n') || '    (NULL::text, NULL::bigint[], NULL::boolean)'}
), locks AS (
  SELECT pid, mode, granted,
         CASE objsubid WHEN 1 THEN ARRAY[(classid::bigint << 32) | objid::bigint]
                       ELSE ARRAY[classid::int, objid::int]::bigint[] END AS key
  FROM pg_locks
  WHERE locktype = 'advisory'
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
)
SELECT n.name,
       array_to_string(l.key, ', ') AS key,
       CASE WHEN l.granted THEN 'holds' ELSE 'awaits' END AS state,
       l.mode, l.pid, a.application_name, a.client_addr,
       date_trunc('second', now() - a.xact_start) AS transaction_age,
       a.state AS connection_state,
       date_trunc('second', now() - a.state_change) AS state_age,
       CASE WHEN l.granted THEN coalesce(w.waiters, 0) END AS waiters,
       CASE WHEN l.granted AND a.state = 'idle' AND coalesce(n.on_pool, ${unnamed}) THEN 'likely' END AS leak
FROM locks l
LEFT JOIN pg_stat_activity a USING (pid)
LEFT JOIN (SELECT key, string_agg(name, ' / ' ORDER BY name) AS name, bool_or(on_pool) AS on_pool
           FROM named GROUP BY key) n USING (key)
LEFT JOIN (SELECT key, count(*) AS waiters FROM locks WHERE NOT granted GROUP BY key) w USING (key)
ORDER BY l.key, l.granted DESC, a.xact_start;
`;
}
