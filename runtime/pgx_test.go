package argus

// test/runtime.test.ts derives the same tests for pgx v4 from this file.

import (
	"context"
	"errors"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

func init() {
	adapters = append(adapters,
		adapter{name: "pgx5", pgx: true, open: pgxInline},
		adapter{name: "pgx5-closure", pgx: true, closure: true, open: pgxClosure},
	)
}

func pgxOpen(t testing.TB, u url.URL, size int, tune ...func(*pgxpool.Config)) *pgxpool.Pool {
	if u.Host == bouncer.Host {
		u = withParam(u, "default_query_exec_mode", "simple_protocol")
	}
	config, err := pgxpool.ParseConfig(u.String())
	must(t, err)
	config.MaxConns = int32(size)
	for _, f := range tune {
		f(config)
	}
	pool, err := pgxpool.NewWithConfig(ctxOf(t), config)
	must(t, err)
	t.Cleanup(func() {
		if !t.Failed() { // Close would wait for whatever the test has leaked.
			pool.Close()
		}
	})
	return pool
}

func pgxInline(t testing.TB, u url.URL, size int) *testPool {
	pool := pgxOpen(t, u, size)
	return &testPool{
		handle: pool,
		exec:   func(ctx context.Context, query string) error { return errOf(pool.Exec(ctx, query)) },
		inUse: func() int {
			side, leave := pgxBeside(pool)
			defer leave()
			return int(pool.Stat().AcquiredConns() + side.Stat().AcquiredConns())
		},
		pin: func(ctx context.Context) (func(), error) {
			conn, err := pool.Acquire(ctx)
			return func() { conn.Release() }, err
		},
		newLock: func(keepAs ...any) testLock {
			l := keptAs(NewPgxLockTx(pool), keepAs)
			return testLock{
				l,
				func(ctx context.Context, q string, key int64) error { return errOf(l.Exec(ctx, q, key)) },
				func(ctx context.Context, q string, key int64, dest any) error {
					return l.QueryRow(ctx, q, key).Scan(dest)
				},
			}
		},
	}
}

func pgxClosure(t testing.TB, u url.URL, size int) *testPool {
	p := pgxInline(t, u, size)
	pool := AsPgxPool(p.handle)
	p.closure = func(ctx context.Context, query string, key int64, section func() error) error {
		return pgx.BeginFunc(ctx, LockPool(pool), func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, query, key); err != nil {
				return err
			}
			return section()
		})
	}
	return p
}

func TestPgxClosureIsATransaction(t *testing.T) {
	t.Parallel()
	pool, taken := pgxOpen(t, direct, 2), newKey()
	holdSession(t, taken)
	for result, rows := range map[error]int64{nil: 2, errors.New("undo"): 0} {
		key, table := newKey(), newTable(t)
		ctx, cancel := context.WithCancel(ctxOf(t))
		var escaped pgx.Tx
		err := pgx.BeginFunc(ctx, LockPool(pool), func(tx pgx.Tx) error {
			defer cancel()
			escaped = tx
			for _, k := range []int64{taken, key, taken} {
				var got bool
				must(t, tx.QueryRow(ctx, trySQL, k).Scan(&got))
				equal(t, "try", got, k == key)
			}
			must(t, errOf(tx.Exec(ctx, "INSERT INTO "+table+" VALUES (1)")))
			must(t, errOf(tx.CopyFrom(ctx, pgx.Identifier{table}, []string{"n"}, pgx.CopyFromRows([][]any{{2}}))))
			equal(t, "holders", holders(t, key), 1)
			equal(t, "rows before the end", count(t, "SELECT count(*) FROM "+table), 0)
			return result
		})
		equal(t, "error", err, result)
		equal(t, "rows", count(t, "SELECT count(*) FROM "+table), rows)
		wantIs(t, errOf(escaped.Exec(ctxOf(t), lockSQL, key)), pgx.ErrTxClosed)
		equal(t, "holders", holders(t, key), 0)
	}
}

func TestPgxClosureStartingWithAnotherMethod(t *testing.T) {
	t.Parallel()
	pool, none, ctx, table := pgxOpen(t, direct, 2), "no pool", ctxOf(t), newTable(t)
	for _, first := range []func(pgx.Tx) error{
		func(tx pgx.Tx) error { return tx.QueryRow(ctx, "SELECT 1").Scan(new(int)) },
		func(tx pgx.Tx) error { return errOf(tx.Begin(ctx)) },
		func(tx pgx.Tx) error { return errOf(tx.Prepare(ctx, "one", "SELECT 1")) },
		func(tx pgx.Tx) error {
			return errOf(tx.CopyFrom(ctx, pgx.Identifier{table}, []string{"n"}, pgx.CopyFromRows(nil)))
		},
		func(tx pgx.Tx) error {
			rows, _ := tx.Query(ctx, "SELECT 1")
			rows.Close()
			return rows.Err()
		},
		func(tx pgx.Tx) error {
			batch := &pgx.Batch{}
			batch.Queue("SELECT 1")
			return tx.SendBatch(ctx, batch).Close()
		},
	} {
		must(t, pgx.BeginFunc(ctx, LockPool(pool), first))
		wantText(t, pgx.BeginFunc(ctx, LockPool(none), first), "a string cannot begin one")
	}
	wantText(t, errOf(NewPgxLockTx(AsPgxPool(none)).Exec(ctx, lockSQL, 1)), "cannot begin one")
	must(t, pgx.BeginFunc(ctx, LockPool(none), func(pgx.Tx) error { return nil }))
}

