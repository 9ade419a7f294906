package argus

import (
	"context"
	"database/sql"
	"fmt"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"
	"gorm.io/gorm"
)

// wantLocks checks that each way of spelling a lock statement holds a lock until Release.
func wantLocks(t *testing.T, lock KeptLock, spellings map[string]func(key int64) error) {
	t.Helper()
	for name, take := range spellings {
		key := newKey()
		if err := take(key); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		equal(t, name+": holders", holders(t, key), 1)
		must(t, lock.Release())
		equal(t, name+": holders after Release", holders(t, key), 0)
	}
}

func TestSQLRows(t *testing.T) {
	t.Parallel()
	lock := NewLockTx(openSQL(t, "postgres", direct, 0))
	defer lock.Release()
	rows, err := lock.Query("SELECT pg_try_advisory_xact_lock(k), k::text, NULL FROM (VALUES ($1::bigint), ($2)) v(k)", -1, -2)
	must(t, err)
	got := ""
	for rows.Next() {
		var ok bool
		var text string
		var null sql.NullString
		must(t, rows.Scan(&ok, &text, &null))
		got += fmt.Sprintln(ok, text, null.Valid)
	}
	must(t, rows.Err())
	equal(t, "rows", got, "true -1 false\ntrue -2 false\n")
	equal(t, "error", lock.QueryRow("SELECT 1 WHERE false").Scan(new(int)), sql.ErrNoRows)
}

func TestSQLRetriesStaleConnections(t *testing.T) {
	t.Parallel()
	name := fmt.Sprint("stale", newKey())
	db := openSQL(t, "postgres", withParam(direct, "application_name", name), 5)
	var conns []*sql.Conn
	for range 5 {
		conn, err := db.Conn(ctxOf(t))
		must(t, err)
		conns = append(conns, conn)
	}
	for _, conn := range conns {
		must(t, conn.Close())
	}
	eventually(t, "the backends have gone", func() bool {
		return count(t, "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE application_name = $1", name) == 0
	})
	lock := NewLockTx(db)
	wantLocks(t, lock, map[string]func(int64) error{"Exec": func(k int64) error { return errOf(lock.Exec(lockSQL, k)) }})
}

func TestWrappersShareAGate(t *testing.T) {
	t.Parallel()
	db := openSQL(t, "postgres", direct, 2)
	lock := NewLockTx(db)
	defer lock.Release()
	must(t, errOf(lock.Exec(lockSQL, newKey())))
	for _, locks := range []func(testing.TB, *sql.DB) (any, func(...any) testLock){sqlxLocks, gormLocks, bunLocks} {
		_, newLock := locks(t, db)
		wantText(t, newLock().exec(within(t, 500*time.Millisecond), lockSQL, newKey()), "lock slots")
	}
}

func TestKeptLooksThroughWrappers(t *testing.T) {
	t.Parallel()
	db := openSQL(t, "postgres", direct, 2)
	for _, locks := range []func(testing.TB, *sql.DB) (any, func(...any) testLock){sqlxLocks, gormLocks, bunLocks} {
		key := newKey()
		_, newLock := locks(t, db)
		must(t, newLock(key).exec(ctxOf(t), lockSQL, key))
		anotherWrapper, _ := locks(t, db)
		must(t, Kept(anotherWrapper, key).Release())
		equal(t, "holders", holders(t, key), 0)
	}
}

func TestSqlxMethods(t *testing.T) {
	t.Parallel()
	db := sqlx.NewDb(openSQL(t, "postgres", direct, 2), "postgres").Unsafe()
	lock := NewSqlxLockTx(AsSqlxDB(db))
	var row struct {
		Got bool `db:"mine"`
	}
	const query = trySQL + " AS mine, 1 AS unmapped"
	wantLocks(t, lock, map[string]func(int64) error{
		"Get":             func(k int64) error { return lock.Get(&row, query, k) },
		"QueryRowx":       func(k int64) error { return lock.QueryRowx(query, k).StructScan(&row) },
		"MustExec":        func(k int64) error { return errOf(lock.MustExec(lockSQL, k).RowsAffected()) },
		"MustExecContext": func(k int64) error { return errOf(lock.MustExecContext(ctxOf(t), lockSQL, k).RowsAffected()) },
	})
	equal(t, "scanned", row.Got, true)
}

