package record

import (
	"strings"

	"github.com/x/jobkit/internal/model"
	"github.com/x/jobkit/internal/store"
)

// Conditions says how a batch makes sure that nobody else has changed its jobs.
type Conditions int

// The ways.
const (
	// EachRevision requires each job's revision to be the one that was loaded.
	EachRevision Conditions = iota
	// NoRevisions leaves that out, for a leader that requires EditedField to be unchanged in their place.
	NoRevisions
)

// From manyRecords on, the records of a batch share their allocations.
const manyRecords, chunkSize = 32, 8 << 10

// writer adds the effects of one Change to a batch.
type writer struct {
	*store.Batch
	encoder
	ticketTables map[string]store.Table
}

// Write adds a Change's effects to b.
func Write(b *store.Batch, c *model.Change, conditions Conditions) {
	w := &writer{Batch: b}
	b.NotBefore, b.Records = c.NotBefore, max(len(c.Runs), len(c.Jobs))
	if b.Records >= manyRecords {
		w.chunkSize = chunkSize
	}
	if c.App.Upgraded || c.UpgradeFor != "" {
		b.Format = Format2
	}
	w.expect(&c.Effects)
	for _, run := range c.Emptied {
		dropParts(b, run)
	}
	for _, stale := range c.StaleSlots {
		b.Remove(Line(stale.Job, stale.Line), SlotMember(stale.Slot))
	}
	for i := range c.Jobs {
		if conditions == EachRevision {
			b.Expect(States, c.Jobs[i].Name, c.Jobs[i].Was.Revision)
		}
		w.writeJob(&c.Jobs[i])
	}
	for _, job := range c.Flagged {
		b.Insert(Troubled, job)
	}
	for i := range c.Runs {
		w.writeRun(&c.Runs[i])
	}
	w.writeParts(&c.Effects)
	w.writeTickets(&c.Effects)
	for i := range c.Notes {
		b.Post(EncodeNote(&c.Notes[i]))
	}
	for i := range c.Logged {
		b.Insert(Changes, w.logEntry(&c.Logged[i]))
	}
	if len(c.Logged) > 0 {
		b.Cap(Changes, model.KeptChanges)
	}
	w.writeTotals(&c.Totals, c.Now)
	if len(c.Ended) > 0 {
		b.Announce(strings.Join(c.Ended, EndedSeparator))
	}
}

// EndedSeparator separates the IDs in an announcement of runs that have ended. No name has a control character.
const EndedSeparator = "\n"

// dropParts removes a run's tasks, steps and logs.
func dropParts(b *store.Batch, run string) {
	b.DropTable(Tasks(run))
	b.DropTable(Steps(run))
	b.DropIndex(Log(run))
}

func (w *writer) expect(e *model.Effects) {
	for i := range e.UnchangedRuns {
		r := &e.UnchangedRuns[i]
		w.runStart(r.Cause, &r.Was)
		w.Expect(Runs, r.ID, w.take())
	}
	for _, id := range e.AbsentRuns {
		w.Expect(Runs, id, "")
	}
	for _, ticket := range e.UnchangedTickets {
		w.Expect(Tickets(ticket.Peer), ticket.Ticket, ticket.Value)
	}
}

func (w *writer) writeJob(j *model.JobWrite) {
	if j.Vanishes() {
		w.Delete(States, j.Name)
	} else {
		w.Put(States, j.Name, w.jobState(j.Job))
	}
	switch {
	case !j.DefinitionChanged:
	case j.Exists:
		if w.Put(Definitions, j.Name, w.definition(&j.Definition)); !j.Existed {
			w.Insert(Names, j.Name)
		}
	default:
		w.Delete(Definitions, j.Name)
		w.Remove(Names, j.Name)
	}
	if j.Was.Wake != j.Wake && j.Was.Wake != 0 {
		w.Remove(Due, DueMember(j.Was.Wake, j.Name))
	}
	if j.Was.Wake != j.Wake && j.Wake != 0 {
		w.Insert(Due, DueMember(j.Wake, j.Name))
	}
	// A broken job is listed as troubled though its record does not say so.
	if j.Problem == "" && (j.Was.Problem != "" || (j.DefinitionChanged && !j.Exists)) {
		w.Remove(Troubled, j.Name)
	} else if j.Problem != j.Was.Problem {
		w.Insert(Troubled, j.Name)
	}
	if j.PlacesChanged && j.Places.Empty() {
		w.Delete(Places, j.Name)
	} else if j.PlacesChanged {
		w.Put(Places, j.Name, w.places(&j.Places))
	}
}