func TestPgxLockRunsThePoolsHooks(t *testing.T) {
	t.Parallel()
	var refuse atomic.Bool
	refused := errors.New("refused")
	pool := pgxOpen(t, direct, 1, func(config *pgxpool.Config) {
		config.BeforeConnect = func(_ context.Context, c *pgx.ConnConfig) error {
			c.RuntimeParams["application_name"] = "before"
			return nil
		}
		config.AfterConnect = func(ctx context.Context, c *pgx.Conn) error {
			if refuse.Load() {
				return refused
			}
			return errOf(c.Exec(ctx, "SET lock_timeout = '7s'"))
		}
	})
	lock := NewPgxLockTx(pool)
	must(t, errOf(lock.Exec(ctxOf(t), lockSQL, newKey())))
	var got string
	must(t, lock.QueryRow(ctxOf(t), "SELECT current_setting('application_name') || current_setting('lock_timeout')").Scan(&got))
	equal(t, "settings", got, "argus before7s")
	refuse.Store(true)
	wantIs(t, errOf(NewPgxLockTx(pool).Exec(ctxOf(t), lockSQL, newKey())), refused)
	lock.Unlock()
}

func TestReleasePgxConn(t *testing.T) {
	t.Parallel()
	ReleasePgxConn(nil)
	// In a failed transaction the unlock fails too, so the connection has to go.
	for also, open := range map[string]int32{"SELECT 1": 1, "BEGIN; SELECT 1/0": 0} {
		pool, key := pgxOpen(t, direct, 1), newKey()
		conn, err := pool.Acquire(ctxOf(t))
		must(t, err)
		must(t, errOf(conn.Exec(ctxOf(t), "SELECT pg_advisory_lock($1)", key)))
		_, _ = conn.Exec(ctxOf(t), also)
		ReleasePgxConn(conn)
		ReleasePgxConn(conn)
		eventually(t, "the lock is free and the connection back", func() bool {
			return holders(t, key) == 0 && pool.Stat().IdleConns() == open && pool.Stat().AcquiredConns() == 0
		})
	}
}

func TestPgxWorkKeepsItsSessionAndClosesFreely(t *testing.T) {
	t.Parallel()
	proxy := newProxy(t)
	pool, ctx := pgxOpen(t, proxy.url, 1), ctxOf(t)
	must(t, errOf(pool.Exec(ctx, "CREATE TEMPORARY TABLE mine ()")))
	lock := NewPgxLockTx(pool)
	must(t, errOf(lock.Exec(ctx, lockSQL, newKey())))
	must(t, errOf(pool.Exec(ctx, "SELECT FROM mine")))
	must(t, async(t, func() error { pool.Close(); return nil })())
	lock.Unlock()
	eventually(t, "the lock's connection has closed", func() bool { return proxy.open.Load() == 0 })
}

func TestPgxOtherHandles(t *testing.T) {
	t.Parallel()
	pool, ctx := pgxOpen(t, direct, 3), ctxOf(t)
	tx, err := pool.Begin(ctx)
	must(t, err)
	type pgxOpaque interface {
		Begin(context.Context) (pgx.Tx, error)
	}
	for name, handle := range map[string]any{
		"embedding": struct {
			*pgxpool.Pool
			unhashable []int
		}{Pool: pool},
		"opaque":      struct{ pgxOpaque }{pool},
		"transaction": tx,
	} {
		lock, key := NewPgxLockTx(handle), newKey()
		must(t, errOf(lock.Exec(ctx, lockSQL, key)))
		equal(t, name+": holders", holders(t, key), 1)
		lock.Unlock()
		if name == "transaction" {
			must(t, tx.Commit(ctx))
		}
		equal(t, name+": holders at the end", holders(t, key), 0)
	}
}

func TestUnlockPgxConn(t *testing.T) {
	t.Parallel()
	const unlock = "SELECT pg_advisory_unlock($1)"
	conn, err := pgxOpen(t, direct, 1).Acquire(ctxOf(t))
	must(t, err)
	key, other := newKey(), newKey()
	for _, k := range []int64{key, key, other} {
		must(t, errOf(conn.Exec(ctxOf(t), "SELECT pg_advisory_lock($1)", k)))
	}
	UnlockPgxConn(conn, unlock, key)
	equal(t, "holders of its key and of another", [2]int64{holders(t, key), holders(t, other)}, [2]int64{0, 1})
	conn.Release()
	UnlockPgxConn(conn, unlock, other)
	UnlockPgxConn(nil, unlock, other)
}
