package argus

// The pgx v4 support is derived from pgx.go. These imports keep what it needs in go.mod.
import (
	_ "github.com/jackc/pgconn"
	_ "github.com/jackc/pgx/v4/pgxpool"
)
