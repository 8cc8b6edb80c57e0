package leader

import (
	"context"
	"time"
)

// lookAheadBeats is how far ahead jobs are loaded, so that firing them needs no read.
const lookAheadBeats = 5

// scanner walks the due index once in a term. It never needs to go back: the
// leader keeps every job that is due by the horizon, and operators post a note.
type scanner struct {
	position string
	horizon  time.Time
	scanDue  bool
}

func (t *term) scan(ctx context.Context) error {
	if !t.scanDue || len(t.queues[upcoming]) >= maxBatch {
		return nil
	}
	if horizon := t.now().Add(lookAheadBeats * t.Beat); horizon.After(t.horizon) {
		t.horizon = horizon
	}
	names, position, more, err := t.Ledger.Due(ctx, t.position, t.horizon)
	t.position, t.scanDue = position, more
	for _, name := range names {
		if e := t.entry(name); e.job == nil {
			t.push(upcoming, e)
		}
	}
	return err
}
