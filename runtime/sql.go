package argus

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"sync"
)

// A LockTx runs pg_advisory_xact_lock and its relatives in a transaction that holds the lock
// until Unlock. A statement that fails, or a try-lock that answers false, holds nothing.
//
//argus:prune
type LockTx struct{ lockTx }

// NewLockTx returns a lock transaction beside a pool, or on any other handle that is or begins one.
func NewLockTx(db any) *LockTx {
	return &LockTx{lockTx{db: db, begin: sqlBegin, probe: sqlProbe}} //argus:with admit else , probe: sqlProbe=
}

// Exec is ExecContext without a context.
func (l *LockTx) Exec(stmt string, args ...any) (sql.Result, error) {
	return l.ExecContext(context.Background(), stmt, args...)
}

// ExecContext runs a lock statement. The context governs the wait, not the lock.
func (l *LockTx) ExecContext(ctx context.Context, stmt string, args ...any) (result sql.Result, err error) {
	err = l.run(ctx, stmt, args, func(s *session) (bool, error) {
		result, err = s.tx.(sqlTx).ExecContext(ctx, stmt, args...)
		return err == nil, err
	})
	return result, err
}

// QueryRow is QueryRowContext without a context.
func (l *LockTx) QueryRow(stmt string, args ...any) Row {
	return l.QueryRowContext(context.Background(), stmt, args...)
}

// QueryRowContext returns a row whose Scan runs a lock statement. The context governs the wait, not the lock.
func (l *LockTx) QueryRowContext(ctx context.Context, stmt string, args ...any) Row {
	return func(dest ...any) error {
		return l.run(ctx, stmt, args, func(s *session) (bool, error) {
			return s.holds(stmt, dest, s.tx.(sqlTx).QueryRowContext(ctx, stmt, args...).Scan(dest...))
		})
	}
}

// Query is QueryContext without a context.
func (l *LockTx) Query(stmt string, args ...any) (*sql.Rows, error) {
	return l.QueryContext(context.Background(), stmt, args...)
}

// QueryContext runs a lock statement, and returns its answer as one row.
func (l *LockTx) QueryContext(ctx context.Context, stmt string, args ...any) (*sql.Rows, error) {
	return l.rows(ctx, stmt, args, func(tx sqlTx) (*sql.Rows, error) { return tx.QueryContext(ctx, stmt, args...) })
}

// rows reads a lock statement's answer, and has the pool repeat it. Only a driver can make *sql.Rows,
// and rows left open on the lock's connection would stop its heartbeat.
func (l *lockTx) rows(ctx context.Context, stmt string, args []any, send func(sqlTx) (*sql.Rows, error)) (rows *sql.Rows, err error) {
	var answer any
	var columns []string
	var held bool
	err = l.run(ctx, stmt, args, func(s *session) (bool, error) {
		if rows, err = send(s.tx.(sqlTx)); err != nil || s.exec == nil {
			return err == nil, err
		}
		defer func() { _, rows = rows.Close(), nil }()
		if columns, err = rows.Columns(); err == nil && rows.Next() {
			err = rows.Scan(&answer)
		} else if err == nil {
			err = rows.Err()
		}
		held = err == nil && answer != false
		return held, err
	})
	if err != nil || rows != nil {
		return rows, err
	}
	echo := `SELECT $1::text AS "`
	if _, ok := answer.(bool); ok {
		echo = `SELECT $1::bool AS "`
	}
	var text sql.NullString
	_ = text.Scan(answer)
	if db, ok := l.db.(sqlQueryer); ok {
		rows, err = db.QueryContext(ctx, echo+strings.ReplaceAll(columns[0], `"`, `""`)+`"`, text)
	} else {
		err = fmt.Errorf("argus: a %T has no QueryContext", l.db)
	}
	if err != nil && held {
		l.Unlock()
	}
	return rows, err
}

type sqlQueryer interface {
	QueryContext(context.Context, string, ...any) (*sql.Rows, error)
}

// KeepAs has the lock, once it is acquired, stored under key for Kept to find.
func (l *LockTx) KeepAs(key ...any) *LockTx {
	l.keepAs(l.db, key)
	return l
}

