package driver

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// detacher lets a caller leave when its context ends, which go-redis does not while it reads.
type detacher struct {
	mu      sync.Mutex
	running int
	idle    chan struct{} // closed when running drops to 0
}

func (d *detacher) around(ctx context.Context, call Call, do func(context.Context) error) error {
	if call.Method != methodWatch {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, CallTimeout)
		defer cancel()
	}
	done := make(chan error, 1)
	d.add(1)
	go func() {
		defer d.add(-1)
		done <- do(ctx)
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return fmt.Errorf("no answer from Redis: %w", ctx.Err())
	}
}

func (d *detacher) add(n int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.running += n; d.running == 0 && d.idle != nil {
		close(d.idle)
		d.idle = nil
	}
}

func (d *detacher) wait(limit time.Duration) {
	d.mu.Lock()
	if d.running > 0 && d.idle == nil {
		d.idle = make(chan struct{})
	}
	idle := d.idle
	d.mu.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-time.After(limit):
		}
	}
}
