package model

import "time"

// The operations in this file end a whole backlog, and so may take many writes.

// linesStandStill is how long one of those writes keeps the leader from starting what the next will cancel.
const linesStandStill = 2 * time.Second

func (e Edit) keepLinesStill(still bool) {
	if e.Job.StartsAfter = 0; still {
		e.Job.StartsAfter = e.Now + linesStandStill.Milliseconds()
	}
}

// CancelUnstarted cancels the runs that have not started, among the window's and those with the given suffixes.
// taken is how many of the suffixes it has dealt with. more says that the caller has others to follow.
func (e Edit) CancelUnstarted(suffixes []string, more bool) (canceled, taken int, err error) {
	j, c := e.Job, e.Change
	// cancel reports false if the budget is spent.
	cancel := func(r *Run) bool {
		if r == nil || r.State != Queued {
			return true
		}
		if !c.Budget.Left() {
			return false
		}
		e.take(r)
		j.cancel(c, r, "canceled by an operator, with all of the job's runs that had not started")
		canceled++
		return true
	}
	for _, r := range j.Window {
		if !cancel(r) {
			e.keepLinesStill(true)
			return canceled, 0, ErrUnfinished
		}
	}
	for ; taken < len(suffixes); taken++ {
		if r, read := j.Fetched(RunID(j.Name, suffixes[taken])); !read || !cancel(r) {
			e.keepLinesStill(true)
			return canceled, taken, ErrUnfinished
		}
	}
	e.keepLinesStill(more)
	return canceled, taken, nil
}

// cancelInWindow cancels the window's runs that match, and reports false if the write was full first.
// It always takes two, which is all that a job has there unless it allows overlap.
func (j *Job) cancelInWindow(c *Change, matches func(*Run) bool, reason string) bool {
	canceled := 0
	for _, r := range j.Window {
		if r.State.Final() || !matches(r) {
			continue
		}
		if canceled++; canceled > 2 && c.Budget.Spent() {
			return false
		}
		j.cancel(c, r, reason)
	}
	return true
}

const jobWasRemoved = "the job was removed"

// cancelRemoved goes on with the window of a job whose removal did not fit in one write.
func (j *Job) cancelRemoved(c *Change) {
	removed := func(r *Run) bool { return r.Order < j.RemovedBefore && (!r.Retried || !j.Exists) }
	if j.RemovedBefore != 0 && !j.cancelInWindow(c, removed, jobWasRemoved) {
		j.unfinished = true
	}
}

// SuspectDelayed has the delayed line's index read whatever the job's record says, since that lags behind the latest triggers.
func (j *Job) SuspectDelayed() { j.Lines[DelayedLine].Beyond = 1 }

// EmptyLines cancels as many of a removed job's open runs as one write allows, and returns how many were in its lines.
func (e Edit) EmptyLines() (canceled int, err error) {
	j, c := e.Job, e.Change
	j.cancelRemoved(c)
	for kind := range j.Lines {
		for r, _ := j.front(c, LineKind(kind), endOfTime); r != nil; r, _ = j.front(c, LineKind(kind), endOfTime) {
			j.bringIn(c, r)
			j.cancel(c, r, jobWasRemoved)
			canceled++
		}
	}
	if e.keepLinesStill(j.unfinished); j.unfinished {
		return canceled, ErrUnfinished
	}
	j.Queued, j.Backfills = 0, 0
	return canceled, nil
}
