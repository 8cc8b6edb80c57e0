package ledger

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"
)

// State is where a run or a task stands. It is the first byte of their records.
type State byte

// The states. A task is never Skipped or Missed.
const (
	Queued    State = 'q'
	Running   State = 'r'
	Succeeded State = 's'
	Failed    State = 'f'
	Canceled  State = 'c'
	Skipped   State = 'k'
	Missed    State = 'm'
)

// FinalStates lists the states that only Retry leaves.
var FinalStates = [...]State{Succeeded, Failed, Canceled, Skipped, Missed}

// Final reports whether s is one of FinalStates.
func (s State) Final() bool { return s != Queued && s != Running }

func (s State) String() string {
	switch s {
	case Queued:
		return "queued"
	case Running:
		return "running"
	case Succeeded:
		return "succeeded"
	case Failed:
		return "failed"
	case Canceled:
		return "canceled"
	case Skipped:
		return "skipped"
	case Missed:
		return "missed"
	}
	return ""
}

// Cause is what made a run.
type Cause byte

// The causes.
const (
	ByTick    Cause = 't'
	ByMisfire Cause = 'l'
	ByHand    Cause = 'm'
	ByParent  Cause = 'p'
)

// Run is one tick or trigger of a job.
type Run struct {
	ID    string
	State State
	Cause Cause
	// Order is the time of creation in microseconds, and the run's place in every index.
	Order                     int64
	Scheduled, Started, Ended int64
	// Reason says why the run waits, or why it did not succeed.
	Reason string
	// Params are the trigger's if ownParams is set, and else the job's from admission on.
	Params string
	// Pin is the name of the only peer that may run it, or "".
	Pin      string
	Parent   string
	Children []string
	// MissedTicks counts the ticks of a Missed record, which start at Scheduled.
	MissedTicks int64
	// Total is the number of shards: 0 until the run is first released, and frozen from then on.
	Total int
	Tasks []Task

	ownParams bool
	// retried says that an operator has queued it again, and so may be waiting for it.
	retried bool
	// listed says that the run is among its job's open runs, and admitted that it has passed the overlap policy.
	listed, admitted bool
	// unusual and logged say that it is in the index of unusual runs, and has a log.
	unusual, logged bool
	depth           int
	// bytes is the size that the app's total includes for this run.
	bytes int64
	tail  string

	// The rest is not stored.
	dirty, fresh, indexedUnusual, nudged bool
	dirtyTasks                           []int
	// unfinished counts the tasks that are not final, and held those with a ticket.
	unfinished, held int
	// No task before firstQueued is Queued.
	firstQueued int
}

// loneTask is the memory of an unsharded run's task, in one allocation.
type loneTask struct {
	task    [1]Task
	attempt [1]Attempt
}

func (r *Run) makeTasks(total int) {
	if r.Total = total; total == 1 {
		lone := new(loneTask)
		r.Tasks, lone.task[0].Attempts = lone.task[:], lone.attempt[:0]
	} else {
		r.Tasks = make([]Task, total)
	}
	for i := range r.Tasks {
		r.Tasks[i].State = Queued
	}
}

// JobOf returns the job that a run ID belongs to, or "" if it is no run ID.
func JobOf(id string) string { return id[:max(strings.LastIndexByte(id, '@'), 0)] }

func suffixOf(id string) string { return id[strings.LastIndexByte(id, '@')+1:] }

func runID(job, suffix string) string { return job + "@" + suffix }

func tickID(job string, tick int64) string { return runID(job, strconv.FormatInt(tick, 10)) }

func derivedID(job, kind, from string) string {
	sum := sha256.Sum256([]byte(from))
	return runID(job, kind+hex.EncodeToString(sum[:12]))
}

func manualID(job string) string { return derivedID(job, "m", rand.Text()) }

func (r *Run) scheduledByJob() bool { return r.Cause == ByTick || r.Cause == ByMisfire }

func (r *Run) timelineMember() string { return descending(r.Order) + r.ID }
func (r *Run) historyMember() string  { return descending(r.Order) + suffixOf(r.ID) }

