package argus

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/stdlib"
)

// A load is a way for a service to lock that a lock which borrowed from the pool would starve.
// Its test asserts counts, and BenchmarkLoads gives its time.
type load struct {
	name           string
	callers, calls int
	size           int   // of the pool
	peak           int64 // the most connections that the process may have, if that is bounded
	everyDriver    bool
	call           func(r *loadRun, key int64) error
}

type loadRun struct {
	*testPool
	ctx    context.Context
	common int64
	inside atomic.Int64
}

func (r *loadRun) query() error { return r.exec(r.ctx, "SELECT pg_sleep(0.002)") }

func (r *loadRun) pinned(then func() error) error {
	release, err := r.pin(r.ctx)
	if err != nil {
		return err
	}
	defer release()
	return then()
}

func plain(r *loadRun, key int64) error { return r.with(r.ctx, key, r.query) }

func nested(r *loadRun, key int64) error {
	return r.with(r.ctx, key, func() error { return plain(r, newKey()) })
}

var loads = []load{
	{name: "nested", callers: 8, calls: 20, size: 4, everyDriver: true, call: nested},
	{name: "nested-200-callers", callers: 200, calls: 1, size: 4, peak: 4 + 32 + 2, call: nested},
	{name: "nested-in-order-on-common-keys", callers: 200, calls: 1, size: 4, call: func(r *loadRun, key int64) error {
		const accounts = 100
		first := -r.common*1000 + key%accounts
		return r.with(r.ctx, first, func() error { return plain(r, first+1+key*7%(accounts-key%accounts)) })
	}},
	{name: "two-connections", callers: 3, calls: 20, size: 4, everyDriver: true, call: func(r *loadRun, key int64) error {
		return r.with(r.ctx, key, func() error { return r.pinned(r.query) })
	}},
	{name: "caller-holds-a-connection", callers: 3, calls: 20, size: 4, call: func(r *loadRun, key int64) error {
		return r.pinned(func() error { return plain(r, key) })
	}},
	{name: "pool-of-one", callers: 4, calls: 10, size: 1, call: plain},
	{name: "24-try-locks-at-once", callers: 24, calls: 1, size: 4, everyDriver: true, call: func(r *loadRun, key int64) error {
		lock, got := r.newLock(), false
		defer lock.Unlock()
		if err := lock.scan(r.ctx, trySQL, key, &got); err != nil || !got {
			return errors.Join(err, errors.New("no lock"))
		}
		for r.inside.Add(1); r.inside.Load() < 24 && r.ctx.Err() == nil; {
			time.Sleep(5 * time.Millisecond)
		}
		return r.query()
	}},
	{name: "100-slow-holders", callers: 100, calls: 1, size: 4, peak: 4 + 32 + 1, everyDriver: true, call: func(r *loadRun, key int64) error {
		return r.with(r.ctx, key, func() error { time.Sleep(300 * time.Millisecond); return r.query() })
	}},
	{name: "500-quick-holders", callers: 500, calls: 1, size: 4, peak: 16, call: plain},
	{name: "200-callers-one-key", callers: 200, calls: 1, size: 4, peak: 6, call: func(r *loadRun, _ int64) error {
		return r.with(r.ctx, r.common, func() error {
			defer r.inside.Add(-1)
			if r.inside.Add(1) > 1 {
				return errors.New("two holders")
			}
			return r.query()
		})
	}},
}

// hidden is for pools whose real limit is not the one that they report.
var hidden = load{callers: 16, calls: 10, call: plain}

func (l load) run(t testing.TB, p *testPool) {
	r := &loadRun{testPool: p, ctx: within(t, hangLimit), common: newKey()}
	var done atomic.Int64
	var wg sync.WaitGroup
	for range l.callers {
		wg.Go(func() {
			for range l.calls {
				if err := l.call(r, newKey()); err != nil {
					t.Error(err)
					return
				}
				done.Add(1)
			}
		})
	}
	wg.Wait()
	equal(t, "calls that finished", done.Load(), int64(l.callers*l.calls))
}

// eachLoad gives every load on pgx v5 and lib/pq, and some on the other drivers, one at a time.
func eachLoad(visit func(name string, run func(t testing.TB) (peak int64))) {
	for _, a := range adapters {
		isMain := a.name == "pgx5" || a.name == "pq"
		for _, l := range loads {
			if isMain || l.everyDriver && !a.closure {
				visit(l.name+"/"+a.name, func(t testing.TB) int64 {
					proxy := newProxy(t)
					l.run(t, a.open(t, proxy.url, l.size))
					if peak := proxy.peak.Load(); l.peak > 0 && peak > l.peak {
						t.Errorf("%d connections at once, want %d at most", peak, l.peak)
					}
					return proxy.peak.Load()
				})
			}
		}
		if isMain {
			visit("narrow-pgbouncer/"+a.name, func(t testing.TB) int64 {
				narrow := bouncer
				narrow.Path = "/narrow"
				hidden.run(t, a.open(t, narrow, 4))
				return 4
			})
		}
	}
	visit("db-from-pgxpool", func(t testing.TB) int64 {
		proxy := newProxy(t)
		db := stdlib.OpenDBFromPool(pgxOpen(t, proxy.url, 10))
		defer db.Close()
		hidden.run(t, sqlTestPool(t, db, plainLocks))
		return proxy.peak.Load()
	})
}

func TestLoads(t *testing.T) {
	eachLoad(func(name string, run func(testing.TB) int64) {
		t.Run(name, func(t *testing.T) { run(t) })
	})
}

func BenchmarkLoads(b *testing.B) {
	eachLoad(func(name string, run func(testing.TB) int64) {
		b.Run(name, func(b *testing.B) {
			var peak int64
			for b.Loop() {
				peak = max(peak, run(b))
			}
			b.ReportMetric(float64(peak), "connections")
		})
	})
}
