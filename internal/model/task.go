package model

import "cmp"

// Attempt is one start of a task's handler.
type Attempt struct {
	Number int
	// Peer is the peer's name.
	Peer string
	// Ended is 0 until the handler has returned or is given up on.
	Started, Ended int64
	Outcome        Outcome
	Error          string
	// ReportTail holds what a newer peer appended to its report, and Tail what a newer leader appended to this record.
	ReportTail, Tail string
}

// Task is one shard of a run, or a piece of work that Split added to it.
type Task struct {
	// State is Running while the outcome of its ticket is awaited. A task that
	// timed out or was canceled has another state, but keeps the ticket until the handler returns.
	State State
	// Stuck says that its handler has not returned long after its context ended.
	Stuck bool
	// Recorded says that the ticket's attempt is the last of Attempts, and Stopped that the ticket has a stop.
	Recorded, Stopped bool
	// changed says that the task is in its run's list of tasks to write.
	changed bool
	// Peer is the ID of the peer that holds its ticket, or "".
	Peer, PeerName string
	// Home is the ID of the peer that a broadcast made this shard for.
	Home           string
	Param          string
	Cursor, Result string
	Done, Size     int64
	// NotBefore is the end of its backoff.
	NotBefore int64
	// Serial tells its tickets apart.
	Serial           int64
	LogEnd, LogBytes int64
	// Starts counts all attempts, and Failures those that spent a retry.
	// Losses and HandBacks count those that ended so since the last new checkpoint.
	Starts, Failures, Losses, HandBacks int
	// Shard and AddedBy are set for a task that Split added: the shard that it belongs to, and the task that added it.
	Shard, AddedBy int
	// Limits names the limits in which its ticket holds a place.
	Limits   []string
	Attempts []Attempt
	// Tail holds what a newer release appended to the record.
	Tail string
}

// isFresh reports whether the task waits to start with all its retries left.
func (t *Task) isFresh() bool {
	return t.State == Queued && t.Failures+t.Losses+t.HandBacks == 0 && t.NotBefore == 0
}

// lastAttempt returns the zero Attempt if there is none.
func (t *Task) lastAttempt() Attempt {
	if len(t.Attempts) == 0 {
		return Attempt{}
	}
	return t.Attempts[len(t.Attempts)-1]
}

// Record copies a report into the task, as a new attempt or over what an earlier report said of it.
func (t *Task) Record(report *Report) {
	if !t.Recorded {
		t.Recorded = true
		t.Starts++
		t.Attempts = append(t.Attempts[max(len(t.Attempts)+1-keptAttempts, 0):], Attempt{
			Number: t.Starts, Peer: t.PeerName, Started: report.Started, Outcome: report.Outcome,
		})
	}
	attempt := &t.Attempts[len(t.Attempts)-1]
	attempt.Ended, attempt.ReportTail = report.Ended, report.Tail
	if attempt.Outcome == report.Outcome {
		attempt.Error = report.Error
	}
	if report.Checkpointed && report.Cursor != t.Cursor {
		t.Cursor, t.Losses, t.HandBacks = report.Cursor, 0, 0
	}
	if report.Done != 0 || report.Size != 0 {
		t.Done, t.Size = report.Done, report.Size
	}
	if report.LogEnd > t.LogEnd {
		t.LogEnd, t.LogBytes = report.LogEnd, report.LogBytes
	}
	t.Result = report.Result
}

const taskOverhead, attemptOverhead = 40, 20

// recordSize is about the size of the task's record.
func (t *Task) recordSize() int {
	n := taskOverhead + len(t.Param) + len(t.Cursor) + len(t.Result)
	for i := range t.Attempts {
		n += attemptOverhead + len(t.Attempts[i].Peer) + len(t.Attempts[i].Error)
	}
	return n
}

// progress is what a run knows about its tasks without looking at each. None of it is stored.
type progress struct {
	// tasksRead is how many of the tasks have been loaded.
	tasksRead int
	// unfinished counts the tasks that are not final, and tickets those that have one.
	unfinished, tickets int
	// No task before firstQueued is Queued.
	firstQueued int
	// changedTasks lists the tasks to write.
	changedTasks []int
	// mayNeedAttention is set when a task gets stuck or is handed back, and cleared when a search finds none such.
	mayNeedAttention bool
	// dropped sums up the tasks that have been dropped from memory.
	dropped *taskSummary
	// taskMemory, if set, saves allocating a lone task.
	taskMemory *loneTask
}

// droppedTask stands for every task that has succeeded and was dropped from memory. Nothing may change it.
var droppedTask = &Task{State: Succeeded}

// taskSummary is all that ending a run needs to know about its tasks.
type taskSummary struct {
	failed, skipped int
	// firstFailed is the lowest task that did not succeed, and failure its error.
	firstFailed         int
	failure, skipReason string
	ended, bytes        int64
	// unreturned says that a handler has not returned, so the run ends at the present time.
	unreturned bool
}

