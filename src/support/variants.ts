// runtime/lock_pgx.go is written for current pgx v5. These functions derive it for older releases.

/** The methods that only v4 has. */
const V4_METHODS = `
// BeginFunc runs fn in a lock transaction, and commits unless fn returns an error or panics.
func (b PgxV4Beginner) BeginFunc(ctx context.Context, fn func(pgx.Tx) error) error {
	tx := &pgxV4LazyTx{lock: NewPgxV4LockTx(b.pool)}
	defer func() { _ = tx.Rollback(ctx) }()
	if err := fn(tx); err != nil {
		return err
	}
	return tx.Commit(ctx)
}

func (t *pgxV4LazyTx) BeginFunc(ctx context.Context, fn func(pgx.Tx) error) error {
	if err := t.open(ctx); err != nil {
		return err
	}
	return t.Tx.BeginFunc(ctx, fn)
}

func (t *pgxV4LazyTx) QueryFunc(ctx context.Context, query string, args, scans []interface{}, fn func(pgx.QueryFuncRow) error) (pgconn.CommandTag, error) {
	if err := t.open(ctx); err != nil {
		return nil, err
	}
	return t.Tx.QueryFunc(ctx, query, args, scans, fn)
}

func (b pgxV4FailedBatch) QueryFunc([]interface{}, func(pgx.QueryFuncRow) error) (pgconn.CommandTag, error) {
	return nil, b.err
}
`;

function replace(source: string, pattern: string | RegExp, replacement: string): string {
  const result = source.replace(pattern, replacement);
  if (result === source) throw new Error(`lock_pgx.go does not contain ${pattern}`);
  return result;
}

/** Before v5.4.1 there is no BeginQuery, but pgx appends IsoLevel to "begin isolation level " as it is. */
export function forPgxBefore541(source: string): string {
  return replace(
    source,
    'BeginQuery: query',
    'IsoLevel: pgx.TxIsoLevel(strings.TrimPrefix(query, "BEGIN ISOLATION LEVEL "))',
  );
}

/** All of the v4 support, under names that can share a package with the v5 file. */
export function forPgxV4(source: string): string {
  const imports = ['pgconn', 'pgx/v4', 'pgx/v4/pgxpool'].map((path) => `\t"github.com/jackc/${path}"\n`).join('');
  let v4 = replace(forPgxBefore541(source), /(\t"github\.com\/jackc\/.*\n)+/, imports);
  v4 = replace(v4, 'pgtype.NewMap()', 'tx.Conn().ConnInfo().DeepCopy()');
  return v4.replace(/([Pp]gx)(?=[A-Z])|\b(LockPool)\b/g, '$1$2V4') + V4_METHODS;
}

/**
 * For a module whose go.mod does not list github.com/jackc/pgconn, as is usual below go 1.17: Go refuses to import
 * it there. A pgx.Tx cannot be implemented without it, so LockPoolV4 is left out, and Exec's tag is a plain []byte.
 */
export function forPgxV4WithoutPgconn(source: string): string {
  let v4 = replace(forPgxV4(source), /\n\/\/ A PgxV4Beginner .*/s, '');
  v4 = replace(v4, '\t"github.com/jackc/pgconn"\n', '');
  return replace(v4, 'pgconn.CommandTag', '[]byte');
}
