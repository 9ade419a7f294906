package argus

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
)

// BenchmarkUncontended takes and releases one lock on pgx v5. By hand that is 3 round trips, and
// in a lock transaction 4.
func BenchmarkUncontended(b *testing.B) {
	ctx, pool, key := context.Background(), pgxOpen(b, direct, 4), newKey()
	take := func(tx pgx.Tx) error { return errOf(tx.Exec(ctx, lockSQL, key)) }

	b.Run("handwritten", func(b *testing.B) {
		for b.Loop() {
			must(b, pgx.BeginFunc(ctx, pool, take))
		}
	})
	b.Run("closure", func(b *testing.B) {
		for b.Loop() {
			must(b, pgx.BeginFunc(ctx, LockPool(pool), take))
		}
	})
	b.Run("inline", func(b *testing.B) {
		for b.Loop() {
			lock := NewPgxLockTx(pool)
			must(b, errOf(lock.Exec(ctx, lockSQL, key)))
			must(b, lock.Release())
		}
	})
}
