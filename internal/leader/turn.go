package leader

import (
	"slices"

	"github.com/x/jobkit/internal/ledger"
)

// turn is what became of a job that was taken from the noRoom queue.
type turn int

const (
	// outrun: the jobs ahead of it took all the room.
	outrun turn = iota
	// unsuited: there was room, but none that it can use.
	unsuited
	served
)

// takeTurn advances a job that was waiting for room.
func (t *term) takeTurn(c *ledger.Change, e *entry) turn {
	room, _ := t.room()
	offers := len(c.Offers)
	e.job.Advance(c, e.ticks)
	switch {
	case len(c.Offers) > offers:
		return served
	case room > 0:
		return unsuited
	}
	return outrun
}

// requeue puts the jobs that still wait after their turn back in line. Those that got a worker go
// last, or the same few would take every worker. One that never had the chance keeps its place.
func (t *term) requeue(batch []*entry, turns []turn, needs []ledger.Need) {
	var byTurn [served + 1][]*entry
	for i, turn := range turns {
		if e := batch[i]; needs[i].Waiting == ledger.NoRoom && !e.in[noRoom] {
			e.in[noRoom], byTurn[turn] = true, append(byTurn[turn], e)
		}
	}
	line := slices.Insert(t.queues[noRoom], 0, byTurn[outrun]...)
	t.queues[noRoom] = append(append(line, byTurn[unsuited]...), byTurn[served]...)
}
