// Package replay runs generated programs with one caller, once for each fault, and saves what they did.
package replay

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"example.com/app/trace"
	_ "github.com/lib/pq"
)

type Pool struct {
	Call  func(ctx context.Context, env *trace.Env)
	Exec  func(ctx context.Context, query string) error
	Close func()
}

type Program struct {
	Name string
	Held string // the arguments with which another session takes the same lock
	Open func(dsn string) Pool
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func run(admin *sql.DB, dsn string, program Program, fault string, at int) []string {
	if fault == "busy" {
		_, err := admin.Exec("SELECT pg_advisory_lock(" + program.Held + ")")
		must(err)
		dsn += "&lock_timeout=10"
	}
	pool := program.Open(dsn)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if fault == "cancelled" {
		cancel()
	}
	env := &trace.Env{Fault: fault, At: at, Cancel: cancel, Exec: func(query string) error { return pool.Exec(ctx, query) }}
	if fault == "none" {
		env.IsHeld = func() (isHeld bool) {
			must(admin.QueryRow(`SELECT count(*) > 0 FROM pg_locks JOIN pg_database ON oid = database
				WHERE locktype = 'advisory' AND granted AND datname = current_database()`).Scan(&isHeld))
			return isHeld
		}
	}
	func() {
		defer func() { env.Note(fmt.Sprint("panic: ", recover())) }()
		pool.Call(ctx, env)
	}()
	pool.Close()

	// Locks that the original leaks go with their connections; taking the lock waits for that.
	var rows string
	_, err := admin.Exec("SELECT pg_advisory_lock(" + program.Held + "); SELECT pg_advisory_unlock_all()")
	must(err)
	must(admin.QueryRow("WITH gone AS (DELETE FROM written RETURNING *) SELECT coalesce(string_agg(name, ' ' ORDER BY id), '') FROM gone").Scan(&rows))
	return append(env.Events, "rows: "+rows)
}

func Main(programs []Program) {
	address := os.Getenv("ARGUS_TEST_DSN")
	server, err := sql.Open("postgres", address)
	must(err)
	database := fmt.Sprint("replay_", os.Getpid())
	_, err = server.Exec("CREATE DATABASE " + database)
	must(err)
	host, query, _ := strings.Cut(address, "?")
	dsn := host[:strings.LastIndex(host, "/")+1] + database + "?" + query
	admin, err := sql.Open("postgres", dsn)
	must(err)
	admin.SetMaxOpenConns(1)
	_, err = admin.Exec("CREATE TABLE written (id serial, name text)")
	must(err)

	results := map[string][]string{}
	for _, program := range programs {
		for _, fault := range []string{"none", "cancelled", "busy", "error 1", "error 2", "panic 1", "panic 2", "cancel 1"} {
			var kind string
			var at int
			fmt.Sscan(fault, &kind, &at)
			results[program.Name+" "+fault] = run(admin, dsn, program, kind, at)
		}
	}
	text, err := json.Marshal(results)
	must(err)
	must(os.WriteFile(os.Getenv("RESULTS"), text, 0o644))
}