func (s *taskSummary) add(index int, t *Task) {
	last := t.lastAttempt()
	s.bytes += int64(t.recordSize()) + t.LogBytes
	s.ended, s.unreturned = max(s.ended, last.Ended), s.unreturned || (last.Number > 0 && last.Ended == 0)
	switch {
	case t.State != Succeeded:
		if s.failed++; s.failed == 1 || index < s.firstFailed {
			s.firstFailed, s.failure = index, last.Error
		}
	case last.Outcome == AttemptSkipped:
		s.skipped, s.skipReason = s.skipped+1, cmp.Or(s.skipReason, last.Error)
	}
}

func (r *Run) summary() (s taskSummary) {
	if r.dropped != nil {
		s = *r.dropped
	}
	for i, t := range r.Tasks {
		if t != nil && t != droppedTask {
			s.add(i, t)
		}
	}
	return s
}

// dropIfDone frees the memory of a task that not even a retry can change.
func (r *Run) dropIfDone(index int) {
	t := r.Tasks[index]
	if r.Total > 1 && t != nil && t != droppedTask && t.State == Succeeded && t.Peer == "" && t.lastAttempt().Outcome != AttemptSkipped {
		if r.dropped == nil {
			r.dropped = new(taskSummary)
		}
		r.dropped.add(index, t)
		r.Tasks[index] = droppedTask
	}
}

// TasksToRead returns the range of tasks that have yet to be loaded.
func (r *Run) TasksToRead() (from, to int) { return r.tasksRead, r.Total }

// TaskLoaded takes in the next task as it is stored. t is nil for one that nothing has happened to, which has no record
// and stays nil in Tasks until it starts. Unless keep is set, a task that has succeeded is only added to the run's summary.
func (r *Run) TaskLoaded(t *Task, keep bool) {
	if r.Tasks == nil {
		r.Tasks = make([]*Task, r.Total)
	}
	index := r.tasksRead
	r.Tasks[index], r.tasksRead = t, index+1
	if t == nil || !t.State.Final() {
		r.unfinished++
	}
	if t != nil && t.Peer != "" {
		r.tickets++
	}
	if r.mayNeedAttention = true; !keep {
		r.dropIfDone(index)
	}
}

// loneTask is the memory of an unsharded run's task, in one allocation.
type loneTask struct {
	list    [1]*Task
	task    Task
	attempt [1]Attempt
	changed [1]int
}

// useLoneTask makes Tasks hold one task that nothing has happened to, and returns it.
func (r *Run) useLoneTask() *Task {
	lone := r.taskMemory
	if r.taskMemory = nil; lone == nil {
		lone = new(loneTask)
	}
	lone.list[0], lone.task.State, lone.task.Attempts = &lone.task, Queued, lone.attempt[:0]
	r.Tasks, r.changedTasks = lone.list[:], lone.changed[:0]
	return &lone.task
}

// addTasks appends n tasks that nothing has happened to.
func (r *Run) addTasks(n int) {
	switch {
	case r.Total == 0 && n == 1:
		r.useLoneTask()
	case r.Total == 1:
		r.editTask(0) // a lone task is stored inside its run's record, and now moves out
		fallthrough
	default:
		r.Tasks = append(r.Tasks, make([]*Task, n)...)
	}
	r.firstQueued = min(r.firstQueued, r.Total)
	r.Total, r.tasksRead, r.unfinished = r.Total+n, r.tasksRead+n, r.unfinished+n
}

// editTask returns a task in order to change it, and has it written when the run is saved.
func (r *Run) editTask(index int) *Task {
	t := r.Tasks[index]
	if t == nil {
		t = &Task{State: Queued}
		r.Tasks[index] = t
	}
	if !t.changed {
		t.changed, r.changedTasks = true, append(r.changedTasks, index)
	}
	return t
}

func (r *Run) setTaskState(index int, s State) {
	t := r.editTask(index)
	if !t.State.Final() {
		r.unfinished--
	}
	if !s.Final() {
		r.unfinished++
	}
	if s == Queued {
		r.firstQueued = min(r.firstQueued, index)
	}
	t.State = s
}

// Ticketed yields the tasks that a peer holds a ticket of, with their positions.
func (r *Run) Ticketed(yield func(int, *Task) bool) {
	for i := 0; i < len(r.Tasks) && r.tickets > 0; i++ {
		if t := r.Tasks[i]; t != nil && t.Peer != "" && !yield(i, t) {
			return
		}
	}
}

// Ticket returns the name of a task's present ticket.
func (r *Run) Ticket(index int) string { return TicketName(r.ID, index, r.Tasks[index].Serial) }
