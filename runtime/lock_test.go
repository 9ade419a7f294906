package argus

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// contend has three times as many callers as connections run sections that use the pool.
func contend(t *testing.T, p *testPool, size int, keyOf func() int64) {
	var overlaps atomic.Int64
	inside := map[int64]*atomic.Int64{}
	var results []func() error
	for range 3 * size {
		key, ctx := keyOf(), ctxOf(t)
		if inside[key] == nil {
			inside[key] = new(atomic.Int64)
		}
		n := inside[key]
		results = append(results, async(t, func() (err error) {
			for i := 0; i < 5 && err == nil; i++ {
				err = p.with(ctx, key, func() error {
					defer n.Add(-1)
					if n.Add(1) > 1 {
						overlaps.Add(1)
					}
					return p.exec(ctx, "SELECT pg_sleep(0.002)")
				})
			}
			return err
		}))
	}
	for _, result := range results {
		must(t, result())
	}
	equal(t, "sections that overlapped", overlaps.Load(), 0)
	for key := range inside {
		equal(t, "holders", holders(t, key), 0)
	}
	p.wantIdle(t)
}

func oneKey() func() int64 { return sync.OnceValue(newKey) }

func TestContention(t *testing.T) {
	each(t, func(t *testing.T, a adapter) {
		p := a.open(t, direct, 4)
		contend(t, p, 4, oneKey())
		contend(t, p, 4, newKey)
	})
}

func TestBehindPgBouncer(t *testing.T) {
	each(t, func(t *testing.T, a adapter) {
		contend(t, a.open(t, bouncer, 3), 3, oneKey())
	})
}

func TestPanicReleases(t *testing.T) {
	each(t, func(t *testing.T, a adapter) {
		p, key := a.open(t, direct, 2), newKey()
		defer func() {
			equal(t, "panic", recover(), any("boom"))
			equal(t, "holders", holders(t, key), 0)
			must(t, p.with(ctxOf(t), key, nothing))
		}()
		must(t, p.with(ctxOf(t), key, func() error { panic("boom") }))
	})
}

func TestHoldingOutlivesTheContext(t *testing.T) {
	each(t, func(t *testing.T, a adapter) {
		p, key := a.open(t, direct, 2), newKey()
		ctx, cancel := context.WithCancel(ctxOf(t))
		must(t, p.with(ctx, key, func() error {
			cancel()
			time.Sleep(100 * time.Millisecond)
			equal(t, "holders after cancel", holders(t, key), 1)
			return nil
		}))
		equal(t, "holders after release", holders(t, key), 0)
		equal(t, "error of a cancelled context", p.with(ctx, key, nothing), context.Canceled)
	})
}

func TestWaitingEndsWithTheContext(t *testing.T) {
	each(t, func(t *testing.T, a adapter) {
		p, key := a.open(t, direct, 2), newKey()
		unlock := holdSession(t, key)
		ctx, cancel := context.WithCancel(ctxOf(t))
		result := async(t, func() error { return p.with(ctx, key, nothing) })
		eventually(t, "the lock is awaited", func() bool { return waiters(t, key) == 1 })
		cancel()
		wantText(t, result(), "cancel")
		unlock()
		must(t, p.with(ctxOf(t), key, nothing))
		p.wantIdle(t)
	})
}

func TestWaitsInSlicesForASessionLock(t *testing.T) {
	each(t, func(t *testing.T, a adapter) {
		p, key := a.open(t, direct, 2), newKey()
		unlock := holdSession(t, key)
		var entered atomic.Bool
		result := async(t, func() error {
			return p.with(ctxOf(t), key, func() error { entered.Store(true); return nil })
		})
		eventually(t, "the lock is awaited", func() bool { return waiters(t, key) == 1 })
		const since = "SELECT coalesce(max(extract(epoch FROM waitstart) * 1e6), 0)::bigint" + locksOfKey
		first := count(t, since, key)
		eventually(t, "the lock is awaited again", func() bool { return count(t, since, key) > first })
		equal(t, "entered beside the session lock", entered.Load(), false)
		unlock()
		must(t, result())
	})
}

func TestUserTimeoutsStillApply(t *testing.T) {
	each(t, func(t *testing.T, a adapter) {
		key := newKey()
		holdSession(t, key)
		for setting, want := range map[string]string{"lock_timeout": "lock timeout", "statement_timeout": "statement timeout"} {
			p := a.open(t, withParam(direct, setting, "1100"), 2)
			wantText(t, p.with(ctxOf(t), key, nothing), want)
			p.wantIdle(t)
		}
	})
}

