package argus

import (
	"context"
	"database/sql"

	"gorm.io/gorm"
)

// A GormLease holds a leader's session lock on a connection beside a pool.
//
//argus:prune
type GormLease struct {
	*lease
	orm *gorm.DB
}

// NewGormLease returns a lease of the caller's own, with db's context and settings.
func NewGormLease(db *gorm.DB) GormLease {
	var handle any = db.Statement.ConnPool
	if pool, err := db.DB(); err == nil {
		handle = pool
	}
	return GormLease{NewLease(handle).lease, db}
}

// GormLeaseOf returns the lease that the whole process shares for a key.
func GormLeaseOf(db *gorm.DB, key ...any) GormLease {
	return GormLease{NewGormLease(db).shared(key), db}
}

// WithContext is gorm's. The context governs the wait, not the lock.
func (l GormLease) WithContext(ctx context.Context) GormLease {
	return GormLease{l.lease, l.orm.WithContext(ctx)}
}

// gormPinned looks like a transaction, so that plugins such as dbresolver leave it on its connection.
type gormPinned struct{ *sql.Conn }

func (gormPinned) Commit() error   { return nil }
func (gormPinned) Rollback() error { return nil }

// on returns a copy of the user's session that sends its statements to db, if that is the lease's connection.
func (l GormLease) on(ctx context.Context, db any) *gorm.DB {
	orm := l.orm.WithContext(ctx)
	if conn, ok := db.(*sql.Conn); ok {
		orm.Statement.ConnPool = gormPinned{conn}
	}
	return orm
}

// outcome returns err as gorm does.
func (l GormLease) outcome(err error) *gorm.DB {
	result := l.orm.Session(&gorm.Session{})
	result.Error = err
	return result
}

// Exec runs the lock or the unlock.
func (l GormLease) Exec(stmt string, args ...any) *gorm.DB {
	_, err := l.submit(l.orm.Statement.Context, stmt, args, func(ctx context.Context, db any, stmt string) (any, error) {
		return nil, l.on(ctx, db).Exec(stmt, args...).Error
	})
	return l.outcome(err)
}

// A GormLeaseRaw is a try-lock or an unlock.
//
//argus:prune
type GormLeaseRaw struct {
	lease GormLease
	row   LeaseRow
}

// Raw returns the try-lock or the unlock, which Scan runs.
func (l GormLease) Raw(stmt string, args ...any) GormLeaseRaw {
	scan := func(ctx context.Context, db any, stmt string, got *bool) error {
		return l.on(ctx, db).Raw(stmt, args...).Scan(got).Error
	}
	return GormLeaseRaw{l, l.row(l.orm.Statement.Context, stmt, args, scan)}
}

// Scan runs the statement and stores its answer.
func (r GormLeaseRaw) Scan(answer *bool) *gorm.DB { return r.lease.outcome(r.row(answer)) }

// Row returns a row whose Scan runs the statement.
func (r GormLeaseRaw) Row() LeaseRow { return r.row }
