package argus

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/url"
	"os"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const (
	hangLimit = 60 * time.Second

	lockSQL   = "SELECT pg_advisory_xact_lock($1)"
	sharedSQL = "SELECT pg_advisory_xact_lock_shared($1)"
	trySQL    = "SELECT pg_try_advisory_xact_lock($1)"
)

var (
	direct, bouncer url.URL // of this process's own database
	admin           *sql.DB
	serial          atomic.Int64
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so many more can run at once than there are cores.
	if err := flag.Set("test.parallel", "24"); err != nil {
		log.Fatal(err)
	}
	direct, bouncer = urlFrom("ARGUS_TEST_DSN"), urlFrom("ARGUS_TEST_BOUNCER_DSN")
	server, _ := sql.Open("postgres", direct.String())
	name := fmt.Sprintf("runtime_%d", os.Getpid())
	if _, err := server.Exec("CREATE DATABASE " + name); err != nil {
		log.Fatal(err)
	}
	direct.Path, bouncer.Path = "/"+name, "/"+name
	admin, _ = sql.Open("postgres", direct.String())
	admin.SetMaxIdleConns(8)

	OnLost = func(err error) { losses.Store(newKey(), err.Error()) }
	code := m.Run()
	if leak := leftovers(); leak != "" {
		log.Print(leak)
		code = 1
	}
	if _, err := server.Exec("DROP DATABASE " + name + " WITH (FORCE)"); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

func urlFrom(variable string) url.URL {
	u, err := url.Parse(os.Getenv(variable))
	if err != nil || u.Host == "" {
		log.Fatalf("%s must be a postgres:// URL; `npm test` starts a server and sets it", variable)
	}
	return *u
}

// leftovers describes whatever outlives the locks of the whole run.
func leftovers() (left string) {
	for start := time.Now(); time.Since(start) < hangLimit; time.Sleep(100 * time.Millisecond) {
		sharing.Lock()
		keeping.Lock()
		left = ""
		if len(shared)+len(sharers)+len(kept) > 0 {
			left = fmt.Sprintf("left behind: shared values %v, kept locks %v", sharers, kept)
		}
		keeping.Unlock()
		sharing.Unlock()
		var stacks strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1)
		if s := stacks.String(); strings.Contains(s, "runtime.(*lockTx)") || strings.Contains(s, "runtime.(*session)") {
			left += "goroutines left behind:\n" + s
		}
		if left == "" {
			break
		}
	}
	return left
}

var losses sync.Map // the text of each error that OnLost has had

// lossesOf counts the lost locks that a marked statement took.
func lossesOf(mark string) (n int) {
	losses.Range(func(_, text any) bool {
		if strings.Contains(text.(string), mark[len(lockSQL):]) {
			n++
		}
		return true
	})
	return n
}

// marked is a lock statement that lossesOf can tell from all others.
func marked() string { return fmt.Sprintf("%s /* %d */", lockSQL, newKey()) }

func newKey() int64 { return serial.Add(1) }

func withParam(u url.URL, name, value string) url.URL {
	query := u.Query()
	query.Set(name, value)
	u.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
	return u
}

func within(t testing.TB, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	t.Cleanup(cancel)
	return ctx
}

func ctxOf(t testing.TB) context.Context { return within(t, hangLimit) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantIs(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func wantText(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got error %v, want one containing %q", err, want)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func eventually(t testing.TB, what string, ok func() bool) {
	t.Helper()
	for start := time.Now(); !ok(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > hangLimit {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// async runs fn in the background, and returns a function that waits for its result.
func async(t testing.TB, fn func() error) func() error {
	done := make(chan error, 1)
	go func() { done <- fn() }()
	return func() error {
		t.Helper()
		select {
		case err := <-done:
			return err
		case <-time.After(hangLimit):
			t.Fatal("the call hangs")
			return nil
		}
	}
}

func count(t testing.TB, query string, args ...any) (n int64) {
	t.Helper()
	must(t, admin.QueryRow(query, args...).Scan(&n))
	return n
}

const locksOfKey = " FROM pg_locks WHERE locktype = 'advisory' AND objid::bigint = $1 AND database = " +
	"(SELECT oid FROM pg_database WHERE datname = current_database())"

func holders(t testing.TB, key int64) int64 {
	return count(t, "SELECT count(*)"+locksOfKey+" AND granted", key)
}

func waiters(t testing.TB, key int64) int64 {
	return count(t, "SELECT count(*)"+locksOfKey+" AND NOT granted", key)
}

func terminateHolder(t testing.TB, key int64) {
	equal(t, "backends terminated", count(t, "SELECT count(pg_terminate_backend(pid))"+locksOfKey, key), 1)
	eventually(t, "the backend has gone", func() bool { return holders(t, key) == 0 })
}

// holdSession takes key as code does before it is rewritten.
func holdSession(t testing.TB, key int64) (unlock func()) {
	conn, err := admin.Conn(ctxOf(t))
	must(t, err)
	_, err = conn.ExecContext(ctxOf(t), "SELECT pg_advisory_lock($1)", key)
	must(t, err)
	unlock = sync.OnceFunc(func() { must(t, ReleaseSQLConn(conn)) })
	t.Cleanup(unlock)
	return unlock
}

func newTable(t testing.TB) string {
	name := fmt.Sprint("t", newKey())
	_, err := admin.Exec("CREATE TABLE " + name + " (n int)")
	must(t, err)
	return name
}

// A proxy stands between a pool and the test server. It counts round trips and connections, and
// can fall silent or hang up on everyone.
type proxy struct {
	url        url.URL
	trips      atomic.Int64
	open, peak atomic.Int64
	silent     atomic.Bool
	down       atomic.Bool
	close      func()
}

func newProxy(t testing.TB) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	p := &proxy{url: direct, close: func() { cancel(); listener.Close() }}
	p.url.Host = listener.Addr().String()
	t.Cleanup(p.close)

	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", direct.Host)
			if err != nil {
				client.Close()
				return
			}
			context.AfterFunc(ctx, func() { client.Close(); server.Close() })
			var asking atomic.Bool
			p.peak.Store(max(p.peak.Load(), p.open.Add(1)))
			go func() {
				defer p.open.Add(-1)
				p.forward(server, client, func() {
					if !asking.Swap(true) {
						p.trips.Add(1)
					}
				})
			}()
			go p.forward(client, server, func() { asking.Store(false) })
		}
	}()
	return p
}

func (p *proxy) forward(to, from net.Conn, seen func()) {
	buffer := make([]byte, 1<<16)
	for {
		n, err := from.Read(buffer)
		if p.silent.Load() {
			return
		}
		if err != nil || p.down.Load() {
			from.Close()
			to.Close()
			return
		}
		seen()
		_, _ = to.Write(buffer[:n])
	}
}
