package argus

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"sync"
	"time"
)

// OnLost is told when a lock's connection fails, so that others may have got the lock early.
// The work under it may have committed, so its caller sees no error. Set it at start-up.
var OnLost = func(err error) { log.Print("argus: an advisory lock may have been lost: ", err) }

const (
	untimed = `current_setting('lock_timeout') = '0' AND current_setting('statement_timeout') = '0'`
	// No timeout of the server may free the lock. The odd millisecond marks a lock_timeout as ours.
	setupSQL = `ISOLATION LEVEL READ COMMITTED; SELECT set_config('idle_in_transaction_session_timeout', '0', true),
		CASE WHEN current_setting('transaction_timeout', true) <> '0' THEN set_config('transaction_timeout', '0', true) END,
		CASE WHEN ` + untimed + ` THEN set_config('lock_timeout', '%d001', true) END,
		set_config('application_name', trim('argus ' || current_setting('application_name')), true)`
	// Running this also drops the lock statement's snapshot, for which CREATE INDEX CONCURRENTLY would wait.
	heldSQL = `SELECT set_config('lock_timeout', '0', true) WHERE current_setting('lock_timeout') LIKE '%1ms'`
)

// patience bounds what must go on after the caller's context has ended.
const patience = 5 * time.Second

// A lockTx is a transaction that holds advisory locks, from its first statement until Unlock.
//
//argus:prune
type lockTx struct {
	db     any // the user's handle
	begin  func(ctx context.Context, db any, s *session, setup string) error
	probe  func(ctx context.Context, db any) error //argus:with admit
	onHold func(s *session)                        //argus:with keepAs
	mu     sync.Mutex
	held   *session
}

// A session is an open transaction. Its mutex guards its connection.
//
//argus:prune
type session struct {
	sync.Mutex
	stmt  string // the statement that began it
	tx    any
	exec  func(stmt string) (rows int64, err error) // nil unless we may send SQL of our own
	end   func(commit bool) error
	after []func() // run once it has ended
	lost  sync.Once
	works bool // it has run more than lock statements //argus:with finish
	brief bool // it has the one slot of its call path, so it must not wait in it //argus:with admit
}

// run has send run a statement, in a new transaction unless a lock is held.
func (l *lockTx) run(ctx context.Context, stmt string, args []any, send func(*session) (held bool, err error)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s := l.held; s != nil {
		s.Lock()
		defer s.Unlock()
		if isLock(stmt) {
			defer s.ping(heldSQL)
		}
		s.works = s.works || !isLock(stmt) //argus:with finish
		send = s.spare(stmt, send)         //argus:with spare
		_, err := send(s)
		return err
	}
	// Of the callers that want the same lock, one waits at the server and the others wait here.
	key := fmt.Sprintf("%p %s %#v", l.db, stmt, args)
	key += callPath() //argus:with admit
	turn, leave := share(key, func() any { return make(chan bool, 1) })
	defer leave()
	select {
	case turn.(chan bool) <- true:
		defer func() { <-turn.(chan bool) }()
	case <-ctx.Done():
		return ctx.Err()
	}
	// A waiter blocks the holder's CREATE INDEX CONCURRENTLY, so it starts anew every 1 to 32 seconds.
	for try := 0; ; try++ {
		s, seconds, held, again := &session{stmt: stmt}, 1<<(try%6), false, int64(0)
		err := l.admit(ctx, l.db, s, fmt.Sprintf(setupSQL, seconds)) //argus:with admit else l.admit=l.begin
		start := time.Now()
		if err == nil {
			held, err = send(s)
		}
		if held {
			s.ping(heldSQL)
			s.works = !isLock(stmt) //argus:with finish
			if l.onHold != nil {    //argus:with keepAs
				l.onHold(s)
			}
			l.held = s
			time.AfterFunc(time.Second, s.beat)
			return err
		}
		if err != nil && s.exec != nil && time.Since(start).Seconds() > 0.95*float64(seconds) {
			again, _ = s.exec("ROLLBACK; BEGIN; SELECT 1 WHERE " + untimed)
		}
		_ = s.close(err == nil)
		if s.brief && isTaken(err) { //argus:with admit
			pause(ctx, time.Duration(seconds)*20*time.Millisecond, nil)
			continue
		}
		if again == 0 {
			return err
		}
	}
}

// A Row is a lock statement that has yet to run.
//
//argus:prune
type Row func(dest ...any) error

