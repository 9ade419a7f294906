// Package harness puts a lock shape under contention and faults, and says what went wrong.
package harness

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	_ "github.com/lib/pq"
)

// Pool is one driver's pool of four connections, with the shape bound to it.
type Pool struct {
	Run    func(ctx context.Context, key int64, work func() error) error
	Exec   func(ctx context.Context, query string) error
	Number func(ctx context.Context, query string) (int64, error)
	Close  func()
}

type Case struct {
	Name   string
	Keys   string // the lock function's arguments, with KEY for the caller's key
	Shared bool
	Skips  bool // a try-lock that gives up when the lock is taken
	Apart  bool
	Shows  string // the scenario in which the unfixed code goes wrong
	Open   func(dsn string, bouncer bool) Pool
}

const callers, calls = 12, 4

const inThisDatabase = "database = (SELECT oid FROM pg_database WHERE datname = current_database())"

// patience only ends a run that has hung. Running out of it never counts as the fault that a fix is for.
const patience = 2 * time.Minute

var (
	errWork    = errors.New("the work failed")
	errOverlap = errors.New("two callers held the lock at once")
	errLeak    = errors.New("a lock leaked")
	isFixed    = os.Getenv("FIXED") != ""
)

type trial struct {
	Case
	name, dsn string
	admin     *sql.DB
	base      int64 // keeps the keys and rows of trials apart
	pool      Pool
	workers   Pool
	ctx       context.Context
}