func TestGormChains(t *testing.T) {
	t.Parallel()
	query := questionMark(trySQL)
	for _, prepare := range []bool{false, true} {
		db := openGorm(t, openSQL(t, "pgx/v5", direct, 3), prepare)
		tx := db.Begin()
		for _, from := range []*gorm.DB{db, tx} {
			lock := NewGormLockTx(from)
			wantLocks(t, lock, map[string]func(int64) error{
				"Exec":  func(k int64) error { return lock.Exec(query, k).Error },
				"Row":   func(k int64) error { return lock.Raw(query, k).Row().Scan(new(bool)) },
				"Debug": func(k int64) error { return lock.Debug().Raw(query, k).Scan(new(bool)).Error },
				"Session": func(k int64) error {
					return lock.Session(&gorm.Session{NewDB: true, PrepareStmt: true}).Exec(query, k).Error
				},
			})
		}
		must(t, tx.Commit().Error)

		key := newKey()
		must(t, db.Exec(query, key).Error)
		equal(t, "holders after a statement on the user's own handle", holders(t, key), 0)

		ctx, cancel := context.WithCancel(ctxOf(t))
		cancel()
		wantIs(t, NewGormLockTx(db.WithContext(ctx)).Exec(query, key).Error, context.Canceled)
	}
}

func TestBunMethods(t *testing.T) {
	t.Parallel()
	lock := NewBunLockTx(AsBunDB(bun.NewDB(openSQL(t, "pgx/v5", direct, 2), pgdialect.New())))
	query, got := questionMark(trySQL), false
	wantLocks(t, lock, map[string]func(int64) error{
		"Exec":     func(k int64) error { return errOf(lock.Exec(query, k)) },
		"QueryRow": func(k int64) error { return lock.QueryRow(query, k).Scan(&got) },
	})
	equal(t, "scanned", got, true)
	wantText(t, lock.QueryRow("SELECT no_such_lock(?)", 1).Scan(&got), "no_such_lock")
}

func TestSQLWithoutAPool(t *testing.T) {
	t.Parallel()
	var got bool
	query := questionMark(trySQL)
	wantText(t, NewLockTx(AsSQLDB(&sql.Tx{})).QueryRow(trySQL, 1).Scan(&got), "not a *sql.DB")
	wantText(t, NewSqlxLockTx(AsSqlxDB(nil)).Get(&got, trySQL, 1), "not a *sqlx.DB")
	wantText(t, NewGormLockTx(nil).Exec(query, 1).Error, "not a *gorm.DB")
	wantText(t, NewGormLockTx(nil).KeepAs(1).Raw(query, 1).Row().Scan(&got), "not a *gorm.DB")
	wantText(t, NewBunLockTx(AsBunDB(1)).NewRaw(query, 1).Scan(ctxOf(t), &got), "not a *bun.DB")
	wantText(t, NewBunLockTx(nil).QueryRow(query, 1).Scan(&got), "not a *bun.DB")
	must(t, NewLockTx(nil).Release())
	must(t, Kept((*gorm.DB)(nil), 1).Release())
}

func TestReleaseSQLConn(t *testing.T) {
	t.Parallel()
	must(t, ReleaseSQLConn(nil))
	// In a failed transaction the unlock fails too, so the connection has to go.
	for also, open := range map[string]int{"SELECT 1": 1, "BEGIN; SELECT 1/0": 0} {
		db, key := openSQL(t, "postgres", direct, 1), newKey()
		conn, err := db.Conn(ctxOf(t))
		must(t, err)
		must(t, errOf(conn.ExecContext(ctxOf(t), "SELECT pg_advisory_lock($1)", key)))
		_, _ = conn.ExecContext(ctxOf(t), also)
		must(t, ReleaseSQLConn(conn))
		equal(t, "open connections", db.Stats().OpenConnections, open)
		eventually(t, "the lock is free", func() bool { return holders(t, key) == 0 })
		wantIs(t, ReleaseSQLConn(conn), sql.ErrConnDone)
	}
}
