package leader

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/x/jobkit/internal/ledger"
)

const (
	// maxBatch is the most jobs in one write.
	maxBatch = 400
	// From manyJobs on, one condition on the whole app is much cheaper than one for each job.
	manyJobs = 32
	// ticksPerJob keeps one job's backlog from filling a whole write.
	ticksPerJob = 200
)

// fire advances one batch of jobs and commits it, and reports whether there were any.
func (t *term) fire(ctx context.Context) (bool, error) {
	t.burst = false
	batch, waited := t.gather()
	runs, err := t.load(ctx, batch)
	if err != nil {
		return false, err
	}
	c := t.Ledger.NewChange()
	c.World, c.Declarations, c.Outlook, c.Horizon = t, t.target, t.outlook, t.horizon.UnixMilli()
	c.Batch.Records = len(batch)
	if len(batch) >= manyJobs && time.Since(t.editedAt) > t.Beat {
		c.ExpectNoEdits(t.edited)
	}

	// Reports come first, since they free workers and overlap slots.
	settling := 0
	for _, e := range batch {
		if t.apply(c, e, runs); e.unsettled {
			settling++
		}
	}
	needs, turns := make([]ledger.Need, len(batch)), make([]turn, waited)
	for i, e := range batch {
		switch {
		case e.job.Broken != nil:
			e.job.Flag(c)
			continue
		case i < waited:
			turns[i] = t.takeTurn(c, e)
		default:
			e.job.Advance(c, e.ticks)
		}
		needs[i] = e.job.Save(c)
	}

	acked := t.ack(c.Batch, settling)
	if !c.Empty() {
		err = t.write(ctx, c.Seal(), nextHead())
	}
	switch {
	case errors.Is(err, errConflict):
		t.retry(batch)
		return true, nil
	case err != nil:
		return false, err
	}
	if acked {
		t.read = ""
	}
	t.batchLimit = min(2*t.batchLimit, maxBatch)
	t.requeue(batch, turns, needs)
	for i, e := range batch {
		t.file(e, needs[i])
	}
	t.follow(c)
	return len(batch) > waited || len(c.Offers) > 0, nil
}

func nextHead() string { return strconv.FormatUint(rand.Uint64(), 36) }

// gather takes the next batch from the queues. The first waited of its jobs were waiting for room.
func (t *term) gather() (batch []*entry, waited int) {
	now, saturated := t.now(), t.pace.saturated() && len(t.queues[due]) > 0
	// A little of the work that can wait has its place kept in every batch, so that it ends under any load.
	spare := t.batchLimit / 10
	limit := t.batchLimit - min(spare, len(t.queues[upcoming])) - min(spare, len(t.queues[redeclared]))
	take := func(queue, n int) {
		for n = min(n, len(t.queues[queue])); n > 0 && len(batch) < limit; n-- {
			e := t.pop(queue)
			switch {
			case now.Before(e.heldUntil):
				t.schedule(e, e.heldUntil)
			case !e.batched:
				e.batched, e.ticks, batch = true, 0, append(batch, e)
			}
			// At full speed, each job gets one tick when its turn comes. The rest cost nothing while they stay behind its cursor.
			if !saturated {
				e.ticks = ticksPerJob
			} else if queue == due {
				e.ticks = 1
			}
		}
	}
	freeing := 0
	for _, e := range t.queues[urgent][:min(len(t.queues[urgent]), t.batchLimit)] {
		freeing += len(e.reports)
	}
	room, capacity := t.room()
	if freeing > 0 || t.roomChanged {
		take(noRoom, min(t.passedOver+room+freeing, (t.batchLimit+1)/2))
	}
	waited, t.roomChanged = len(batch), false
	overdue := t.queueTime() >= t.patience()
	if overdue && !saturated {
		take(due, t.batchLimit/4) // a flood of triggers must not starve the ticks
	} else if overdue {
		take(due, min(room, t.batchLimit/4))
	}
	early := len(batch)
	take(urgent, t.batchLimit)
	// A tick that would only queue for a worker costs two more writes, so it waits here for a while.
	if capacity == 0 || (overdue && !saturated) {
		take(due, t.batchLimit)
	} else {
		take(due, room+freeing-early)
	}
	if limit = t.batchLimit; len(batch) == 0 {
		spare = limit
	}
	take(upcoming, spare)
	take(redeclared, spare)
	return batch, waited
}

// patience is how long due jobs wait for a free worker before they get their records all the same.
func (t *term) patience() time.Duration { return min(t.Beat, time.Second) }

// load reads the jobs that are not in memory, and then the runs that triggers stored.
func (t *term) load(ctx context.Context, batch []*entry) (map[string]*ledger.Run, error) {
	var names, ids []string
	for _, e := range batch {
		if e.job == nil {
			names = append(names, e.name)
		}
		ids = append(ids, e.triggered...)
	}
	jobs, err := t.Ledger.Load(ctx, names)
	if t.moved(); err != nil {
		return nil, err
	}
	for _, j := range jobs {
		t.setJob(t.jobs[j.Name], j)
		t.suspectHolders(j)
	}
	loaded, err := t.Ledger.LoadRuns(ctx, ids)
	runs := make(map[string]*ledger.Run, len(loaded))
	for i, r := range loaded {
		runs[ids[i]] = r
	}
	return runs, err
}

func (t *term) apply(c *ledger.Change, e *entry, runs map[string]*ledger.Run) {
	if e.job.Broken != nil {
		return
	}
	for _, r := range e.reports {
		e.job.Settle(c, r.peer, r.Report)
	}
	for _, audit := range e.audits {
		e.job.Recall(c, audit)
	}
	for _, id := range e.triggered {
		if r := runs[id]; r != nil {
			e.job.Adopt(c, r)
		}
	}
}

// retry drops a batch that met a conflict. Smaller batches are less likely to meet the next.
func (t *term) retry(batch []*entry) {
	t.batchLimit, t.editedAt = max(len(batch)/2, 1), time.Now()
	for _, e := range batch {
		for _, audit := range e.audits {
			t.suspect(audit.Peer) // its tickets may be what changed
		}
		e.batched, e.audits = false, nil
		t.setJob(e, nil)
		t.push(urgent, e)
		if t.pass != nil {
			t.push(redeclared, e) // the pass is not over until it is saved
		}
	}
}

// file puts a job that was saved where it will be found when it next needs the leader.
func (t *term) file(e *entry, need ledger.Need) {
	if e.unsettled {
		t.unsettled--
	}
	e.batched, e.inputs = false, inputs{reports: e.reports[:0]}
	clear(e.reports[:cap(e.reports)])
	if !need.Resident {
		t.evict(e)
		return
	}
	t.schedule(e, need.Wake)
	switch need.Waiting {
	case ledger.NoRoom:
		t.push(noRoom, e)
	case ledger.NoPeer:
		t.push(noPeer, e)
	}
}

// follow does what a committed Change calls for outside the store.
func (t *term) follow(c *ledger.Change) {
	for _, offer := range c.Offers {
		t.peers[offer.Peer].post(offer.Ticket)
	}
	t.burst = len(c.Offers) > 0 && c.Full()
	for _, id := range c.Polls {
		if p := t.peers[id]; p != nil {
			p.poll = true
		}
	}
	for _, event := range c.Events {
		t.Ledger.Emit(event)
	}
	t.trimmer.add(c.Trims)
	// Those that got room suggest that there may be more.
	t.roomChanged = t.roomChanged || (len(c.Offers) > 0 && len(t.queues[noRoom]) > 0)
}
