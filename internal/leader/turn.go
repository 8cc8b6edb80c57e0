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

// requeue puts the jobs that still wait after their turn back in line. Those that got a worker go last,
// or the same few would take every worker. The others keep their places, but only so many
// that were passed over do, since each is asked again whenever a worker is freed.
func (t *term) requeue(batch []*entry, turns []turn, needs []ledger.Need) {
	if len(turns) == 0 {
		return
	}
	var front, back, last []*entry
	t.passedOver = 0
	for i, turn := range turns {
		e := batch[i]
		e.passedOver = turn == unsuited || (turn == outrun && e.passedOver)
		if needs[i].Waiting != ledger.NoRoom || e.in[noRoom] {
			continue
		}
		switch e.in[noRoom] = true; {
		case turn == served:
			last = append(last, e)
		case !e.passedOver:
			front = append(front, e)
		case t.passedOver < t.batchLimit/4:
			front = append(front, e)
			t.passedOver++
		default:
			back, e.passedOver = append(back, e), false
		}
	}
	t.queues[noRoom] = append(append(slices.Insert(t.queues[noRoom], 0, front...), back...), last...)
}
