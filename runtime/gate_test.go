package argus

import (
	"context"
	"sync/atomic"
	"testing"
	"time"
)

type sizedPool struct {
	lockPool
	max atomic.Int64
}

func (p *sizedPool) size() int { return int(p.max.Load()) }

func TestGateAdmitsInOrder(t *testing.T) {
	t.Parallel()
	pool := &sizedPool{}
	pool.max.Store(2)
	g, err := enterGate(ctxOf(t), pool)
	must(t, err)

	var order []int
	var results []func() error
	for i := range 10 {
		results = append(results, async(t, func() error {
			g, err := enterGate(ctxOf(t), pool)
			if err == nil {
				order = append(order, i)
				g.leave()
			}
			return err
		}))
		eventually(t, "it has queued", func() bool {
			gatesMu.Lock()
			defer gatesMu.Unlock()
			return len(g.waiting) == i+1
		})
	}
	g.leave()
	for _, result := range results {
		must(t, result())
	}
	for i, got := range order {
		equal(t, "admitted", got, i)
	}
}

func TestGateFollowsThePoolSize(t *testing.T) {
	t.Parallel()
	pool := &sizedPool{}
	enter := func(n int) {
		for range n {
			g, err := enterGate(ctxOf(t), pool)
			must(t, err)
			t.Cleanup(g.leave)
		}
	}
	enter(100)
	pool.max.Store(103)
	enter(2)
	_, err := enterGate(within(t, 50*time.Millisecond), pool)
	wantIs(t, err, context.DeadlineExceeded)
	wantText(t, err, "all 102 lock slots")
}
