package model

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
)

// Definition is what code and operators have said about a job. It changes seldom, and can be compared with ==.
type Definition struct {
	// Declared and Override are encoded Specs. They stay apart, so that an override outlives deploys.
	Declared, Override string
	// Handler is set for a job made by Define. Any other job's handler has the job's name.
	Handler string
	Paused  bool
	// Dormant says that no live peer declares a job that came from code.
	Dormant bool
	// StartPausedSeen says that StartPaused has had its one chance.
	StartPausedSeen bool
	// Held says that nothing of the job may start. ReleasedAt is when that last ended.
	Held       bool
	ReleasedAt int64
	// ZoneEpoch is the [App.ZoneEpoch] that a defined job's zone is in line with.
	ZoneEpoch int64
	// DefinitionTail holds what a newer release appended to the record.
	DefinitionTail string
}

// Version changes with whatever a user can set.
func (d Definition) Version() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %t %t", d.Declared, d.Override, d.Handler, d.Paused, d.Held))
	return hex.EncodeToString(sum[:8])
}

// LastRun is a job's latest success or failure, which trimming spares.
type LastRun struct {
	Ended  int64
	Suffix string
}

// RunID returns the run's ID, or "" if there is none.
func (m LastRun) RunID(job string) string {
	if m.Suffix == "" {
		return ""
	}
	return RunID(job, m.Suffix)
}

// JobState is the part of a job that changes with every run. It can be compared with ==.
type JobState struct {
	// Revision is random, and changes with every write to the job or to a run that it names.
	Revision string
	// Next is the cursor: the first tick that has no record yet.
	Next int64
	// Last is the latest tick that has a record. No schedule ever goes back before it.
	Last int64
	// Armed says that Next was computed from the present schedule.
	Armed bool
	// Wake is the job's time in the index of due jobs, and never later than it needs the leader.
	Wake int64
	// IdleSince is when the job went dormant or was removed.
	IdleSince int64
	// Untrimmed counts the runs that ended since the job's history was last trimmed.
	Untrimmed                int
	LastSuccess, LastFailure LastRun
	// Outcomes has one State for each of the latest runs to end, oldest first.
	Outcomes string
	// Problem says what needs attention, or is "".
	Problem string

	// Sorted says that the job's open runs have been sorted into the window and the lines.
	// The first release keeps them in one list, so a record that it wrote last is not sorted.
	Sorted bool
	// Overflowed says that a run was skipped for a full queue, and that the queue has not been short since.
	Overflowed bool
	// Latest is how the run with the latest scheduled time ended, and LatestAt is that time.
	Latest   State
	LatestAt int64
	// Queued and Backfills count the runs in the queue line, without and with Backfill set.
	Queued, Backfills int
	// TicksInLine counts the job's own ticks in each line. A fixed delay waits for them, however far back they are.
	TicksInLine [2]int
	// CatchUp is the last tick that the misfire policy chose to run. Ticks up to it are not judged again.
	CatchUp int64
	// Awaited is the oldest tick that has no success and has raised no alert. Late is the latest that has raised one, until a success covers it.
	Awaited, Late int64
	// Runs whose Order is below RemovedBefore were accepted before the job was removed, and those that joined the
	// queue before ReplacedBefore were replaced. The lines may be long, so such runs are canceled as they come up.
	RemovedBefore, ReplacedBefore int64
	// StartsAfter keeps the lines still while CancelQueued works through them.
	StartsAfter int64
	// Waiting says why the runs in the lines do not start, or is "" if they only wait for their turn.
	Waiting string
	// StateTail holds what a newer release appended to the record.
	StateTail string
}

// Job is the unit that is loaded, changed and saved: a job's own records, and a window of its open runs.
//
// The window holds the runs that have started, and the next few. The others wait in two lines, of which
// only the front is read. So what a job costs to load and to save does not depend on how much is waiting.
type Job struct {
	Name string
	// Exists is false for a name that is unknown, or was removed.
	Exists bool
	// Broken is set if its records cannot be read. Only Remove changes such a job.
	Broken error
	Definition
	JobState
	Plan *Plan

	// Window has the admitted runs in the order in which they start.
	Window []*Run
	// Unread holds the suffixes of the runs that the record names for the window, and that have yet to be loaded.
	Unread []string
	Lines  [2]Line
	// Tickets counts the window's tickets by peer ID, and Places the places that they hold by limit.
	Tickets, Places Counts

	// stored is what the store has. Saving writes each record that differs.
	stored struct {
		exists     bool
		definition Definition
		state      JobState
	}
	// listsChanged says that the window or a line has changed, and placesChanged that Places has.
	listsChanged, placesChanged bool
	// runWasLost says that the record of an open run was found gone. A fixed delay may have been waiting for its end.
	runWasLost bool
	// rewrite says that the stored records are unreadable, so that comparing with them tells nothing.
	rewrite bool
	// fetched holds the runs outside the window that have been read, by suffix. A nil one is absent from the store.
	fetched map[string]*Run
	// parked lists the runs that have left the window in this Change.
	parked []*Run
	// byID finds the runs of a large window.
	byID    map[string]*Run
	tickets int
	counted bool
	paidIn  *Change
	// runMemory, if set, saves allocating one run. runMemoryFree says that none has taken it yet.
	runMemory     *loneRun
	runMemoryFree bool
	// newer says what a newer release has stored here that this one must leave alone, or is "".
	newer string
	leaderNotes
}

