package leader

import (
	"context"
	"time"

	"github.com/x/jobkit/internal/ledger"
	"github.com/x/jobkit/internal/record"
	"github.com/x/jobkit/internal/store"
)

// lookAheadBeats is how far ahead jobs are loaded, so that firing them needs no read.
const lookAheadBeats = 5

// scanner walks the index of due jobs once in a term. It never needs to go back: the
// leader keeps every job that is due by the horizon, and operators post a note.
type scanner struct {
	position string
	horizon  time.Time
	scanDue  bool
}

// wantsDueJobs reports whether the index may have more due jobs, and the queue has room for them.
func (t *term) wantsDueJobs() bool { return t.scanDue && t.queues.len(upcoming) < maxBatch }

// scan makes a call of its own for the next page. The first page of each beat is read with the survey, which saves that call.
func (t *term) scan(ctx context.Context) error {
	if !t.wantsDueJobs() {
		return nil
	}
	var b store.Batch
	takeJobs := t.readDueJobs(&b)
	reply, err := t.fetch(ctx, &b)
	if err == nil {
		takeJobs(reply)
	}
	return err
}

// readDueJobs adds the read of the next page to b, if one is wanted, and returns the function that takes in the reply.
func (t *term) readDueJobs(b *store.Batch) func(store.Reply) {
	if !t.wantsDueJobs() {
		return func(store.Reply) {}
	}
	if horizon := t.now().Add(lookAheadBeats * t.Beat); horizon.After(t.horizon) {
		t.horizon = horizon
	}
	at := b.Range(record.Due, t.position, record.DueMember(t.horizon.UnixMilli()+1, ""), ledger.PageSize)
	return func(reply store.Reply) {
		t.scanDue = len(reply.Values[at]) == ledger.PageSize
		for _, member := range reply.Values[at] {
			if t.position = member; record.DueJob(member) == "" {
				continue
			}
			if e := t.entry(record.DueJob(member)); (e.job == nil && !e.isPacked) || e.spare {
				t.queues.push(upcoming, e)
			}
		}
	}
}