// The index waits for every older snapshot in the database, so no other test runs meanwhile.
func TestCreateIndexConcurrentlyUnderTheLock(t *testing.T) {
	for _, a := range adapters {
		t.Run(a.name, func(t *testing.T) {
			p, other, key, table := a.open(t, direct, 2), a.open(t, direct, 2), newKey(), newTable(t)
			index := func() error { return p.exec(ctxOf(t), "CREATE INDEX CONCURRENTLY ON "+table+" (n)") }
			must(t, p.with(ctxOf(t), key, index))
			var waiter func() error
			must(t, p.with(ctxOf(t), key, func() error {
				waiter = async(t, func() error { return other.with(ctxOf(t), key, nothing) })
				eventually(t, "the lock is awaited", func() bool { return waiters(t, key) == 1 })
				return index()
			}))
			must(t, waiter())
		})
	}
}

func TestSurvivesIdleInTransactionTimeout(t *testing.T) {
	each(t, func(t *testing.T, a adapter) {
		p, key := a.open(t, withParam(direct, "idle_in_transaction_session_timeout", "100"), 2), newKey()
		must(t, p.with(ctxOf(t), key, func() error {
			time.Sleep(400 * time.Millisecond)
			equal(t, "holders", holders(t, key), 1)
			return nil
		}))
	})
}

func TestSettings(t *testing.T) {
	const show = "SELECT concat_ws(' ', current_setting('transaction_isolation'), current_setting('lock_timeout'), " +
		"current_setting('idle_in_transaction_session_timeout'))"
	eachInline(t, func(t *testing.T, a adapter) {
		for _, timeout := range []string{"0", "1s"} {
			u := withParam(direct, "default_transaction_isolation", "repeatable read")
			u = withParam(withParam(u, "idle_in_transaction_session_timeout", "1min"), "lock_timeout", timeout)
			p, key := a.open(t, u, 2), newKey()
			lock := p.newLock()
			must(t, lock.exec(ctxOf(t), lockSQL, key))
			const snapshots = "SELECT count(backend_xmin) FROM pg_stat_activity WHERE pid IN (SELECT pid" + locksOfKey + ")"
			eventually(t, "no snapshot is held", func() bool { return count(t, snapshots, key) == 0 })
			equal(t, "sessions named argus", count(t, "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'argus' AND pid IN (SELECT pid"+locksOfKey+")", key), 1)
			var got string
			must(t, lock.scan(ctxOf(t), show+" WHERE $1::bigint > 0", key, &got))
			equal(t, "settings under the lock", got, "read committed "+timeout+" 0")
			must(t, lock.Release())

			// The pool has opened one connection, and this divides by zero if that has changed.
			must(t, p.exec(ctxOf(t), fmt.Sprintf("SELECT 1 / ((%s) = 'repeatable read %s 1min')::int", show, timeout)))
		}
	})
}

func TestUnreachableServer(t *testing.T) {
	each(t, func(t *testing.T, a adapter) {
		proxy := newProxy(t)
		p := a.open(t, proxy.url, 2)
		proxy.down.Store(true)
		for range 3 {
			err := p.with(ctxOf(t), newKey(), nothing)
			if err == nil || errors.Is(err, context.DeadlineExceeded) {
				t.Fatalf("got %v, want the driver's error", err)
			}
		}
		proxy.down.Store(false)
		must(t, p.with(ctxOf(t), newKey(), nothing))
	})
}

func TestRoundTrips(t *testing.T) {
	// lib/pq prepares a statement with arguments in a round trip of its own, unless told otherwise.
	tune := func(a adapter, u url.URL) url.URL {
		if a.name == "pq" || a.name == "sqlx" {
			return withParam(u, "binary_parameters", "yes")
		}
		return u
	}
	each(t, func(t *testing.T, a adapter) {
		proxy := newProxy(t)
		p := a.open(t, tune(a, proxy.url), 2)
		fewest := int64(100) // The first call connects and prepares, and pools sometimes ping.
		for range 30 {
			proxy.trips.Store(0)
			must(t, p.with(ctxOf(t), newKey(), nothing))
			fewest = min(fewest, proxy.trips.Load())
		}
		// BEGIN, the lock, dropping its snapshot, and COMMIT. With database/sql, our settings cannot go along with BEGIN.
		equal(t, "round trips", fewest, map[bool]int64{true: 4, false: 5}[a.pgx])
	})
}

