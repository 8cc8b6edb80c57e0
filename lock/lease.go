// Package lock elects one leader among peers by a short lease, in Redis or in memory.
//
// The lease alone does not make a leader unique: a frozen process can wake up
// still believing that it leads. Each term therefore has a random token, and a
// leader's writes should compare it with the lease in the same atomic step.
package lock

import (
	"context"
	"time"
)

// Lease is held by at most one token at a time. Every call is safe to repeat.
type Lease interface {
	// Acquire takes a vacant lease, or renews it for its holder, and returns 0.
	// If another token holds it, Acquire returns the time that it has left.
	Acquire(ctx context.Context, token string, ttl time.Duration) (wait time.Duration, err error)
	// Release vacates the lease if token holds it, and tells the watchers.
	Release(ctx context.Context, token string) error
	// Holder returns the token that holds the lease, or "".
	Holder(ctx context.Context) (string, error)
	// Watch calls vacant, which must not block, whenever the lease may have been released, until ctx ends.
	Watch(ctx context.Context, vacant func())
}
