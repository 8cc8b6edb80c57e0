package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/x/jobkit/internal/store"
)

// Trigger is a request for a run.
type Trigger struct {
	Job string
	// Key, if set, makes the run's ID.
	Key    string
	Params *string
	Time   int64
	Peer   string
}

var errInboxFull = errors.New("too many triggers are waiting for the leader: check that a replica is running, and try again")

// Trigger stores a run and returns its ID, also if its key has made it before.
func (l *Ledger) Trigger(ctx context.Context, t Trigger) (string, error) {
	if !l.Clock.known() {
		if _, err := l.Do(ctx, new(store.Batch)); err != nil {
			return "", err
		}
	}
	id := manualID(t.Job)
	if t.Key != "" {
		id = derivedID(t.Job, "k", t.Key)
	}
	c := l.NewChange()
	r := c.newRun(id, ByHand, cmp.Or(t.Time, c.now))
	if r.Pin = t.Peer; t.Params != nil {
		r.Params, r.ownParams = *t.Params, true
	}
	c.Batch.InboxLimit = maxInboxNotes
	c.Batch.Expect(definitionTable, t.Job, definitionTag)
	c.Batch.Expect(runTable, id, "")
	c.post(r)
	reply, err := l.Do(ctx, c.Seal())
	switch {
	case err != nil:
		return "", err
	case reply.Status == store.InboxFull:
		return "", errInboxFull
	case reply.Status == store.Conflicted && !conflictsIn(reply, runTable):
		return "", fmt.Errorf("job %q: %w", t.Job, ErrNotFound)
	}
	return id, nil
}

func conflictsIn(reply store.Reply, t store.Table) bool {
	for _, conflict := range reply.Conflicts {
		if conflict.Table == t {
			return true
		}
	}
	return false
}
