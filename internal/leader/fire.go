package leader

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/x/jobkit/internal/model"
	"github.com/x/jobkit/internal/record"
	"github.com/x/jobkit/internal/store"
)

// From manyJobs on, one condition on the whole app is much cheaper than one for each job.
const manyJobs = 32

// step is one batch on its way through the rules and into the store.
type step struct {
	*batch
	change model.LeaderChange
	fleet  *draft
	// visits holds the jobs that were advanced, and unserved those for which the budget had run out.
	visits   []visit
	unserved []*entry
	// write stores its effects, among them the tickets in offers.
	write  store.Batch
	offers []offer
}

// offer is a ticket to tell a peer of.
type offer struct {
	to     *peer
	ticket string
}

// visit is what came of advancing one job.
type visit struct {
	*entry
	turn model.Turn
	need model.Need
	// holds is what the job holds once the step is committed.
	holds holdings
	// offers is how many tasks it started, and hadRoom whether any worker was free when it was advanced.
	offers  int
	hadRoom bool
}

// fire takes one step, and reports whether another may have something to do at once.
func (t *term) fire(ctx context.Context) (bool, error) {
	t.burst = false
	b := t.gather(t.situation())
	if len(b.entries) == 0 && !t.limiter.hasTurns() {
		return len(b.postponed) > 0, nil
	}
	all := slices.Clone(b.entries)
	if err := t.load(ctx, b); err != nil {
		return true, t.abandon(ctx, all, err)
	}
	s, takeNotes := t.decide(b, t.newDraft(), t.now()), func() {}
	if len(s.write.Writes) > 0 {
		var err error
		if takeNotes, err = t.writeWithInbox(ctx, &s.write); err != nil {
			return true, t.abandon(ctx, b.entries, err)
		}
	}
	// Jobs that only tried for a worker again, and got none, are no reason for another step.
	worked := len(s.offers) > 0 || len(s.visits) != len(all) || slices.ContainsFunc(s.visits, func(v visit) bool { return v.takenFrom != 1<<noRoom })
	t.file(s)
	takeNotes()
	return worked || t.queues.len(unfinished) > 0 || t.limiter.hasTurns(), nil
}

func (t *term) gather(s situation) *batch {
	b := t.queues.gather(s)
	for _, e := range b.postponed {
		t.schedule(e, e.leaveAloneUntil)
	}
	return b
}

func (t *term) situation() situation {
	s := situation{
		now: t.now(), limit: t.batchLimit, freeWorkers: t.roster.freeWorkers(), allWorkers: t.roster.allWorkers,
		roomChanged: t.roster.roomChanged, ticksOverdue: t.queueTime() >= t.longestTickWait(),
		saturated: t.throughput.saturated() && t.queues.len(due) > 0,
	}
	t.roster.roomChanged = false
	return s
}

// longestTickWait is how long due jobs wait for a free worker before they get their records all the same.
func (t *term) longestTickWait() time.Duration { return min(t.Beat, time.Second) }

// decide runs the rules for a loaded batch at a given time. It changes the jobs in memory and the draft, but none of the leader's counts.
func (t *term) decide(b *batch, fleet *draft, now time.Time) *step {
	s := &step{batch: b, fleet: fleet}
	s.change = model.LeaderChange{Change: t.Ledger.NewChangeAt(t.app, now), Fleet: s.fleet, Horizon: t.horizon.UnixMilli()}
	c := &s.change
	c.Effects = t.spareEffects

	// Inputs come first, since they free workers and places that other jobs can take in the same write.
	withInputs := 0
	for _, e := range b.entries {
		if e.hasInputs() {
			withInputs++
		}
	}
	var visits []visit
	if last := len(t.spareVisits) - 1; last >= 0 {
		visits, t.spareVisits = t.spareVisits[last][:0], t.spareVisits[:last]
	}
	visits = slices.Grow(visits, len(b.entries))
	for _, e := range b.entries {
		if e.hasInputs() {
			withInputs--
		}
		inputs := model.Inputs{Results: e.results.inputs, Requests: e.requests.inputs, Audits: e.audits}
		visits = append(visits, visit{entry: e, turn: c.Settle(e.job, inputs, withInputs)})
	}
	for _, e := range s.fleet.limits.giveTurns(b.now) {
		if e.takenFrom == 0 && !t.ready(e) {
			t.queues.push(urgent, e) // its turn is kept for it until it is loaded
		} else if e.takenFrom == 0 {
			b.add(e, urgent)
			visits = append(visits, visit{entry: e, turn: c.Settle(e.job, model.Inputs{}, 0)})
		}
	}
	if byRank := func(a, b visit) int { return s.rank(a.entry) - s.rank(b.entry) }; !slices.IsSortedFunc(visits, byRank) {
		slices.SortStableFunc(visits, byRank)
	}

	s.visits = visits[:0]
	for i, v := range visits {
		if v.turn.MustWait() {
			s.unserved = append(s.unserved, v.entry)
			continue
		}
		offers := len(c.Offers)
		s.fleet.limits.beginJob(v.entry)
		v.hadRoom = s.fleet.freeWorkers > 0
		v.need = v.turn.Advance(v.ticks, len(visits)-i-1)
		v.offers, v.holds = len(c.Offers)-offers, holdingsOf(v.job)
		s.fleet.limits.endJob()
		s.visits = append(s.visits, v)
	}
	t.encode(s)
	t.pack(s)
	return s
}

// rank orders the jobs of a step. Those that have waited go first. Those with a backlog go last,
// where they can have all of the budget that the others have left.
// Those with a turn at a limit keep the order of their turns, since they join its line again in this order.
func (s *step) rank(e *entry) int {
	switch {
	case s.fleet.limits.hasTurn(e):
		return s.fleet.limits.turns[e].number
	case e.takenFrom.has(noRoom):
		return 0
	case e.hasBacklog:
		return maxBatch + 2
	}
	return maxBatch + 1
}

// encode makes the write for a step's effects, whose memory the next step can then have.
func (t *term) encode(s *step) {
	c, conditions := s.change.Change, record.EachRevision
	if len(c.Jobs) >= manyJobs && time.Since(t.inbox.editedAt) > t.Beat {
		s.write.Expect(store.Meta, record.EditedField, t.inbox.editMark)
		conditions = record.NoRevisions
	}
	record.Write(&s.write, c, conditions)
	s.offers = make([]offer, len(c.Offers))
	for i := range c.Offers {
		s.offers[i] = offer{t.roster.byID[c.Offers[i].Peer], c.Offers[i].Ticket}
	}
	t.spareEffects = c.Recycle()
}

// abandon deals with a step that failed. Its jobs may be wrong in memory, so they are loaded again,
// in smaller batches, which are less likely to fail. It returns the error if that ends the term.
func (t *term) abandon(ctx context.Context, entries []*entry, err error) error {
	damaged := errors.Is(err, store.ErrDamaged)
	if !damaged && !errors.Is(err, errConflict) {
		return err
	}
	t.batchLimit, t.inbox.editedAt = max(len(entries)/2, 1), time.Now()
	for _, e := range entries {
		for _, audit := range e.audits {
			t.suspect(audit.Peer) // its tickets may be what changed
		}
		e.doubt()
		e.audits = nil
		e.takenFrom |= 1 << urgent
	}
	t.queues.putBack(entries, (*queues).pushFront)
	if damaged && len(entries) == 1 {
		t.quarantine(ctx, entries[0], err)
	} else if len(entries) == 0 {
		return err
	}
	return nil
}
