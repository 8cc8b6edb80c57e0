package driver

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/x/jobkit/internal/store"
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

func (d *detacher) wait() {
	d.mu.Lock()
	if d.running > 0 && d.idle == nil {
		d.idle = make(chan struct{})
	}
	idle := d.idle
	d.mu.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-time.After(time.Second):
		}
	}
}

// copyingStore passes on a copy of each batch, because an abandoned call may
// still be reading it when the caller changes the original.
type copyingStore struct{ store.Store }

func (s copyingStore) Do(ctx context.Context, b *store.Batch) (store.Reply, error) {
	own := *b
	own.Checks, own.Writes, own.Reads = cloneSteps(b.Checks), cloneSteps(b.Writes), cloneSteps(b.Reads)
	return s.Store.Do(ctx, &own)
}

func cloneSteps(steps []store.Step) []store.Step {
	steps = slices.Clone(steps)
	for i := range steps {
		steps[i].Args = slices.Clone(steps[i].Args)
	}
	return steps
}
