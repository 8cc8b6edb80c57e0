package model

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/x/jobkit/internal/schedule"
)

// scheduled reports whether the job's schedule is in force, even if its ticks are held back.
func (j *Job) scheduled() bool { return j.Exists && !j.Paused && !j.Dormant && j.Plan.Err == nil }

// ticking reports whether due ticks are fired. Otherwise they stay behind the cursor, for the misfire policy to settle.
func (j *Job) ticking(c *Change) bool { return j.scheduled() && !j.held(c) && !j.awaitsUpgrade(c) }

func (j *Job) held(c *Change) bool { return j.Held || c.App.Held }

// arm sets the cursor to the first tick after from, unless it is set.
func (j *Job) arm(c *Change, from int64) {
	if j.Armed || j.Paused || j.Plan.Err != nil {
		return
	}
	if j.Armed = true; j.stateWasLost() {
		j.Last = max(j.Last, c.Now)
	}
	plan := j.Plan.forCursor(c)
	switch when := j.Plan.When; when.Kind {
	case WhenDelay:
		// A run that ended earlier, and is heard of later, must not set a tick in a pause or under the last schedule.
		j.Last = max(j.Last, from)
		j.delayFrom(c, from)
	case WhenAt:
		// A time that has passed still counts, as a misfire, unless it may have run already.
		j.Next = plan.TickAfter(max(j.Last, c.App.LostAt))
	default:
		j.Next = plan.TickAfter(max(from, j.Last))
	}
}

// delayFrom gives a fixed-delay job its next tick, if its last scheduled run has ended.
func (j *Job) delayFrom(c *Change, t int64) {
	if j.Plan.When.Kind != WhenDelay || !j.Armed || j.Next != 0 {
		return
	}
	if j.TicksInLine == [2]int{} && !slices.ContainsFunc(j.Window, func(r *Run) bool { return r.ScheduledByJob() && !r.State.Final() }) {
		j.Next = j.Plan.forCursor(c).openPeriods.firstOpen(max(t+j.Plan.When.Interval.Milliseconds(), j.Last+1))
	}
}

// dueAt returns when the tick at the cursor fires, or 0.
func (j *Job) dueAt() int64 {
	if j.Next == 0 || j.Plan.Jitter == 0 || j.Next <= j.CatchUp {
		return j.Next
	}
	seed := time.UnixMilli(j.Next)
	if j.Plan.steadyJitter {
		seed = time.UnixMilli(0)
	}
	return j.Next + schedule.Jitter(j.Name, seed, j.Plan.Jitter).Milliseconds()
}

// TickDueAt returns when the tick at the cursor is due, or 0 if there is none or the job does not fire it.
func (j *Job) TickDueAt() int64 {
	if j.Broken != nil || !j.scheduled() || j.Held {
		return 0
	}
	return j.dueAt()
}

// tick makes a record for each due tick, up to limit, and moves the cursor past it.
func (j *Job) tick(c *Change, limit int) {
	if j.scheduled() {
		j.arm(c, c.Now)
	}
	if c.upgraded() {
		j.skipClosedTicks()
	}
	if j.runWasLost {
		j.runWasLost = false
		j.delayFrom(c, c.Now)
	}
	if !j.ticking(c) {
		return
	}
	for limit > 0 && j.Next != 0 && j.dueAt() <= c.Now && j.fireNext(c) {
		limit--
	}
}

// fireNext deals with the tick at the cursor, and reports false if the budget does not allow that.
func (j *Job) fireNext(c *Change) bool {
	if !c.Budget.Left() {
		j.unfinished = true
		return false
	}
	if j.Next > j.CatchUp && c.Now-j.dueAt() >= c.misfireAfter().Milliseconds() {
		if j.misfire(c); j.Next == 0 || j.Next > j.CatchUp {
			return true
		}
	}
	tick, due, cause := j.Next, j.dueAt(), ByTick
	if tick <= j.CatchUp {
		cause = ByMisfire
	} else {
		c.Lateness = max(c.Lateness, c.Now-due)
	}
	c.reached(tick)
	j.await(tick)
	j.Last, j.Next = tick, j.Plan.TickAfter(tick)
	r := j.newListed(c, TickID(j.Name, tick), cause, tick)
	if c.reached(due) {
		j.arrive(c, r)
	} else {
		j.delay(c, r, due) // its schedule is ending, and its jitter has not
	}
	return true
}

