package ledger

import (
	"fmt"
	"time"
)

// sharedParamsBytes is the longest Params that are copied into each ticket of a sharded run.
const sharedParamsBytes = 256

// Advance does all that is due: it follows the declarations, ends the runs
// whose tasks have, fires ticks and offers tasks. Call it once in a Change, after any reports.
// Due ticks beyond the given number stay behind the cursor.
func (j *Job) Advance(c *Change, ticks int) {
	j.waiting, j.timer, j.unfinished = NoObstacle, 0, false
	j.concludeRuns(c)
	j.declare(c)
	j.expire(c)
	if j.ticking() {
		j.arm(c, c.now)
	}
	j.admitDue(c)
	if j.ticking() && ticks > 0 {
		j.fire(c, j.dueAt, ticks)
	}
	j.release(c)
}

func (j *Job) wakeBy(t int64) { j.timer = earliest(j.timer, t) }

func earliest(a, b int64) int64 {
	if a == 0 || (b != 0 && b < a) {
		return b
	}
	return a
}

// release offers the tasks that may start, oldest run first.
func (j *Job) release(c *Change) {
	slotTaken := false
	for _, r := range j.runs {
		if !r.occupies() {
			continue
		}
		r.nudge(c)
		switch {
		case r.State.Final():
		case slotTaken && r.State == Queued && j.Plan.Overlap != OverlapAllow:
			r.setReason(waitsForEarlierRun)
		case j.Plan.Err != nil:
			r.setReason("waiting for the job's options to be put right: " + j.Plan.Err.Error())
		default:
			j.releaseRun(c, r)
		}
		slotTaken = true
	}
}

// nudge has the peers of a canceled run read their stops now, not at their next beat.
func (r *Run) nudge(c *Change) {
	if r.nudged || r.State != Canceled {
		return
	}
	r.nudged = true
	for i := range r.Tasks {
		if r.Tasks[i].stopped {
			c.Polls = append(c.Polls, r.Tasks[i].Peer)
		}
	}
}

func (j *Job) releaseRun(c *Change, r *Run) {
	if r.Total == 0 && !j.split(c, r) {
		j.wait(r, NoPeer)
		return
	}
	for r.firstQueued < r.Total && r.Tasks[r.firstQueued].State != Queued {
		r.firstQueued++
	}
	reason := ""
	for shard := r.firstQueued; shard < r.Total; shard++ {
		t := &r.Tasks[shard]
		switch {
		case t.State != Queued:
		case t.Peer != "":
			reason = "waiting for the handler of the last attempt to return"
		case !c.reached(t.NotBefore):
			j.wakeBy(t.NotBefore)
			reason = "waiting to retry after a failed attempt"
		case j.Plan.MaxParallel > 0 && j.tickets >= j.Plan.MaxParallel:
			j.wait(r, atMaxParallel)
			return
		case c.Full() && j.tickets > 0:
			j.unfinished = true
			return
		default:
			seat, obstacle := c.World.Place(j, r, t)
			if obstacle == NoObstacle {
				j.offer(c, r, shard, seat)
				continue
			}
			if j.wait(r, obstacle); obstacle != HomeFull {
				return
			}
			reason = r.Reason
		}
	}
	r.setReason(reason)
}

func (j *Job) wait(r *Run, obstacle Obstacle) {
	switch {
	case obstacle == atMaxParallel:
		r.setReason(fmt.Sprintf("waiting for another task to end (MaxParallel is %d)", j.Plan.MaxParallel))
		return
	case obstacle != NoPeer:
		j.waiting = NoRoom
		r.setReason("waiting for a free worker on a peer that its route allows")
		return
	case r.Pin != "":
		r.setReason(fmt.Sprintf("waiting for a live peer named %q that has the handler %q", r.Pin, j.HandlerName()))
	default:
		r.setReason(fmt.Sprintf("waiting for a live peer that has the handler %q", j.HandlerName()))
	}
	j.waiting = max(j.waiting, NoPeer)
}

// split freezes the run's shards. It reports false for a broadcast with nobody to run it.
func (j *Job) split(c *Change, r *Run) bool {
	where, total := j.Plan.Where, 1
	var homes []string
	switch where.Kind {
	case WhereBroadcast:
		homes = c.World.Homes(j, r.Pin)
		total = min(len(homes), MaxShards)
	case WhereShards:
		total = where.Shards
	case WhereShardParams:
		total = len(where.Params)
	}
	if total == 0 {
		return false
	}
	r.makeTasks(total)
	r.unfinished, r.dirty = total, true
	for shard, home := range homes[:min(len(homes), total)] {
		r.touch(shard).Home = home
	}
	for shard, param := range where.Params[:min(len(where.Params), total)] {
		r.touch(shard).Param = param
	}
	return true
}

func (j *Job) offer(c *Change, r *Run, shard int, seat Seat) {
	r.setTaskState(shard, Running)
	t := &r.Tasks[shard]
	if t.serial == 0 && !r.scheduledByJob() {
		// A key can name a new run once the old one is trimmed, and peers remember tickets.
		t.serial = r.Order
	}
	t.serial++
	t.Peer, t.PeerName, t.NotBefore = seat.ID, seat.Name, 0
	j.countHeld(c, r, seat.ID, 1)
	if r.State == Queued {
		r.State, r.dirty = Running, true
	}
	if r.Started == 0 {
		r.Started = c.now
	}
	retention := c.ledger.Retention
	a := Assignment{
		Handler: j.Handler, Scheduled: r.Scheduled, Attempt: t.starts + 1, Total: r.Total, Params: r.Params,
		ShardParam: t.Param, Cursor: t.Cursor, Parent: r.Parent, Timeout: j.Plan.Timeout,
		// Open runs are never trimmed, so one run's logs must leave room for the others.
		LogEnd: t.logEnd, LogLimit: min(retention.LogBytes, retention.Bytes/4/int64(r.Total)),
	}
	if r.Total > 1 && len(r.Params) > sharedParamsBytes {
		a.Params, a.ParamsInRun = "", true
	}
	table, known := c.ticketTable(seat.ID)
	a.padded = !known
	name, value := ticketName(r.ID, shard, t.serial), a.encode(&c.scratch)
	c.Batch.Put(table, name, value)
	c.Offers = append(c.Offers, Offer{seat.ID, name})
	c.size += len(value)
	if r.Total > 1 {
		c.records++
	}
}

func (j *Job) countHeld(c *Change, r *Run, peer string, delta int) {
	r.held += delta
	j.countTicket(peer, delta)
	if c.World != nil {
		c.World.Count(peer, delta)
	}
}

// Need says what a job that was just saved needs of the leader.
type Need struct {
	// Wake is when to advance it again, or the zero time.
	Wake time.Time
	// Waiting is NoPeer or NoRoom if it should advance as soon as that changes.
	Waiting Obstacle
	// Resident is false if the scan will find it again in time.
	Resident bool
}
