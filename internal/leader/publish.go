package leader

import (
	"context"
	"time"

	"github.com/x/jobkit/internal/model"
	"github.com/x/jobkit/internal/record"
	"github.com/x/jobkit/internal/store"
)

// reporting is what the leader keeps in order to publish what only it knows.
type reporting struct {
	// status is the encoded Status that was last stored.
	status string
	// lateness is that of the latest ticks since then.
	lateness time.Duration
	damage   damage
	// nextUsage is the earliest time for storing the limits' usage again.
	nextUsage time.Time
}

// publish stores what has changed of the leader's status, and tidies up: it drops catalogs that nobody needs, and notes that have been applied.
func (t *term) publish(ctx context.Context, appeared map[string]int64) error {
	status := model.Status{Problems: map[string]string{}, Lag: t.lag().Truncate(time.Second), MisfireAfter: t.Ledger.MisfireAfter}
	for _, p := range t.roster.all {
		if problem := t.problem(p); problem != "" {
			status.Problems[p.ID] = problem
		}
	}
	if t.lateness = 0; time.Now().Before(t.damage.shownUntil) {
		status.Problems[t.ID] = t.damage.message
	}
	var b store.Batch
	t.dropCatalogs(&b, appeared)
	if encoded := record.EncodeStatus(status); encoded != t.status {
		t.status = encoded
		b.Put(store.Meta, record.StatusField, encoded)
	}
	// An idle leader writes now and then all the same. That is how it learns that Redis is full, and refuses triggers.
	idleFor := time.Since(t.writtenAt)
	if len(b.Writes) == 0 && idleFor < 2*lookAheadBeats*t.Beat && (idleFor < t.Beat/2 || t.inbox.removable() == "") {
		return nil
	}
	takeNotes, err := t.writeWithInbox(ctx, &b)
	if err == nil {
		takeNotes()
	}
	return err
}

// publishUsage stores what has changed of the limits' usage, at most ten times in a beat.
func (t *term) publishUsage(ctx context.Context) error {
	if !t.limiter.hasNews() || time.Now().Before(t.nextUsage) {
		return nil
	}
	var b store.Batch
	for name, usage := range t.limiter.takeNews() {
		if usage == (model.LimitUsage{}) {
			b.Delete(record.Usage, name)
		} else {
			b.Put(record.Usage, name, record.EncodeUsage(usage))
		}
	}
	if len(b.Writes) == 0 {
		return nil
	}
	t.nextUsage = time.Now().Add(t.Beat / 10)
	_, err := t.write(ctx, &b)
	return err
}

// readPlaces adds the reads of what the last leader left of the limits, and returns the function that takes in the reply.
// The places count from then on, though their jobs may take many steps to load.
func (t *term) readPlaces(b *store.Batch) func(store.Reply) {
	places, usage := b.All(record.Places), b.All(record.Usage)
	return func(reply store.Reply) {
		for job, encoded := range record.Texts(reply.Values[places]) {
			t.recount(t.makeUrgent(job), holdings{places: record.DecodePlaces(encoded)})
		}
		for name, encoded := range record.Texts(reply.Values[usage]) {
			t.limiter.count(name, 0)
			t.limiter.limit(name).published = record.DecodeUsage(encoded)
		}
	}
}
