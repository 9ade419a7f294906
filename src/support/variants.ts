// runtime/ is written for current releases of Go and pgx v5. These functions derive it for older ones.
import { goAtLeast, type Module, requiresOlder } from '../project/modules.ts';

const PGX = 'github.com/jackc/pgx/v5';
const PGCONN = 'github.com/jackc/pgconn';

/** The methods that only v4 has. */
const V4_METHODS = `
// BeginFunc runs fn in a lock transaction, which it ends even if fn panics.
func (b PgxV4Beginner) BeginFunc(ctx context.Context, fn func(pgx.Tx) error) error {
	tx, _ := b.Begin(ctx)
	defer func() { _ = tx.Rollback(ctx) }()
	if err := fn(tx); err != nil {
		return err
	}
	return tx.Commit(ctx)
}

func (w pgxV4Work) BeginFunc(ctx context.Context, fn func(pgx.Tx) error) error {
	tx, err := w.open(ctx)
	if err != nil {
		return err
	}
	return tx.BeginFunc(ctx, fn)
}

func (w pgxV4Work) QueryFunc(ctx context.Context, stmt string, args, scans []any, fn func(pgx.QueryFuncRow) error) (pgconn.CommandTag, error) {
	tx, err := w.open(ctx)
	if err != nil {
		return nil, err
	}
	return tx.QueryFunc(ctx, stmt, args, scans, fn)
}

func (b pgxV4FailedBatch) QueryFunc([]any, func(pgx.QueryFuncRow) error) (pgconn.CommandTag, error) {
	return nil, b.err
}
`;

/** Before v5.4.1 there is no BeginQuery, but pgx appends IsoLevel to "begin isolation level " as it is. */
function withoutBeginQuery(source: string): string {
  return source.replace('BeginQuery: "BEGIN " + setup', 'IsoLevel: pgx.TxIsoLevel(setup[len("ISOLATION LEVEL "):])');
}

export function hasPgxV4Twin(name: string): boolean {
  return /(?:^|_)pgx(?:_test)?\.go$/.test(name);
}

/** A file for pgx v4, under names that can share a package with its v5 twin. */
export function forPgxV4(name: string, source: string): string {
  const v4 = withoutBeginQuery(source)
    .replace(`${PGX}/pgconn`, PGCONN)
    .replaceAll(PGX, 'github.com/jackc/pgx/v4')
    .replace(/config\.MinIdleConns = 0.*/, 'config.LazyConnect = true')
    .replaceAll('pgxpool.NewWithConfig', 'pgxpool.ConnectConfig')
    .replace(/([Pp]gx)(?=[A-Z])|\b(LockPool)\b/g, '$1$2V4')
    .replace(/\bExecuteLockedTx\b/g, 'ExecuteLockedPgxV4Tx');
  return name === 'pgx.go' ? v4 + V4_METHODS : v4;
}

/** What a module's go.mod lets generated code use. These are conditions for `//argus:with` too. */
export function traitsOf(module: Module): string[] {
  return [
    ...['1.18', '1.21'].flatMap((release) => (goAtLeast(module, release) ? `go${release}` : [])),
    ...['5.4.1', '5.7.3'].flatMap((release) => (requiresOlder(module, PGX, `v${release}`) ? [] : `pgx${release}`)),
    // Below go 1.17, go.mod seldom lists pgconn, and Go then refuses to import it.
    ...(module.requires.has(PGCONN) ? ['pgconn'] : []),
  ];
}

/** Code of a file of runtime/ as a module with some traits can compile it. */
export function adapt(code: string, file: string, traits: readonly string[]): string {
  let text = traits.includes('pgx5.4.1') ? code : withoutBeginQuery(code);
  if (file.includes('pgxv4') && !traits.includes('pgconn')) text = text.replaceAll('pgconn.CommandTag', '[]byte');
  if (!traits.includes('go1.21')) text = text.replaceAll('context.WithoutCancel(', 'withoutCancel(');
  return traits.includes('go1.18')
    ? text
    : text.replace(/\/\/.*|"(?:\\.|[^"\\])*"|`[^`]*`|\bany\b/g, (token) => (token === 'any' ? 'interface{}' : token));
}
