//go:build ignore

// This module does not require xorm. test/libraries.test.ts builds and runs this file.

package argus

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"xorm.io/xorm"
)

// An XormLockTx runs pg_advisory_xact_lock and its relatives in a transaction that holds the lock
// until Unlock. A statement that fails, or a try-lock that answers false, holds nothing.
//
//argus:prune
type XormLockTx struct {
	*lockTx
	lock   *LockTx
	engine *xorm.Engine
	ctx    context.Context
}

// NewXormLockTx returns a lock transaction beside the pool behind engine.
func NewXormLockTx(engine *xorm.Engine) *XormLockTx {
	lock := NewLockTx(engine.DB().DB)
	return &XormLockTx{&lock.lockTx, lock, engine, context.Background()}
}

// Context is xorm's. The context governs the wait, not the lock.
func (l *XormLockTx) Context(ctx context.Context) *XormLockTx {
	return &XormLockTx{l.lockTx, l.lock, l.engine, ctx}
}

// KeepAs has the lock, once it is acquired, stored under key for Kept to find.
func (l *XormLockTx) KeepAs(key ...any) *XormLockTx {
	l.keepAs(l.engine, key)
	return l
}

// Exec runs a lock statement.
func (l *XormLockTx) Exec(stmt string, args ...any) (sql.Result, error) {
	return l.lock.ExecContext(l.ctx, numbered(stmt), args...)
}

// An XormSQL is a lock statement, which its Get runs.
type XormSQL struct{ row Row }

// SQL returns a lock statement.
func (l *XormLockTx) SQL(stmt string, args ...any) XormSQL {
	return XormSQL{l.lock.QueryRowContext(l.ctx, numbered(stmt), args...)}
}

// Get runs the statement, copies its answer into dest, and reports whether there was one.
func (s XormSQL) Get(dest ...any) (bool, error) {
	err := s.row.Scan(dest...)
	return err == nil, err
}

// numbered turns each ? outside quotes into $1, $2 and so on, as xorm does.
func numbered(stmt string) string {
	parts, n := strings.Split(stmt, "'"), 0
	for i := 0; i < len(parts); i += 2 {
		for strings.Contains(parts[i], "?") {
			n++
			parts[i] = strings.Replace(parts[i], "?", fmt.Sprint("$", n), 1)
		}
	}
	return strings.Join(parts, "'")
}
