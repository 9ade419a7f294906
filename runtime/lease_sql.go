package argus

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
)

// A Lease holds a leader's session lock on a connection beside a pool of database/sql or sqlx.
//
//argus:prune
type Lease struct{ *lease }

// sqlSender is a pool or one of its connections.
type sqlSender interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
	QueryRowContext(context.Context, string, ...any) *sql.Row
}

// sqlPool is a *sql.DB, or a wrapper that embeds one.
type sqlPool interface {
	Conn(context.Context) (*sql.Conn, error)
	Driver() driver.Driver
	PingContext(context.Context) error
	Stats() sql.DBStats
}

// NewLease returns a lease of the caller's own. A mock, or a handle that is no pool, gets its statements as they are.
func NewLease(db any) Lease {
	l := &lease{db: db, count: sqlCount}
	if pool, ok := db.(sqlPool); ok && !strings.Contains(fmt.Sprintf("%T", pool.Driver()), "mock") {
		l.open = func(ctx context.Context) (*leaseConn, error) { return sqlLeaseConn(ctx, pool) }
		l.closed = func() bool {
			// An open pool answers an ended context at once, with that context's error.
			ended, end := context.WithCancel(context.Background())
			end()
			return !errors.Is(pool.PingContext(ended), context.Canceled)
		}
	}
	return Lease{l}
}

// LeaseOf returns the lease that the whole process shares for a key.
func LeaseOf(db any, key ...any) Lease { return Lease{NewLease(db).shared(key)} }

// sqlLeaseConn takes a live connection, and lets the pool open another in its place.
func sqlLeaseConn(ctx context.Context, pool sqlPool) (*leaseConn, error) {
	narrow := sqlWiden(pool)
	for stale := pool.Stats().OpenConnections; ; stale-- {
		conn, err := pool.Conn(ctx)
		if isFull(err) {
			narrow()
			conn, err = pool.Conn(ctx)
		}
		if err != nil {
			narrow()
			return nil, err
		}
		discard := func() { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }
		if err = conn.PingContext(ctx); err == nil {
			return &leaseConn{conn, conn.PingContext, func(reusable bool) {
				if !reusable {
					discard()
				}
				_ = conn.Close()
				narrow()
			}}, nil
		}
		if discard(); stale == 0 {
			narrow()
			return nil, err
		}
	}
}

func sqlSenderOf(db any) (sqlSender, error) {
	if sender, ok := db.(sqlSender); ok {
		return sender, nil
	}
	return nil, fmt.Errorf("argus: a lease needs ExecContext and QueryRowContext, which a %T lacks", db)
}

func sqlCount(ctx context.Context, conn any, stmt string) (int64, error) {
	result, err := conn.(*sql.Conn).ExecContext(ctx, stmt)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// ExecContext runs the lock or the unlock.
func (l Lease) ExecContext(ctx context.Context, stmt string, args ...any) (sql.Result, error) {
	sent, err := l.submit(ctx, stmt, args, func(ctx context.Context, db any, stmt string) (any, error) {
		sender, err := sqlSenderOf(db)
		if err != nil {
			return nil, err
		}
		return sender.ExecContext(ctx, stmt, args...)
	})
	result, _ := sent.(sql.Result)
	return result, err
}

// Exec is ExecContext without a context.
func (l Lease) Exec(stmt string, args ...any) (sql.Result, error) {
	return l.ExecContext(context.Background(), stmt, args...)
}

// QueryRowContext returns the try-lock or the unlock, which Scan runs.
func (l Lease) QueryRowContext(ctx context.Context, stmt string, args ...any) LeaseRow {
	return l.row(ctx, stmt, args, func(ctx context.Context, db any, stmt string, got *bool) error {
		sender, err := sqlSenderOf(db)
		if err != nil {
			return err
		}
		return sender.QueryRowContext(ctx, stmt, args...).Scan(got)
	})
}

// QueryRow is QueryRowContext without a context.
func (l Lease) QueryRow(stmt string, args ...any) LeaseRow {
	return l.QueryRowContext(context.Background(), stmt, args...)
}

// QueryRowxContext is sqlx's name for QueryRowContext.
func (l Lease) QueryRowxContext(ctx context.Context, stmt string, args ...any) LeaseRow {
	return l.QueryRowContext(ctx, stmt, args...)
}

// QueryRowx is sqlx's name for QueryRow.
func (l Lease) QueryRowx(stmt string, args ...any) LeaseRow { return l.QueryRow(stmt, args...) }

// GetContext runs the try-lock or the unlock, and stores its answer.
func (l Lease) GetContext(ctx context.Context, answer *bool, stmt string, args ...any) error {
	return l.QueryRowContext(ctx, stmt, args...).Scan(answer)
}

// Get is GetContext without a context.
func (l Lease) Get(answer *bool, stmt string, args ...any) error {
	return l.QueryRow(stmt, args...).Scan(answer)
}
