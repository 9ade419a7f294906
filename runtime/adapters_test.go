package argus

import (
	"context"
	"database/sql"
	"net/url"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
	_ "github.com/lib/pq"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"
)

// An adapter presents one driver, in one form of the rewrite, to the tests that all must pass.
type adapter struct {
	name    string
	closure bool
	pgx     bool
	open    func(t testing.TB, u url.URL, size int) *testPool
}

type testPool struct {
	handle  any
	exec    func(ctx context.Context, query string) error
	inUse   func() int
	pin     func(ctx context.Context) (release func(), err error) // takes a connection out of the pool
	newLock func(keepAs ...any) testLock
	closure func(ctx context.Context, query string, key int64, section func() error) error
}

type releaser interface {
	Unlock()
	Release() error
	ReleaseInto(*bool) error
}

type testLock struct {
	releaser
	exec func(ctx context.Context, query string, key int64) error
	scan func(ctx context.Context, query string, key int64, dest any) error
}

// with runs section under a lock, as rewritten code does.
func (p *testPool) with(ctx context.Context, key int64, section func() error) error {
	return p.under(ctx, lockSQL, key, section)
}

func (p *testPool) under(ctx context.Context, stmt string, key int64, section func() error) error {
	if p.closure != nil {
		return p.closure(ctx, stmt, key, section)
	}
	lock := p.newLock()
	defer lock.Unlock()
	if err := lock.exec(ctx, stmt, key); err != nil {
		return err
	}
	if err := section(); err != nil {
		return err
	}
	return lock.Release()
}

func (p *testPool) wantIdle(t testing.TB) {
	t.Helper()
	eventually(t, "the pool is idle", func() bool { return p.inUse() == 0 })
}

func (l testLock) try(t testing.TB, key int64) (got bool) {
	t.Helper()
	must(t, l.scan(ctxOf(t), trySQL, key, &got))
	return got
}

func nothing() error { return nil }

func each(t *testing.T, test func(*testing.T, adapter)) {
	eachThat(t, func(adapter) bool { return true }, test)
}

func eachInline(t *testing.T, test func(*testing.T, adapter)) {
	eachThat(t, func(a adapter) bool { return !a.closure }, test)
}

func eachThat(t *testing.T, applies func(adapter) bool, test func(*testing.T, adapter)) {
	t.Parallel()
	for _, a := range adapters {
		if applies(a) {
			t.Run(a.name, func(t *testing.T) {
				t.Parallel()
				test(t, a)
			})
		}
	}
}

var adapters = []adapter{
	sqlAdapter("pq", "postgres", plainLocks),
	sqlAdapter("stdlib", "pgx/v5", plainLocks),
	sqlAdapter("sqlx", "postgres", sqlxLocks),
	sqlAdapter("gorm", "pgx/v5", gormLocks),
	sqlAdapter("bun", "postgres", bunLocks),
}

func openSQL(t testing.TB, driver string, u url.URL, size int) *sql.DB {
	if driver != "postgres" && u.Host == bouncer.Host {
		u = withParam(u, "default_query_exec_mode", "simple_protocol")
	}
	db, err := sql.Open(driver, u.String())
	must(t, err)
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	t.Cleanup(func() { db.Close() })
	return db
}

func sqlAdapter(name, driver string, locks func(testing.TB, *sql.DB) (any, func(...any) testLock)) adapter {
	return adapter{name: name, open: func(t testing.TB, u url.URL, size int) *testPool {
		return sqlTestPool(t, openSQL(t, driver, u, size), locks)
	}}
}

func sqlTestPool(t testing.TB, db *sql.DB, locks func(testing.TB, *sql.DB) (any, func(...any) testLock)) *testPool {
	p := &testPool{
		exec:  func(ctx context.Context, query string) error { return errOf(db.ExecContext(ctx, query)) },
		inUse: func() int { return db.Stats().InUse },
		pin: func(ctx context.Context) (func(), error) {
			conn, err := db.Conn(ctx)
			return func() { conn.Close() }, err
		},
	}
	p.handle, p.newLock = locks(t, db)
	return p
}

func errOf[T any](_ T, err error) error { return err }

func keptAs[T interface{ KeepAs(...any) T }](lock T, key []any) T {
	if key == nil {
		return lock
	}
	return lock.KeepAs(key...)
}

func questionMark(query string) string { return strings.ReplaceAll(query, "$1", "?") }

func plainLocks(_ testing.TB, db *sql.DB) (any, func(...any) testLock) {
	return db, func(keepAs ...any) testLock {
		l := keptAs(NewLockTx(db), keepAs)
		return testLock{
			l,
			func(ctx context.Context, q string, key int64) error { return errOf(l.ExecContext(ctx, q, key)) },
			func(ctx context.Context, q string, key int64, dest any) error {
				return l.QueryRowContext(ctx, q, key).Scan(dest)
			},
		}
	}
}

func sqlxLocks(_ testing.TB, pool *sql.DB) (any, func(...any) testLock) {
	db := sqlx.NewDb(pool, "postgres")
	return db, func(keepAs ...any) testLock {
		l := keptAs(NewSqlxLockTx(db), keepAs)
		return testLock{
			l,
			func(ctx context.Context, q string, key int64) error { return errOf(l.ExecContext(ctx, q, key)) },
			func(ctx context.Context, q string, key int64, dest any) error { return l.GetContext(ctx, dest, q, key) },
		}
	}
}

func openGorm(t testing.TB, pool *sql.DB, prepare bool) *gorm.DB {
	config := &gorm.Config{Logger: logger.Discard, PrepareStmt: prepare, DisableAutomaticPing: true}
	db, err := gorm.Open(postgres.New(postgres.Config{Conn: pool}), config)
	must(t, err)
	return db
}

func gormLocks(t testing.TB, pool *sql.DB) (any, func(...any) testLock) {
	db := openGorm(t, pool, false)
	return db.Session(&gorm.Session{}), func(keepAs ...any) testLock {
		l := keptAs(NewGormLockTx(db), keepAs)
		return testLock{
			l,
			func(ctx context.Context, q string, key int64) error {
				return l.WithContext(ctx).Exec(questionMark(q), key).Error
			},
			func(ctx context.Context, q string, key int64, dest any) error {
				return l.WithContext(ctx).Raw(questionMark(q), key).Scan(dest).Error
			},
		}
	}
}

func bunLocks(_ testing.TB, pool *sql.DB) (any, func(...any) testLock) {
	db := bun.NewDB(pool, pgdialect.New())
	return db, func(keepAs ...any) testLock {
		l := keptAs(NewBunLockTx(db), keepAs)
		return testLock{
			l,
			func(ctx context.Context, q string, key int64) error {
				return errOf(l.ExecContext(ctx, questionMark(q), key))
			},
			func(ctx context.Context, q string, key int64, dest any) error {
				return l.NewRaw(questionMark(q), key).Scan(ctx, dest)
			},
		}
	}
}