func (j *Job) newListed(c *Change, id string, cause Cause, scheduled int64) *Run {
	r := c.newRunIn(j.blankRun(), id, cause, scheduled)
	r.Listed = true
	j.addToWindow(r)
	return r
}

// fireOwed gives a record to each tick up to a time, whatever its jitter, and reports false if the budget ran out first.
func (j *Job) fireOwed(c *Change, until int64) bool {
	j.skipClosedTicks()
	for j.Plan.Err == nil && j.Next != 0 && j.Next <= max(until, j.CatchUp) {
		if !j.fireNext(c) {
			return false
		}
	}
	return true
}

// dropOwed counts the ticks up to a time in one missed run, for a schedule that stops. It never starts anything.
func (j *Job) dropOwed(c *Change, until int64, why string) {
	if j.skipClosedTicks(); j.Plan.Err != nil || j.Next == 0 || j.Next > until {
		return
	}
	first := j.Next
	count, last := j.owed(until)
	j.passTicks(c, last)
	// Somebody asked for this, so it needs no attention.
	latest, latestAt := j.Latest, j.LatestAt
	j.miss(c, first, count, fmt.Sprintf("%d due ticks did not run: %s", count, why))
	j.Latest, j.LatestAt = latest, latestAt
}

func (j *Job) disarm() { j.Next, j.Armed, j.CatchUp, j.Awaited = 0, false, 0, 0 }

// owed counts the ticks from the cursor up to a time, without visiting them, and returns the last.
func (j *Job) owed(until int64) (count, last int64) {
	if j.Plan.Schedule == nil {
		return 1, j.Next
	}
	count, latest := j.Plan.Schedule.Backlog(time.UnixMilli(j.Next), time.UnixMilli(until), 1)
	if len(latest) == 0 {
		return 1, j.Next
	}
	return count, latest[0].UnixMilli()
}

// passTicks moves the cursor past the ticks up to and including last.
func (j *Job) passTicks(c *Change, last int64) {
	c.reached(last)
	j.await(j.Next)
	j.Last, j.Next = last, j.Plan.TickAfter(last)
}

// miss makes the record of count ticks that do not run.
func (j *Job) miss(c *Change, first, count int64, reason string) {
	r := j.newListed(c, TickID(j.Name, first), ByMisfire, first)
	r.MissedTicks = count
	j.end(c, r, Missed, c.Now, reason)
}

// misfire applies the job's policy to all the ticks that are due. It records those that do
// not run, and leaves the cursor at the first that does, so that firing them can take many writes.
func (j *Job) misfire(c *Change) {
	first, keep := j.Next, int64(0)
	switch j.Plan.Misfire {
	case MisfireOnce:
		keep = 1
	case MisfireAll:
		keep = int64(max(j.Plan.MaxQueue, 1))
	}
	count, last := j.owed(c.Now)
	if keep > 0 {
		j.CatchUp = last
	}
	missed := count - keep
	if missed <= 0 {
		return
	}
	lastMissed := last
	if keep == 1 {
		_, lastMissed = j.owed(last - 1)
	} else if keep > 1 {
		lastMissed = first + int64(sort.Search(int(last-first), func(offset int) bool {
			n, _ := j.owed(first + int64(offset))
			return n >= missed
		}))
	}
	j.passTicks(c, lastMissed)
	late := (time.Duration(c.Now-first) * time.Millisecond).Round(time.Second)
	j.miss(c, first, missed, fmt.Sprintf("%d of %d due ticks did not run: %sthe oldest was %v late, past MisfireAfter (%v), and the misfire policy is %q",
		missed, count, j.whyLate(c, first), late, c.misfireAfter(), j.Plan.Misfire))
}

// whyLate names the hold that a tick waited for, if there was one.
func (j *Job) whyLate(c *Change, tick int64) string {
	switch {
	case j.Held || j.ReleasedAt > tick:
		return "the job was held, "
	case c.App.Held || c.App.ReleasedAt > tick:
		return "the app was held, "
	}
	return ""
}
