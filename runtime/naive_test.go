package argus

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

type querier interface {
	QueryRow(context.Context, string, ...any) pgx.Row
}

// TestNaiveRewrites shows why the lock transaction exists: on a pool of 4, 8 callers make 20 calls
// each, with a section that queries the database.
func TestNaiveRewrites(t *testing.T) {
	const callers, calls = 8, 20
	type section func(db querier) error
	type locker func(ctx context.Context, pool *pgxpool.Pool, key int64, work section) error

	onPool := func(lock, unlock string) locker {
		return func(ctx context.Context, pool *pgxpool.Pool, key int64, work section) error {
			if _, err := pool.Exec(ctx, lock, key); err != nil {
				return err
			}
			if unlock != "" {
				defer pool.Exec(ctx, unlock, key)
			}
			return work(pool)
		}
	}
	inTx := func(gated, moved bool) locker {
		return func(ctx context.Context, pool *pgxpool.Pool, key int64, work section) error {
			var db interface {
				Begin(context.Context) (pgx.Tx, error)
			} = pool
			if gated {
				db = LockPool(pool)
			}
			return pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
				if _, err := tx.Exec(ctx, lockSQL, key); err != nil {
					return err
				}
				if moved {
					return work(tx)
				}
				return work(pool)
			})
		}
	}

	// The first row goes wrong in a way that depends on scheduling, so only that it does is checked.
	correct := func(finished, overlaps, leaked int64) bool {
		return finished == callers*calls && overlaps == 0 && leaked == 0
	}
	t.Parallel()
	for _, c := range []struct {
		name  string
		lock  locker
		limit time.Duration
		want  func(finished, overlaps, leaked int64) bool
	}{
		{"session lock on the pool", onPool("SELECT pg_advisory_lock($1)", "SELECT pg_advisory_unlock($1)"), 3 * time.Second,
			func(f, o, l int64) bool { return !correct(f, o, l) }},
		{"renamed on the pool", onPool(lockSQL, ""), hangLimit,
			func(f, o, l int64) bool { return f == callers*calls && o > 0 && l == 0 }},
		{"BeginFunc with the section on the pool", inTx(false, false), 3 * time.Second,
			func(f, o, _ int64) bool { return f < callers*calls && o == 0 }},
		{"BeginFunc with the section on tx", inTx(false, true), hangLimit, correct},
		{"lock transaction", inTx(true, false), hangLimit, correct},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			pool, key, ctx := pgxOpen(t, direct, 4), newKey(), within(t, c.limit)
			var finished, inside, overlaps atomic.Int64
			work := func(db querier) error {
				defer inside.Add(-1)
				if inside.Add(1) > 1 && ctx.Err() == nil {
					overlaps.Add(1)
				}
				return db.QueryRow(ctx, "SELECT 1 FROM pg_sleep(0.002)").Scan(new(int))
			}
			var wg sync.WaitGroup
			for range callers {
				wg.Go(func() {
					for i := 0; i < calls && c.lock(ctx, pool, key, work) == nil; i++ {
						finished.Add(1)
					}
				})
			}
			wg.Wait()
			eventually(t, "the pool is idle", func() bool { return pool.Stat().AcquiredConns() == 0 })
			leaked := holders(t, key)
			t.Logf("finished %d, two holders at once %d, leaked %d", finished.Load(), overlaps.Load(), leaked)
			if !c.want(finished.Load(), overlaps.Load(), leaked) {
				t.Error("unexpected outcome")
			}
		})
	}
}
