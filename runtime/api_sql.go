package argus

import (
	"context"
	"database/sql"
)

// ExecuteLockedSQLTx waits for the lock called name in a new READ COMMITTED transaction, and runs fn in it.
// It commits unless fn fails or panics. The work must go through tx, since waiters may fill the pool.
func ExecuteLockedSQLTx(ctx context.Context, db *sql.DB, name string, fn func(tx *sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := WithAdvisoryLock(ctx, tx, name, false, func() error { return fn(tx) }); err != nil {
		return err
	}
	return tx.Commit()
}
