package leader

import (
	"strings"
	"time"

	"github.com/x/jobkit/internal/model"
)

// entry is a job that the leader has in memory.
type entry struct {
	name string
	// job is nil until it is read, while it is packed, and once it is in doubt.
	job *model.Job
	packedJob
	// The inputs stay until the write that applies them is committed, so they survive a conflict.
	results, requests inputList
	audits            []*model.Audit
	// holdings are what the roster and the limiter count for the job: those of its last load or commit.
	// They stay while the job is in doubt, so that nobody else is given what it may still hold.
	holdings
	// countedJob is the Job that they were taken from.
	countedJob *model.Job
	// referencesAsOf is the generation in which the other jobs that it refers to were known to be loaded.
	referencesAsOf int64
	// readAhead is what the term counts for the runs that the job has read and not yet used.
	readAhead int

	queued
	limitWait
	// wakeAt is its time on the wheel. Earlier times that are still there are ignored.
	wakeAt time.Time
	// started is how many tasks its last step started.
	started int
	// spare says that it needs nothing, and stays only because it was triggered a moment ago and may be again.
	spare, listedAsSpare bool
}

// holdings are a job's tickets by peer, and its places by limit.
type holdings struct{ tickets, places model.Counts }

func holdingsOf(j *model.Job) holdings { return holdings{j.Tickets.Clone(), j.Places.Clone()} }

// doubt drops the job, so that it is read again before its next step.
func (e *entry) doubt() { e.job, e.packedJob = nil, packedJob{} }

func (e *entry) hasInputs() bool {
	return len(e.results.inputs)+len(e.requests.inputs)+len(e.audits) > 0
}

func (t *term) entry(name string) *entry {
	e := t.jobs[name]
	if e == nil {
		e = new(entry)
		e.name = strings.Clone(name) // name may be part of a large reply
		t.jobs[e.name] = e
	}
	return e
}

// recount replaces what the roster and the limiter count for a job.
func (t *term) recount(e *entry, now holdings) {
	for peer, n := range now.tickets.All {
		t.roster.count(peer, n-e.tickets.Of(peer))
	}
	for peer, n := range e.tickets.All {
		if now.tickets.Of(peer) == 0 {
			t.roster.count(peer, -n)
		}
	}
	for limit, n := range e.places.All {
		t.limiter.count(limit, -n)
	}
	for limit, n := range now.places.All {
		t.limiter.count(limit, n)
	}
	e.holdings = now
}

// maxSpares bounds the jobs that stay in memory though they need nothing.
const maxSpares = 1024

// listAsSpare has a job that was triggered stay in memory once it needs nothing, which saves loading it for its next trigger.
func (t *term) listAsSpare(e *entry) {
	if e.listedAsSpare {
		return
	}
	e.listedAsSpare = true
	if t.queues.spares.pushBack(e); t.queues.spares.size > maxSpares {
		oldest := t.queues.spares.popFront()
		// One that is in a step must stay until that is filed.
		if oldest.listedAsSpare = false; oldest.spare && oldest.takenFrom == 0 {
			t.evict(oldest)
		}
	}
}

// evict forgets a job that needs nothing. If a queue still holds its entry, that loads it again.
func (t *term) evict(e *entry) {
	t.recount(e, holdings{})
	t.release(e)
	e.packedJob, e.wakeAt, e.spare = packedJob{}, time.Time{}, false
	if t.countReadAhead(e); e.in == 0 && e.takenFrom == 0 {
		delete(t.jobs, e.name)
	}
}
