package argus

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"
)

// MaxLocks is how many connections the locks of one pool take beside it. Further callers queue,
// but for one from each call path. Set it at start-up.
var MaxLocks = 32

// A gate decides when a lock of one pool may take a connection.
type gate struct {
	slots  chan bool // one entry for each lock under MaxLocks
	door   chan bool // one entry while a lock is being admitted; it guards the last three fields
	left   chan bool // a lock has ended
	inside int32
	fitted int32 // how many locks were inside when one more left the pool unable to answer
	pause  time.Duration
	until  time.Time // when to try more than that again
}

// admit begins s once there is a slot for it, and the work under the other locks can spare the connection.
func (l *lockTx) admit(ctx context.Context, db any, s *session, setup string) error {
	value, leave := share(fmt.Sprintf("%p gate", db), func() any {
		return &gate{slots: make(chan bool, MaxLocks), door: make(chan bool, 1), left: make(chan bool, 1)}
	})
	g := value.(*gate)
	slots, err := g.slot(ctx, s)
	s.after = append(s.after, func() { leave() })
	if err != nil {
		return err
	}
	s.after = append(s.after, func() { <-slots })
	select {
	case g.door <- true:
		defer func() { <-g.door }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for {
		if err := g.room(ctx); err != nil {
			return err
		}
		// A pooler or a limit on the server can be smaller than the pool says, and only trying shows it.
		attempt, start := &session{}, time.Now()
		err := l.begin(ctx, db, attempt, setup)
		others := atomic.LoadInt32(&g.inside)
		if err == nil && (others == 0 || attempt.exec == nil || l.answers(ctx, 100*time.Millisecond+g.pause/8+2*time.Since(start))) {
			atomic.AddInt32(&g.inside, 1)
			s.tx, s.exec, s.end = attempt.tx, attempt.exec, attempt.end
			s.after = append(append(s.after, g.leave), attempt.after...)
			return nil
		}
		_ = attempt.close(false)
		if err != nil && (others == 0 || !isFull(err)) {
			return err
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
		if g.pause < 3*time.Second {
			g.pause = 2*g.pause + 100*time.Millisecond
		}
		g.fitted, g.until = others, time.Now().Add(g.pause)
	}
}

// slot takes a place under MaxLocks, or else the one place of the caller's call path. A nested lock
// has another path than the lock around it, so it never queues behind those that wait for it.
func (g *gate) slot(ctx context.Context, s *session) (chan bool, error) {
	select {
	case g.slots <- true:
		return g.slots, nil
	default:
	}
	path := make([]uintptr, 256)
	own, leave := share(fmt.Sprintf("%p %v", g, path[:runtime.Callers(0, path)]), func() any { return make(chan bool, 1) })
	s.after = append(s.after, func() { leave() })
	select {
	case g.slots <- true:
		return g.slots, nil
	case own.(chan bool) <- true:
		return own.(chan bool), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// room waits, after a lock has been turned away, until another has ended or the pause is over.
func (g *gate) room(ctx context.Context) error {
	for atomic.LoadInt32(&g.inside) >= g.fitted && time.Now().Before(g.until) {
		select {
		case <-g.left:
		case <-time.After(time.Until(g.until)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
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
	return await(ctx, func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		return l.probe(ctx, l.db)
	}) == nil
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
