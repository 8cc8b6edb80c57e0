// Package hint carries wake-up calls between peers. A hint may be lost,
// so whoever waits for one also looks for itself now and then.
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
	pongWithin     = 3 * time.Second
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
	// Under synctest and the race detector, Go 1.26 can crash when two goroutines select on timers that are already due.
	if d <= 0 {
		return ctx.Err() == nil
	}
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
	Listen(ctx, c, channel, func(string) { fn() })
}

// Listen is Subscribe with the text of each message, and "" on connecting.
func Listen(ctx context.Context, c redis.UniversalClient, channel string, fn func(text string)) {
	for ctx.Err() == nil {
		listenUntilSilent(ctx, c.Subscribe(ctx, channel), fn)
	}
}

// listenUntilSilent gives up a subscription whose server does not answer a ping. The client
// reconnects by itself after an error, but would stay with a frozen primary that has been replaced.
func listenUntilSilent(ctx context.Context, sub *redis.PubSub, fn func(text string)) {
	ctx, cancel := context.WithCancel(ctx)
	closed := make(chan struct{})
	// A blocked read ignores ctx; only closing the connection ends it.
	context.AfterFunc(ctx, func() {
		_ = sub.Close()
		close(closed)
	})
	for patience := pingAfter; ctx.Err() == nil; {
		received, err := sub.ReceiveTimeout(ctx, patience)
		pinged := patience == pongWithin
		patience = pingAfter
		switch received := received.(type) {
		case *redis.Message:
			fn(received.Payload)
		case *redis.Subscription:
			fn("")
		}
		switch {
		case err == nil:
		case !errors.Is(err, os.ErrDeadlineExceeded):
			Sleep(ctx, reconnectAfter, nil)
		case pinged:
			cancel()
		default:
			_ = sub.Ping(ctx) // a failed ping makes the client reconnect
			patience = pongWithin
		}
	}
	cancel()
	<-closed
}

// Topic is a channel within one process. The zero value is ready.
type Topic struct {
	mu          sync.Mutex
	subscribers map[*func(string)]struct{}
}

// Subscribe calls fn, which must not block, at once and for each Publish until ctx ends.
func (t *Topic) Subscribe(ctx context.Context, fn func()) {
	t.Listen(ctx, func(string) { fn() })
}

// Listen is Subscribe with the text of each Announce, and "" at first.
func (t *Topic) Listen(ctx context.Context, fn func(text string)) {
	t.mu.Lock()
	if t.subscribers == nil {
		t.subscribers = map[*func(string)]struct{}{}
	}
	t.subscribers[&fn] = struct{}{}
	t.mu.Unlock()
	fn("")
	<-ctx.Done()
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.subscribers, &fn)
}

// Publish calls every subscriber.
func (t *Topic) Publish() { t.Announce("") }

// Announce calls every subscriber with text.
func (t *Topic) Announce(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for fn := range t.subscribers {
		(*fn)(text)
	}
}
