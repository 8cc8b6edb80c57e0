package ledger

// Outcome is how an attempt ended.
type Outcome byte

// The outcomes. The zero Outcome belongs to an attempt that still runs.
const (
	AttemptSucceeded Outcome = 's'
	AttemptFailed    Outcome = 'f'
	AttemptTimedOut  Outcome = 't'
	AttemptCanceled  Outcome = 'c'
	AttemptLost      Outcome = 'l'
	// AttemptHandedBack ended because its peer shut down.
	AttemptHandedBack Outcome = 'h'
	// AttemptDeclined was claimed but never started, and is not recorded.
	AttemptDeclined Outcome = 'd'
)

// Attempt is one start of a task's handler.
type Attempt struct {
	Number int
	// Peer is the peer's name.
	Peer string
	// Ended is 0 until the handler has returned or is given up on.
	Started, Ended int64
	Outcome        Outcome
	Error          string
	tail           string
}

// Task is one shard of a run.
type Task struct {
	// State is Running while the outcome of its ticket is awaited. A task that
	// timed out or was canceled has another state, but keeps the ticket until the handler returns.
	State State
	// Peer is the ID of the peer that holds its ticket, or "".
	Peer, PeerName string
	// Home is the ID of the peer that a broadcast made this shard for.
	Home           string
	Param          string
	Cursor, Result string
	Done, Size     int64
	// NotBefore is the end of its backoff.
	NotBefore int64
	Stuck     bool
	Attempts  []Attempt

	// serial tells its tickets apart.
	serial int64
	// recorded says that the ticket's attempt is the last of Attempts, and stopped that the ticket has a stop.
	recorded, stopped        bool
	starts, failures, losses int
	logEnd, logBytes         int64
	tail                     string

	dirty bool
}

func (t *Task) encode(e *encoder) {
	e.byte(byte(t.State))
	e.flag(t.Stuck)
	e.flag(t.recorded)
	e.flag(t.stopped)
	e.text(t.Peer)
	e.text(t.PeerName)
	e.text(t.Home)
	e.text(t.Param)
	e.text(t.Cursor)
	e.text(t.Result)
	e.int(t.Done)
	e.int(t.Size)
	e.int(t.NotBefore)
	e.int(t.serial)
	e.int(t.logEnd)
	e.int(t.logBytes)
	e.count(t.starts)
	e.count(t.failures)
	e.count(t.losses)
	e.count(len(t.Attempts))
	for i := range t.Attempts {
		a := &t.Attempts[i]
		e.nested(func() {
			e.byte(byte(a.Outcome))
			e.count(a.Number)
			e.int(a.Started)
			e.int(a.Ended)
			e.text(a.Peer)
			e.text(a.Error)
			e.raw(a.tail)
		})
	}
	e.raw(t.tail)
}

func (t *Task) decode(record string) error {
	d := decoder{rest: record}
	*t = Task{
		State: State(d.byte()), Stuck: d.flag(), recorded: d.flag(), stopped: d.flag(),
		Peer: d.text(), PeerName: d.text(), Home: d.text(), Param: d.text(), Cursor: d.text(), Result: d.text(),
		Done: d.int(), Size: d.int(), NotBefore: d.int(), serial: d.int(), logEnd: d.int(), logBytes: d.int(),
		starts: d.count(), failures: d.count(), losses: d.count(),
	}
	for range d.length() {
		a := decoder{rest: d.text()}
		attempt := Attempt{Outcome: Outcome(a.byte()), Number: a.count(), Started: a.int(), Ended: a.int(), Peer: a.text(), Error: a.text()}
		attempt.tail = a.rest
		t.Attempts = append(t.Attempts, attempt)
		d.require(!a.bad)
	}
	d.require(t.State.String() != "" && (!t.recorded || len(t.Attempts) > 0))
	t.tail = d.rest
	return d.err()
}

// lastError is why the latest attempt did not succeed.
func (t *Task) lastError() string {
	if len(t.Attempts) == 0 {
		return ""
	}
	return t.Attempts[len(t.Attempts)-1].Error
}

const taskOverhead, attemptOverhead = 40, 20

func (t *Task) size() int64 {
	n := taskOverhead + len(t.Param) + len(t.Cursor) + len(t.Result)
	for i := range t.Attempts {
		n += attemptOverhead + len(t.Attempts[i].Peer) + len(t.Attempts[i].Error)
	}
	return int64(n) + t.logBytes
}
