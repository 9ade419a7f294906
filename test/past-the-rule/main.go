// Runs each fault of fixtures/past-the-rule.txtar before and after its fix, and prints what happened.
// Callers are ordered by what the server shows of them, so a slow machine changes no outcome.
package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"

	newpooled "example.com/app/internal/after/pooled"
	newshop "example.com/app/internal/after/shop"
	newtills "example.com/app/internal/after/tills"
	oldpooled "example.com/app/internal/before/pooled"
	oldshop "example.com/app/internal/before/shop"
	oldtills "example.com/app/internal/before/tills"
	"example.com/app/internal/sound"
)

var ctx = context.Background()

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func until(condition func() bool) {
	for !condition() {
		time.Sleep(10 * time.Millisecond)
	}
}

func start(f func() error) chan error {
	done := make(chan error, 1)
	go func() { done <- f() }()
	return done
}

func outcome(errs ...error) string {
	for _, err := range errs {
		if err != nil && strings.Contains(err.Error(), "40P01") {
			return "deadlock"
		} else if err != nil {
			return err.Error()
		}
	}
	return "done"
}

// A server is a database of one scenario's own.
type server struct {
	*sql.DB
	address, pooler string
}

func (s server) count(query string) (n int) {
	must(0, s.QueryRow("SELECT count(*) FROM "+query).Scan(&n))
	return n
}

const locks = "pg_locks WHERE locktype = 'advisory' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"

func (s server) hasWaiter() bool { return s.count(locks+" AND NOT granted") > 0 }

// rival returns a transaction that holds lock 1.
func (s server) rival() *sql.Tx {
	tx := must(s.Begin())
	must(tx.Exec("SELECT pg_advisory_xact_lock(1)"))
	return tx
}

func (s server) starve(call func(context.Context, *pgxpool.Pool, int64) error) string {
	pool, rival := must(pgxpool.New(ctx, s.address+"&pool_max_conns=2")), s.rival()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	one := func() error { return call(ctx, pool, 1) }
	a, b := start(one), start(one)
	until(func() bool {
		waiters := s.count(locks + " AND NOT granted")
		return waiters == 2 || waiters == 1 && pool.Stat().TotalConns() == 0
	})
	must(0, rival.Commit())
	// It has hung if the lock statement is the last that the holder has sent, and the pool has nothing left for it.
	const stalled = "pg_stat_activity WHERE state LIKE 'idle%' AND query LIKE '%advisory%' AND state_change < now() - interval '5 s'"
	for ; len(a)+len(b) < 2; time.Sleep(50 * time.Millisecond) {
		if pool.Stat().AcquiredConns() == 2 && s.hasWaiter() && s.count(stalled+" AND pid IN (SELECT pid FROM "+locks+" AND granted)") == 1 {
			return "hung"
		}
	}
	return outcome(<-a, <-b)
}

func (s server) invoice(call func(context.Context, *sql.DB, int64) error) string {
	rival := s.rival()
	done := start(func() error { return call(ctx, s.DB, 1) })
	until(s.hasWaiter)
	must(rival.Exec("INSERT INTO invoices VALUES (1)"))
	must(0, rival.Commit())
	must(0, <-done)
	return fmt.Sprint(s.count("invoices WHERE number = 1"), " with number 1")
}

func (s server) upgrade(call func(context.Context, *sql.DB, func()) error) string {
	var second chan error
	err := call(ctx, s.DB, func() {
		second = start(func() error { return call(ctx, s.DB, func() {}) })
		until(func() bool {
			return s.hasWaiter() || s.count("pg_stat_activity WHERE datname = current_database() AND query LIKE 'SELECT pg_try_advisory_lock%'") == 2
		})
	})
	return outcome(err, <-second)
}

func (s server) nextOrder(call func(context.Context, *sql.Tx) (int64, error)) string {
	tx := must(s.Begin())
	defer tx.Rollback()
	return fmt.Sprint("order ", must(call(ctx, tx)), ", ", s.count(locks), " locked")
}

// brands locks 100 names, and says which key the first that fits without a conversion has.
func (s server) brands(call func(context.Context, *sql.Tx, string) error) string {
	failed, key := 0, ""
	for i := 0; i < 100; i++ {
		tx := must(s.Begin())
		if call(ctx, tx, fmt.Sprint("brand ", i)) != nil {
			failed++
		} else if key == "" && s.count(locks+" AND objid::bigint < 2147483648") == 1 {
			must(0, s.QueryRow("SELECT objid::text FROM "+locks).Scan(&key))
		}
		must(0, tx.Rollback())
	}
	return fmt.Sprint(failed, " fail, key ", key)
}

