package lock

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/x/jobkit/internal/hint"
)

// Election is one peer's standing bid for a lease.
type Election struct {
	// Lease is what the peers compete for.
	Lease Lease
	// Name starts each of this peer's tokens, followed by a colon and a random part.
	Name string
	// TTL is how long the lease outlives a leader that dies, and must be positive.
	// The lease is renewed four times as often.
	TTL time.Duration
	// Lead does the leader's work for one term. Its context ends when the term does.
	// Returning ends the term too.
	Lead func(ctx context.Context, token string)
	// Healthy, if set, is asked before each renewal. False ends the term.
	Healthy func() bool
}

// Run competes until ctx ends. A leader then releases the lease, which wakes
// the other peers, and Run returns once Lead has.
func (e Election) Run(ctx context.Context) {
	if e.TTL <= 0 {
		panic("lock: Election.TTL must be positive")
	}
	var watcher sync.WaitGroup
	defer watcher.Wait()
	vacant := hint.NewSignal()
	watcher.Go(func() { e.Lease.Watch(ctx, vacant.Raise) })

	// The token outlives a failed call, which may have taken the lease all the same.
	token := e.newToken()
	for {
		sent := time.Now()
		wait, err := e.Lease.Acquire(ctx, token, e.TTL)
		wake := vacant
		switch {
		case err != nil:
			wait = e.TTL / 4
		case wait == 0:
			e.term(ctx, token, sent)
			// Standing back gives a healthier peer the first chance.
			token, wait, wake = e.newToken(), e.TTL/4, nil
		}
		if !hint.Sleep(ctx, min(wait, e.TTL), wake) {
			if err != nil {
				e.release(ctx, token)
			}
			return
		}
	}
}

func (e Election) newToken() string { return e.Name + ":" + rand.Text() }

func (e Election) term(ctx context.Context, token string, acquired time.Time) {
	left := e.TTL - time.Since(acquired)
	if left <= 0 {
		// The answer came so late that another peer may lead by now.
		e.release(ctx, token)
		return
	}
	term, end := context.WithCancel(ctx)
	// A local timer ends the term, because a renewal can hang for longer than the lease lasts.
	expiry := time.AfterFunc(left, end)
	var leader sync.WaitGroup
	leader.Go(func() {
		defer end()
		e.Lead(term, token)
	})
	for hint.Sleep(term, e.TTL/4, nil) && (e.Healthy == nil || e.Healthy()) {
		sent := time.Now()
		wait, err := e.Lease.Acquire(term, token, e.TTL)
		if err != nil {
			continue
		}
		if wait > 0 {
			break
		}
		expiry.Reset(e.TTL - time.Since(sent))
	}
	expiry.Stop()
	end()
	e.release(ctx, token)
	leader.Wait()
}

// release may fail: the lease then runs out by itself.
func (e Election) release(ctx context.Context, token string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), min(e.TTL, time.Second))
	defer cancel()
	_ = e.Lease.Release(ctx, token)
}
