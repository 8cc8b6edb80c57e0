package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/x/jobkit/internal/schedule"
	"github.com/x/jobkit/internal/store"
)

// Settle applies a peer's report. One that is repeated or out of date changes nothing.
func (j *Job) Settle(c *Change, peer string, report *Report) {
	id, shard, serial := splitTicket(report.Ticket)
	r := j.findRun(id)
	if r != nil && shard < r.Total && r.Tasks[shard].Peer == peer && r.Tasks[shard].serial == serial {
		j.settleTask(c, r, shard, report)
	} else if report.Ended != 0 {
		c.Batch.Delete(ticketTable(peer), report.Ticket)
	}
}

func (j *Job) settleTask(c *Change, r *Run, shard int, report *Report) {
	t := r.touch(shard)
	j.dirty = true
	if r.Total > 1 {
		c.records++
	}
	switch {
	case report.Outcome != AttemptDeclined:
		first := !t.recorded
		t.record(report)
		if report.LogEnd > 0 && !r.logged {
			r.logged, r.dirty = true, true
		}
		if first {
			j.judge(c, r, shard, report)
		}
	case t.State == Running:
		r.setTaskState(shard, Queued)
	}
	if report.Ended == 0 {
		if report.Stuck && !t.Stuck {
			t.Stuck = true
			j.taskEvent(c, EventTaskStuck, r, shard, "the handler ignores its canceled context and keeps its slot; Cancel with Force frees that")
		}
		return
	}
	if t.stopped {
		c.Batch.Delete(stopTable(t.Peer), report.Ticket)
	}
	table, _ := c.ticketTable(t.Peer)
	c.Batch.Delete(table, report.Ticket)
	j.countHeld(c, r, t.Peer, -1)
	t.Peer, t.PeerName, t.recorded, t.stopped, t.Stuck = "", "", false, false, false
}

// record copies a report into the task, as a new attempt or over what an earlier report said of it.
func (t *Task) record(report *Report) {
	if !t.recorded {
		t.recorded = true
		t.starts++
		t.Attempts = append(t.Attempts[max(len(t.Attempts)+1-keptAttempts, 0):], Attempt{
			Number: t.starts, Peer: t.PeerName, Started: report.Started, Outcome: report.Outcome,
		})
	}
	attempt := &t.Attempts[len(t.Attempts)-1]
	attempt.Ended = report.Ended
	if attempt.Outcome == report.Outcome {
		attempt.Error = report.Error
	}
	if report.Checkpointed && report.Cursor != t.Cursor {
		t.Cursor, t.losses = report.Cursor, 0
	}
	if report.Done != 0 || report.Size != 0 {
		t.Done, t.Size = report.Done, report.Size
	}
	if report.LogEnd > t.logEnd {
		t.logEnd, t.logBytes = report.LogEnd, report.LogBytes
	}
	t.Result = report.Result
}

// judge decides what follows an attempt.
func (j *Job) judge(c *Change, r *Run, shard int, report *Report) {
	t := &r.Tasks[shard]
	if report.Outcome == AttemptSucceeded {
		// Also in a run that was canceled meanwhile, so that Retry does not repeat the shard.
		r.setTaskState(shard, Succeeded)
		return
	}
	if t.State != Running {
		return
	}
	attempt, next := &t.Attempts[len(t.Attempts)-1], Queued
	switch report.Outcome {
	case AttemptLost, AttemptHandedBack:
		if report.Outcome == AttemptLost {
			t.losses++
			j.taskEvent(c, EventTaskLost, r, shard, report.Error)
		}
		if j.Plan.AtMostOnce {
			next, attempt.Error = Failed, attempt.Error+"; AtMostOnce forbids another start"
		} else if t.losses >= maxLosses {
			next, attempt.Error = Failed, fmt.Sprintf("%s; lost %d times with no new checkpoint, so it may be what kills its host", attempt.Error, t.losses)
		}
	default:
		if report.Outcome == AttemptTimedOut {
			j.taskEvent(c, EventTaskTimedOut, r, shard, report.Error)
		}
		if t.failures++; report.Permanent || t.failures > j.Plan.Retries {
			next = Failed
		} else {
			t.NotBefore = c.now + j.Plan.Backoff.delay(report.Ticket, t.failures).Milliseconds()
		}
	}
	r.setTaskState(shard, next)
}

// delay doubles with each failure, and varies by up to a quarter so that shards do not retry in step.
func (b Backoff) delay(seed string, failures int) time.Duration {
	d := b.Min
	for range min(failures-1, 63) {
		d += min(max(d, time.Millisecond), b.Max-d)
	}
	spread := d / 4
	lo, hi := max(d-spread, b.Min), d+min(spread, b.Max-d)
	return lo + schedule.Jitter(seed, time.Unix(0, 0), hi-lo)
}

func (j *Job) taskEvent(c *Change, kind EventKind, r *Run, shard int, message string) {
	c.Events = append(c.Events, Event{Kind: kind, Job: j.Name, Run: r.ID, Shard: shard, Peer: r.Tasks[shard].PeerName, Message: message})
}

