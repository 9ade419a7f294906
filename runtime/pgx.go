package argus

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// A PgxLockTx runs pg_advisory_xact_lock and its relatives in a transaction that holds the lock
// until Unlock. A statement that fails, or a try-lock that answers false, holds nothing.
//
//argus:prune
type PgxLockTx struct{ lockTx }

// NewPgxLockTx returns a lock transaction beside a pool, or on any other handle that has Begin.
func NewPgxLockTx(db any) *PgxLockTx {
	if db == (*pgxpool.Pool)(nil) { //argus:with AsPgxPool
		db = nil
	}
	return &PgxLockTx{lockTx{db: db, begin: pgxBegin, probe: pgxProbe}} //argus:with admit else , probe: pgxProbe=
}

// Exec runs a lock statement. The context governs the wait, not the lock.
func (l *PgxLockTx) Exec(ctx context.Context, stmt string, args ...any) (tag pgconn.CommandTag, err error) {
	err = l.run(ctx, stmt, args, func(s *session) (bool, error) {
		tag, err = s.tx.(pgx.Tx).Exec(ctx, stmt, args...)
		return err == nil, err
	})
	return tag, err
}

// QueryRow returns a row whose Scan runs a lock statement. The context governs the wait, not the lock.
func (l *PgxLockTx) QueryRow(ctx context.Context, stmt string, args ...any) pgx.Row {
	return Row(func(dest ...any) error {
		return l.run(ctx, stmt, args, func(s *session) (bool, error) {
			return s.holds(stmt, dest, s.tx.(pgx.Tx).QueryRow(ctx, stmt, args...).Scan(dest...))
		})
	})
}

// KeepAs has the lock, once it is acquired, stored under key for Kept to find.
func (l *PgxLockTx) KeepAs(key ...any) *PgxLockTx {
	l.keepAs(l.db, key)
	return l
}

func pgxBegin(ctx context.Context, db any, s *session, setup string) (err error) {
	var tx pgx.Tx
	side, leave := pgxBeside(db)
	if s.after = append(s.after, leave); side != nil {
		tx, err = side.BeginTx(ctx, pgx.TxOptions{BeginQuery: "BEGIN " + setup})
	}
	if own, ok := db.(interface {
		Begin(context.Context) (pgx.Tx, error)
	}); !ok {
		return fmt.Errorf("argus: a lock needs a transaction, and a %T cannot begin one", db)
	} else if side == nil || isFull(err) {
		tx, err = own.Begin(ctx)
		side = nil
	}
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	s.tx, s.end = tx, func(commit bool) error {
		if commit {
			return tx.Commit(ctx)
		}
		return tx.Rollback(ctx)
	}
	if _, ok := tx.(*pgxpool.Tx); ok { // It is no mock, and has its connection to itself.
		s.exec = func(stmt string) (int64, error) {
			tag, err := tx.Exec(ctx, stmt)
			return tag.RowsAffected(), err
		}
	}
	if s.exec != nil && side == nil {
		_, err = s.exec("SET TRANSACTION " + setup)
	}
	return err
}

// pgxBeside returns a second pool with the settings and hooks of db, if it has any. That pool
// closes a second after its last user has left.
func pgxBeside(db any) (side *pgxpool.Pool, leave func()) {
	pool, ok := db.(interface{ Config() *pgxpool.Config })
	value, last := share(fmt.Sprintf("%p pgxPool", db), func() any {
		if ok && pool.Config() != nil && pool.Config().ConnConfig.Host != "" {
			config := pool.Config()
			config.MinConns, config.MaxConns, config.MaxConnIdleTime, config.HealthCheckPeriod = 0, 1000, time.Second, time.Second
			config.MinIdleConns = 0 //argus:with pgx5.7.3
			side, _ = pgxpool.NewWithConfig(context.Background(), config)
		}
		return side
	})
	side = value.(*pgxpool.Pool)
	return side, func() {
		time.AfterFunc(time.Second, func() {
			if last() && side != nil {
				side.Close()
			}
			runtime.KeepAlive(db) // Its address is the key, so no other pool may get that address.
		})
	}
}

func pgxProbe(ctx context.Context, db any) (err error) {
	if pool, ok := db.(interface{ Ping(context.Context) error }); ok {
		err = pool.Ping(ctx)
	}
	return err
}

// A PgxBeginner begins lock transactions for BeginFunc.
type PgxBeginner struct{ db any }

// LockPool stands in for pool in a BeginFunc whose function starts by taking an advisory lock.
func LockPool(pool any) PgxBeginner { return PgxBeginner{pool} }

// Begin returns a transaction that begins at its first statement, and ends even if the context has.
func (b PgxBeginner) Begin(context.Context) (pgx.Tx, error) {
	lock := NewPgxLockTx(b.db)
	return pgxTx{lock, pgxWork{lock: lock}}, nil //argus:with lend else pgxWork{lock: lock}=pgxWork{}
}

