package argus

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"testing"

	"github.com/DATA-DOG/go-sqlmock"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jmoiron/sqlx"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"
)

const (
	leaseWait   = "SELECT pg_advisory_lock($1)"
	leaseTry    = "SELECT pg_try_advisory_lock($1)"
	leaseUnlock = "SELECT pg_advisory_unlock($1)"
)

// A testLease is the lease of one driver.
type testLease struct {
	*lease
	send func(ctx context.Context, stmt string, key int64) error
	ask  func(ctx context.Context, stmt string, key int64, got *bool) error
}

func (l testLease) answer(t *testing.T, stmt string, key int64) (got bool) {
	t.Helper()
	must(t, l.ask(ctxOf(t), stmt, key, &got))
	return got
}

// A leasePool is as small as can be. Its lease is the shared one if there is a key.
type leasePool struct {
	lease func(key ...any) testLease
	ping  func(context.Context) error
	close func()
}

func pickLease[D, L any](db D, key []any, own func(D) L, shared func(D, ...any) L) L {
	if key == nil {
		return own(db)
	}
	return shared(db, key...)
}

func overSQL(driver string, lease func(*testing.T, *sql.DB) func(...any) testLease) func(*testing.T, url.URL) leasePool {
	return func(t *testing.T, u url.URL) leasePool {
		db := openSQL(t, driver, u, 1)
		return leasePool{lease(t, db), db.PingContext, func() { db.Close() }}
	}
}

func sqlLeases(db any) func(...any) testLease {
	return func(key ...any) testLease {
		l := pickLease(db, key, NewLease, LeaseOf)
		return testLease{
			l.lease,
			func(ctx context.Context, q string, k int64) error { return errOf(l.ExecContext(ctx, q, k)) },
			func(ctx context.Context, q string, k int64, got *bool) error { return l.GetContext(ctx, got, q, k) },
		}
	}
}

var leasePools = map[string]func(*testing.T, url.URL) leasePool{
	"pq": overSQL("postgres", func(_ *testing.T, db *sql.DB) func(...any) testLease { return sqlLeases(db) }),
	"sqlx": overSQL("pgx/v5", func(_ *testing.T, db *sql.DB) func(...any) testLease {
		return func(key ...any) testLease { return sqlLeases(sqlx.NewDb(db, "postgres"))(key...) } // A new wrapper each time.
	}),
	"gorm": overSQL("pgx/v5", func(t *testing.T, db *sql.DB) func(...any) testLease {
		orm := openGorm(t, db, true)
		return func(key ...any) testLease {
			l := pickLease(orm, key, NewGormLease, GormLeaseOf)
			return testLease{
				l.lease,
				func(ctx context.Context, q string, k int64) error {
					return l.WithContext(ctx).Exec(questionMark(q), k).Error
				},
				func(ctx context.Context, q string, k int64, got *bool) error {
					return l.WithContext(ctx).Raw(questionMark(q), k).Scan(got).Error
				},
			}
		}
	}),
	"bun": overSQL("postgres", func(_ *testing.T, db *sql.DB) func(...any) testLease {
		var orm bunHandle = bun.NewDB(db, pgdialect.New())
		return func(key ...any) testLease {
			l := pickLease(orm, key, NewBunLease, BunLeaseOf)
			return testLease{
				l.lease,
				func(ctx context.Context, q string, k int64) error {
					return errOf(l.NewRaw(questionMark(q), k).Exec(ctx))
				},
				func(ctx context.Context, q string, k int64, got *bool) error {
					return l.NewRaw(questionMark(q), k).Scan(ctx, got)
				},
			}
		}
	}),
	"pgx": func(t *testing.T, u url.URL) leasePool {
		size := "1"
		if u.User.Username() != direct.User.Username() { // A role with a limit, from whose pool the lease borrows.
			size = "2"
		}
		u = withParam(u, "pool_max_conns", size)
		pool, err := pgxpool.New(ctxOf(t), u.String())
		must(t, err)
		t.Cleanup(pool.Close)
		return leasePool{func(key ...any) testLease {
			l := pickLease(any(pool), key, NewPgxLease, PgxLeaseOf)
			return testLease{
				l.lease,
				func(ctx context.Context, q string, k int64) error { return errOf(l.Exec(ctx, q, k)) },
				func(ctx context.Context, q string, k int64, got *bool) error { return l.QueryRow(ctx, q, k).Scan(got) },
			}
		}, pool.Ping, pool.Close}
	},
}

