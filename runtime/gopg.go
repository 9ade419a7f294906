//go:build ignore

// This module does not require go-pg. test/libraries.test.ts builds and runs this file.

package argus

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/go-pg/pg/v10"
)

// A GoPgLockTx runs pg_advisory_xact_lock and its relatives in a transaction that holds the lock
// until Unlock. A statement that fails, or a try-lock that answers false, holds nothing.
//
//argus:prune
type GoPgLockTx struct {
	*lockTx
	ctx context.Context
}

// NewGoPgLockTx returns a lock transaction beside a pool.
func NewGoPgLockTx(db *pg.DB) *GoPgLockTx {
	return &GoPgLockTx{&lockTx{db: db, begin: goPgBegin, probe: goPgProbe}, db.Context()} //argus:with admit else , probe: goPgProbe=
}

// WithContext is go-pg's. The context governs the wait, not the lock.
func (l *GoPgLockTx) WithContext(ctx context.Context) *GoPgLockTx { return &GoPgLockTx{l.lockTx, ctx} }

// KeepAs has the lock, once it is acquired, stored under key for Kept to find.
func (l *GoPgLockTx) KeepAs(key ...any) *GoPgLockTx {
	l.keepAs(l.db, key)
	return l
}

// Exec is ExecContext with the context of the pool.
func (l *GoPgLockTx) Exec(stmt string, args ...any) (pg.Result, error) {
	return l.ExecContext(l.ctx, stmt, args...)
}

// ExecContext runs a lock statement. The context governs the wait, not the lock.
func (l *GoPgLockTx) ExecContext(ctx context.Context, stmt string, args ...any) (result pg.Result, err error) {
	err = l.run(ctx, stmt, args, func(s *session) (bool, error) {
		result, err = s.tx.(*pg.Tx).ExecContext(ctx, stmt, args...)
		return err == nil, err
	})
	return result, err
}

// QueryOne is QueryOneContext with the context of the pool.
func (l *GoPgLockTx) QueryOne(model any, stmt string, args ...any) (pg.Result, error) {
	return l.QueryOneContext(l.ctx, model, stmt, args...)
}

// QueryOneContext runs a lock statement, and scans its row into model.
func (l *GoPgLockTx) QueryOneContext(ctx context.Context, model any, stmt string, args ...any) (result pg.Result, err error) {
	err = l.run(ctx, stmt, args, func(s *session) (bool, error) {
		result, err = s.tx.(*pg.Tx).QueryOneContext(ctx, model, stmt, args...)
		return s.holds(stmt, nil, err)
	})
	return result, err
}

func goPgBegin(ctx context.Context, db any, s *session, setup string) error {
	side, leave := goPgBeside(db.(*pg.DB))
	s.after = append(s.after, leave)
	tx, err := side.BeginContext(ctx)
	if err != nil && strings.Contains(err.Error(), "#53300") { // The server has no connection to spare.
		tx, err = db.(*pg.DB).BeginContext(ctx)
	}
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	s.tx, s.end = tx, func(bool) error { return tx.RollbackContext(ctx) } // It has done nothing but lock.
	s.exec = func(stmt string) (int64, error) {
		result, err := tx.ExecContext(ctx, stmt)
		if err != nil {
			return 0, err
		}
		return int64(result.RowsReturned()), nil
	}
	_, err = s.exec("SET TRANSACTION " + setup)
	return err
}

// goPgBeside returns a second pool with the options of db. It closes a second after its last user has left.
func goPgBeside(db *pg.DB) (side *pg.DB, leave func()) {
	value, last := share(fmt.Sprintf("%p goPgPool", db), func() any {
		options := *db.Options()
		options.MinIdleConns, options.PoolSize = 0, 1000
		return pg.Connect(&options)
	})
	side = value.(*pg.DB)
	return side, func() {
		time.AfterFunc(time.Second, func() {
			if last() {
				_ = side.Close()
			}
			runtime.KeepAlive(db) // Its address is the key, so no other pool may get that address.
		})
	}
}

func goPgProbe(ctx context.Context, db any) error { return db.(*pg.DB).Ping(ctx) }
