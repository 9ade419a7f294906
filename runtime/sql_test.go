package argus

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/DATA-DOG/go-sqlmock"
	"github.com/jmoiron/sqlx"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"
	"gorm.io/gorm"
)

// wantLocks checks that each way of spelling a lock statement holds a lock until Release.
func wantLocks(t *testing.T, lock releaser, spellings map[string]func(key int64) error) {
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
	db := sqlx.NewDb(openSQL(t, "postgres", direct, 2), "postgres")
	lock := NewSqlxLockTx(AsSqlxDB(db))
	var row struct {
		Got bool `db:"mine"`
	}
	const query = trySQL + " AS mine"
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
		lock := NewGormLockTx(db)
		wantLocks(t, lock, map[string]func(int64) error{
			"Exec":  func(k int64) error { return lock.Exec(query, k).Error },
			"Row":   func(k int64) error { return lock.Raw(query, k).Row().Scan(new(bool)) },
			"Debug": func(k int64) error { return lock.Debug().Raw(query, k).Scan(new(bool)).Error },
			"Session": func(k int64) error {
				return lock.Session(&gorm.Session{NewDB: true, PrepareStmt: true}).Exec(query, k).Error
			},
			"Find":  func(k int64) error { return lock.Raw(query, k).Find(new(bool)).Error },
			"First": func(k int64) error { return lock.Raw(query, k).First(new(bool)).Error },
			"Take":  func(k int64) error { return lock.Unscoped().Raw(query, k).Take(new(bool)).Error },
			"Pluck": func(k int64) error { return lock.Raw(query+" AS got", k).Pluck("got", new([]bool)).Error },
			"Rows": func(k int64) error {
				rows, err := lock.Raw(query, k).Rows()
				must(t, err)
				return rows.Close()
			},
		})

		key, tx := newKey(), db.Begin()
		lock = NewGormLockTx(tx)
		must(t, lock.Exec(query, key).Error)
		lock.Unlock()
		equal(t, "holders in the user's transaction", holders(t, key), 1)
		must(t, tx.Commit().Error)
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

func TestSQLRows(t *testing.T) {
	t.Parallel()
	for _, driver := range []string{"postgres", "pgx/v5"} {
		db, key := openSQL(t, driver, direct, 1), newKey()
		lock, unlock := NewLockTx(db), holdSession(t, key)
		answer := func(stmt string) (got any) {
			rows, err := lock.Query(stmt+` AS "a ""b"""`, key)
			must(t, err)
			columns, _ := rows.Columns()
			equal(t, "column", columns[0], `a "b"`)
			equal(t, "a row", rows.Next(), true)
			must(t, errors.Join(rows.Scan(&got), rows.Close()))
			return got
		}
		equal(t, "try on a held key", answer(trySQL), any(false))
		equal(t, "connections after a no", db.Stats().InUse, 0)
		unlock()
		equal(t, "try on a free key", answer(trySQL), any(true))
		lock.Unlock()
		equal(t, "void", answer(lockSQL), any(""))
		equal(t, "holders", holders(t, key), 1)
		lock.Unlock()
		equal(t, "the pool's limit", db.Stats().MaxOpenConnections, 1)
	}
}

func TestSQLOtherHandles(t *testing.T) {
	t.Parallel()
	db, ctx := openSQL(t, "postgres", direct, 3), ctxOf(t)
	tx, err := db.Begin()
	must(t, err)
	conn, err := db.Conn(ctx)
	must(t, err)
	defer conn.Close()
	for name, handle := range map[string]any{"embedding": struct{ *sql.DB }{db}, "connection": conn, "transaction": tx} {
		lock, key := NewLockTx(handle), newKey()
		must(t, errOf(lock.Exec(lockSQL, key)))
		equal(t, name+": holders", holders(t, key), 1)
		lock.Unlock()
		if name == "transaction" {
			must(t, tx.Commit())
		}
		equal(t, name+": holders at the end", holders(t, key), 0)
	}
	wantText(t, errOf(NewLockTx("no pool").Exec(lockSQL, 1)), "a string cannot begin one")
	wantText(t, errOf(NewBunLockTx(db).Exec(lockSQL, 1)), "cannot begin one")
}

func TestSQLMock(t *testing.T) {
	t.Parallel()
	for _, locks := range []func(testing.TB, *sql.DB) (any, func(...any) testLock){plainLocks, sqlxLocks, gormLocks} {
		db, mock, err := sqlmock.New()
		must(t, err)
		_, newLock := locks(t, db)
		mock.ExpectBegin()
		mock.ExpectQuery("pg_try").WithArgs(1).WillReturnRows(sqlmock.NewRows([]string{"got"}).AddRow(false))
		for range 2 {
			mock.ExpectBegin()
			mock.ExpectExec(".").WithArgs(1).WillReturnResult(sqlmock.NewResult(0, 0))
		}
		mock.ExpectExec(".").WillReturnResult(sqlmock.NewResult(0, 0)) // Any SQL of ours would use this up.
		mock.ExpectCommit()
		mock.ExpectCommit()

		first, second := newLock(), newLock()
		equal(t, "try", first.try(t, 1), false)
		must(t, first.exec(ctxOf(t), lockSQL, 1))
		must(t, second.exec(ctxOf(t), lockSQL, 1))
		time.Sleep(100 * time.Millisecond) // A heartbeat is due.
		must(t, errOf(db.Exec("the work")))
		second.Unlock()
		first.Unlock()
		must(t, mock.ExpectationsWereMet())
	}
}

func TestUnlockSQLConn(t *testing.T) {
	t.Parallel()
	conn, err := openSQL(t, "postgres", direct, 1).Conn(ctxOf(t))
	must(t, err)
	defer conn.Close()
	key, other := newKey(), newKey()
	for _, k := range []int64{key, key, other} {
		must(t, errOf(conn.ExecContext(ctxOf(t), "SELECT pg_advisory_lock($1)", k)))
	}
	UnlockSQLConn(conn, "SELECT pg_advisory_unlock($1)", key)
	equal(t, "holders of its key and of another", [2]int64{holders(t, key), holders(t, other)}, [2]int64{0, 1})
}
