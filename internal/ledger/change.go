package ledger

import (
	"encoding/binary"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/x/jobkit/internal/store"
)

// Obstacle is what keeps a task from starting.
type Obstacle int

// The obstacles.
const (
	NoObstacle Obstacle = iota
	// NoPeer: no live peer has the handler, or the one that the run is pinned to is not there.
	NoPeer
	// NoRoom: the peers that could take it are full.
	NoRoom
	// HomeFull: the peer that this shard is for is full. Other shards may start.
	HomeFull
	atMaxParallel
)

// Seat is a peer that takes a task.
type Seat struct{ ID, Name string }

// World is what only the leader knows: the peers.
type World interface {
	// Declaration returns the encoded Spec that wins for a job, and since when its peers could run it.
	Declaration(job string) (spec string, since int64, ok bool)
	// Homes returns the IDs of the live peers that have the job's handler and, unless pin is "", that name.
	Homes(j *Job, pin string) []string
	// Place chooses the peer for a task.
	Place(j *Job, r *Run, t *Task) (Seat, Obstacle)
	// Movable reports whether a task that its peer has not claimed would start sooner elsewhere.
	Movable(j *Job, r *Run, t *Task) bool
	// Count notes that a peer holds delta more tickets.
	Count(peer string, delta int)
}

// Offer is a ticket to dispatch.
type Offer struct{ Peer, Ticket string }

// Change gathers the writes for one atomic step, and what is to follow once it is applied.
type Change struct {
	Batch *store.Batch
	// World is nil for an operator, who starts no task.
	World World
	// Horizon is the time up to which the leader keeps jobs in memory.
	Horizon int64
	// Declarations names the catalogs that World.Declaration answers from, or is "".
	Declarations string
	Outlook
	// Unchecked leaves out each job's condition, for a leader that has used ExpectNoEdits in their place.
	Unchecked bool

	Offers []Offer
	// Polls are the peers that have a stop to read.
	Polls  []string
	Events []Event
	// Trims are the jobs whose history has grown.
	Trims []string

	ledger         *Ledger
	now, nowMicros int64
	version        string
	scratch        encoder
	ticketTables   map[string]store.Table
	records, size  int
	ended          [len(FinalStates)]int64
	opened, bytes  int64
}

// Outlook is what a Change needs to know of the whole app.
type Outlook struct {
	// LostAt is when the app's data was last found gone.
	LostAt int64
	// Crowded says that too many runs are open for more to queue.
	Crowded bool
}

// NewChange starts a Change at the store's present time.
func (l *Ledger) NewChange() *Change {
	now := l.Clock.Now()
	return &Change{
		Batch: new(store.Batch), ledger: l, now: now.UnixMilli(), nowMicros: now.UnixMicro(), ticketTables: map[string]store.Table{},
		version: string(binary.LittleEndian.AppendUint64(nil, rand.Uint64())),
	}
}

// One step stays within these, give or take a job, so that Redis is never held for long.
const (
	recordsPerChange = 750
	bytesPerChange   = 1 << 20
)

// Full reports whether the Change should take on no more.
func (c *Change) Full() bool { return c.records >= recordsPerChange || c.size >= bytesPerChange }

// Empty reports whether there is nothing to write.
func (c *Change) Empty() bool { return len(c.Batch.Writes) == 0 }

// reached reports whether a time has come. The batch then requires the store's own clock to agree.
func (c *Change) reached(t int64) bool {
	if t > c.now {
		return false
	}
	c.Batch.NotBefore = max(c.Batch.NotBefore, t)
	return true
}

// ticketTable returns a peer's table, and whether the Change has used it before.
func (c *Change) ticketTable(peer string) (store.Table, bool) {
	table, known := c.ticketTables[peer]
	if !known {
		table = ticketTable(peer)
		c.ticketTables[peer] = table
	}
	return table, known
}

func (c *Change) newRun(id string, cause Cause, scheduled int64) *Run {
	c.opened++
	return &Run{
		ID: id, State: Queued, Cause: cause, Scheduled: scheduled,
		Order: c.ledger.Clock.order(c.nowMicros), dirty: true, fresh: true,
	}
}

// post stores a run that belongs to no loaded job, and tells the leader of it.
func (c *Change) post(r *Run) {
	r.Reason = "waiting for the leader to admit it; with no replica running, there is none"
	r.unusual = true
	c.saveRun(r)
	c.Batch.Post(Note{Kind: NoteTriggered, Subject: r.ID}.encode())
}

// Seal adds the counters, once every job is saved, and returns the batch.
func (c *Change) Seal() *store.Batch {
	minute := strconv.FormatInt(c.now/time.Minute.Milliseconds(), 10)
	add := func(t store.Table, field string, n int64) {
		if n != 0 {
			c.Batch.Increment(t, field, n)
		}
	}
	for i, state := range FinalStates {
		add(totalTable, state.String(), c.ended[i])
		add(minuteTable, string(rune(state))+minute, c.ended[i])
	}
	add(totalTable, openField, c.opened)
	add(totalTable, bytesField, c.bytes)
	return c.Batch
}
