package leader

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/x/jobkit/internal/hint"
	"github.com/x/jobkit/internal/store"
)

var (
	errUnchained = errors.New("the leader's last write is not in the store: it was flushed, restarted or failed over")
	// errConflict says that nothing was written.
	errConflict = errors.New("a record changed since it was read")
)

const (
	writeTries = 3
	// maxEarly is how far ahead of the store the leader's idea of time may be, and be waited out.
	maxEarly = 50 * time.Millisecond
)

// write applies a batch as the next link of the chain, named head.
func (t *term) write(ctx context.Context, b *store.Batch, head string) error {
	b.Lease, b.After, b.Head = t.token, t.head, head
	for try := 1; ; try++ {
		t.moved()
		reply, err := t.Ledger.Do(ctx, b)
		pause := time.Duration(try) * 10 * time.Millisecond
		switch {
		case err != nil: // it may have been applied, and then Head makes the next try change nothing
		case reply.Status == store.Applied:
			t.head = head
			t.commits++
			return nil
		case reply.Status == store.Early:
			pause = time.UnixMilli(b.NotBefore).Sub(reply.Now)
			if err = fmt.Errorf("the store's clock went back by %v", pause); pause > maxEarly {
				return err
			}
		default:
			return refusal(reply.Status)
		}
		if try == writeTries || !hint.Sleep(ctx, pause, nil) {
			return err
		}
	}
}

// fetch runs a batch of reads, and fails if the chain is broken.
func (t *term) fetch(ctx context.Context, b *store.Batch) (store.Reply, error) {
	b.Lease, b.After = t.token, t.head
	t.moved()
	reply, err := t.Ledger.Do(ctx, b)
	if t.moved(); err == nil && reply.Status != store.Applied {
		err = refusal(reply.Status)
	}
	return reply, err
}

func refusal(status store.Status) error {
	switch status {
	case store.Fenced:
		return errFenced
	case store.Unchained:
		return errUnchained
	}
	return errConflict
}
