package argus

import (
	"context"
	"fmt"
	"regexp"
	"sync"
	"time"
)

// A lost lock is noticed within one check and its timeout.
const (
	leaseCheck   = time.Second
	leaseTimeout = 3 * time.Second
)

// A lease holds one session lock on a connection of its own, outside any transaction, until the
// unlock or until the pool closes. Its holder may ask for the lock again, and one unlock frees it.
// If the connection fails, the lease tells OnLost and asks for the lock until it has it back.
//
//argus:prune
type lease struct {
	db     any                                       // the user's handle
	open   func(context.Context) (*leaseConn, error) // nil unless db is a real pool
	closed func() bool                               // reports whether the pool has been closed
	count  func(ctx context.Context, conn any, stmt string) (rows int64, err error)

	mu     sync.Mutex
	resign context.CancelFunc // set from the lock until the unlock
	conn   *leaseConn         // set while the server holds the lock
	undo   leaseStep          // frees the lock once
	depose func()             // if set, is called when the lock ends or is lost
}

// A leaseConn is a connection beside the pool.
type leaseConn struct {
	db    any // the driver's connection
	ping  func(context.Context) error
	close func(reusable bool)
}

// A leaseSend runs a statement on db. The result of a try-lock is its answer.
type leaseSend func(ctx context.Context, db any, stmt string) (result any, err error)

// A leaseStep is a statement that is ready to run.
type leaseStep func(ctx context.Context, db any) (result any, err error)

// calling returns the lock statement with another function in the lock's place, and the same key and mode.
func (send leaseSend) calling(function, stmt string) leaseStep {
	stmt = lockCall.ReplaceAllString(stmt, function+"${1}")
	return func(ctx context.Context, db any) (any, error) { return send(ctx, db, stmt) }
}

var (
	sharedLeases sync.Map // by pool and key
	takenLeases  sync.Map // those between their lock and their unlock
	lockCall     = regexp.MustCompile(`(?i)pg_(?:try_)?advisory_lock((?:_shared)?"?\s*\()`)
)

// shared returns the process's one lease for l's pool and a key. Keys compare by printed value.
func (l *lease) shared(key []any) *lease {
	if l.open == nil {
		return l
	}
	first, _ := sharedLeases.LoadOrStore(keptName(l.db, key), l)
	return first.(*lease)
}

