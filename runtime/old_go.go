package argus

import (
	"context"
	"time"
)

// withoutCancel is context.WithoutCancel, for modules older than Go 1.21.
func withoutCancel(ctx context.Context) context.Context { return valuesOnly{ctx} }

type valuesOnly struct{ context.Context }

func (valuesOnly) Deadline() (time.Time, bool) { return time.Time{}, false }
func (valuesOnly) Done() <-chan struct{}       { return nil }
func (valuesOnly) Err() error                  { return nil }