func (r *Run) encode(e *encoder) string {
	e.byte(byte(r.State))
	e.byte(byte(r.Cause))
	e.flag(r.listed)
	e.flag(r.admitted)
	e.flag(r.unusual)
	e.flag(r.logged)
	e.flag(r.ownParams)
	e.flag(r.retried)
	e.int(r.Order)
	e.int(r.Scheduled)
	e.int(r.Started)
	e.int(r.Ended)
	e.int(r.MissedTicks)
	e.int(r.bytes)
	e.count(r.depth)
	e.count(r.Total)
	e.text(r.Reason)
	e.text(r.Params)
	e.text(r.Pin)
	e.text(r.Parent)
	e.count(len(r.Children))
	for _, child := range r.Children {
		e.text(child)
	}
	if r.Total == 1 {
		e.nested(func() { r.Tasks[0].encode(e) })
	}
	e.raw(r.tail)
	return e.take()
}

// decodeHead reads all but the tasks. It returns the record of a lone task, which is stored inline.
func (r *Run) decodeHead(id, record string) (task string, err error) {
	d := decoder{rest: record}
	*r = Run{
		ID: id, State: State(d.byte()), Cause: Cause(d.byte()),
		listed: d.flag(), admitted: d.flag(), unusual: d.flag(), logged: d.flag(), ownParams: d.flag(), retried: d.flag(),
		Order: d.int(), Scheduled: d.int(), Started: d.int(), Ended: d.int(), MissedTicks: d.int(), bytes: d.int(),
		depth: d.count(), Total: d.count(),
		Reason: d.text(), Params: d.text(), Pin: d.text(), Parent: d.text(),
	}
	for range d.length() {
		r.Children = append(r.Children, d.text())
	}
	if r.Total == 1 {
		task = d.text()
	}
	d.require(r.State.String() != "" && r.Total <= MaxShards)
	r.tail, r.indexedUnusual = d.rest, r.unusual
	return task, d.err()
}

// decodeRun leaves Tasks nil for a run of several shards; see decodeTasks.
func decodeRun(id, record string) (*Run, error) {
	r := new(Run)
	task, err := r.decodeHead(id, strings.Clone(record))
	if err == nil && r.Total == 1 {
		r.Tasks = make([]Task, 1)
		err = r.Tasks[0].decode(task)
		r.recount()
	}
	return r, err
}

// decodeTasks takes the fields and values of the run's task table, which omits tasks that nothing has happened to.
func (r *Run) decodeTasks(pairs []string) error {
	r.makeTasks(r.Total)
	for i := 0; i < len(pairs); i += 2 {
		shard, err := strconv.Atoi(pairs[i])
		if err != nil || shard < 0 || shard >= r.Total {
			return errUnreadable
		}
		if err := r.Tasks[shard].decode(pairs[i+1]); err != nil {
			return err
		}
	}
	r.recount()
	return nil
}

func (r *Run) recount() {
	r.unfinished, r.held, r.firstQueued = 0, 0, 0
	for i := range r.Tasks {
		if !r.Tasks[i].State.Final() {
			r.unfinished++
		}
		if r.Tasks[i].Peer != "" {
			r.held++
		}
	}
}

// touch marks a task as changed, and returns it.
func (r *Run) touch(shard int) *Task {
	t := &r.Tasks[shard]
	if r.Total == 1 {
		r.dirty = true
	} else if !t.dirty {
		t.dirty, r.dirtyTasks = true, append(r.dirtyTasks, shard)
	}
	return t
}

func (r *Run) setTaskState(shard int, s State) {
	t := r.touch(shard)
	if !t.State.Final() {
		r.unfinished--
	}
	if !s.Final() {
		r.unfinished++
	}
	if s == Queued {
		r.firstQueued = min(r.firstQueued, shard)
	}
	t.State = s
}

func (r *Run) setReason(reason string) {
	if r.Reason != reason {
		r.Reason, r.dirty = reason, true
	}
}

// What Redis spends on a run beyond its texts: fixed fields, a hash entry and two index entries.
const runOverhead = 330

func (r *Run) size() int64 {
	n := int64(runOverhead + 2*len(r.ID) + len(r.Reason) + len(r.Params) + len(r.Parent) + len(r.Pin))
	for _, child := range r.Children {
		n += int64(len(child))
	}
	for i := range r.Tasks {
		n += r.Tasks[i].size()
	}
	return n
}
