package argus

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"time"
)

// MaxLocks is how many connections the locks of one pool take beside it. Further callers queue,
// but for one from each call path. Set it at start-up.
var MaxLocks = 32

// A gate decides when a lock of one pool may take a connection.
type gate struct {
	slots, door, left chan bool // places under MaxLocks; the one being admitted; news that one has ended
	inside, fitted    int32     // how many locks have a connection, and had when one more was too many
	pause             time.Duration
	until             time.Time // when to try more than fitted again
}

// admit begins s once it has a place under MaxLocks, or else the one place of its call path.
func (l *lockTx) admit(ctx context.Context, db any, s *session, setup string) error {
	value, leave := share(fmt.Sprintf("%p gate", db), func() any {
		return &gate{slots: make(chan bool, MaxLocks), door: make(chan bool, 1), left: make(chan bool, 1)}
	})
	g, slots := value.(*gate), value.(*gate).slots
	s.after = append(s.after, func() { leave() })
	select {
	case slots <- true:
	default:
		own, leave := share(fmt.Sprintf("%p %s", g, callPath()), func() any { return make(chan bool, 1) })
		s.after = append(s.after, func() { leave() })
		select {
		case slots <- true:
		case own.(chan bool) <- true:
			slots, s.brief, setup = own.(chan bool), true, setup+"; SET LOCAL lock_timeout = 1"
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	s.after = append(s.after, func() { <-slots })
	return l.enter(ctx, g, s, setup)
}

// enter begins s once the work under the other locks can spare its connection.
func (l *lockTx) enter(ctx context.Context, g *gate, s *session, setup string) error {
	select {
	case g.door <- true:
		defer func() { <-g.door }()
	case <-ctx.Done():
	}
	for ctx.Err() == nil {
		if wait := time.Until(g.until); wait > 0 && atomic.LoadInt32(&g.inside) >= g.fitted {
			pause(ctx, wait, g.left)
			continue
		}
		// A pooler or the server may allow fewer connections than the pool says, and only trying shows it.
		try, start := &session{}, time.Now()
		err := l.begin(ctx, l.db, try, setup)
		others := atomic.LoadInt32(&g.inside)
		if err == nil && (others == 0 || try.exec == nil || l.answers(ctx, 100*time.Millisecond+g.pause/8+2*time.Since(start))) {
			atomic.AddInt32(&g.inside, 1)
			s.tx, s.exec, s.end, s.after = try.tx, try.exec, try.end, append(append(s.after, g.leave), try.after...)
			return nil
		}
		if _ = try.close(false); err != nil && (others == 0 || !isFull(err)) {
			return err
		}
		if g.pause < 3*time.Second {
			g.pause = 2*g.pause + 100*time.Millisecond
		}
		g.fitted, g.until = others, time.Now().Add(g.pause)
	}
	return ctx.Err()
}

// callPath tells a nested lock from the lock around it, so that it never queues behind those that wait for it.
func callPath() string {
	var path [256]uintptr
	return fmt.Sprint(path[:runtime.Callers(2, path[:])])
}

func (g *gate) leave() {
	atomic.AddInt32(&g.inside, -1)
	select {
	case g.left <- true:
	default:
	}
}

// answers reports whether the user's pool runs a statement in time. One that is late is left to
// finish, as cancelling it would cost the pool a connection.
func (l *lockTx) answers(ctx context.Context, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return await(ctx, func() error { return l.probe(context.WithoutCancel(ctx), l.db) }) == nil
}

// isTaken reports whether a lock statement has met its lock_timeout. Older drivers show the code only in a field.
func isTaken(err error) bool { return strings.Contains(fmt.Sprintf("%v %#v", err, err), "55P03") }

func pause(ctx context.Context, limit time.Duration, until chan bool) {
	select {
	case <-until:
	case <-time.After(limit):
	case <-ctx.Done():
	}
}

// spare puts a further lock statement under a savepoint, so that its failure frees no earlier lock.
func (s *session) spare(stmt string, send func(*session) (bool, error)) func(*session) (bool, error) {
	if s.exec == nil || !isLock(stmt) {
		return send
	}
	return func(s *session) (bool, error) {
		if _, err := s.exec("SAVEPOINT argus"); err != nil {
			return false, err
		}
		held, err := send(s)
		end := "RELEASE argus"
		if !held && err != nil {
			end = "ROLLBACK TO argus; " + end
		}
		_, failure := s.exec(end)
		s.report(failure)
		return held, err
	}
}