func eachLeasePool(t *testing.T, test func(t *testing.T, open func(url.URL) leasePool, key int64)) {
	t.Parallel()
	for name, open := range leasePools {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, func(u url.URL) leasePool { return open(t, u) }, newKey())
		})
	}
}

func TestLeaseIsReentrantWithoutStacking(t *testing.T) {
	eachLeasePool(t, func(t *testing.T, open func(url.URL) leasePool, key int64) {
		pool := open(direct)
		for range 3 {
			equal(t, "the holder's try", pool.lease(key).answer(t, leaseTry, key), true)
			must(t, pool.ping(ctxOf(t)))
		}
		equal(t, "another lease's try", pool.lease().answer(t, leaseTry, key), false)
		equal(t, "the unlock", pool.lease(int(key)).answer(t, leaseUnlock, key), true)
		equal(t, "holders", holders(t, key), 0)
		equal(t, "a second unlock", pool.lease(key).answer(t, leaseUnlock, key), false)
	})
}

func TestLeaseOutlivesItsContexts(t *testing.T) {
	eachLeasePool(t, func(t *testing.T, open func(url.URL) leasePool, key int64) {
		l := open(direct).lease()
		ctx, cancel := context.WithCancel(ctxOf(t))
		must(t, l.send(ctx, leaseWait, key))
		cancel()
		wantIs(t, l.send(ctx, leaseWait, key), context.Canceled)
		equal(t, "holders", holders(t, key), 1)
		must(t, l.send(ctx, leaseUnlock, key))
		equal(t, "holders after an unlock with an ended context", holders(t, key), 0)
	})
}

func TestLeaseAnswersFalseOnceLost(t *testing.T) {
	eachLeasePool(t, func(t *testing.T, open func(url.URL) leasePool, key int64) {
		l, rival := open(direct).lease(), open(direct).lease()
		equal(t, "try", l.answer(t, leaseTry, key), true)
		depose(t, key, rival)
		equal(t, "try after the loss", l.answer(t, leaseTry, key), false)
		rival.Unlock()
		equal(t, "try once it is free", l.answer(t, leaseTry, key), true)
		l.Unlock()
		equal(t, "holders", holders(t, key), 0)
	})
}

// depose ends the holder's session while a rival waits, so that the rival is sure to be next.
func depose(t *testing.T, key int64, rival testLease) {
	t.Helper()
	waited := async(t, func() error { return rival.send(ctxOf(t), leaseWait, key) })
	eventually(t, "the rival waits", func() bool { return waiters(t, key) == 1 })
	count(t, "SELECT count(pg_terminate_backend(pid))"+locksOfKey+" AND granted", key)
	must(t, waited())
}

func TestLeaseRegainsALostLock(t *testing.T) {
	eachLeasePool(t, func(t *testing.T, open func(url.URL) leasePool, key int64) {
		l, rival := open(direct).lease(), open(direct).lease()
		must(t, l.send(ctxOf(t), leaseWait, key))
		depose(t, key, rival)
		eventually(t, "it learns", l.Lost)
		equal(t, "Wait while the rival leads", l.Wait(within(t, 2*leaseCheck)), false)
		rival.Unlock()
		equal(t, "Wait once the rival has gone", l.Wait(ctxOf(t)), true)
		equal(t, "holders", holders(t, key), 1)
		must(t, l.send(ctxOf(t), leaseUnlock, key))
		equal(t, "holders after the unlock", holders(t, key), 0)
	})
}