// submit sends a lock or an unlock. The context governs the wait, not the lock.
func (l *lease) submit(ctx context.Context, stmt string, args []any, send leaseSend) (any, error) {
	step := func(ctx context.Context, db any) (any, error) { return send(ctx, db, stmt) }
	if l.open == nil {
		return step(ctx, l.db)
	} else if !lockCall.MatchString(stmt) {
		return l.unlock(ctx, step)
	}
	// Of the callers that want the same lock, one waits at the server and the others wait here.
	turn, leave := share(fmt.Sprintf("%p %s %#v", l.db, stmt, args), func() any { return make(chan bool, 1) })
	defer leave()
	select {
	case turn.(chan bool) <- true:
		defer func() { <-turn.(chan bool) }()
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	} else if result, held := l.renew(ctx, step); held {
		return result, nil
	}
	endClosedLeases()
	conn, err := l.open(ctx)
	if err != nil {
		return nil, err
	}
	result, err := step(ctx, conn.db)
	if err != nil || result == false {
		conn.close(err == nil)
		return result, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.end()
	term, resign := context.WithCancel(context.WithoutCancel(ctx))
	l.resign, l.conn, l.undo = resign, conn, send.calling("pg_advisory_unlock", stmt)
	takenLeases.Store(l, nil)
	go l.watch(term, send.calling("pg_try_advisory_lock", stmt))
	return result, nil
}

// endClosedLeases keeps a pool that was closed a moment ago from holding up its successor.
func endClosedLeases() {
	takenLeases.Range(func(taken, _ any) bool {
		if l := taken.(*lease); l.closed() {
			l.Unlock()
		}
		return true
	})
}

// renew repeats the lock statement on the session that has the lock, and undoes that so that
// locks do not stack. If there is no such session, the lease ends.
func (l *lease) renew(ctx context.Context, lock leaseStep) (result any, held bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if result, held = l.onConn(ctx, lock); held && result != false {
		if _, held = l.onConn(ctx, l.undo); held {
			return result, true
		}
	}
	l.end()
	return nil, false
}

// unlock frees the lock even if ctx has ended. If there is none, the pool gives its usual answer.
func (l *lease) unlock(ctx context.Context, unlock leaseStep) (any, error) {
	l.mu.Lock()
	result, held := l.onConn(ctx, unlock)
	if held && result != false {
		l.conn.close(true)
		l.conn = nil
	}
	l.end()
	l.mu.Unlock()
	if held {
		return result, nil
	}
	return unlock(ctx, l.db)
}

// onConn runs a brief step on the session that has the lock. Drivers drop a connection whose
// context ends, so ctx only lends its values. A failure means that the lock is lost.
func (l *lease) onConn(ctx context.Context, step leaseStep) (any, bool) {
	conn := l.conn
	if conn == nil {
		return nil, false
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseTimeout)
	defer cancel()
	results := make(chan any, 1)
	err := await(ctx, func() error {
		result, err := step(ctx, conn.db)
		results <- result
		return err
	})
	if err == nil {
		return <-results, true
	}
	if l.conn = nil; l.depose != nil {
		l.depose()
	}
	go func() {
		OnLost(fmt.Errorf("argus: a leader's advisory lock is lost: %w", err))
		<-results
		conn.close(false)
	}()
	return nil, false
}

// end frees the lock and stops the watch.
func (l *lease) end() {
	if l.resign == nil {
		return
	} else if l.depose != nil {
		l.depose()
	}
	if _, freed := l.onConn(context.Background(), l.undo); freed {
		l.conn.close(true)
	}
	l.resign()
	takenLeases.Delete(l)
	l.resign, l.conn = nil, nil
}

// watch checks the connection every second until the term ends.
func (l *lease) watch(term context.Context, try leaseStep) {
	tick := time.NewTicker(leaseCheck)
	defer tick.Stop()
	for {
		select {
		case <-term.Done():
			return
		case <-tick.C:
		}
		if l.isMissing(term) {
			l.regain(term, try)
		}
	}
}

// isMissing reports whether the lock is lost, and still wanted.
func (l *lease) isMissing(term context.Context) bool {
	closed := l.closed()
	l.mu.Lock()
	defer l.mu.Unlock()
	if closed && term.Err() == nil {
		l.end()
	}
	if term.Err() != nil {
		return false
	}
	conn := l.conn
	_, held := l.onConn(term, func(ctx context.Context, _ any) (any, error) { return nil, conn.ping(ctx) })
	return !held
}

// regain tries once for a lock that was lost. The statement may not return its answer, so pg_locks gives it.
func (l *lease) regain(term context.Context, try leaseStep) {
	const locks = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"
	ctx, cancel := context.WithTimeout(term, patience)
	defer cancel()
	conn, err := l.open(ctx)
	if err != nil {
		return
	}
	before, err := l.count(ctx, conn.db, locks)
	after := before
	if err == nil {
		_, err = try(ctx, conn.db)
	}
	if err == nil {
		after, err = l.count(ctx, conn.db, locks)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil && after > before && term.Err() == nil {
		l.conn = conn
	} else {
		conn.close(err == nil && after == before)
	}
}

// Unlock frees the lock, if it is held. It may be called again.
func (l *lease) Unlock() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.end()
}

// Lost reports whether the lock's connection has failed, and the lease has not yet got the lock back.
// Another process may lead meanwhile, so the leader's work must wait.
func (l *lease) Lost() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.resign != nil && l.conn == nil
}

// Wait blocks while the lock is lost. It returns false if ctx ends first.
func (l *lease) Wait(ctx context.Context) bool {
	for l.Lost() {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(leaseCheck / 10):
		}
	}
	return true
}

// A LeaseRow is a try-lock or an unlock, which runs when it is scanned.
type LeaseRow func(answer *bool) error

// Scan runs the statement and stores its answer.
func (r LeaseRow) Scan(answer *bool) error { return r(answer) }

// row returns a statement that scan runs and reads the answer of.
func (l *lease) row(ctx context.Context, stmt string, args []any, scan func(ctx context.Context, db any, stmt string, got *bool) error) LeaseRow {
	return func(answer *bool) error {
		result, err := l.submit(ctx, stmt, args, func(ctx context.Context, db any, stmt string) (any, error) {
			var got bool
			err := scan(ctx, db, stmt, &got)
			return got, err
		})
		if err == nil {
			*answer = result == true
		}
		return err
	}
}
