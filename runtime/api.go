package argus

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"reflect"
	"strings"
	"time"
)

// ErrLocked is what WithAdvisoryLock returns, if it is to fail fast, when another transaction has the lock.
var ErrLocked = errors.New("argus: the advisory lock is taken")

// namedKey returns the LockKey of a name of the form "domain:resource".
func namedKey(name string) (int64, error) {
	if strings.Trim(name, ": \t\n") == "" {
		return 0, errors.New("argus: the lock has no name")
	}
	for _, p := range pins { // A pinned domain may hold a colon itself.
		if p.domain+":"+p.resource == name {
			return p.key, nil
		}
	}
	parts := append(strings.SplitN(name, ":", 2), "")
	return LockKey(parts[0], parts[1]), nil
}

// WithAdvisoryLock takes the lock called name in tx, a transaction of any driver, and then runs fn.
// The lock lasts until tx ends. If another has it, the call waits, or with failFast returns ErrLocked.
func WithAdvisoryLock(ctx context.Context, tx any, name string, failFast bool, fn func() error) error {
	key, err := namedKey(name)
	if err != nil {
		return err
	}
	// The key is written out because the drivers share no placeholder.
	stmt := "SELECT pg_advisory_xact_lock('%d'::bigint)"
	if failFast {
		stmt = "SELECT 1 WHERE pg_try_advisory_xact_lock('%d'::bigint)"
	}
	rows, err := countIn(ctx, tx, fmt.Sprintf(stmt, key))
	if err != nil {
		return fmt.Errorf("argus: locking %q: %w", name, err)
	} else if failFast && rows == 0 {
		return fmt.Errorf("%w: %q", ErrLocked, name)
	}
	return fn()
}

// countIn runs a statement in a transaction, and counts its rows. It reflects so as to import no driver.
func countIn(ctx context.Context, tx any, stmt string) (int64, error) {
	value := reflect.ValueOf(tx)
	if _, ok := tx.(interface{ DB() (*sql.DB, error) }); ok { // gorm
		value = reflect.Indirect(value).FieldByName("Statement").Elem().FieldByName("ConnPool").Elem()
	}
	if !value.IsValid() || !value.MethodByName("Commit").IsValid() {
		return 0, fmt.Errorf("this %T is not a transaction", tx)
	}
	if sender, ok := value.Interface().(interface {
		ExecContext(context.Context, string, ...any) (sql.Result, error)
	}); ok {
		result, err := sender.ExecContext(ctx, stmt)
		if err != nil {
			return 0, err
		}
		return result.RowsAffected()
	}
	if exec := value.MethodByName("Exec"); exec.IsValid() { // pgx
		out := exec.Call([]reflect.Value{reflect.ValueOf(ctx), reflect.ValueOf(stmt)})
		err, _ := out[1].Interface().(error)
		return out[0].Interface().(interface{ RowsAffected() int64 }).RowsAffected(), err
	}
	return 0, fmt.Errorf("a %T has no Exec", tx)
}

// A Leaser is the result of NewLease, or of its like for another driver.
type Leaser interface{ own() *lease }

func (l *lease) own() *lease { return &lease{db: l.db, open: l.open, closed: l.closed, count: l.count} }

// Lead waits for the lock called name, and runs fn while it has it. If the lock is lost, fn's context
// ends; once fn has returned, Lead waits to run it again. Lead returns when fn does so of its own
// accord, or ctx ends, or the pool is closed.
func Lead(ctx context.Context, on Leaser, name string, fn func(context.Context) error) error {
	key, err := namedKey(name)
	if err != nil {
		return err
	} else if on.own().open == nil {
		return fmt.Errorf("argus: leading %q needs a pool, and this %T is none", name, on.own().db)
	}
	for {
		l := on.own()
		if done, err := l.serve(ctx, key, fn); done {
			return err
		} else if l.closed() {
			return fmt.Errorf("argus: leading %q: the pool is closed", name)
		} else if err != nil && ctx.Err() == nil {
			log.Printf("argus: asking to lead %q: %v", name, err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(leaseCheck):
		}
	}
}

// serve tries once for the lock, and runs fn if it gets it. It is done if fn had the lock to its end.
func (l *lease) serve(ctx context.Context, key int64, fn func(context.Context) error) (done bool, err error) {
	term, depose := context.WithCancel(ctx)
	defer depose()
	l.depose = depose
	// argus:ignore ARGUS-A09 a leader's lock on a dedicated connection
	stmt := fmt.Sprintf("SELECT 1 WHERE pg_try_advisory_lock('%d'::bigint)", key)
	got, err := l.submit(ctx, stmt, nil, func(ctx context.Context, db any, stmt string) (any, error) {
		rows, err := l.count(ctx, db, stmt)
		return rows == 1, err
	})
	if err != nil || got == false {
		return false, err
	}
	defer l.Unlock()
	if err = fn(term); term.Err() != nil && ctx.Err() == nil {
		return false, nil
	}
	return true, err
}
