package ledger

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/x/jobkit/internal/schedule"
)

func (j *Job) ticking() bool { return j.Exists && !j.Paused && !j.Dormant && j.Plan.Err == nil }

// arm sets the cursor to the first tick after from, unless it is set.
func (j *Job) arm(c *Change, from int64) {
	if j.armed || j.Paused || j.Plan.Err != nil {
		return
	}
	j.armed, j.dirty = true, true
	switch when := j.Plan.When; when.Kind {
	case WhenDelay:
		// A run that ended earlier, and is heard of later, must not set a tick in a pause or under the last schedule.
		j.last = max(j.last, from)
		j.delayFrom(from)
	case WhenAt:
		// A time that has passed still counts, as a misfire, unless it may have run already.
		if when.At > max(j.last, c.LostAt) {
			j.Next = when.At
		}
	default:
		j.Next = j.tickAfter(max(from, j.last))
	}
}

// delayFrom gives a fixed-delay job its next tick, if its last scheduled run has ended.
func (j *Job) delayFrom(t int64) {
	if j.Plan.When.Kind != WhenDelay || !j.armed || j.Next != 0 {
		return
	}
	if !slices.ContainsFunc(j.runs, func(r *Run) bool { return r.scheduledByJob() && !r.State.Final() }) {
		j.Next, j.dirty = max(t+j.Plan.When.Interval.Milliseconds(), j.last+1), true
	}
}

func (j *Job) tickAfter(t int64) int64 {
	if j.Plan.Schedule != nil {
		if next, ok := j.Plan.Schedule.Next(time.UnixMilli(t)); ok {
			return next.UnixMilli()
		}
	}
	return 0
}

// dueAt returns when the tick at the cursor fires, or 0.
func (j *Job) dueAt() int64 {
	if j.Next == 0 || j.Plan.Jitter == 0 {
		return j.Next
	}
	return j.Next + schedule.Jitter(j.Name, time.UnixMilli(j.Next), j.Plan.Jitter).Milliseconds()
}

// Overdue returns for how long the tick at the cursor has been due, or 0.
func (j *Job) Overdue(now time.Time) time.Duration {
	if !j.ticking() || j.Next == 0 {
		return 0
	}
	return max(now.Sub(time.UnixMilli(j.dueAt())), 0)
}

// fire makes a record for each due tick and moves the cursor past it.
func (j *Job) fire(c *Change, dueAt func() int64, limit int) {
	if j.Next != 0 && c.now-j.dueAt() >= c.ledger.MisfireAfter.Milliseconds() {
		j.misfire(c)
	}
	for ; limit > 0 && j.Next != 0 && c.reached(dueAt()); limit-- {
		j.fireTick(c, j.Next, ByTick)
	}
}

func (j *Job) fireTick(c *Change, tick int64, cause Cause) {
	j.last, j.Next = tick, j.tickAfter(tick)
	r := c.newRun(tickID(j.Name, tick), cause, tick)
	j.list(r)
	j.admit(c, r)
}

// settleSchedule ends the present schedule, after giving a record to each tick that it owes.
func (j *Job) settleSchedule(c *Change) {
	if j.Plan.Err == nil {
		j.fire(c, func() int64 { return j.Next }, math.MaxInt)
	}
	j.Next, j.armed, j.dirty = 0, false, true
}

// abandonSchedule counts the ticks that were due, with no leader to fire them, when the job went dormant.
func (j *Job) abandonSchedule(c *Change) {
	if j.Plan.Err != nil || j.Next == 0 || j.Next > j.idle {
		return
	}
	first := j.Next
	count, _ := j.passBacklog(c, j.idle, 0)
	j.miss(c, first, count, fmt.Sprintf("%d due ticks did not run: no replica declared the job any more, and then it was removed", count))
}

// passBacklog moves the cursor past the ticks up to a time. It returns their number, and the latest keep of them.
func (j *Job) passBacklog(c *Change, until int64, keep int) (count int64, latest []time.Time) {
	ticks := j.Plan.Schedule
	if ticks == nil {
		ticks = schedule.At(time.UnixMilli(j.Next))
	}
	count, latest = ticks.Backlog(time.UnixMilli(j.Next), time.UnixMilli(until), max(keep, 1))
	j.last = j.Next
	if len(latest) > 0 {
		j.last = latest[len(latest)-1].UnixMilli()
	}
	c.reached(j.last)
	j.Next = j.tickAfter(j.last)
	return count, latest[:min(keep, len(latest))]
}

// miss makes the record of count ticks that do not run.
func (j *Job) miss(c *Change, first, count int64, reason string) {
	r := c.newRun(tickID(j.Name, first), ByMisfire, first)
	r.MissedTicks = count
	j.list(r)
	j.end(c, r, Missed, c.now, reason)
}

// misfire settles the whole backlog by the job's policy.
func (j *Job) misfire(c *Change) {
	first, keep := j.Next, 0
	switch j.Plan.Misfire {
	case MisfireOnce:
		keep = 1
	case MisfireAll:
		keep = max(j.Plan.MaxQueue, 1)
	}
	count, latest := j.passBacklog(c, c.now, keep)
	if missed := count - int64(len(latest)); missed > 0 {
		late := (time.Duration(c.now-first) * time.Millisecond).Round(time.Second)
		j.miss(c, first, missed, fmt.Sprintf("%d of %d due ticks did not run: the oldest was %v late, past MisfireAfter (%v), and the misfire policy is %q",
			missed, count, late, c.ledger.MisfireAfter, j.Plan.Misfire))
	}
	for _, tick := range latest {
		j.fireTick(c, tick.UnixMilli(), ByMisfire)
	}
}