// writeRun stores a run, and moves it between the indexes as the difference from its stored state calls for.
func (w *writer) writeRun(r *model.RunWrite) {
	w.Put(Runs, r.ID, w.run(r.Run))
	job, was, is := model.JobOf(r.ID), &r.Was, &r.RunState
	from, to := Entry{was.Order, r.ID}, Entry{is.Order, r.ID}
	moved := was.State == 0 || from != to || was.OnlyWaiting() != is.OnlyWaiting()
	if moved && was.State != 0 {
		listing := listingFor(was)
		w.Remove(listing("").Index, listing("").Member(from))
		w.Remove(listing(job).Index, listing(job).Member(from))
	}
	if moved {
		ofApp, ofJob := listingFor(is)(""), listingFor(is)(job)
		w.Insert(ofApp.Index, w.member(ofApp, to))
		w.Scatter(ofJob.Index, w.member(ofJob, to))
	}
	if was.Unusual && (!is.Unusual || from != to) {
		w.Remove(Unusual().Index, Unusual().Member(from))
	}
	if is.Unusual && (!was.Unusual || from != to) {
		w.Insert(Unusual().Index, Unusual().Member(to))
	}
	if was.Shelved == is.Shelved && (!is.Shelved || (was.Place == is.Place && was.Line() == is.Line())) {
		return
	}
	if was.Shelved {
		w.Remove(Line(job, was.Line()), SlotMember(model.Slot{Place: was.Place, Suffix: model.SuffixOf(r.ID)}))
	}
	if is.Shelved {
		w.Scatter(Line(job, is.Line()), SlotMember(model.Slot{Place: is.Place, Suffix: model.SuffixOf(r.ID)}))
	}
}

func listingFor(s *model.RunState) func(job string) Listing {
	if s.OnlyWaiting() {
		return Waiting
	}
	return History
}

func (w *writer) writeParts(e *model.Effects) {
	var run string
	var table store.Table
	for _, t := range e.Tasks {
		if t.Run != run {
			run, table = t.Run, Tasks(t.Run)
		}
		w.task(t.Task)
		w.Put(table, Position(t.Index), w.take())
	}
	for i := range e.Steps {
		if s := &e.Steps[i]; s.Graph != nil {
			w.Put(Steps(s.Run), GraphField, s.Graph.Encoded)
		} else {
			w.Put(Steps(s.Run), Position(s.Index), w.step(&s.State))
		}
	}
}

func (w *writer) writeTickets(e *model.Effects) {
	// After a failover, one Change can close the ticket of a lost write and offer one of the same name. So the deletes must come first.
	for _, ticket := range e.ClosedTickets {
		table, _ := w.ticketTable(ticket.Peer)
		w.Delete(table, ticket.Ticket)
	}
	clear(w.ticketTables) // the first offer to each peer is padded
	for i := range e.Offers {
		o := &e.Offers[i]
		table, known := w.ticketTable(o.Peer)
		w.Put(table, o.Ticket, w.offer(&o.Assignment, !known))
	}
	// A forced cancel sets a stop and closes it in one Change, so the deletes must come second.
	for _, stop := range e.Stops {
		w.Put(Stops(stop.Peer), stop.Ticket, stop.Value)
	}
	for _, stop := range e.ClosedStops {
		w.Delete(Stops(stop.Peer), stop.Ticket)
	}
}

// ticketTable returns a peer's table, and whether the batch has used it before.
func (w *writer) ticketTable(peer string) (store.Table, bool) {
	table, known := w.ticketTables[peer]
	if !known {
		if table = Tickets(peer); w.ticketTables == nil {
			w.ticketTables = map[string]store.Table{}
		}
		w.ticketTables[peer] = table
	}
	return table, known
}

func (w *writer) writeTotals(t *model.Totals, now int64) {
	add := func(table store.Table, field string, n int64) {
		if n != 0 {
			w.Increment(table, field, n)
		}
	}
	for i, state := range model.FinalStates {
		if t.Ended[i] != 0 {
			add(Totals, state.String(), t.Ended[i])
			add(Minutes, MinuteField(state, now), t.Ended[i])
		}
	}
	add(Totals, OpenField, t.Open)
	add(Totals, DelayedField, t.Delayed)
	add(Totals, BytesField, t.Bytes)
}
