/** Go code with locks, for the benchmark's trees. */

const LOCKED = (lock: string, unlock: string): string => `	if _, err := s.db.ExecContext(ctx, ${lock}); err != nil {
		return err
	}
	defer s.db.ExecContext(ctx, ${unlock})
	return s.work(ctx, id)`;

const SHAPES = ['pool', 'magic', 'constant', 'connection', 'pool'] as const;
type Shape = (typeof SHAPES)[number];

/** A method of `*Store`. Only the `connection` shape is right as it stands. */
function method(shape: Shape, n: number): string {
  const body = {
    pool: LOCKED('"SELECT pg_advisory_lock($1)", id', '"SELECT pg_advisory_unlock($1)", id'),
    constant: LOCKED(`lockSQL${n}, id`, `unlockSQL${n}, id`),
    magic: `	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	_, err = tx.ExecContext(ctx, "SELECT pg_advisory_xact_lock(${1000 + n})")
	return err`,
    connection: `	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.ExecContext(ctx, "SELECT pg_advisory_lock($1)", id); err != nil {
		return err
	}
	defer conn.ExecContext(context.Background(), "SELECT pg_advisory_unlock($1)", id)
	return s.work(ctx, id)`,
  }[shape];
  return `// Job${n} is a ${shape} site.\nfunc (s *Store) Job${n}(ctx context.Context, id int64) error {\n${body}\n}\n`;
}

/** A package of sites numbered from `first`, ten to a file. Their type and SQL constants are in another file. */
export function sitePackage(first: number, count: number, padding = 0): Record<string, string> {
  const sites = Array.from({ length: count }, (_, i) => ({
    n: first + i,
    shape: SHAPES[(first + i) % SHAPES.length] as Shape,
  }));
  const constants = sites
    .filter(({ shape }) => shape === 'constant')
    .map(
      ({ n }) =>
        `\nconst lockSQL${n} = "SELECT pg_advisory_lock($1)"\n\nconst unlockSQL${n} = "SELECT pg_advisory_unlock($1)"\n`,
    );
  const files: Record<string, string> = {
    'store.go': `package jobs

import (
	"context"
	"database/sql"
)

type base struct{ db *sql.DB }

type Store struct{ base }

func (s *Store) work(ctx context.Context, id int64) error {
	_, err := s.db.ExecContext(ctx, "UPDATE jobs SET done = true WHERE id = $1", id)
	return err
}
${constants.join('')}`,
  };
  for (let i = 0; i < count; i += 10) {
    const methods = sites.slice(i, i + 10).map(({ shape, n }) => method(shape, n));
    files[`jobs${i}.go`] = `package jobs\n\nimport (\n\t"context"\n)\n\n${methods.join('\n')}`;
  }
  for (let i = 0; i < padding; i++) {
    const fillers = Array.from(
      { length: 100 },
      (_, j) =>
        `type Row${i}x${j} struct{ ID int64 }\n\nfunc (s *Store) Get${i}x${j}(id int64) Row${i}x${j} {\n\treturn Row${i}x${j}{ID: id}\n}\n`,
    );
    files[`rows${i}.go`] = `package jobs\n\n${fillers.join('\n')}`;
  }
  return files;
}
