package model

// Effects is all that the rules have decided in one Change. Package record turns it into one atomic write.
// The runs and jobs that it points to must not change until then.
type Effects struct {
	// NotBefore is a time that the store's own clock must have reached.
	NotBefore int64
	// UpgradeFor, if set, makes the write move the app to format 2, and says why.
	UpgradeFor string
	// UnchangedRuns must still be stored as they Were, and AbsentRuns must not be stored.
	UnchangedRuns []RunWrite
	AbsentRuns    []string
	// UnchangedTickets must still start with their Value.
	UnchangedTickets []TicketRef

	Jobs  []JobWrite
	Runs  []RunWrite
	Tasks []TaskWrite
	Steps []StepWrite
	// Emptied names the runs that were replaced, and lose their tasks, steps and logs.
	Emptied []string
	// StaleSlots are members of a line's index whose runs are no longer there.
	StaleSlots []StaleSlot
	Offers     []Offer
	// Stops ask the holders of tickets to cancel their handlers, for the reason in Value.
	Stops []TicketRef
	// ClosedTickets and ClosedStops are deleted.
	ClosedTickets, ClosedStops []TicketRef
	// Flagged names the broken jobs, which are listed as needing attention without being written.
	Flagged []string
	Notes   []Note
	Logged  []LogEntry
	Totals  Totals

	// The rest is not stored, and calls for something once the write is applied.

	Events []Event
	// Ended names the runs that ended, for whoever waits for them.
	Ended []string
	// Posted holds the runs that Notes tell the leader of.
	Posted []*Run
	// Polls are the peers that have a stop to read.
	Polls []string
	// Redefined names the jobs whose definition is written.
	Redefined []string
	// Trims are the jobs whose history has grown.
	Trims []string
	// Lateness is how late the latest tick was fired, in milliseconds.
	Lateness int64
}

// JobWrite is a job whose state record is written, on the condition that it still has the Revision of Was.
type JobWrite struct {
	*Job
	Was JobIndexing
	// Existed is the Exists that is stored.
	Existed bool
	// DefinitionChanged and PlacesChanged say that those records are written too.
	DefinitionChanged, PlacesChanged bool
}

// JobIndexing is the part of a stored [JobState] that conditions and indexes depend on.
type JobIndexing struct {
	Revision, Problem string
	Wake              int64
}

// Indexing returns that part.
func (s *JobState) Indexing() JobIndexing { return JobIndexing{s.Revision, s.Problem, s.Wake} }

// RunWrite is a run with the state that is stored, which is zero for a new run.
type RunWrite struct {
	*Run
	Was RunState
}

// TaskWrite is a task of a run that has several.
type TaskWrite struct {
	Run   string
	Index int
	*Task
}

// StepWrite is one step of a pipeline's run or, if Graph is set, the graph that the run keeps.
type StepWrite struct {
	Run   string
	Index int
	State StepState
	Graph *Graph
}

// StaleSlot is a member of a line's index.
type StaleSlot struct {
	Job  string
	Line LineKind
	Slot
}

// TicketRef names a peer's ticket.
type TicketRef struct{ Peer, Ticket, Value string }

// Offer is a new ticket.
type Offer struct {
	Peer, Ticket string
	Assignment
}

// Totals are changes to the app's counters.
type Totals struct {
	// Ended is by position in FinalStates.
	Ended [len(FinalStates)]int64
	// Delayed counts the runs shelved in a delayed line, and Open every other open run.
	Open, Delayed int64
	Bytes         int64
}

// count adds delta to the counter that a run in the given state is part of.
func (t *Totals) count(s RunState, delta int64) {
	switch {
	case !s.State.Open():
	case s.Shelved && s.Line() == DelayedLine:
		t.Delayed += delta
	default:
		t.Open += delta
	}
}

// Recycle takes the longest lists of what is stored out of e, once they are encoded. It returns empty Effects that have their memory.
func (e *Effects) Recycle() Effects {
	spare := Effects{
		Jobs: emptied(e.Jobs), Runs: emptied(e.Runs), Tasks: emptied(e.Tasks), UnchangedRuns: emptied(e.UnchangedRuns),
		Offers: emptied(e.Offers), ClosedTickets: emptied(e.ClosedTickets), Ended: emptied(e.Ended),
	}
	e.Jobs, e.Runs, e.Tasks, e.UnchangedRuns, e.Offers, e.ClosedTickets, e.Ended = nil, nil, nil, nil, nil, nil, nil
	return spare
}

func emptied[T any](list []T) []T {
	clear(list)
	return list[:0]
}
