package leader

import (
	"context"
	"slices"
	"time"

	"github.com/x/jobkit/internal/model"
	"github.com/x/jobkit/internal/record"
	"github.com/x/jobkit/internal/store"
)

const (
	resultsCanWait = 50 * time.Millisecond
	// yieldFor bounds how long an operator, who may have died, keeps a job from running.
	yieldFor = 500 * time.Millisecond
)

// readInbox makes a call of its own for new notes. While there is work, the write of each step reads them as well, which saves that call.
func (t *term) readInbox(ctx context.Context) error {
	recently := t.queues.len(urgent) > 0 && time.Since(t.inbox.readAt) < resultsCanWait
	// While due jobs are being fired, another write is about to be made, and it reads the notes if they have waited for resultsCanWait.
	writeFollows := t.queues.len(due) > 0 && t.roster.freeWorkers() > 0 && time.Since(t.writtenAt) < resultsCanWait
	if recently || writeFollows || !t.mayReadNotes() || (!t.posted.Take() && !t.inbox.more) {
		return nil
	}
	var b store.Batch
	takeNotes := t.readNotes(&b)
	reply, err := t.fetch(ctx, &b)
	if err == nil {
		takeNotes(reply)
	}
	return err
}

// mayReadNotes reports false while the leader has no room for more, and for a moment during a burst of ticks, which goes first.
func (t *term) mayReadNotes() bool {
	ticksFirst := t.queues.len(due) > 0 && time.Since(t.inbox.readAt) < resultsCanWait && t.roster.freeWorkers() > 0
	return t.inbox.hasRoom() && !ticksFirst && !t.quiet()
}

// readNotes adds the read of the next page to b, and returns the function that takes in the reply.
func (t *term) readNotes(b *store.Batch) func(store.Reply) {
	notesAt, markAt := b.NotesUpTo(t.inbox.readUpTo, notesPerRead, noteBytesPerRead), b.Get(store.Meta, record.EditedField)
	return func(reply store.Reply) {
		pairs, bytes := reply.Values[notesAt], 0
		for pair := range slices.Chunk(pairs, 2) {
			bytes += len(pair[1])
		}
		t.inbox.readAt, t.inbox.more = time.Now(), len(pairs) == 2*notesPerRead || bytes >= noteBytesPerRead
		if !t.inbox.more {
			t.unreadDepartures, t.inbox.editMark = false, reply.Values[markAt][0]
		}
		if len(pairs) == 0 {
			return
		}
		page := t.inbox.addPage(pairs[len(pairs)-2], bytes)
		for pair := range slices.Chunk(pairs, 2) {
			t.takeNote(pair[1], page)
		}
	}
}

// writeWithInbox is write, but it also removes the notes that earlier writes have applied, and may read new ones.
// It returns the function that takes those in, to be called once the caller has done its own part.
func (t *term) writeWithInbox(ctx context.Context, b *store.Batch) (takeNotes func(), err error) {
	if position := t.inbox.removable(); position != "" {
		b.Ack(position)
	}
	take := func(store.Reply) {}
	if t.mayReadNotes() {
		t.posted.Take()
		take = t.readNotes(b)
	}
	reply, err := t.write(ctx, b)
	if err != nil {
		t.posted.Raise()
		return nil, err
	}
	t.inbox.removed()
	return func() { take(reply) }, nil
}

func (t *term) takeNote(encoded string, page *notePage) {
	switch n := record.DecodeNote(encoded); {
	case n.Kind == 0: // unreadable
	case !n.Kind.Known():
		t.setAside.add(&t.inbox, encoded, page)
	case n.Kind == model.NotePeers:
		t.surveyDue = true
	case n.Kind == model.NoteReports:
		t.throughput.count(len(n.Reports))
		for i := range n.Reports {
			id, _ := model.SplitTicket(n.Reports[i].Ticket)
			t.makeUrgent(model.JobOf(id)).results.add(&t.inbox, model.Input{Peer: n.Subject, Report: &n.Reports[i]}, page)
		}
	default:
		t.takeJobNote(t.makeUrgent(n.Job()), new(n), page)
	}
}

func (t *term) takeJobNote(e *entry, n *model.Note, page *notePage) {
	switch input := (model.Input{Note: n}); {
	case n.Kind == model.NoteChanged:
		// The operator's write has made the job due, so a new leader finds it without this note.
		e.doubt()
		e.leaveAloneUntil, t.inbox.editedAt = time.Time{}, time.Now()
		t.definitionChanged(e.name)
		// The job as it is now may no longer name the peers that have something to stop.
		for peer := range e.tickets.All {
			t.roster.askToPoll(peer)
		}
	case n.Kind == model.NoteYield:
		e.leaveAloneUntil = t.now().Add(yieldFor).Truncate(time.Millisecond)
	case input.NeedsRun() != "":
		e.requests.add(&t.inbox, input, page)
	default:
		if e.results.add(&t.inbox, input, page); n.Kind == model.NoteDelayed && e.job != nil {
			e.job.DelayedLineIsStale()
		}
	}
}

func (t *term) makeUrgent(job string) *entry {
	e := t.entry(job)
	t.queues.push(urgent, e)
	return e
}
