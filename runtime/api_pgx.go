package argus

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// ExecuteLockedTx waits for the lock called name in a new READ COMMITTED transaction, and runs fn in it.
// It commits unless fn fails or panics. The work must go through tx, since waiters may fill the pool.
func ExecuteLockedTx(ctx context.Context, pool interface {
	BeginTx(context.Context, pgx.TxOptions) (pgx.Tx, error)
}, name string, fn func(tx pgx.Tx) error) error {
	tx, err := pool.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.ReadCommitted})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback(ctx) }()
	if err := WithAdvisoryLock(ctx, tx, name, false, func() error { return fn(tx) }); err != nil {
		return err
	}
	return tx.Commit(ctx)
}
