package leader

import (
	"time"

	"github.com/x/jobkit/internal/model"
)

// file brings the leader's own state in line with a step that has been committed.
func (t *term) file(s *step) {
	t.batchLimit = min(2*t.batchLimit, maxBatch)
	var tries []roomTry
	for i := range s.visits {
		if v := &s.visits[i]; v.takenFrom.has(noRoom) {
			tries = append(tries, roomTry{v.entry, v.roomOutcome(), waitsForRoom(v.need)})
		}
	}
	t.queues.waitAgain(tries, t.batchLimit/4)
	t.queues.putBack(s.unserved, (*queues).pushFront)
	for i := range s.visits {
		v := &s.visits[i]
		t.limiter.file(v.entry, s.fleet.limits.turns[v.entry].limit, v.need, v.offers > 0)
		t.fileJob(v)
	}
	// Jobs that got room suggest that there may be more.
	t.roster.roomChanged = t.roster.roomChanged || len(s.unserved)+len(s.offers) > 0
	t.follow(s.change.Change, s.offers)
	// Jobs and runs point to the last Change that wrote them, which must not keep the others in memory.
	s.change.Effects, t.spareVisits = model.Effects{}, append(t.spareVisits, s.visits)
}

func waitsForRoom(need model.Need) bool {
	return need.Obstacle.Kind() == model.NoRoom || need.Obstacle.Kind() == model.HomeFull
}

func (v *visit) roomOutcome() roomOutcome {
	switch {
	case v.offers > 0:
		return served
	case v.hadRoom:
		return unsuited
	}
	return outrun
}

// fileJob puts a job that was saved where it will be found when it next needs the leader.
func (t *term) fileJob(v *visit) {
	e, need := v.entry, v.need
	e.results.dropFirst(&t.inbox, v.turn.Results)
	e.requests.dropFirst(&t.inbox, v.turn.Requests)
	if e.audits = e.audits[v.turn.Audits:]; e.job != nil && e.job.NeedsNewerRelease() {
		t.setInputsAside(e)
	}
	t.recount(e, v.holds)
	t.countReadAhead(e)
	e.takenFrom, e.started, e.hasBacklog, e.spare = 0, v.offers, need.Unfinished || e.hasInputs(), false
	switch kind := need.Obstacle.Kind(); {
	case waitsForRoom(need):
		t.queues.push(noRoom, e)
	case kind == model.NoPeer || kind == model.UnknownLimit:
		t.queues.push(noPeer, e)
	case kind == model.AppHeld:
		t.queues.push(appHeld, e)
	}
	if v.turn.Requests > 0 {
		t.listAsSpare(e)
	}
	switch {
	case e.hasInputs():
		t.queues.push(urgent, e)
	case need.Unfinished:
		t.queues.push(unfinished, e)
	case need.Resident:
		if need.Wake != 0 {
			t.schedule(e, time.UnixMilli(need.Wake))
		}
	case e.job.Exists && e.job.Broken == nil && e.listedAsSpare:
		e.spare, e.wakeAt = true, time.Time{}
	default:
		t.evict(e)
	}
}

// follow does what a committed Change calls for outside the store.
func (t *term) follow(c *model.Change, offers []offer) {
	for _, o := range offers {
		o.to.post(o.ticket)
	}
	t.burst = len(offers) > 0 && (c.Budget.Spent() || t.queues.len(due) > 0 && t.roster.freeWorkers() > 0)
	for _, id := range c.Polls {
		t.roster.askToPoll(id)
	}
	for _, job := range c.Redefined {
		t.definitionChanged(job)
	}
	// A child or a step is about to be asked for, and need not be read back.
	for _, r := range c.Posted {
		if e := t.jobs[model.JobOf(r.ID)]; e != nil {
			if t.unpack(e); t.ready(e) {
				e.job.RunLoaded(model.SuffixOf(r.ID), r)
			}
		}
	}
	t.Ledger.Applied(c)
	t.trimmer.add(c.Trims)
	t.app.OpenRuns += c.Totals.Open
	t.lateness = max(t.lateness, time.Duration(c.Lateness)*time.Millisecond)
}