// Scan runs the statement, and copies its first row into dest.
//
//argus:keep
func (r Row) Scan(dest ...any) error { return r(dest...) }

// Err runs the statement, and drops its result.
func (r Row) Err() error { return r(new(any)) }

// holds reports whether a statement that was scanned into dest has got its lock.
func (s *session) holds(stmt string, dest []any, err error) (bool, error) {
	isTry := strings.Contains(strings.ToLower(stmt), "pg_try_advisory")
	if got, ok := append(dest[:len(dest):len(dest)], nil)[0].(*bool); ok && isTry && err == nil {
		return *got, nil
	}
	if s.exec == nil || !isTry && err == nil {
		return err == nil, err
	}
	locks, failure := s.exec("SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()")
	return locks > 0 || failure != nil && err == nil, err
}

// beat runs every second, so that nothing takes the transaction for abandoned and a loss is noticed.
func (s *session) beat() {
	s.Lock()
	defer s.Unlock()
	if s.ping("SHOW lock_timeout") { // Unlike a SELECT, it takes no snapshot.
		time.AfterFunc(time.Second, s.beat)
	}
}

func (s *session) ping(stmt string) bool {
	if s.exec == nil {
		return false
	}
	_, err := s.exec(stmt)
	s.report(err)
	return err == nil
}

func (s *session) report(err error) {
	if err != nil {
		s.lost.Do(func() { OnLost(fmt.Errorf("%s: %w", s.stmt, err)) })
	}
}

func (s *session) close(commit bool) error {
	for _, f := range s.after {
		defer f()
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return await(ctx, func() error {
		s.Lock()
		defer s.Unlock()
		if s.exec = nil; s.end == nil {
			return nil
		}
		return s.end(commit)
	})
}

// Unlock frees the locks that are held, if any. It takes five seconds at most, and may be called again.
func (l *lockTx) Unlock() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s := l.held; s != nil {
		l.held = nil
		s.report(s.close(true))
	}
}

// Release is Unlock for code that expects an error. A lost lock is none: it goes to OnLost.
func (l *lockTx) Release() error {
	l.Unlock()
	return nil
}

// ReleaseInto is Release that also reports, as pg_advisory_unlock does, whether a lock had been taken.
func (l *lockTx) ReleaseInto(released *bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if *released = l.held != nil; *released {
		l.held.report(l.held.close(true))
		l.held = nil
	}
	return nil
}

// finish is a last Unlock. If the transaction has done other work too, that can be undone, and can fail.
func (l *lockTx) finish(commit bool, closed error) error {
	l.begin = func(context.Context, any, *session, string) error { return closed }
	if s := l.held; s != nil && s.works {
		l.held = nil
		return s.close(commit)
	}
	l.Unlock()
	return nil
}

// lend hands the transaction to work that may leave rows open on it, so the heartbeat has to stop.
func (l *lockTx) lend(ctx context.Context) (tx any, err error) {
	err = l.run(ctx, "", nil, func(s *session) (bool, error) {
		s.ping(heldSQL)
		tx, s.exec = s.tx, nil
		return true, nil
	})
	return tx, err
}

func isLock(stmt string) bool { return strings.Contains(strings.ToLower(stmt), "advisory_xact_lock") }

// await waits for f until ctx ends. Not every driver returns when it does.
func await(ctx context.Context, f func() error) error {
	done := make(chan error, 1)
	if ctx.Err() == nil {
		go func() { done <- f() }()
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// isFull reports whether the server has refused a connection because it has too many.
func isFull(err error) bool {
	var coded interface{ SQLState() string }
	return errors.As(err, &coded) && coded.SQLState() == "53300" || strings.Contains(fmt.Sprint(err), "SQLSTATE=53300")
}

var (
	sharing sync.Mutex
	shared  = map[string]any{}
	sharers = map[string]int{}
)

// share returns the value that all current users of key have in common. Leave reports who was last.
func share(key string, create func() any) (value any, leave func() bool) {
	sharing.Lock()
	defer sharing.Unlock()
	if sharers[key]++; sharers[key] == 1 {
		shared[key] = create()
	}
	return shared[key], func() bool {
		sharing.Lock()
		defer sharing.Unlock()
		if sharers[key]--; sharers[key] == 0 {
			delete(sharers, key)
			delete(shared, key)
		}
		return sharers[key] == 0
	}
}

// ifAnyHeld spares the server's log a warning where the code has unlocked already.
const ifAnyHeld = " WHERE EXISTS (SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())"
