package ledger

import (
	"fmt"
	"slices"
	"time"
)

const waitsForEarlierRun = "waiting for an earlier run of the job to end"

// list makes a run one of the job's open runs.
func (j *Job) list(r *Run) {
	if !r.listed {
		r.listed, r.dirty, j.dirty = true, true, true
		j.runs = append(j.runs, r)
	}
}

// Adopt takes in a run that a trigger or a parent stored, unless that has happened already.
func (j *Job) Adopt(c *Change, r *Run) {
	if r.listed || r.State != Queued || j.findRun(r.ID) != nil {
		return
	}
	full := len(j.runs) >= maxOpenRuns
	j.list(r)
	c.records++
	if full {
		j.skipAsFull(c, r)
	} else {
		r.explainDelay(c)
	}
}

func (r *Run) explainDelay(c *Change) {
	if r.Scheduled > c.now {
		r.setReason("waiting for its time, " + time.UnixMilli(r.Scheduled).UTC().Format(time.RFC3339))
	}
}

func (j *Job) skipAsFull(c *Change, r *Run) {
	j.end(c, r, Skipped, c.now, fmt.Sprintf("the job already has %d open runs, which is the limit", maxOpenRuns))
}

// admitDue admits the adopted runs whose time has come.
func (j *Job) admitDue(c *Change) {
	var due []*Run
	for _, r := range j.runs {
		switch {
		case r.admitted || r.State != Queued:
		case c.reached(r.Scheduled):
			due = append(due, r)
		default:
			j.wakeBy(r.Scheduled)
		}
	}
	if len(due) == 0 {
		return
	}
	// They join the queue at its end, however long ago they were adopted.
	j.runs = append(slices.DeleteFunc(j.runs, func(r *Run) bool {
		return !r.admitted && r.State == Queued && r.Scheduled <= c.now
	}), due...)
	for _, r := range due {
		j.admit(c, r)
	}
}

// occupies reports whether a run counts for the overlap policy. One whose handler has not returned still does.
func (r *Run) occupies() bool { return r.admitted && (!r.State.Final() || r.held > 0) }

// admit applies the overlap policy to a listed run.
func (j *Job) admit(c *Change, r *Run) {
	if !r.ownParams {
		r.Params = j.Plan.Params
	}
	r.Reason, r.dirty = "", true
	var first *Run
	ahead := 0
	for _, other := range j.runs {
		if other.occupies() {
			if ahead++; first == nil {
				first = other
			}
		}
	}
	skip := func(format string, limit int) { j.end(c, r, Skipped, c.now, fmt.Sprintf(format, limit)) }
	switch policy := j.Plan.Overlap; {
	case !j.Exists:
		j.end(c, r, Failed, c.now, fmt.Sprintf("there is no job %q: it was removed, or never declared", j.Name))
	case r.depth > maxDepth:
		j.end(c, r, Failed, c.now, fmt.Sprintf("it has over %d ancestors: look for a cycle in Then", maxDepth))
	case ahead == 0:
	case policy == OverlapSkip:
		j.end(c, r, Skipped, c.now, fmt.Sprintf("run %s had not ended, and the overlap policy is %q", first.ID, policy))
	case policy == OverlapReplace:
		for _, other := range j.runs {
			if other.admitted {
				j.cancel(c, other, "replaced by run "+r.ID)
			}
		}
	case policy == OverlapQueue && ahead > j.Plan.MaxQueue:
		skip("an earlier run had not ended, and the queue was full (MaxQueue is %d)", j.Plan.MaxQueue)
	case ahead >= maxOpenRuns:
		j.skipAsFull(c, r)
	case c.Crowded:
		skip("an earlier run had not ended, and the app has over %d open runs, which is the limit", crowdedAt)
	}
	r.admitted = !r.State.Final()
}
