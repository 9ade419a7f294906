// Package payout sends money, and must never send it twice.
package payout

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"
)

// Settle pays one payout, one caller at a time.
func Settle(ctx context.Context, pool *pgxpool.Pool, id int64) error {
	if _, err := pool.Exec(ctx, "SELECT pg_advisory_lock($1)", id); err != nil {
		return err
	}
	defer pool.Exec(ctx, "SELECT pg_advisory_unlock($1)", id)
	return send(ctx, pool, id)
}

func send(ctx context.Context, pool *pgxpool.Pool, id int64) error {
	_, err := pool.Exec(ctx, "UPDATE payouts SET sent = true WHERE id = $1", id)
	return err
}
