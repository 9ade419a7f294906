// Package load runs generated services under concurrent load, and saves what each of their actors got done.
package load

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	_ "github.com/lib/pq"
)

// ErrPlanned is the error that work is meant to fail with.
var ErrPlanned = errors.New("the work failed as planned")

// An Outcome is what one actor of a service did: a job with its callers, a worker, or the shutdown.
type Outcome struct {
	Finished bool     `json:"finished"`
	Errors   []string `json:"errors"`   // those that were not planned
	Ran      int      `json:"ran"`      // how often the work under the lock began
	Overlaps int      `json:"overlaps"` // how often it began while other work had the same key
	Lost     int      `json:"lost"`     // writes that succeeded and are not in the table

	running int
	written int
	inside  map[int64]int
}

// An Env is a service's settings, and the record of its run.
type Env struct {
	DSN     string
	Bouncer bool
	Size    int // of the pool

	id       int
	ctx      context.Context
	mu       sync.Mutex
	outcomes map[string]*Outcome
	actors   sync.WaitGroup
	steps    atomic.Int64
	keys     atomic.Int64
}

// Context ends when the service is given up as hung.
func (e *Env) Context() context.Context { return e.ctx }

func (e *Env) record(actor string, change func(*Outcome)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ctx.Err() != nil {
		return // Whatever happens to a service that was given up is the result of that.
	}
	if e.outcomes[actor] == nil {
		e.outcomes[actor] = &Outcome{Errors: []string{}, inside: map[int64]int{}}
	}
	change(e.outcomes[actor])
	e.steps.Add(1)
}

// Begin notes that an actor has begun. If it never ends, it has hung.
func (e *Env) Begin(actor string) { e.record(actor, func(o *Outcome) { o.running++ }) }

// End notes that an actor has ended with err.
func (e *Env) End(actor string, err error) {
	e.record(actor, func(o *Outcome) {
		o.running--
		o.Finished = o.running == 0
		if err != nil {
			o.Errors = append(o.Errors, err.Error())
		}
	})
}

// Callers begins an actor that has n goroutines. Each takes one of the results, and calls its Done at the end.
// Services start those goroutines themselves: to argus, callbacks that were all run from here could be any of them.
func (e *Env) Callers(actor string, n int) []*Caller {
	meeting := &meeting{size: int64(n), complete: make(chan struct{})}
	callers := make([]*Caller, n)
	for i := range callers {
		e.Begin(actor)
		e.actors.Add(1)
		callers[i] = &Caller{env: e, actor: actor, meeting: meeting}
	}
	return callers
}

// Wait returns when all callers are done.
func (e *Env) Wait() { e.actors.Wait() }

// NewCall returns the record of a call that is made by no Caller.
func (e *Env) NewCall(actor string) *Call { return &Call{Caller: &Caller{env: e, actor: actor}} }

type Caller struct {
	env     *Env
	actor   string
	meeting *meeting
	failure error
}

// Next begins a call, with a context of its own.
func (c *Caller) Next() (context.Context, *Call) {
	ctx, cancel := context.WithCancel(c.env.ctx)
	return ctx, &Call{Caller: c, Cancel: cancel}
}

func (c *Caller) Done() {
	c.env.End(c.actor, c.failure)
	c.env.actors.Done()
}

type meeting struct {
	size     int64
	arrived  atomic.Int64
	complete chan struct{}
}

// A Call is one call of a job.
type Call struct {
	*Caller
	Cancel    context.CancelFunc
	hasFailed bool
}

// Returned ends the call with its result.
func (c *Call) Returned(err error) {
	c.Cancel()
	c.env.steps.Add(1)
	if c.hasFailed && !errors.Is(err, ErrPlanned) {
		c.failure = fmt.Errorf("the work's own error was not returned: %v", err)
	} else if !c.hasFailed && err != nil {
		c.failure = err
	}
}

// FreshKey returns a key that no other call of any service has.
func (c *Call) FreshKey() int64 { return int64(c.env.id+1)<<16 + 100 + c.env.keys.Add(1) }

// PopularKey returns one of two keys that the calls of this job share.
func (c *Call) PopularKey(job int64) int64 {
	return int64(c.env.id+1)<<16 + 2*job + c.env.keys.Add(1)%2
}

// Enter notes that work has begun under the lock on key.
func (c *Call) Enter(lock string, key int64) {
	c.env.record(c.actor+lock, func(o *Outcome) {
		o.Ran++
		if o.inside[key]++; o.inside[key] > 1 {
			o.Overlaps++
		}
	})
}

