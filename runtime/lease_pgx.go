package argus

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// A PgxLease holds a leader's session lock on a connection beside a pool.
//
//argus:prune
type PgxLease struct{ *lease }

// pgxLeasePool is a *pgxpool.Pool, or a wrapper that embeds one.
type pgxLeasePool interface {
	Acquire(context.Context) (*pgxpool.Conn, error)
	Config() *pgxpool.Config
	Stat() *pgxpool.Stat
}

// pgxBorrowed counts the connections that leases have taken from pools, because the server had no more.
var pgxBorrowed int32

// NewPgxLease returns a lease of the caller's own. A mock, or a handle that is no pool, gets its statements as they are.
func NewPgxLease(db any) PgxLease {
	l := &lease{db: db, count: pgxCount}
	if pool, ok := db.(pgxLeasePool); ok && pgxIsReal(pool.Config()) {
		l.open = func(ctx context.Context) (*leaseConn, error) { return pgxLeaseConn(ctx, pool) }
		l.closed = func() bool { return pgxIsClosed(pool) }
	}
	return PgxLease{l}
}

// PgxLeaseOf returns the lease that the whole process shares for a key.
func PgxLeaseOf(db any, key ...any) PgxLease { return PgxLease{NewPgxLease(db).shared(key)} }

func pgxIsReal(config *pgxpool.Config) bool {
	return config != nil && config.ConnConfig != nil && config.ConnConfig.Host != ""
}

// pgxIsClosed asks for a connection, which is the one way to tell. Close drops all that are not in use.
func pgxIsClosed(pool pgxLeasePool) bool {
	if pool.Stat().TotalConns() > atomic.LoadInt32(&pgxBorrowed) {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	conn, err := pool.Acquire(ctx)
	if err == nil {
		conn.Release()
	}
	return err != nil && err.Error() == "closed pool"
}

func pgxLeaseConn(ctx context.Context, pool pgxLeasePool) (*leaseConn, error) {
	side, leave := pgxBeside(pool)
	var from pgxLeasePool = side
	if side == nil || pgxIsClosed(pool) {
		from = pool
	}
	conn, err := from.Acquire(ctx)
	if isFull(err) && pool.Stat().MaxConns() > 1 { // A pool of one would have none left, even to say that it is closed.
		from = pool
		conn, err = pool.Acquire(ctx)
	}
	if err != nil {
		leave()
		return nil, err
	}
	var borrowed int32
	if from == pool {
		borrowed = 1
	}
	atomic.AddInt32(&pgxBorrowed, borrowed)
	return &leaseConn{conn, conn.Ping, func(reusable bool) {
		if !reusable {
			ctx, cancel := context.WithTimeout(context.Background(), leaseTimeout)
			defer cancel()
			_ = conn.Conn().Close(ctx)
		}
		conn.Release()
		atomic.AddInt32(&pgxBorrowed, -borrowed)
		leave()
	}}, nil
}

func pgxExec(ctx context.Context, db any, stmt string, args ...any) (tag pgconn.CommandTag, err error) {
	switch db := db.(type) {
	case *pgxpool.Conn:
		return db.Exec(ctx, stmt, args...)
	case *pgxpool.Pool:
		return db.Exec(ctx, stmt, args...)
	case interface {
		Exec(context.Context, string, ...any) (pgconn.CommandTag, error)
	}:
		return db.Exec(ctx, stmt, args...)
	}
	return tag, fmt.Errorf("argus: a %T has no Exec", db)
}

func pgxCount(ctx context.Context, conn any, stmt string) (int64, error) {
	tag, err := conn.(*pgxpool.Conn).Exec(ctx, stmt)
	return tag.RowsAffected(), err
}

// Exec runs the lock or the unlock.
func (l PgxLease) Exec(ctx context.Context, stmt string, args ...any) (pgconn.CommandTag, error) {
	sent, err := l.submit(ctx, stmt, args, func(ctx context.Context, db any, stmt string) (any, error) {
		return pgxExec(ctx, db, stmt, args...)
	})
	tag, _ := sent.(pgconn.CommandTag)
	return tag, err
}

// QueryRow returns the try-lock or the unlock, which Scan runs.
func (l PgxLease) QueryRow(ctx context.Context, stmt string, args ...any) LeaseRow {
	return l.row(ctx, stmt, args, func(ctx context.Context, db any, stmt string, got *bool) error {
		if sender, ok := db.(interface {
			QueryRow(context.Context, string, ...any) pgx.Row
		}); ok {
			return sender.QueryRow(ctx, stmt, args...).Scan(got)
		}
		return fmt.Errorf("argus: a %T has no QueryRow", db)
	})
}
