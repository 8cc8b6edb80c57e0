package leader

import (
	"context"
	"time"

	"github.com/x/jobkit/internal/model"
	"github.com/x/jobkit/internal/record"
	"github.com/x/jobkit/internal/store"
)

// damage is the last error about a key that holds the wrong thing. Waiting does not mend that, so the leader shows it as its Problem.
type damage struct {
	message    string
	shownUntil time.Time
}

func (t *term) quarantineTime() time.Duration { return lookAheadBeats * t.Beat }

// noteDamage shows an error for long enough that, unless the key is mended, it has come again by then.
func (t *term) noteDamage(err error) {
	t.damage = damage{err.Error(), time.Now().Add(2 * t.quarantineTime())}
}

// quarantine leaves a job alone for a while, because one of the keys that it uses is damaged. The other jobs go on.
func (t *term) quarantine(ctx context.Context, e *entry, err error) {
	e.leaveAloneUntil = t.now().Add(t.quarantineTime()).Truncate(time.Millisecond)
	t.setInputsAside(e)
	t.setAside.rescanAt = time.Now().Add(t.quarantineTime())
	if t.damage.message != err.Error() {
		t.Ledger.Emit(model.Event{Kind: model.EventJobBroken, Job: e.name, Message: err.Error()})
	}
	t.noteDamage(err)
	// This fails if the damaged key is one that holds the job's own records. Reading the job then gives the error.
	_ = t.Ledger.SetProblem(ctx, e.name, err.Error())
	t.moved()
}

// showFatalDamage publishes the error that has ended a term, since the next may end on it too before it publishes anything.
func (t *term) showFatalDamage(ctx context.Context, err error) damage {
	t.noteDamage(err)
	b := store.Batch{Lease: t.token}
	b.Put(store.Meta, record.StatusField, record.EncodeStatus(model.Status{Problems: map[string]string{t.ID: t.damage.message}, MisfireAfter: t.Ledger.MisfireAfter}))
	_, _ = t.call(ctx, &b) // the error is logged in any case
	return t.damage
}
