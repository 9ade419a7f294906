package argus

import (
	"context"
	"database/sql"

	"github.com/jmoiron/sqlx"
)

// A SqlxLockTx is a LockTx with the methods of sqlx.
//
//argus:prune
type SqlxLockTx struct {
	*LockTx
	pool *sqlx.DB // nil for other handles
}

// NewSqlxLockTx returns a lock transaction beside a pool, or on any other handle that is or begins one.
func NewSqlxLockTx(db any) *SqlxLockTx {
	if pool, ok := db.(*sqlx.DB); ok {
		return &SqlxLockTx{NewLockTx(pool.DB), pool}
	}
	return &SqlxLockTx{NewLockTx(db), nil}
}

// Get is GetContext without a context.
func (l *SqlxLockTx) Get(dest any, stmt string, args ...any) error {
	return l.GetContext(context.Background(), dest, stmt, args...)
}

// GetContext runs a lock statement and scans its first row into dest.
func (l *SqlxLockTx) GetContext(ctx context.Context, dest any, stmt string, args ...any) error {
	return l.run(ctx, stmt, args, func(s *session) (bool, error) {
		return s.holds(stmt, []any{dest}, sqlx.GetContext(ctx, l.queryer(s), dest, stmt, args...))
	})
}

// queryer returns the transaction with the user's field mapping.
func (l *SqlxLockTx) queryer(s *session) sqlx.QueryerContext {
	tx, ok := s.tx.(*sql.Tx)
	switch {
	case !ok:
		return s.tx.(sqlx.QueryerContext)
	case l.pool == nil:
		return &sqlx.Tx{Tx: tx, Mapper: sqlx.NewDb(nil, "").Mapper}
	}
	return &sqlx.Tx{Tx: tx, Mapper: l.pool.Mapper}
}

// A SqlxRow is a Row that can also be scanned into a struct.
type SqlxRow struct {
	Row
	StructScan func(dest any) error
}

// QueryRowx is QueryRowxContext without a context.
func (l *SqlxLockTx) QueryRowx(stmt string, args ...any) SqlxRow {
	return l.QueryRowxContext(context.Background(), stmt, args...)
}

// QueryRowxContext returns a row whose Scan or StructScan runs a lock statement.
func (l *SqlxLockTx) QueryRowxContext(ctx context.Context, stmt string, args ...any) SqlxRow {
	return SqlxRow{l.QueryRowContext(ctx, stmt, args...), func(dest any) error { return l.GetContext(ctx, dest, stmt, args...) }}
}

// MustExec is Exec that panics on an error.
func (l *SqlxLockTx) MustExec(stmt string, args ...any) sql.Result {
	return l.MustExecContext(context.Background(), stmt, args...)
}

// MustExecContext is ExecContext that panics on an error.
func (l *SqlxLockTx) MustExecContext(ctx context.Context, stmt string, args ...any) sql.Result {
	result, err := l.ExecContext(ctx, stmt, args...)
	if err != nil {
		panic(err)
	}
	return result
}

// KeepAs has the lock, once it is acquired, stored under key for Kept to find.
func (l *SqlxLockTx) KeepAs(key ...any) *SqlxLockTx {
	l.keepAs(l.db, key)
	return l
}

// AsSqlxDB returns v: NewSqlxLockTx takes any handle.
func AsSqlxDB(v any) any { return v }
