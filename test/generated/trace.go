// Package trace records what a generated program does, and makes one of its steps fail.
package trace

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

var errInjected = errors.New("injected")

type Env struct {
	Fault  string // "error", "panic" or "cancel"
	At     int    // the step that it strikes, from 1
	Cancel func()
	Exec   func(query string) error
	IsHeld func() bool // set in a run without a fault
	Events []string

	steps int
	seen  map[string]bool
}

func (e *Env) Note(event string) { e.Events = append(e.Events, event) }

// Failed notes an error with the program's own wrapping, less the driver's wording of a cancellation.
func (e *Env) Failed(what string, err error) {
	text := fmt.Sprint(err)
	if errors.Is(err, context.Canceled) {
		text = strings.NewReplacer("timeout: ", "", "context already done: ", "").Replace(text)
	}
	e.Note(what + ": " + text)
}

func (e *Env) Results(values ...interface{}) {
	for _, value := range values {
		if err, ok := value.(error); ok {
			e.Failed("result", err)
		} else {
			e.Note(fmt.Sprint("result: ", value))
		}
	}
}

func (e *Env) Step(name string) error {
	e.Note(name)
	if e.IsHeld != nil {
		e.Note(fmt.Sprint(name, " has the lock: ", e.IsHeld()))
	}
	if e.steps++; e.steps != e.At {
		return nil
	}
	switch e.Fault {
	case "panic":
		panic("injected panic")
	case "cancel":
		e.Cancel()
		return nil
	}
	return errInjected
}

func (e *Env) Write(name string) error {
	if err := e.Exec("INSERT INTO written (name) VALUES ('" + name + "')"); err != nil {
		return err
	}
	return e.Step(name)
}

func (e *Env) BadQuery() { e.Failed("tolerated", e.Exec("SELECT 1/0")) }

func (e *Env) Pair() (string, error) { return "pair", errors.New("from Pair") }

func (e *Env) Call(fn func() error) error { return fn() }

func (e *Env) Once(name string) bool {
	if e.seen == nil {
		e.seen = map[string]bool{}
	}
	first := !e.seen[name]
	e.seen[name] = true
	return first
}
