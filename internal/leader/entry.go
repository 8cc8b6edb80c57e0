package leader

import (
	"strings"
	"time"

	"github.com/x/jobkit/internal/ledger"
)

// entry is a job that the leader has in memory.
type entry struct {
	name string
	// job is nil until it is loaded, and again once it is in doubt.
	job *ledger.Job
	inputs
	// in says which queues hold the entry.
	in [queueCount]bool
	// wakeAt is its time on the wheel. Earlier times that are still there are ignored.
	wakeAt time.Time
	// dueSince is when it joined the due queue.
	dueSince time.Time
	// heldUntil is how long an operator asked for it to be left alone.
	heldUntil time.Time
	// batched is set while it is in the batch being made.
	batched bool
	// passedOver says that it waits at the head of the noRoom queue for room that it can use.
	passedOver bool
	// ticks is how many it may fire in that batch.
	ticks int
}

// inputs stay until the batch that applies them is committed, so they survive a conflict.
type inputs struct {
	reports   []report
	triggered []string
	audits    []*ledger.Audit
	// unsettled says that the inbox must keep its notes.
	unsettled bool
}

type report struct {
	peer string
	*ledger.Report
}

// The queues of entries, in the order in which a batch takes from them.
const (
	// noRoom holds jobs that wait for a worker. They go first, or a busy job would take back each worker that it frees.
	noRoom = iota
	// urgent holds jobs with inputs.
	urgent
	due
	// upcoming holds jobs that the scan found, to be loaded ahead of their time.
	upcoming
	// redeclared holds jobs to compare with the catalogs.
	redeclared
	// noPeer holds jobs that wait for the peers to change.
	noPeer
	queueCount
)

type queues [queueCount][]*entry

func (q *queues) push(queue int, e *entry) {
	if !e.in[queue] {
		e.in[queue], q[queue] = true, append(q[queue], e)
	}
}

func (q *queues) pop(queue int) *entry {
	e := q[queue][0]
	q[queue][0], q[queue] = nil, q[queue][1:]
	e.in[queue] = false
	return e
}

func (t *term) entry(name string) *entry {
	e := t.jobs[name]
	if e == nil {
		e = &entry{name: strings.Clone(name)} // name may be part of a large reply
		t.jobs[e.name] = e
	}
	return e
}

// setJob replaces the cached job, and keeps the peers' counts of tickets in step.
func (t *term) setJob(e *entry, j *ledger.Job) {
	if e.job != nil {
		for peer, n := range e.job.Held.All {
			t.Count(peer, -n)
		}
	}
	if e.job = j; j != nil {
		for peer, n := range j.Held.All {
			t.Count(peer, n)
		}
	}
}

// evict forgets a job that needs nothing. If a queue still holds its entry, that loads it again.
func (t *term) evict(e *entry) {
	t.setJob(e, nil)
	if e.wakeAt = (time.Time{}); e.in == [queueCount]bool{} {
		delete(t.jobs, e.name)
	}
}
