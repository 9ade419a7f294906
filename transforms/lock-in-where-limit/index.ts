import type { SelectStmt } from 'libpg-query';
import type { LockSite } from '../../src/locks/sites.ts';
import { refuse } from '../../src/rewrite/fix.ts';
import { about, type Rule } from '../../src/rules/rule.ts';
import { namesOf, nodesIn } from '../../src/sql/tree.ts';

/** The nodes of one kind that belong to a clause itself, and not to a subquery in it. */
function ownNodesIn<K extends 'FuncCall' | 'RangeVar'>(clause: unknown, kind: K): ReturnType<typeof nodesIn<K>> {
  const nested = new Set(nodesIn(nodesIn(clause, 'SelectStmt'), kind));
  return nodesIn(clause, kind).filter((node) => !nested.has(node));
}

/** Whether a SELECT locks each row of a table as it filters it, and only then sorts the rows and keeps the first few. */
function locksBeforeSorting({ query, fn }: LockSite, select: SelectStmt): boolean {
  const { whereClause, fromClause, sortClause, limitCount } = select;
  if (!sortClause || !limitCount || ('A_Const' in limitCount && limitCount.A_Const.isnull)) return false;
  const derived = nodesIn(query.statement.tree, 'CommonTableExpr').map(({ ctename }) => ctename);
  return (
    ownNodesIn(fromClause, 'RangeVar').some(({ relname }) => !derived.includes(relname)) &&
    ownNodesIn(whereClause, 'FuncCall').some(
      ({ funcname, args }) => namesOf(funcname).at(-1) === fn.name && nodesIn(args, 'ColumnRef').length > 0,
    )
  );
}

export const lockInWhereLimit: Rule<'lock-in-where-limit', { site: LockSite }> = {
  kind: 'lock-in-where-limit',
  title: 'Lock function filters rows before ORDER BY and LIMIT',
  harm: 'PostgreSQL may filter every row before it sorts them, so the statement locks rows that it never returns. Other workers find nothing to do, and the lock table can fill.',
  remedy: 'Sort in a subquery, and lock its rows outside it.',
  isOptIn: true,

  check: ({ sites }) =>
    sites
      .filter((site) => site.fn.action === 'lock' && site.query.statement.doesWork)
      .filter((site) =>
        nodesIn(site.query.statement.tree, 'SelectStmt').some((select) => locksBeforeSorting(site, select)),
      )
      .map((site) => ({
        ...about(site),
        severity: 'high',
        message: `${site.fn.name} in WHERE can run for every row before ORDER BY and LIMIT, and lock more rows than are returned`,
      })),

  fixes: ({ site }) =>
    refuse(
      site.call,
      'how the candidates are best chosen depends on the table and its indexes',
      `Sort first and lock afterwards: WITH candidates AS MATERIALIZED (SELECT … ORDER BY …) SELECT … FROM candidates WHERE ${site.fn.name}(…) LIMIT …, with no ORDER BY outside. Or use FOR UPDATE SKIP LOCKED.`,
    ),
};
