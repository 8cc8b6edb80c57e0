// Package hint carries wake-up calls between peers. A hint has no content and
// may be lost, so whoever waits for one also looks for itself now and then.
package hint

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	pingAfter      = 10 * time.Second
	reconnectAfter = 500 * time.Millisecond
)

// Signal wakes one goroutine. Raises that it has not yet seen count as one.
type Signal chan struct{}

// NewSignal returns a Signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Take reports whether the Signal was raised, and lowers it.
func (s Signal) Take() bool {
	select {
	case <-s:
		return true
	default:
		return false
	}
}

// Sleep waits for d to pass or for wake, which may be nil. It returns false once ctx has ended.
func Sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	case <-wake:
	}
	return ctx.Err() == nil
}

// Subscribe calls fn for each message on a Redis channel until ctx ends. It
// also calls fn on connecting, since messages may have been missed before.
func Subscribe(ctx context.Context, c redis.UniversalClient, channel string, fn func()) {
	sub := c.Subscribe(ctx, channel)
	closed := make(chan struct{})
	// A blocked read ignores ctx; only closing the connection ends it.
	context.AfterFunc(ctx, func() {
		_ = sub.Close()
		close(closed)
	})
	for ctx.Err() == nil {
		_, err := sub.ReceiveTimeout(ctx, pingAfter)
		switch {
		case err == nil:
			fn()
		case errors.Is(err, os.ErrDeadlineExceeded):
			_ = sub.Ping(ctx) // a failed ping makes the client reconnect
		default:
			Sleep(ctx, reconnectAfter, nil)
		}
	}
	<-closed
}

// Topic is a channel within one process. The zero value is ready.
type Topic struct {
	mu          sync.Mutex
	subscribers map[*func()]struct{}
}

// Subscribe calls fn, which must not block, at once and for each Publish until ctx ends.
func (t *Topic) Subscribe(ctx context.Context, fn func()) {
	t.mu.Lock()
	if t.subscribers == nil {
		t.subscribers = map[*func()]struct{}{}
	}
	t.subscribers[&fn] = struct{}{}
	t.mu.Unlock()
	fn()
	<-ctx.Done()
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.subscribers, &fn)
}

// Publish calls every subscriber.
func (t *Topic) Publish() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for fn := range t.subscribers {
		(*fn)()
	}
}
