package checker

import (
	"cmp"
	"slices"
	"time"

	"github.com/x/jobkit"
)

// tickAfter returns the first tick of a schedule after t, or the zero time. A fixed delay has no such ticks.
func tickAfter(o jobkit.JobOptions, t time.Time) time.Time {
	switch {
	case o.Every > 0:
		every := o.Every.Milliseconds()
		return time.UnixMilli((t.UnixMilli()/every + 1) * every)
	case o.Cron != "":
		if next, _ := jobkit.NextTimes("CRON_TZ="+cmp.Or(o.Zone, "UTC")+" "+o.Cron, t, 1); len(next) > 0 {
			return next[0]
		}
	case o.At.After(t):
		return o.At
	}
	return time.Time{}
}

func isTick(o jobkit.JobOptions, t time.Time) bool {
	return o.FixedDelay > 0 || tickAfter(o, t.Add(-time.Millisecond)).Equal(t)
}

// ticksOf returns the ticks that a record stands for under a schedule.
func ticksOf(run *jobkit.RunInfo, o jobkit.JobOptions) []time.Time {
	ticks := []time.Time{run.ScheduledAt}
	for int64(len(ticks)) < run.Missed {
		next := tickAfter(o, ticks[len(ticks)-1])
		if next.IsZero() {
			break
		}
		ticks = append(ticks, next)
	}
	return ticks
}

func (p Period) contains(t time.Time) bool { return t.After(p.From) && !t.After(p.Until) }

func isOfTick(run *jobkit.RunInfo) bool {
	return run.Cause == jobkit.CauseTick || run.Cause == jobkit.CauseMisfire
}

func (c *checker) checkTicks(j *job) {
	scheduled := slices.DeleteFunc(slices.Clone(j.runs), func(run *jobkit.RunInfo) bool { return !isOfTick(run) })
	for i, run := range scheduled {
		c.checkTickRecord(j, run, scheduled[i+1:])
	}
	for _, p := range j.periods {
		switch {
		case p.Paused || p.Until.IsZero():
		case p.Options.FixedDelay > 0:
			c.checkDelays(p, scheduled)
		default:
			c.checkCover(p, scheduled)
		}
	}
}

// checkTickRecord requires a record's ticks to be real, due, and in no later record.
func (c *checker) checkTickRecord(j *job, run *jobkit.RunInfo, later []*jobkit.RunInfo) {
	periods := j.periods
	if i := slices.IndexFunc(periods, func(p Period) bool { return p.contains(run.ScheduledAt) }); i >= 0 {
		periods = periods[i : i+1]
		if periods[0].Paused {
			c.fail(NoTickVanishes, j.name, run.ScheduledAt, "run %s is for a tick in a pause", run.ID)
		}
	}
	// Where the schedule is in doubt, the one that ends a missed record soonest gets the benefit.
	var last time.Time
	for _, p := range periods {
		if ticks := ticksOf(run, p.Options); isTick(p.Options, run.ScheduledAt) && int64(len(ticks)) >= run.Missed {
			if end := ticks[len(ticks)-1]; last.IsZero() || end.Before(last) {
				last = end
			}
		}
	}
	switch {
	case len(periods) > 0 && last.IsZero():
		c.fail(NoTickVanishes, j.name, run.ScheduledAt, "run %s does not fit the job's schedule", run.ID)
	case last.After(run.CreatedAt):
		c.fail(NoTickVanishes, j.name, run.CreatedAt, "run %s was made before its tick, %s", run.ID, clock(last))
	case len(later) > 0 && (!later[0].ScheduledAt.After(last) || later[0].ScheduledAt.Equal(run.ScheduledAt)):
		c.fail(NoTickVanishes, j.name, later[0].ScheduledAt, "the tick of %s is also counted in %s", later[0].ID, run.ID)
	}
}

func (c *checker) checkCover(p Period, scheduled []*jobkit.RunInfo) {
	covered := map[int64]bool{}
	for _, run := range scheduled {
		for _, tick := range ticksOf(run, p.Options) {
			covered[tick.UnixMilli()] = true
		}
	}
	for tick := tickAfter(p.Options, p.From); p.contains(tick); tick = tickAfter(p.Options, tick) {
		if !covered[tick.UnixMilli()] {
			c.fail(NoTickVanishes, p.Job, tick, "the tick has no run, and no missed record counts it")
		}
	}
}

// checkDelays requires each run that ended in the period to be followed by a tick one delay later.
func (c *checker) checkDelays(p Period, scheduled []*jobkit.RunInfo) {
	delay, alive := p.Options.FixedDelay, false
	// A retry moves a run's end, and holds up whichever tick is next.
	exact := !slices.ContainsFunc(scheduled, func(run *jobkit.RunInfo) bool { return c.retried[run.ID] > 0 })
	// A tick is set only once a leader hears of the last run's end, and after a fault the period may be over by then.
	unheard := func(ended time.Time) bool {
		return slices.ContainsFunc(c.faults, func(f Event) bool { return f.Time.Before(p.Until) && f.Until.Add(faultLingers).After(ended) })
	}
	for i, run := range scheduled {
		alive = alive || run.EndedAt.After(p.From) || run.ScheduledAt.After(p.From) || (i+1 == len(scheduled) && unheard(run.EndedAt))
		due := run.EndedAt.Add(delay)
		if !due.After(run.ScheduledAt) {
			// The store's clock was set back after the tick. A tick's time names its run, so ticks never go back.
			due = run.ScheduledAt.Add(time.Millisecond)
		}
		if !p.contains(run.ScheduledAt) || !p.contains(due) {
			continue
		}
		if i+1 < len(scheduled) && p.contains(scheduled[i+1].ScheduledAt) {
			if next := scheduled[i+1]; exact && !next.ScheduledAt.Equal(due) {
				c.fail(NoTickVanishes, p.Job, due, "the tick after %s is %s, which is not the fixed delay after its end", run.ID, next.ID)
			}
			continue
		}
		if exact && !unheard(run.EndedAt) {
			c.fail(NoTickVanishes, p.Job, due, "no tick followed %s after the fixed delay", run.ID)
		}
	}
	if !alive && p.contains(p.From.Add(delay)) {
		c.fail(NoTickVanishes, p.Job, p.From.Add(delay), "the fixed delay passed with no tick")
	}
}
