//go:build ignore

// This module does not require GoFrame. test/libraries.test.ts builds and runs this file.

package argus

import (
	"context"
	"database/sql"

	"github.com/gogf/gf/v2/database/gdb"
)

// A GoFrameLockTx runs pg_advisory_xact_lock and its relatives in a transaction that holds the lock
// until Unlock. A statement that fails, or a try-lock that answers false, holds nothing.
//
//argus:prune
type GoFrameLockTx struct {
	*lockTx
	orm gdb.DB
}

// NewGoFrameLockTx returns a lock transaction beside the pool of db's master.
func NewGoFrameLockTx(db gdb.DB) *GoFrameLockTx {
	pool, err := db.Master()
	lock := &NewLockTx(pool).lockTx
	if err != nil {
		lock.begin = func(context.Context, any, *session, string) error { return err }
	}
	return &GoFrameLockTx{lock, db}
}

// KeepAs has the lock, once it is acquired, stored under key for Kept to find.
func (l *GoFrameLockTx) KeepAs(key ...any) *GoFrameLockTx {
	l.keepAs(l.orm, key)
	return l
}

// Exec runs a lock statement. The context governs the wait, not the lock.
func (l *GoFrameLockTx) Exec(ctx context.Context, stmt string, args ...any) (result sql.Result, err error) {
	err = l.run(ctx, stmt, args, func(s *session) (bool, error) {
		result, err = l.orm.DoExec(ctx, goFrameLink{s.tx.(*sql.Tx)}, stmt, args...)
		return err == nil, err
	})
	return result, err
}

// Query runs a lock statement, and returns its rows. The context governs the wait, not the lock.
func (l *GoFrameLockTx) Query(ctx context.Context, stmt string, args ...any) (result gdb.Result, err error) {
	err = l.run(ctx, stmt, args, func(s *session) (bool, error) {
		result, err = l.orm.DoSelect(ctx, goFrameLink{s.tx.(*sql.Tx)}, stmt, args...)
		return s.holds(stmt, nil, err)
	})
	return result, err
}

// GetAll is Query.
func (l *GoFrameLockTx) GetAll(ctx context.Context, stmt string, args ...any) (gdb.Result, error) {
	return l.Query(ctx, stmt, args...)
}

// GetOne runs a lock statement, and returns its row.
func (l *GoFrameLockTx) GetOne(ctx context.Context, stmt string, args ...any) (gdb.Record, error) {
	result, err := l.Query(ctx, stmt, args...)
	if len(result) == 0 {
		return nil, err
	}
	return result[0], err
}

// GetValue runs a lock statement, and returns its answer.
func (l *GoFrameLockTx) GetValue(ctx context.Context, stmt string, args ...any) (gdb.Value, error) {
	record, err := l.GetOne(ctx, stmt, args...)
	for _, value := range record {
		return value, err
	}
	return nil, err
}

// A goFrameLink has GoFrame send a statement to the lock's transaction.
type goFrameLink struct{ *sql.Tx }

func (goFrameLink) IsOnMaster() bool    { return true }
func (goFrameLink) IsTransaction() bool { return true }