func TestReuse(t *testing.T) {
	eachInline(t, func(t *testing.T, a adapter) {
		p, key := a.open(t, direct, 2), newKey()
		lock, unlock := p.newLock(), holdSession(t, key)
		equal(t, "try on a held key", lock.try(t, key), false)
		equal(t, "connections after a no", p.inUse(), 0)
		wantText(t, lock.exec(ctxOf(t), "SELECT no_such_lock($1::bigint)", key), "no_such_lock")
		equal(t, "connections after a failure", p.inUse(), 0)
		unlock()

		for range 3 {
			equal(t, "try on a free key", lock.try(t, key), true)
			equal(t, "holders", holders(t, key), 1)
			for _, want := range []bool{true, false} {
				released := !want
				must(t, lock.ReleaseInto(&released))
				equal(t, "released", released, want)
			}
			equal(t, "holders", holders(t, key), 0)
		}
	})
}

func TestRefusalKeepsWrites(t *testing.T) {
	eachInline(t, func(t *testing.T, a adapter) {
		p, key, table := a.open(t, direct, 2), newKey(), newTable(t)
		holdSession(t, key)
		got := true
		query := "INSERT INTO " + table + " VALUES (1) RETURNING pg_try_advisory_xact_lock($1)"
		must(t, p.newLock().scan(ctxOf(t), query, key, &got))
		equal(t, "try", got, false)
		equal(t, "rows", count(t, "SELECT count(*) FROM "+table), 1)
	})
}

// A failure that comes as late as a slice's end is taken for one, until the slices outgrow it.
func TestSlowFailureIsReturned(t *testing.T) {
	eachInline(t, func(t *testing.T, a adapter) {
		const stmt = "SELECT pg_advisory_xact_lock($1::bigint / (random() * 0)::int) FROM pg_sleep(1.1)"
		wantText(t, a.open(t, direct, 2).newLock().exec(ctxOf(t), stmt, 1), "division by zero")
	})
}

func TestFurtherStatementsSpareHeldLocks(t *testing.T) {
	eachInline(t, func(t *testing.T, a adapter) {
		first, second, taken := newKey(), newKey(), newKey()
		holdSession(t, taken)
		for _, u := range []url.URL{direct, bouncer} {
			lock := a.open(t, u, 2).newLock()
			must(t, lock.exec(ctxOf(t), lockSQL, first))
			equal(t, "try on a held key", lock.try(t, taken), false)
			wantText(t, lock.exec(ctxOf(t), lockSQL+" FROM no_such_table", taken), "no_such_table")
			must(t, lock.exec(ctxOf(t), lockSQL, second))
			equal(t, "holders", holders(t, first)+holders(t, second), 2)
			must(t, lock.Release())
			equal(t, "holders", holders(t, first)+holders(t, second), 0)
		}
	})
}

func TestFurtherStatementOnALostLock(t *testing.T) {
	eachInline(t, func(t *testing.T, a adapter) {
		lock, key := a.open(t, direct, 2).newLock(), newKey()
		stmt := marked()
		must(t, lock.exec(ctxOf(t), stmt, key))
		terminateHolder(t, key)
		for range 2 {
			if lock.exec(ctxOf(t), lockSQL, newKey()) == nil {
				t.Fatal("took a further lock as if the first were held")
			}
		}
		must(t, lock.Release())
		equal(t, "losses", lossesOf(stmt), 1)
		equal(t, "try after Release", lock.try(t, key), true)
		must(t, lock.Release())
	})
}

func TestConcurrentRelease(t *testing.T) {
	eachInline(t, func(t *testing.T, a adapter) {
		lock, key := a.open(t, direct, 2).newLock(), newKey()
		must(t, lock.exec(ctxOf(t), lockSQL, key))
		var releases atomic.Int64
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() {
				var released bool
				if err := lock.ReleaseInto(&released); err != nil {
					t.Error(err)
				}
				if released {
					releases.Add(1)
				}
			})
		}
		wg.Wait()
		equal(t, "releases", releases.Load(), 1)
		equal(t, "holders", holders(t, key), 0)
	})
}

