package argus

import (
	"context"
	"database/sql"

	"gorm.io/gorm"
)

// A GormLockTx runs pg_advisory_xact_lock and its relatives in a transaction that holds the lock
// until Unlock. A statement that fails, or a try-lock that answers false, holds nothing.
//
//argus:prune
type GormLockTx struct {
	*lockTx
	orm *gorm.DB
}

// NewGormLockTx returns a lock transaction beside the pool behind db, with db's context and settings.
func NewGormLockTx(db *gorm.DB) *GormLockTx {
	var handle any = db.Statement.ConnPool
	if prepared, ok := handle.(*gorm.PreparedStmtDB); ok {
		handle = prepared.ConnPool
	}
	if _, ok := handle.(gorm.ConnPoolBeginner); ok { // A plugin's wrapper, whose transactions are its own kind.
		if pool, err := db.DB(); err == nil {
			handle = pool
		}
	}
	return &GormLockTx{&NewLockTx(handle).lockTx, db}
}

// WithContext is gorm's. The context governs the wait, not the lock.
func (l *GormLockTx) WithContext(ctx context.Context) *GormLockTx {
	return &GormLockTx{l.lockTx, l.orm.WithContext(ctx)}
}

// Session is gorm's.
func (l *GormLockTx) Session(config *gorm.Session) *GormLockTx {
	return &GormLockTx{l.lockTx, l.orm.Session(config)}
}

// Debug is gorm's.
func (l *GormLockTx) Debug() *GormLockTx { return &GormLockTx{l.lockTx, l.orm.Debug()} }

// Unscoped is gorm's.
func (l *GormLockTx) Unscoped() *GormLockTx { return &GormLockTx{l.lockTx, l.orm.Unscoped()} }

// KeepAs has the lock, once it is acquired, stored under key for Kept to find.
func (l *GormLockTx) KeepAs(key ...any) *GormLockTx {
	l.keepAs(l.orm, key)
	return l
}

// on returns a copy of the user's session that sends its statements to tx.
func (l *GormLockTx) on(tx any) *gorm.DB {
	db := l.orm.WithContext(l.orm.Statement.Context) // Unlike a plain Session, this copies the Statement.
	db.Statement.ConnPool, _ = tx.(gorm.ConnPool)
	return db
}

// send has gorm run a lock statement that scans into dest, if there is one.
func (l *GormLockTx) send(stmt string, args, dest []any, finish func(*gorm.DB) *gorm.DB) *gorm.DB {
	result := l.orm.Session(&gorm.Session{})
	err := l.run(l.orm.Statement.Context, stmt, args, func(s *session) (bool, error) {
		result = finish(l.on(s.tx))
		if dest != nil { //argus:with GormRaw
			return s.holds(stmt, dest, result.Error)
		}
		return result.Error == nil, result.Error
	})
	result.Error = err
	return result
}

// Exec runs a lock statement.
func (l *GormLockTx) Exec(stmt string, args ...any) *gorm.DB {
	return l.send(stmt, args, nil, func(db *gorm.DB) *gorm.DB { return db.Exec(stmt, args...) })
}

// A GormRaw is a lock statement, which each of its methods runs as gorm's does.
//
//argus:prune
type GormRaw struct {
	lock *GormLockTx
	stmt string
	args []any
}

// Raw returns a lock statement.
func (l *GormLockTx) Raw(stmt string, args ...any) GormRaw { return GormRaw{l, stmt, args} }

func (r GormRaw) into(dest []any, finish func(*gorm.DB) *gorm.DB) *gorm.DB {
	return r.lock.send(r.stmt, r.args, dest, func(db *gorm.DB) *gorm.DB { return finish(db.Raw(r.stmt, r.args...)) })
}

// Scan is gorm's.
func (r GormRaw) Scan(dest any) *gorm.DB {
	return r.into([]any{dest}, func(db *gorm.DB) *gorm.DB { return db.Scan(dest) })
}

// Find is gorm's.
func (r GormRaw) Find(dest any) *gorm.DB {
	return r.into([]any{dest}, func(db *gorm.DB) *gorm.DB { return db.Find(dest) })
}

// First is gorm's.
func (r GormRaw) First(dest any) *gorm.DB {
	return r.into([]any{dest}, func(db *gorm.DB) *gorm.DB { return db.First(dest) })
}

// Take is gorm's.
func (r GormRaw) Take(dest any) *gorm.DB {
	return r.into([]any{dest}, func(db *gorm.DB) *gorm.DB { return db.Take(dest) })
}

// Pluck is gorm's.
func (r GormRaw) Pluck(column string, dest any) *gorm.DB {
	return r.into([]any{dest}, func(db *gorm.DB) *gorm.DB { return db.Pluck(column, dest) })
}

// Row returns a row whose Scan runs the statement.
func (r GormRaw) Row() Row {
	return func(dest ...any) error {
		return r.into(append([]any{}, dest...), func(db *gorm.DB) *gorm.DB {
			db.Error = db.Row().Scan(dest...)
			return db
		}).Error
	}
}

// Rows runs the statement, and returns its answer as one row.
func (r GormRaw) Rows() (*sql.Rows, error) {
	return r.lock.rows(r.lock.orm.Statement.Context, r.stmt, r.args, func(tx sqlTx) (*sql.Rows, error) {
		return r.lock.on(tx).Raw(r.stmt, r.args...).Rows()
	})
}