// Leave notes the end of that work.
func (c *Call) Leave(lock string, key int64) {
	c.env.record(c.actor+lock, func(o *Outcome) { o.inside[key]-- })
}

// Meet waits until as many calls as the job has callers have come here, so they all hold their locks at once.
func (c *Call) Meet(ctx context.Context) error {
	if c.meeting.arrived.Add(1) == c.meeting.size {
		close(c.meeting.complete)
	}
	select {
	case <-c.meeting.complete:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Fail returns ErrPlanned, which must then reach the caller.
func (c *Call) Fail() error {
	c.hasFailed = true
	return ErrPlanned
}

// Row is the name under which this call writes.
func (c *Call) Row() string { return fmt.Sprint(c.env.id, " ", c.actor) }

// Wrote counts a write, if err says that it succeeded.
func (c *Call) Wrote(err error) error {
	if err == nil {
		c.env.record(c.actor, func(o *Outcome) { o.written++ })
	}
	return err
}

type Service struct {
	ID        int
	Size      int
	Bouncer   bool
	Contended bool // Its callers wait for the same keys, so the unfixed code may well hang.
	Run       func(*Env)
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func count(db *sql.DB, query string, args ...any) (n int) {
	must(db.QueryRow(query, args...).Scan(&n))
	return n
}

// run gives a service up once it has taken no step while the server answered `patience` statements, 100 ms apart.
// A slow machine therefore gets more time, and so does a service that is slow but moving.
func run(service Service, admin *sql.DB, dsn string, patience int) map[string]*Outcome {
	name := fmt.Sprint("service", service.ID)
	ctx, giveUp := context.WithCancel(context.Background())
	env := &Env{DSN: dsn + "&application_name=" + name, Bouncer: service.Bouncer, Size: service.Size}
	env.id, env.ctx, env.outcomes = service.ID, ctx, map[string]*Outcome{}
	done := make(chan struct{})
	go func() {
		defer close(done)
		service.Run(env)
	}()
	for still, steps := 0, int64(0); still < patience; still++ {
		select {
		case <-done:
			still = patience
		case <-time.After(100 * time.Millisecond):
			count(admin, "SELECT 1")
			if now := env.steps.Load(); now != steps {
				still, steps = 0, now
			}
		}
	}
	env.mu.Lock()
	defer env.mu.Unlock()
	giveUp()
	for actor, outcome := range env.outcomes {
		if outcome.written > 0 {
			rows := count(admin, "SELECT count(*) FROM written WHERE name = $1", env.NewCall(actor).Row())
			outcome.Lost = max(0, outcome.written-rows)
		}
	}
	if !service.Bouncer {
		count(admin, "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE application_name = $1", name)
	}
	return env.outcomes
}

// Main runs the services, eight at a time, in a new database. It writes their outcomes to the file named by RESULTS.
func Main(services []Service) {
	database := fmt.Sprint("load_", os.Getpid())
	address := func(variable string) string {
		return strings.Replace(os.Getenv(variable), "/postgres?", "/"+database+"?", 1)
	}
	server, err := sql.Open("postgres", os.Getenv("ARGUS_TEST_DSN"))
	must(err)
	_, err = server.Exec("CREATE DATABASE " + database)
	must(err)
	defer server.Exec("DROP DATABASE " + database + " WITH (FORCE)")
	admin, err := sql.Open("postgres", address("ARGUS_TEST_DSN"))
	must(err)
	admin.SetMaxOpenConns(2)
	_, err = admin.Exec("CREATE TABLE written (name text); CREATE INDEX ON written (name)")
	must(err)

	results := map[int]map[string]*Outcome{}
	var mu sync.Mutex
	var group sync.WaitGroup
	slots := make(chan struct{}, 8)
	for _, service := range services {
		slots <- struct{}{}
		// Connections that finished services have yet to close must not use up the server's.
		for count(admin, "SELECT count(*) FROM pg_stat_activity") > 130 {
			time.Sleep(100 * time.Millisecond)
		}
		group.Go(func() {
			dsn, patience := address("ARGUS_TEST_DSN"), os.Getenv("PATIENCE")
			if service.Bouncer {
				dsn = address("ARGUS_TEST_BOUNCER_DSN")
			}
			if service.Contended {
				patience = os.Getenv("CONTENDED_PATIENCE")
			}
			ticks, err := strconv.Atoi(patience)
			must(err)
			outcomes := run(service, admin, dsn, ticks)
			mu.Lock()
			defer mu.Unlock()
			results[service.ID] = outcomes
			<-slots
		})
	}
	group.Wait()
	text, err := json.Marshal(results)
	must(err)
	must(os.WriteFile(os.Getenv("RESULTS"), text, 0o644))
}
