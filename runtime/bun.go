package argus

import (
	"context"
	"database/sql"

	"github.com/uptrace/bun"
)

// A BunLockTx runs pg_advisory_xact_lock and its relatives in a transaction that holds the lock
// until Unlock. A statement that fails, or a try-lock that answers false, holds nothing.
//
//argus:prune
type BunLockTx struct {
	*lockTx
	orm bunHandle
}

// NewBunLockTx returns a lock transaction beside a pool, or on a bun.Conn or in a bun.Tx.
func NewBunLockTx(db any) *BunLockTx {
	orm, _ := db.(bunHandle)
	switch handle := db.(type) {
	case bun.Conn:
		db = handle.Conn
	case bun.Tx:
		db = handle.Tx
	case *bun.Tx:
		db = handle.Tx
	case bunHandle:
		db = handle.NewRaw("").DB().DB
	default:
		db = nil
	}
	return &BunLockTx{&NewLockTx(db).lockTx, orm}
}

type bunHandle interface {
	NewRaw(stmt string, args ...any) *bun.RawQuery
}

// A BunRaw is a lock statement, which its Exec or Scan runs. Their context governs the wait, not the lock.
type BunRaw struct {
	lock *BunLockTx
	stmt string
	args []any
}

// NewRaw returns a lock statement.
func (l *BunLockTx) NewRaw(stmt string, args ...any) BunRaw { return BunRaw{l, stmt, args} }

// Exec is bun's.
func (r BunRaw) Exec(ctx context.Context, dest ...any) (result sql.Result, err error) {
	err = r.lock.run(ctx, r.stmt, r.args, func(s *session) (bool, error) {
		result, err = r.lock.orm.NewRaw(r.stmt, r.args...).Conn(s.tx.(sqlTx)).Exec(ctx, dest...)
		if len(dest) > 0 {
			return s.holds(r.stmt, dest, err)
		}
		return err == nil, err
	})
	return result, err
}

// Scan is bun's.
func (r BunRaw) Scan(ctx context.Context, dest ...any) error {
	return r.lock.run(ctx, r.stmt, r.args, func(s *session) (bool, error) {
		return s.holds(r.stmt, dest, r.lock.orm.NewRaw(r.stmt, r.args...).Conn(s.tx.(sqlTx)).Scan(ctx, dest...))
	})
}

// Exec is ExecContext without a context.
func (l *BunLockTx) Exec(stmt string, args ...any) (sql.Result, error) {
	return l.ExecContext(context.Background(), stmt, args...)
}

// ExecContext runs a lock statement. The context governs the wait, not the lock.
func (l *BunLockTx) ExecContext(ctx context.Context, stmt string, args ...any) (sql.Result, error) {
	return l.NewRaw(stmt, args...).Exec(ctx)
}

// QueryRow is QueryRowContext without a context.
func (l *BunLockTx) QueryRow(stmt string, args ...any) Row {
	return l.QueryRowContext(context.Background(), stmt, args...)
}

// QueryRowContext returns a row whose Scan runs a lock statement.
func (l *BunLockTx) QueryRowContext(ctx context.Context, stmt string, args ...any) Row {
	return func(dest ...any) error { return l.NewRaw(stmt, args...).Scan(ctx, dest...) }
}

// KeepAs has the lock, once it is acquired, stored under key for Kept to find.
func (l *BunLockTx) KeepAs(key ...any) *BunLockTx {
	l.keepAs(l.orm, key)
	return l
}

// AsBunDB returns v: NewBunLockTx takes any handle.
func AsBunDB(v any) any { return v }