func TestLeaseNoticesASilentServer(t *testing.T) {
	eachLeasePool(t, func(t *testing.T, open func(url.URL) leasePool, key int64) {
		proxy := newProxy(t)
		l := open(proxy.url).lease()
		must(t, l.send(ctxOf(t), leaseWait, key))
		proxy.silent.Store(true)
		eventually(t, "it learns", l.Lost)
		l.Unlock()
		proxy.close()
	})
}

func TestLeaseEndsWithItsPool(t *testing.T) {
	eachLeasePool(t, func(t *testing.T, open func(url.URL) leasePool, key int64) {
		first, second := open(direct), open(direct)
		equal(t, "try", first.lease(key).answer(t, leaseTry, key), true)
		first.close()
		equal(t, "try on the next pool, at once", second.lease(key).answer(t, leaseTry, key), true)
		second.close()
		eventually(t, "the lock is free", func() bool { return holders(t, key) == 0 })
		wantText(t, second.lease().send(ctxOf(t), leaseWait, key), "closed")
	})
}

func TestWaitingLeaseStallsNoOther(t *testing.T) {
	eachLeasePool(t, func(t *testing.T, open func(url.URL) leasePool, key int64) {
		pool, other := open(direct), newKey()
		holder := open(direct).lease()
		must(t, holder.send(ctxOf(t), leaseWait, key))
		waited := async(t, func() error { return pool.lease(key).send(ctxOf(t), leaseWait, key) })
		eventually(t, "it waits", func() bool { return waiters(t, key) == 1 })
		equal(t, "another key", pool.lease(other).answer(t, leaseTry, other), true)
		must(t, pool.ping(ctxOf(t)))
		holder.Unlock()
		must(t, waited())
		pool.lease(key).Unlock()
		pool.lease(other).Unlock()
	})
}

func TestLeaseSparesOtherLocksOfItsConnection(t *testing.T) {
	t.Parallel()
	db, key, other := openSQL(t, "postgres", direct, 1), newKey(), newKey()
	must(t, errOf(db.Exec(leaseWait, other)))
	l := NewLease(db)
	must(t, errOf(l.Exec(leaseWait, key)))
	l.Unlock()
	equal(t, "holders", [2]int64{holders(t, key), holders(t, other)}, [2]int64{0, 1})
	equal(t, "the pool's limit", db.Stats().MaxOpenConnections, 1)
}

func TestLeaseNeedsNoExpectationOfAMock(t *testing.T) {
	t.Parallel()
	db, mock, err := sqlmock.New(sqlmock.MonitorPingsOption(true), sqlmock.QueryMatcherOption(sqlmock.QueryMatcherEqual))
	must(t, err)
	defer db.Close()
	l := sqlLeases(db)(1)
	for _, answer := range []bool{true, true, false} {
		mock.ExpectQuery(leaseTry).WithArgs(1).WillReturnRows(sqlmock.NewRows([]string{"got"}).AddRow(answer))
		equal(t, "try", l.answer(t, leaseTry, 1), answer)
	}
	mock.ExpectExec(leaseUnlock).WithArgs(1).WillReturnResult(sqlmock.NewResult(0, 0))
	must(t, l.send(ctxOf(t), leaseUnlock, 1))
	must(t, mock.ExpectationsWereMet())
}

func TestLeaseBorrowsWhenTheServerHasNoMore(t *testing.T) {
	eachLeasePool(t, func(t *testing.T, open func(url.URL) leasePool, key int64) {
		u := direct
		u.User = url.User(fmt.Sprintf("%s_lease%d", direct.Path[1:], key))
		must(t, errOf(admin.Exec("CREATE ROLE "+u.User.Username()+" LOGIN CONNECTION LIMIT 1")))
		t.Cleanup(func() { must(t, errOf(admin.Exec("DROP ROLE "+u.User.Username()))) })
		pool := open(u)
		must(t, pool.ping(ctxOf(t)))
		equal(t, "try", pool.lease(key).answer(t, leaseTry, key), true)
		pool.close()
		eventually(t, "the lock is free", func() bool { return holders(t, key) == 0 })
	})
}