type pgxTx struct {
	*PgxLockTx
	pgxWork
}

func (t pgxTx) Commit(context.Context) error   { return t.finish(true, pgx.ErrTxClosed) }
func (t pgxTx) Rollback(context.Context) error { return t.finish(false, pgx.ErrTxClosed) }

// pgxWork has the other methods of a pgx.Tx. `argus generate` writes those that the module calls.
//
//argus:prune
type pgxWork struct {
	pgx.Tx
	lock *PgxLockTx //argus:with lend
}

func (w pgxWork) open(ctx context.Context) (pgx.Tx, error) {
	tx, err := w.lock.lend(ctx)
	opened, _ := tx.(pgx.Tx)
	return opened, err
}

func (w pgxWork) Query(ctx context.Context, stmt string, args ...any) (pgx.Rows, error) {
	tx, err := w.open(ctx)
	if err != nil {
		return pgxFailedRows{err: err}, err
	}
	return tx.Query(ctx, stmt, args...)
}

func (w pgxWork) Begin(ctx context.Context) (pgx.Tx, error) {
	tx, err := w.open(ctx)
	if err != nil {
		return nil, err
	}
	return tx.Begin(ctx)
}

func (w pgxWork) Prepare(ctx context.Context, name, stmt string) (*pgconn.StatementDescription, error) {
	tx, err := w.open(ctx)
	if err != nil {
		return nil, err
	}
	return tx.Prepare(ctx, name, stmt)
}

func (w pgxWork) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, rows pgx.CopyFromSource) (int64, error) {
	tx, err := w.open(ctx)
	if err != nil {
		return 0, err
	}
	return tx.CopyFrom(ctx, table, columns, rows)
}

func (w pgxWork) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	tx, err := w.open(ctx)
	if err != nil {
		return pgxFailedBatch{err: err}
	}
	return tx.SendBatch(ctx, batch)
}

func (w pgxWork) LargeObjects() pgx.LargeObjects {
	tx, err := w.open(context.Background())
	if err != nil {
		return pgx.LargeObjects{}
	}
	return tx.LargeObjects()
}

func (w pgxWork) Conn() *pgx.Conn {
	tx, err := w.open(context.Background())
	if err != nil {
		return nil
	}
	return tx.Conn()
}

// pgxFailedRows is for callers that leave the error of Query to rows.Err, as pgx allows.
type pgxFailedRows struct {
	pgx.Rows
	err error
}

func (r pgxFailedRows) Close()                              {}
func (r pgxFailedRows) Next() bool                          { return false }
func (r pgxFailedRows) Err() error                          { return r.err }
func (r pgxFailedRows) Scan(...any) error                   { return r.err }
func (r pgxFailedRows) Values() ([]any, error)              { return nil, r.err }
func (r pgxFailedRows) CommandTag() (tag pgconn.CommandTag) { return tag }

type pgxFailedBatch struct {
	pgx.BatchResults
	err error
}

func (b pgxFailedBatch) Exec() (tag pgconn.CommandTag, _ error) { return tag, b.err }
func (b pgxFailedBatch) Query() (pgx.Rows, error)               { return pgxFailedRows{err: b.err}, b.err }
func (b pgxFailedBatch) QueryRow() pgx.Row                      { return pgxFailedRows{err: b.err} }
func (b pgxFailedBatch) Close() error                           { return b.err }

// AsPgxPool returns v if it is a *pgxpool.Pool, and nil otherwise.
func AsPgxPool(v any) *pgxpool.Pool {
	pool, _ := v.(*pgxpool.Pool)
	return pool
}

// ReleasePgxConn is conn.Release for a connection that may still hold session locks. It frees them
// first, or else destroys the connection, so that the pool never hands out a locked one.
func ReleasePgxConn(conn *pgxpool.Conn) {
	c := pgxConnOf(conn)
	if c == nil {
		return
	}
	defer conn.Release()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	// argus:ignore ARGUS-A09 frees the session locks of a connection that goes back to its pool
	if _, err := c.Exec(ctx, "SELECT pg_advisory_unlock_all()"); err != nil {
		_ = c.Close(ctx)
	}
}

// pgxConnOf returns nil if conn is nil or released, which pgxpool reveals only by panicking.
func pgxConnOf(conn *pgxpool.Conn) *pgx.Conn {
	defer func() { _ = recover() }()
	return conn.Conn()
}

// UnlockPgxConn frees every hold that conn has of one session lock, even if the caller's context has
// ended. Unlock is the statement that frees it once.
func UnlockPgxConn(conn *pgxpool.Conn, unlock string, args ...any) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for c, freed := pgxConnOf(conn), true; c != nil && freed; {
		if c.QueryRow(ctx, unlock+ifAnyHeld, args...).Scan(&freed) != nil {
			return
		}
	}
}
