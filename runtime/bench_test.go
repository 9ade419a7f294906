package argus

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// forms are the ways to take and release one lock on pgx v5.
func forms(b *testing.B, run func(b *testing.B, cycle func(key int64) error)) {
	ctx, pool := context.Background(), pgxOpen(b, direct, 4)
	in := func(db interface {
		Begin(context.Context) (pgx.Tx, error)
	}, key int64) error {
		return pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error { return errOf(tx.Exec(ctx, lockSQL, key)) })
	}
	b.Run("handwritten", func(b *testing.B) { run(b, func(key int64) error { return in(pool, key) }) })
	b.Run("closure", func(b *testing.B) { run(b, func(key int64) error { return in(LockPool(pool), key) }) })
	b.Run("inline", func(b *testing.B) { run(b, func(key int64) error { return inline(ctx, pool, key) }) })
}

func inline(ctx context.Context, pool *pgxpool.Pool, key int64) error {
	lock := NewPgxLockTx(pool)
	defer lock.Unlock()
	return errOf(lock.Exec(ctx, lockSQL, key))
}

func BenchmarkUncontended(b *testing.B) {
	forms(b, func(b *testing.B, cycle func(int64) error) {
		for key := newKey(); b.Loop(); {
			must(b, cycle(key))
		}
	})
}

// BenchmarkDistinctKeys has 64 callers, each with a key of its own.
func BenchmarkDistinctKeys(b *testing.B) {
	forms(b, func(b *testing.B, cycle func(int64) error) {
		var started atomic.Int64
		var wg sync.WaitGroup
		for range 64 {
			wg.Go(func() {
				for key := newKey(); started.Add(1) <= int64(b.N); {
					if err := cycle(key); err != nil {
						b.Error(err)
					}
				}
			})
		}
		wg.Wait()
		b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "locks/s")
	})
}