// Audit is the tickets of a peer that may not answer, read at one moment.
type Audit struct {
	Peer    string
	Tickets map[string]string
	// Gone says why the peer's running tasks are lost, or is "" if they are not.
	Gone string
}

// Unclaimed returns the job of each ticket that is not claimed.
func (a *Audit) Unclaimed() (jobs []string) {
	for name, value := range a.Tickets {
		if strings.HasPrefix(value, store.Offered) {
			id, _ := SplitTicket(name)
			jobs = append(jobs, JobOf(id))
		}
	}
	return jobs
}

// Recall takes back the job's tickets that an audited peer has not claimed and, if it is gone, the rest.
// The Change then requires each of them to be as it was read, so a claim or a report in between wins.
func (j *Job) Recall(c *Change, audit *Audit) {
	for _, r := range j.runs {
		for shard := 0; shard < r.Total && r.held > 0; shard++ {
			t := &r.Tasks[shard]
			if t.Peer != audit.Peer {
				continue
			}
			name := ticketName(r.ID, shard, t.serial)
			value := audit.Tickets[name]
			if audit.Gone != "" || (strings.HasPrefix(value, store.Offered) && (t.stopped || c.World.Movable(j, r, t))) {
				c.Batch.Expect(ticketTable(t.Peer), name, value)
				j.revoke(c, r, shard, value, AttemptLost, fmt.Sprintf("lost with peer %s: %s", t.PeerName, audit.Gone))
			}
		}
	}
}

// revoke takes a ticket from its peer. An attempt that may still be running gets the given outcome.
func (j *Job) revoke(c *Change, r *Run, shard int, value string, outcome Outcome, why string) {
	report, claimed := readTicket(ticketName(r.ID, shard, r.Tasks[shard].serial), value)
	switch {
	case !claimed:
		report.Outcome = AttemptDeclined
	case report.Outcome == 0:
		report.Outcome, report.Error = outcome, why
	}
	report.Started, report.Ended = cmp.Or(report.Started, c.now), cmp.Or(report.Ended, c.now)
	j.settleTask(c, r, shard, &report)
}

// concludeRuns ends each run whose tasks have all ended.
func (j *Job) concludeRuns(c *Change) {
	for _, r := range j.runs {
		if r.State.Final() || r.Total == 0 || r.unfinished > 0 {
			continue
		}
		failed, first, ended := 0, 0, r.Started
		for shard := range r.Tasks {
			t := &r.Tasks[shard]
			if len(t.Attempts) > 0 {
				ended = max(ended, cmp.Or(t.Attempts[len(t.Attempts)-1].Ended, c.now))
			}
			if t.State != Succeeded {
				if failed++; failed == 1 {
					first = shard
				}
			}
		}
		if failed == 0 {
			j.end(c, r, Succeeded, ended, "")
			j.startChildren(c, r)
			continue
		}
		reason, _, _ := strings.Cut(r.Tasks[first].lastError(), "\n")
		if r.Total > 1 {
			reason = fmt.Sprintf("%d of %d shards failed; shard %d: %s", failed, r.Total, first, reason)
		}
		j.end(c, r, Failed, ended, reason)
	}
}

func (j *Job) startChildren(c *Change, parent *Run) {
	for _, job := range j.Plan.Then {
		child := c.newRun(derivedID(job, "c", parent.ID+"#"+strconv.FormatInt(parent.Order, 10)), ByParent, min(parent.Scheduled, c.now))
		child.Parent, child.depth = parent.ID, parent.depth+1
		parent.Children = append(parent.Children, child.ID)
		c.post(child)
	}
}

// end gives a listed run its final state.
func (j *Job) end(c *Change, r *Run, state State, at int64, reason string) {
	r.State, r.Ended, r.Reason, r.dirty, j.dirty = state, at, Cut(reason, maxReasonBytes), true, true
	c.opened--
	c.ended[slices.Index(FinalStates[:], state)]++
	j.Outcomes = j.Outcomes[max(len(j.Outcomes)+1-keptOutcomes, 0):] + string(rune(state))
	if r.scheduledByJob() {
		j.delayFrom(at)
	}
	event := Event{Job: j.Name, Run: r.ID, Message: r.Reason}
	switch state {
	case Succeeded:
		j.LastSuccess = Landmark{at, suffixOf(r.ID)}
	case Failed:
		j.LastFailure, event.Kind = Landmark{at, suffixOf(r.ID)}, EventRunFailed
	case Skipped:
		event.Kind = EventRunSkipped
	case Missed:
		event.Kind = EventRunMissed
	}
	if event.Kind != "" {
		c.Events = append(c.Events, event)
	}
}

// cancel ends a listed run at once. Its tickets stay, with a stop each, until their handlers return.
func (j *Job) cancel(c *Change, r *Run, reason string) {
	if r.State.Final() {
		return
	}
	for shard := range r.Tasks {
		if t := &r.Tasks[shard]; t.State == Running {
			r.setTaskState(shard, Canceled)
			t.stopped = true
			c.Batch.Put(stopTable(t.Peer), ticketName(r.ID, shard, t.serial), reason)
		}
	}
	r.nudged = false
	j.end(c, r, Canceled, c.now, reason)
}