func TestKept(t *testing.T) {
	eachInline(t, func(t *testing.T, a adapter) {
		p, other, key := a.open(t, direct, 4), a.open(t, direct, 2), newKey()
		release := func(pool any, key ...any) (released bool) {
			must(t, Kept(pool, key...).ReleaseInto(&released))
			return released
		}
		for range 2 {
			must(t, p.newLock("job", key).exec(ctxOf(t), sharedSQL, key))
		}
		equal(t, "try", p.newLock("job", key).try(t, key), false)
		equal(t, "released on another pool", release(other.handle, "job", key), false)
		equal(t, "released under another key", release(p.handle, fmt.Sprint("job", key)), false)
		equal(t, "released on what is no pool", release([]int{}, "job", key), false)
		equal(t, "released by int", release(p.handle, "job", int(key)), true)
		equal(t, "holders", holders(t, key), 1)
		equal(t, "released by pointer", release(p.handle, "job", &key), true)
		equal(t, "released once too often", release(p.handle, "job", key), false)
		equal(t, "holders", holders(t, key), 0)

		// A lock that is released directly is no longer kept, which TestMain checks.
		lock := p.newLock(key)
		equal(t, "try", lock.try(t, key), true)
		must(t, lock.Release())
	})
}

func TestALostLockGoesToTheHookAlone(t *testing.T) {
	each(t, func(t *testing.T, a adapter) {
		p := a.open(t, direct, 2)
		for _, waits := range []bool{true, false} {
			key, stmt := newKey(), marked()
			must(t, p.under(ctxOf(t), stmt, key, func() error {
				terminateHolder(t, key)
				eventually(t, "the heartbeat notices", func() bool { return !waits || lossesOf(stmt) > 0 })
				return nil
			}))
			equal(t, "losses", lossesOf(stmt), 1)
		}
		contend(t, p, 1, oneKey())
	})
}

func TestHeartbeat(t *testing.T) {
	each(t, func(t *testing.T, a adapter) {
		key := newKey()
		const changed = "SELECT (extract(epoch FROM state_change) * 1e6)::bigint FROM pg_stat_activity WHERE pid IN (SELECT pid" + locksOfKey + ")"
		must(t, a.open(t, direct, 2).with(ctxOf(t), key, func() error {
			seen := map[int64]bool{}
			eventually(t, "the session has been active again and again", func() bool {
				seen[count(t, changed, key)] = true
				return len(seen) > 3
			})
			return nil
		}))
	})
}

func TestSilentServer(t *testing.T) {
	each(t, func(t *testing.T, a adapter) {
		proxy := newProxy(t)
		defer proxy.close()
		p, stmt := a.open(t, proxy.url, 2), marked()
		must(t, async(t, func() error {
			return p.under(context.Background(), stmt, newKey(), func() error { proxy.silent.Store(true); return nil })
		})())
		equal(t, "losses", lossesOf(stmt), 1)
		proxy.silent.Store(false)
		must(t, p.with(ctxOf(t), newKey(), nothing))
	})
}

// A role may open as many connections as the pool has, and the pool has opened them all.
func TestRefusedConnection(t *testing.T) {
	each(t, func(t *testing.T, a adapter) {
		role, u := fmt.Sprint(direct.Path[1:], "_", newKey()), direct
		must(t, errOf(admin.Exec("CREATE ROLE "+role+" LOGIN CONNECTION LIMIT 3")))
		t.Cleanup(func() { must(t, errOf(admin.Exec("DROP ROLE "+role))) })
		u.User = url.User(role)
		p, key := a.open(t, u, 3), newKey()
		var releases []func()
		for range 3 {
			release, err := p.pin(ctxOf(t))
			must(t, err)
			releases = append(releases, release)
		}
		result := async(t, func() error {
			return p.with(ctxOf(t), key, func() error {
				return p.exec(ctxOf(t), "SELECT 1 / count(*)"+strings.ReplaceAll(locksOfKey, "$1", fmt.Sprint(key)))
			})
		})
		time.Sleep(200 * time.Millisecond)
		for _, release := range releases {
			release()
		}
		must(t, result())
	})
}

func TestAnswersOfOtherTypes(t *testing.T) {
	eachInline(t, func(t *testing.T, a adapter) {
		p, key := a.open(t, direct, 2), newKey()
		lock, unlock, got := p.newLock(), holdSession(t, key), sql.NullBool{Bool: true}
		must(t, lock.scan(ctxOf(t), trySQL, key, &got))
		equal(t, "answer", got.Bool, false)
		equal(t, "connections after a no", p.inUse(), 0)
		unlock()
		must(t, lock.scan(ctxOf(t), trySQL, key, &got))
		equal(t, "holders after a yes", holders(t, key), 1)
		lock.Unlock()

		// Code that ignores a failed Scan of the void result has the lock, as it had on the pool.
		_ = lock.scan(ctxOf(t), lockSQL, key, new(int))
		equal(t, "holders after a failed Scan", holders(t, key), 1)
		lock.Unlock()
	})
}
