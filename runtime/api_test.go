package argus

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jmoiron/sqlx"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"
)

// newName returns a lock name, and the low half of its key, by which pg_locks lists it.
func newName() (string, int64) {
	resource := fmt.Sprint("r:", newKey())
	return "test:" + resource, int64(uint32(LockKey("test", resource)))
}

func TestWithAdvisoryLock(t *testing.T) {
	t.Parallel()
	ctx, db := ctxOf(t), openSQL(t, "postgres", direct, 8)
	pool, orm := pgxOpen(t, direct, 2), openGorm(t, db, true)
	for driver, begin := range map[string]func() (tx any, end func() error){
		"pgx": func() (any, func() error) {
			tx, err := pool.Begin(ctx)
			must(t, err)
			return tx, func() error { return tx.Commit(ctx) }
		},
		"sqlx": func() (any, func() error) {
			tx := sqlx.NewDb(db, "postgres").MustBegin()
			return tx, tx.Commit
		},
		"bun": func() (any, func() error) {
			tx, err := bun.NewDB(db, pgdialect.New()).Begin()
			must(t, err)
			return tx, tx.Commit
		},
		"gorm": func() (any, func() error) {
			tx := orm.Begin()
			return tx, func() error { return tx.Commit().Error }
		},
	} {
		name, key := newName()
		result := errors.New("from " + driver)
		first, endFirst := begin()
		second, endSecond := begin()
		equal(t, driver, WithAdvisoryLock(ctx, first, name, true, func() error { return result }), result)
		equal(t, driver+": holders of LockKey's key", holders(t, key), 1)
		wantIs(t, WithAdvisoryLock(ctx, second, name, true, func() error { return result }), ErrLocked)
		waited := async(t, func() error { return WithAdvisoryLock(ctx, second, name, false, func() error { return nil }) })
		eventually(t, "the second waits", func() bool { return waiters(t, key) == 1 })
		must(t, errors.Join(endFirst(), waited(), endSecond()))
		equal(t, driver+": holders at the end", holders(t, key), 0)
	}
	for _, handle := range []any{db, pool, orm, nil} {
		wantText(t, WithAdvisoryLock(ctx, handle, "a:b", false, nil), "is not a transaction")
	}
	wantText(t, WithAdvisoryLock(ctx, nil, " :", false, nil), "no name")
}

func TestNamesFollowPins(t *testing.T) { // It changes pins, so it runs alone.
	defer func(old []pin) { pins = old }(pins)
	pins = []pin{{"a", "b", 1}, {"a:b", "c", 2}, {"solo", "", 3}}
	for name, want := range map[string]int64{"a:b": 1, "a:b:c": 2, "solo": 3, "a:c": LockKey("a", "c")} {
		key, err := namedKey(name)
		must(t, err)
		equal(t, name, key, want)
	}
}

func TestExecuteLockedTx(t *testing.T) {
	t.Parallel()
	ctx, pool := ctxOf(t), pgxOpen(t, direct, 2)
	for result, rows := range map[error]int64{nil: 1, errors.New("undo"): 0} {
		name, key := newName()
		table := newTable(t)
		err := ExecuteLockedTx(ctx, pool, name, func(tx pgx.Tx) error {
			equal(t, "holders", holders(t, key), 1)
			must(t, errOf(tx.Exec(ctx, "INSERT INTO "+table+" VALUES (1)")))
			return result
		})
		equal(t, "error", err, result)
		equal(t, "rows", count(t, "SELECT count(*) FROM "+table), rows)
		equal(t, "holders", holders(t, key), 0)
	}
}

func TestLead(t *testing.T) {
	eachLeasePool(t, func(t *testing.T, open func(url.URL) leasePool, _ int64) {
		name, key := newName()
		pool, terms, result := open(direct), 0, errors.New("finished")
		err := Lead(ctxOf(t), pool.lease(), name, func(ctx context.Context) error {
			equal(t, "holders", holders(t, key), 1)
			if terms++; terms == 2 {
				return result
			}
			count(t, "SELECT count(pg_terminate_backend(pid))"+locksOfKey, key)
			<-ctx.Done()
			return ctx.Err()
		})
		equal(t, "error of the second term", err, result)
		equal(t, "holders", holders(t, key), 0)

		wantText(t, Lead(ctxOf(t), pool.lease(), name, func(ctx context.Context) error {
			pool.close()
			<-ctx.Done()
			return nil
		}), "the pool is closed")
	})
}
