package leader

import (
	"context"
	"slices"
	"time"

	"github.com/x/jobkit/internal/ledger"
	"github.com/x/jobkit/internal/store"
)

const (
	notesPerRead   = 250
	resultsCanWait = 50 * time.Millisecond
	// holdFor bounds how long an operator, who may have died, keeps a job from running.
	holdFor = 500 * time.Millisecond
)

// inbox follows the notes. They are removed only once they are applied, so a new leader misses none.
type inbox struct {
	// read is the position of the last note that was read and is not removed.
	read      string
	moreNotes bool
	// unsettled counts the entries that have inputs from notes.
	unsettled int
	readAt    time.Time
	// departures says that a survey may have found a peer gone since the inbox was last read to its end.
	departures bool
	// edited marks the last change by an operator whose note was read, and editedAt is when one was last noticed.
	edited   string
	editedAt time.Time
}

// ack adds the removal of the notes that were read to a batch that settles the last of them.
func (t *term) ack(b *store.Batch, settling int) bool {
	if t.read == "" || t.unsettled > settling {
		return false
	}
	b.Ack(t.read)
	return true
}

func (t *term) readInbox(ctx context.Context) error {
	if len(t.queues[urgent]) > 0 || t.ticksFirst() || !t.posted.Take() && !t.moreNotes {
		return nil
	}
	var b store.Batch
	notes, edited := b.Notes(t.read, notesPerRead), ledger.ReadEdited(&b)
	reply, err := t.fetch(ctx, &b)
	if err != nil {
		return err
	}
	t.readAt, t.moreNotes = time.Now(), len(reply.Values[notes]) == 2*notesPerRead
	if !t.moreNotes {
		t.departures, t.edited = false, reply.Values[edited][0]
	}
	for pair := range slices.Chunk(reply.Values[notes], 2) {
		t.read = pair[0]
		t.takeNote(ledger.DecodeNote(pair[1]))
	}
	return nil
}

// ticksFirst reports whether to go on with a burst of ticks, and let results wait a moment.
func (t *term) ticksFirst() bool {
	room, _ := t.room()
	return room > 0 && len(t.queues[due]) > 0 && time.Since(t.readAt) < resultsCanWait
}

func (t *term) takeNote(n ledger.Note) {
	switch n.Kind {
	case ledger.NoteReports:
		t.pace.count(len(n.Reports))
		for i := range n.Reports {
			id, _ := ledger.SplitTicket(n.Reports[i].Ticket)
			e := t.unsettle(ledger.JobOf(id))
			e.reports = append(e.reports, report{n.Subject, &n.Reports[i]})
		}
	case ledger.NoteTriggered:
		e := t.unsettle(ledger.JobOf(n.Subject))
		e.triggered = append(e.triggered, n.Subject)
	case ledger.NoteChanged:
		e := t.unsettle(n.Subject)
		e.heldUntil, t.editedAt = time.Time{}, time.Now()
		t.pollHolders(e)
		t.setJob(e, nil)
	case ledger.NoteHold:
		t.unsettle(n.Subject).heldUntil = t.now().Add(holdFor).Truncate(time.Millisecond)
	case ledger.NotePeers:
		t.surveyDue = true
	}
}

// pollHolders tells a job's peers of an operator's change, since the job as it is now may no longer name them.
func (t *term) pollHolders(e *entry) {
	if e.job == nil {
		return
	}
	for id := range e.job.Held.All {
		if p := t.peers[id]; p != nil {
			p.poll = true
		}
	}
}

func (t *term) unsettle(job string) *entry {
	e := t.entry(job)
	if !e.unsettled {
		e.unsettled = true
		t.unsettled++
	}
	t.push(urgent, e)
	return e
}