// leaderNotes is what the leader's last look at a job found. None of it is stored.
type leaderNotes struct {
	// obstacle is what kept a task from starting, and timer when the first delay ends.
	obstacle Obstacle
	timer    int64
	// unfinished says that the budget ran out, and there is more to do.
	unfinished bool
	// uses, needs and requires are the job's own or, for a job made by Define, may be its handler's.
	uses, needs []string
	requires    []Feature
	// missing names a job that its runs would start and that does not exist, as of missingAsOf.
	missing     string
	missingAsOf generation
	// switchAt is when a new schedule was noticed that has to wait for the ticks that the old one owes.
	switchAt int64
	// These two save a search of the catalogs for every run. declaredBy names the catalogs
	// that the job is in line with, and handledBy is the last one that was found to have its handler.
	declaredBy string
	handledBy  *Catalog
}

// generation names one state of what the leader knows about other jobs, for one plan.
type generation struct {
	plan *Plan
	n    int64
}

// MarkStored says that the job is as the store has it. A decoder calls it last.
func (j *Job) MarkStored() {
	j.stored.exists, j.stored.definition, j.stored.state = j.Exists, j.Definition, j.JobState
	if !j.Sorted {
		j.Latest, j.LatestAt = latestOf(j.Outcomes), j.Last
	}
}

// latestOf guesses JobState.Latest for a record of the first release, from the order in which runs ended.
func latestOf(outcomes string) State {
	for _, state := range slices.Backward([]State(outcomes)) {
		if state != Skipped && state != Canceled {
			return state
		}
	}
	return 0
}

// Defined reports whether Define or DefinePipeline made the job.
func (j *Job) Defined() bool { return j.Handler != "" }

// HandlerName returns the name of the handler that runs the job.
func (j *Job) HandlerName() string { return cmp.Or(j.Handler, j.Name) }

// BorrowsHandler reports whether the job runs another job's handler, and so inherits that job's Uses and Needs.
func (j *Job) BorrowsHandler() bool { return j.Defined() && j.Handler != j.Name }

// HandledBy reports whether the peers with a catalog can run the job.
func (j *Job) HandledBy(c *Catalog) bool {
	if c != j.handledBy {
		if _, ok := c.Jobs[j.HandlerName()]; !ok || c.Pipelines[j.HandlerName()] {
			return false
		}
		j.handledBy = c
	}
	return true
}

// Inherit returns the limits and the tags in effect for a job with this plan and the given handler's, which may be nil.
func (p *Plan) Inherit(handler *Plan) (uses, needs []string) {
	if uses, needs = p.Uses, p.Needs; handler == nil {
		return uses, needs
	}
	if uses == nil {
		uses = handler.Uses
	}
	if needs == nil {
		needs = handler.Needs
	}
	return uses, needs
}

// Uses returns the limits that each of the job's tasks takes a place in. It is valid during Advance.
func (j *Job) Uses() []string { return j.uses }

// Suits reports whether a peer has the tags and the features that the job asks for. It is valid during Advance.
func (j *Job) Suits(p *Profile) bool {
	return containsAll(p.Tags, j.needs) && containsAll(p.Can, j.requires)
}

func containsAll[T comparable](have, want []T) bool {
	for _, item := range want {
		if !slices.Contains(have, item) {
			return false
		}
	}
	return true
}

// OpenRuns counts the job's open runs, but for those shelved in its delayed line, which its record knows nothing of.
func (j *Job) OpenRuns() int {
	n := len(j.Window) + len(j.Unread) + j.Queued + j.Backfills
	for range j.Lines[DelayedLine].Unshelved {
		n++
	}
	return n
}

// FindRun returns a run of the window, or nil.
func (j *Job) FindRun(id string) *Run {
	const searched = 16
	if j.byID == nil && len(j.Window) > searched {
		j.byID = make(map[string]*Run, len(j.Window))
		for _, r := range j.Window {
			j.byID[r.ID] = r
		}
	}
	if j.byID != nil {
		return j.byID[id]
	}
	for _, r := range j.Window {
		if r.ID == id {
			return r
		}
	}
	return nil
}

func (j *Job) addToWindow(r *Run) {
	if j.Window = append(j.Window, r); j.byID != nil {
		j.byID[r.ID] = r
	}
}

func (j *Job) removeFromWindow(gone func(*Run) bool) {
	j.Window = slices.DeleteFunc(j.Window, func(r *Run) bool {
		if !gone(r) {
			return false
		}
		delete(j.byID, r.ID)
		return true
	})
	if len(j.Window) == 0 {
		j.byID = nil
	}
}

// countTicket notes that a task has got its ticket, or with a negative delta that it has lost it.
func (j *Job) countTicket(t *Task, delta int) {
	j.tickets += delta
	j.Tickets.Add(t.Peer, delta)
	for _, limit := range t.Limits {
		j.Places.Add(limit, delta)
	}
}

// recordSize is about the size of the job's state record.
func (j *Job) recordSize() int {
	const fixed, perRun, perSlot = 150, 26, 42
	return fixed + len(j.Problem) + len(j.Waiting) + perRun*len(j.Window) + perSlot*(len(j.Lines[0].Slots)+len(j.Lines[1].Slots))
}