// A sqlTx is a *sql.Tx, or a library's wrapper of one.
type sqlTx interface {
	driver.Tx
	ExecContext(context.Context, string, ...any) (sql.Result, error)
	QueryContext(context.Context, string, ...any) (*sql.Rows, error) //argus:with rows NewBunLockTx
	QueryRowContext(context.Context, string, ...any) *sql.Row
}

func sqlBegin(ctx context.Context, db any, s *session, setup string) error {
	own, ok := db.(interface {
		BeginTx(context.Context, *sql.TxOptions) (*sql.Tx, error)
	})
	if s.tx, _ = db.(sqlTx); s.tx != nil {
		return nil // The lock lasts as long as the user's transaction.
	} else if !ok {
		return fmt.Errorf("argus: a lock needs a transaction, and a %T cannot begin one", db)
	}
	life, cancel := context.WithCancel(context.WithoutCancel(ctx)) // #nosec G118 -- s.after calls it
	narrow := sqlWiden(db)
	s.after = append(s.after, narrow, cancel)
	var tx *sql.Tx
	if err := await(ctx, func() (err error) {
		if tx, err = own.BeginTx(life, nil); isFull(err) {
			narrow()
			tx, err = own.BeginTx(life, nil)
		}
		return err
	}); err != nil {
		return err
	}
	s.tx, s.end = tx, func(commit bool) error {
		if commit {
			return tx.Commit()
		}
		return tx.Rollback()
	}
	// A mock expects no SQL of ours, and a single connection is busy with the work.
	pool, ok := db.(interface{ Driver() driver.Driver })
	if !ok || strings.Contains(fmt.Sprintf("%T", pool.Driver()), "mock") {
		return nil
	}
	if _, err := tx.ExecContext(ctx, "SET TRANSACTION "+setup); err == nil {
		s.exec = func(stmt string) (int64, error) {
			result, err := tx.ExecContext(life, stmt)
			if err != nil {
				return 0, err
			}
			rows, _ := result.RowsAffected()
			return rows, nil
		}
	}
	return nil // After a real failure, the lock statement fails too.
}

var sqlResizing sync.Mutex

// sqlWiden raises the limit of db by one, until narrow is called, so that the work loses no connection.
func sqlWiden(db any) (narrow func()) {
	pool, ok := db.(interface {
		Stats() sql.DBStats
		SetMaxOpenConns(int)
	})
	resize := func(by int) {
		sqlResizing.Lock()
		defer sqlResizing.Unlock()
		if ok = ok && pool.Stats().MaxOpenConnections > 0 && pool.Stats().MaxOpenConnections+by > 0; ok {
			pool.SetMaxOpenConns(pool.Stats().MaxOpenConnections + by)
		}
		ok = ok && by > 0
	}
	resize(1)
	return func() { resize(-1) }
}

func sqlProbe(ctx context.Context, db any) (err error) {
	if pool, ok := db.(interface{ PingContext(context.Context) error }); ok {
		err = pool.PingContext(ctx)
	}
	return err
}

// AsSQLDB returns v: NewLockTx takes any handle.
func AsSQLDB(v any) any { return v }

// ReleaseSQLConn is conn.Close for a connection that may still hold session locks. It frees them
// first, or else destroys the connection, so that the pool never hands out a locked one.
func ReleaseSQLConn(conn *sql.Conn) error {
	if conn == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return await(ctx, func() error {
		// argus:ignore ARGUS-A09 frees the session locks of a connection that goes back to its pool
		if _, err := conn.ExecContext(ctx, "SELECT pg_advisory_unlock_all()"); err == nil {
			return conn.Close()
		}
		if err := conn.Raw(func(any) error { return driver.ErrBadConn }); errors.Is(err, sql.ErrConnDone) {
			return err
		}
		return nil
	})
}

// UnlockSQLConn frees every hold that conn has of one session lock, even if the caller's context has
// ended. Unlock is the statement that frees it once.
func UnlockSQLConn(conn sqlRowQueryer, unlock string, args ...any) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for freed := true; freed; {
		if conn.QueryRowContext(ctx, unlock+ifAnyHeld, args...).Scan(&freed) != nil {
			return
		}
	}
}

type sqlRowQueryer interface {
	QueryRowContext(context.Context, string, ...any) *sql.Row
}