// reserve races a rival that locks in ascending order. A map starts at its least key in one round of eight.
func (s server) reserve(call func(context.Context, *sql.Tx, map[int64]int) error) string {
	for round := 0; round < 20; round++ {
		rival, tx := s.rival(), must(s.Begin())
		done := start(func() error {
			defer tx.Rollback()
			return call(ctx, tx, map[int64]int{5: 1, 2: 1, 8: 1, 1: 1, 7: 1, 3: 1, 6: 1, 4: 1})
		})
		until(s.hasWaiter)
		_, err := rival.Exec("SELECT pg_advisory_xact_lock(n) FROM generate_series(2, 8) n")
		must(0, rival.Rollback())
		if result := outcome(err, <-done); result != "done" {
			return result
		}
	}
	return "done"
}

func (s server) overlap(hold func(work func()) error) string {
	var second chan error
	var entered atomic.Bool
	holders := 1
	must(0, hold(func() {
		second = start(func() error { return hold(func() { entered.Store(true) }) })
		until(func() bool { return entered.Load() || s.hasWaiter() })
		if entered.Load() {
			holders++
		}
	}))
	must(0, <-second)
	return fmt.Sprint(holders, " inside")
}

func (s server) sweep(call func(context.Context, *pgxpool.Pool, int64, func()) error) string {
	pool, rival := must(pgxpool.New(ctx, s.address+"&pool_max_conns=4")), s.rival()
	defer rival.Rollback()
	for i := 0; i < 3; i++ {
		must(0, call(ctx, pool, 1, func() { panic("the lock is busy") }))
	}
	return fmt.Sprint(pool.Stat().AcquiredConns(), " lost")
}

func (s server) seed(call func(context.Context, string, func()) error) string {
	return s.overlap(func(work func()) error { return call(ctx, s.pooler, work) })
}

func (s server) use(call func(context.Context, int64, func()) error) string {
	return s.overlap(func(work func()) error { return call(ctx, 1, work) })
}

// both runs a scenario on the code before its fix and after it, each time in a new database.
func both[F any](scenario func(server, F) string, versions ...F) (outcomes []string) {
	admin := must(sql.Open("pgx", os.Args[1]))
	defer admin.Close()
	for _, version := range versions {
		name := fmt.Sprint("past_the_rule_", time.Now().UnixNano())
		must(admin.Exec("CREATE DATABASE " + name))
		in := func(address string) string { return strings.Replace(address, "/postgres?", "/"+name+"?", 1) }
		s := server{must(sql.Open("pgx", in(os.Args[1]))), in(os.Args[1]), in(os.Args[2]) + "&default_query_exec_mode=simple_protocol"}
		must(s.Exec(`CREATE TABLE notes (n bigint); CREATE TABLE invoices (number bigint);
			CREATE TABLE orders AS SELECT n AS id, -n AS due FROM generate_series(1, 50) n`))
		outcomes = append(outcomes, scenario(s, version))
		must(admin.Exec("DROP DATABASE " + name + " WITH (FORCE)"))
	}
	return outcomes
}

func main() {
	must(0, json.NewEncoder(os.Stdout).Encode(map[string][]string{
		"holder on a connection":  both(server.starve, oldshop.Restock, newshop.Restock),
		"holder in BeginFunc":     both(server.starve, oldshop.Reprice, newshop.Reprice),
		"holder in a transaction": both(server.starve, oldshop.Retire, newshop.Retire),
		"snapshot-before-lock":    both(server.invoice, oldshop.Invoice, newshop.Invoice),
		"waiter-index-deadlock":   both(server.upgrade, oldshop.Upgrade, newshop.Upgrade),
		"lock-in-where-limit":     both(server.nextOrder, oldshop.NextOrder, sound.NextOrder),
		"narrow-hash":             both(server.brands, oldshop.LockBrand, newshop.LockBrand),
		"unordered-multi-lock":    both(server.reserve, oldshop.Reserve, newshop.Reserve),
		"pool-slot-leak":          both(server.sweep, oldshop.Sweep, newshop.Sweep),
		"pooler-session-lock":     both(server.seed, oldpooled.Seed, newpooled.Seed),
		"shared-connection": both(func(s server, isFixed bool) string {
			if isFixed {
				return s.use(must(newtills.Open(ctx, s.DB)).Use)
			}
			return s.use(must(oldtills.Open(ctx, s.DB)).Use)
		}, false, true),
	}))
}
