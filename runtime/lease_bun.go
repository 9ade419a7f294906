package argus

import (
	"context"
	"database/sql"

	"github.com/uptrace/bun"
)

// A BunLease holds a leader's session lock on a connection beside a pool.
//
//argus:prune
type BunLease struct {
	*lease
	orm bunHandle
}

// NewBunLease returns a lease of the caller's own. A handle that is no pool gets its statements as they are.
func NewBunLease(db bunHandle) BunLease {
	if pool, ok := db.(*bun.DB); ok {
		return BunLease{NewLease(pool.DB).lease, db}
	}
	return BunLease{NewLease(db).lease, db}
}

// BunLeaseOf returns the lease that the whole process shares for a key.
func BunLeaseOf(db bunHandle, key ...any) BunLease { return BunLease{NewBunLease(db).shared(key), db} }

// on returns a statement that goes to db, if that is the lease's connection.
func (l BunLease) on(db any, stmt string, args []any) *bun.RawQuery {
	if conn, ok := db.(*sql.Conn); ok {
		return l.orm.NewRaw(stmt, args...).Conn(conn)
	}
	return l.orm.NewRaw(stmt, args...)
}

// ExecContext runs the lock or the unlock.
func (l BunLease) ExecContext(ctx context.Context, stmt string, args ...any) (sql.Result, error) {
	sent, err := l.submit(ctx, stmt, args, func(ctx context.Context, db any, stmt string) (any, error) {
		return l.on(db, stmt, args).Exec(ctx)
	})
	result, _ := sent.(sql.Result)
	return result, err
}

// Exec is ExecContext without a context.
func (l BunLease) Exec(stmt string, args ...any) (sql.Result, error) {
	return l.ExecContext(context.Background(), stmt, args...)
}

// QueryRowContext returns the try-lock or the unlock, which Scan runs.
func (l BunLease) QueryRowContext(ctx context.Context, stmt string, args ...any) LeaseRow {
	return l.row(ctx, stmt, args, func(ctx context.Context, db any, stmt string, got *bool) error {
		return l.on(db, stmt, args).Scan(ctx, got)
	})
}

// QueryRow is QueryRowContext without a context.
func (l BunLease) QueryRow(stmt string, args ...any) LeaseRow {
	return l.QueryRowContext(context.Background(), stmt, args...)
}

// A BunLeaseRaw is the lock or the unlock, which its Exec or Scan runs.
//
//argus:prune
type BunLeaseRaw struct {
	lock BunLease
	stmt string
	args []any
}

// NewRaw returns the lock or the unlock.
func (l BunLease) NewRaw(stmt string, args ...any) BunLeaseRaw { return BunLeaseRaw{l, stmt, args} }

// Exec runs the statement.
func (r BunLeaseRaw) Exec(ctx context.Context) (sql.Result, error) {
	return r.lock.ExecContext(ctx, r.stmt, r.args...)
}

// Scan runs the statement and stores its answer.
func (r BunLeaseRaw) Scan(ctx context.Context, answer *bool) error {
	return r.lock.QueryRowContext(ctx, r.stmt, r.args...).Scan(answer)
}