func (t *trial) ask(query string) (n int64) {
	must(t.admin.QueryRow(query).Scan(&n))
	return n
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func (t *trial) ownLocks() string {
	return fmt.Sprintf(`FROM pg_locks JOIN pg_stat_activity USING (pid)
		WHERE locktype = 'advisory' AND granted AND application_name IN ('%[1]s', 'argus %[1]s')`, t.name)
}

// hold runs work under a lock that nobody else has, so the work must run.
func (t *trial) hold(work func() error) error {
	ran := false
	err := t.pool.Run(t.ctx, t.base, func() error { ran = true; return work() })
	if err == nil && !ran {
		return errors.New("the work did not run")
	}
	return err
}

// await waits until query counts something.
func (t *trial) await(query string) error {
	for t.ask(query) == 0 && t.ctx.Err() == nil {
		time.Sleep(5 * time.Millisecond)
	}
	return t.ctx.Err()
}

// busyConnection has another statement take the pool's idle connection during the work, and keep it past the unlock.
// If that connection has the lock, the unlock cannot reach it.
func (t *trial) busyConnection() error {
	blocker, err := t.admin.BeginTx(t.ctx, nil)
	must(err)
	defer blocker.Rollback()
	_, err = blocker.Exec("LOCK TABLE indexed")
	must(err)
	blocked := make(chan error, 1)
	if err := t.hold(func() error {
		go func() { blocked <- t.pool.Exec(t.ctx, "SELECT FROM indexed") }()
		return t.await("SELECT count(*) FROM pg_locks WHERE relation = 'indexed'::regclass AND NOT granted AND " + inThisDatabase)
	}); err != nil {
		return err
	}
	blocker.Rollback()
	return <-blocked
}

// secondCaller has another goroutine ask for the lock while it is held.
func (t *trial) secondCaller() error {
	var isInside, overlapped atomic.Bool
	second := make(chan error, 1)
	if err := t.hold(func() error {
		isInside.Store(true)
		defer isInside.Store(false)
		go func() {
			second <- t.pool.Run(t.ctx, t.base, func() error { overlapped.Store(isInside.Load()); return nil })
		}()
		// Unfixed code lets it in however slow the machine is. Fixed code only gets the chance to.
		wait := patience
		if isFixed {
			wait = 200 * time.Millisecond
		}
		select {
		case err := <-second:
			second <- err
		case <-time.After(wait):
		}
		return nil
	}); err != nil {
		return err
	}
	if err := <-second; err != nil || !overlapped.Load() || t.Shared {
		return err
	}
	return errOverlap
}

func (t *trial) increment(row int64) error {
	n, err := t.workers.Number(t.ctx, fmt.Sprint("SELECT n FROM counters WHERE id = ", row))
	if err != nil {
		return err
	}
	time.Sleep(time.Millisecond)
	return t.workers.Exec(t.ctx, fmt.Sprintf("UPDATE counters SET n = %d WHERE id = %d", n+1, row))
}

func (t *trial) total() int64 {
	return t.ask(fmt.Sprintf("SELECT sum(n) FROM counters WHERE id BETWEEN %d AND %d", t.base, t.base+callers))
}

func (t *trial) contend(keys int64) error {
	if !strings.Contains(t.Keys, "KEY") {
		keys = 1
	}
	var ran, failed atomic.Int64
	var group sync.WaitGroup
	for caller := range int64(callers) {
		group.Go(func() {
			key := t.base + caller%keys
			for range calls {
				if t.pool.Run(t.ctx, key, func() error { ran.Add(1); return t.increment(key) }) != nil {
					failed.Add(1)
				}
			}
		})
	}
	group.Wait()
	switch lost := ran.Load() - t.total(); {
	case failed.Load() > 0 || t.ctx.Err() != nil:
		return fmt.Errorf("%d calls were stuck or failed", failed.Load())
	case ran.Load() == 0 || ran.Load() < callers*calls && (!t.Skips || t.Shared || keys == callers):
		return fmt.Errorf("the work ran %d times in %d calls", ran.Load(), callers*calls)
	case lost != 0 && !t.Shared:
		return fmt.Errorf("%d updates were lost", lost)
	}
	return nil
}

// ends runs the shape with work that writes and then ends badly. The write must stay.
func (t *trial) ends(badly func(cancel func()) error) (err error) {
	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()
	defer func() {
		if caught := recover(); caught != nil {
			err, _ = caught.(error)
		}
		if t.total() != 1 {
			err = errors.New("the write was lost")
		} else if err == errWork {
			err = nil
		} else {
			err = fmt.Errorf("the work's own error was not returned: %v", err)
		}
	}()
	return t.pool.Run(ctx, t.base, func() error { must(t.increment(t.base)); return badly(cancel) })
}

func (t *trial) oldHolder() error {
	old, err := t.admin.Conn(t.ctx)
	must(err)
	defer old.Close()
	keys := strings.ReplaceAll(t.Keys, "KEY", fmt.Sprint(t.base))
	_, err = old.ExecContext(t.ctx, "SELECT pg_advisory_lock("+keys+")")
	must(err)
	var isFree, ran, intruded atomic.Bool
	done := make(chan error)
	go func() {
		done <- t.pool.Run(t.ctx, t.base, func() error { ran.Store(true); intruded.Store(!isFree.Load()); return nil })
	}()
	time.Sleep(200 * time.Millisecond)
	isFree.Store(true)
	_, err = old.ExecContext(t.ctx, "SELECT pg_advisory_unlock_all()")
	must(err)
	switch err := <-done; {
	case intruded.Load():
		return errOverlap
	case err == nil && !ran.Load() && !t.Skips:
		return errors.New("the work did not run")
	default:
		return err
	}
}

func (t *trial) idles() error {
	return t.hold(func() error {
		time.Sleep(900 * time.Millisecond)
		if t.ask("SELECT count(*) "+t.ownLocks()) != 1 {
			return errors.New("the lock was lost")
		}
		return nil
	})
}

// buildsIndex has a second process wait for the lock while its holder builds an index.
func (t *trial) buildsIndex() error {
	rival := t.Open(t.dsn, false)
	defer rival.Close()
	waited := make(chan error, 1)
	err := t.hold(func() error {
		go func() { waited <- rival.Run(t.ctx, t.base, func() error { return nil }) }()
		time.Sleep(100 * time.Millisecond)
		return t.workers.Exec(t.ctx, "CREATE INDEX CONCURRENTLY ON indexed (n)")
	})
	if err != nil {
		return err
	}
	return <-waited
}

func (t *trial) terminated() error {
	killed := false
	_ = t.pool.Run(t.ctx, t.base, func() error {
		killed = t.ask("SELECT count(pg_terminate_backend(pid, 10000)) "+t.ownLocks()) == 1
		return nil
	})
	if !killed {
		return errors.New("no backend held the lock")
	}
	return t.contend(1)
}

var scenarios = []struct {
	name      string
	run       func(*trial) error
	setting   string
	lockTxOwn bool // only for shapes that end up in a lock transaction
}{
	{name: "success", run: func(t *trial) error { return t.hold(func() error { return nil }) }},
	{name: "busy connection", run: (*trial).busyConnection},
	{name: "second caller", run: (*trial).secondCaller},
	{name: "one key", run: func(t *trial) error { return t.contend(1) }},
	{name: "distinct keys", run: func(t *trial) error { return t.contend(callers) }},
	{name: "cancel", run: func(t *trial) error { return t.ends(func(cancel func()) error { cancel(); return errWork }) }},
	{name: "error", run: func(t *trial) error { return t.ends(func(func()) error { return errWork }) }},
	{name: "panic", run: func(t *trial) error { return t.ends(func(func()) error { panic(errWork) }) }},
	{name: "old holder", run: (*trial).oldHolder},
	{name: "terminated", run: (*trial).terminated},
	{name: "idle timeout", run: (*trial).idles, setting: "&idle_in_transaction_session_timeout=400", lockTxOwn: true},
	{name: "index", run: (*trial).buildsIndex, lockTxOwn: true},
	{name: "pgbouncer", run: func(t *trial) error { return t.contend(1) }, lockTxOwn: true},
}

func withDatabase(dsn, name string) string {
	server, query, _ := strings.Cut(dsn, "?")
	return server[:strings.LastIndex(server, "/")+1] + name + "?" + query
}

// runCase returns what went wrong in each scenario, in a database of the case's own.
// Unfixed code only gets the scenario that shows its fault, as it could hang in the others.
func runCase(c Case, server *sql.DB, database string) map[string]string {
	_, err := server.Exec("CREATE DATABASE " + database)
	must(err)
	defer server.Exec("DROP DATABASE " + database + " WITH (FORCE)")
	dsn := withDatabase(os.Getenv("ARGUS_TEST_DSN"), database)
	admin, err := sql.Open("postgres", dsn)
	must(err)
	defer admin.Close()
	_, err = admin.Exec("CREATE TABLE indexed (n int); CREATE TABLE counters AS SELECT id, 0::bigint AS n FROM generate_series(0, 300) id")
	must(err)

	results := map[string]string{}
	for i, scenario := range scenarios {
		if scenario.lockTxOwn && c.Apart || !isFixed && scenario.name != c.Shows {
			continue
		}
		t := &trial{Case: c, name: fmt.Sprint(database, "_", i), admin: admin, base: int64(i) * 20}
		t.dsn = dsn + "&application_name=" + t.name + scenario.setting
		if scenario.name == "pgbouncer" {
			t.dsn = withDatabase(os.Getenv("ARGUS_TEST_BOUNCER_DSN"), database)
		}
		t.pool = c.Open(t.dsn, scenario.name == "pgbouncer")
		if t.workers = t.pool; c.Apart {
			t.workers = c.Open(dsn, false)
		}
		var cancel func()
		t.ctx, cancel = context.WithTimeout(context.Background(), patience)
		err := scenario.run(t)
		cancel()
		if err == nil && t.ask("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND "+inThisDatabase) > 0 {
			err = errLeak
		}
		if results[scenario.name] = "ok"; err != nil {
			results[scenario.name] = err.Error()
		}
		t.pool.Close()
		t.workers.Close()
	}
	return results
}

// Main runs the cases and writes their results to the file named by RESULTS.
func Main(cases []Case) {
	server, err := sql.Open("postgres", os.Getenv("ARGUS_TEST_DSN"))
	must(err)
	results := map[string]map[string]string{}
	var mu sync.Mutex
	var group sync.WaitGroup
	slots := make(chan struct{}, 10)
	for i, c := range cases {
		slots <- struct{}{}
		group.Go(func() {
			result := runCase(c, server, fmt.Sprintf("shape_%d_%d", os.Getpid(), i))
			mu.Lock()
			defer mu.Unlock()
			results[c.Name] = result
			<-slots
		})
	}
	group.Wait()
	text, err := json.Marshal(results)
	must(err)
	must(os.WriteFile(os.Getenv("RESULTS"), text, 0o644))
}
