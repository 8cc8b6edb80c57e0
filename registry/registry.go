// Package registry keeps the list of live peers of a cluster, in Redis or in memory.
//
// Each peer has a line in one index, which holds the time of its last beat, and
// a key that expires with its TTL, which holds its secret. Liveness is judged by
// the index alone, so a Redis that evicts expiring keys kills nobody.
package registry

import (
	"context"
	"time"

	"github.com/x/jobkit/internal/hint"
)

// Entry is what a peer says about itself.
type Entry struct {
	// ID names one start of one process.
	ID string
	// Every is the time between the peer's beats, and must be positive.
	Every time.Duration
	// TTL is how long the peer may be silent before others give up on it.
	TTL time.Duration
	// Info is free text. It stays until the peer is removed.
	Info string
	// Secret is free text that expires TTL after the last beat.
	Secret string
}

// Peer is an Entry as others see it. Its times are by the registry's clock.
type Peer struct {
	Entry
	// Uptime is the time since the first beat.
	Uptime time.Duration
	// Age is the time since the last beat.
	Age time.Duration
	// Silence is the part of Age during which some peer's beats succeeded,
	// so an outage of the registry itself does not add to it.
	Silence time.Duration
}

// Registry is a list of peers. Every call is safe to repeat.
type Registry interface {
	// Beat adds or refreshes a peer.
	Beat(ctx context.Context, e Entry) error
	// List returns every peer that has not been removed, however silent, ordered by ID.
	List(ctx context.Context) ([]Peer, error)
	// Remove forgets a peer until its next beat.
	Remove(ctx context.Context, id string) error
}

// Heartbeat beats with the current entry until ctx ends: on time, at once when
// changed delivers, and sooner after a failure. It tells report when each beat
// was sent and how it went.
func Heartbeat(ctx context.Context, r Registry, entry func() Entry, changed <-chan struct{}, report func(sent time.Time, err error)) {
	for {
		e, sent := entry(), time.Now()
		if e.Every <= 0 {
			panic("registry: Entry.Every must be positive")
		}
		err := r.Beat(ctx, e)
		if ctx.Err() != nil {
			return
		}
		report(sent, err)
		pause := e.Every - time.Since(sent)
		if err != nil {
			pause = e.Every / 4
		}
		if !hint.Sleep(ctx, pause, changed) {
			return
		}
	}
}
