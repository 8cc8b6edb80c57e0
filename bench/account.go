package main

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// span is the ticks from From up to, and without, To.
type span struct{ From, To int64 }

func (s span) length() int64            { return s.To - s.From }
func (s span) contains(tick int64) bool { return s.From <= tick && tick < s.To }

// spread sums up a set of delays.
type spread struct{ P50, P99, Max time.Duration }

func spreadOf(delays []time.Duration) spread {
	slices.Sort(delays)
	return spread{percentile(delays, 50), percentile(delays, 99), percentile(delays, 100)}
}

// percentile is by nearest rank, and zero for no values.
func percentile[T any](sorted []T, percent int) (value T) {
	if len(sorted) == 0 {
		return value
	}
	return sorted[max((len(sorted)*percent+99)/100-1, 0)]
}

// median is NaN for no trials, so that whatever derives from it shows as not measured.
func median[T any](trials []T, figure func(T) float64) float64 {
	if len(trials) == 0 {
		return math.NaN()
	}
	values := make([]float64, len(trials))
	for i, trial := range trials {
		values[i] = figure(trial)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func (s Start) lateness() time.Duration {
	return time.Duration(s.At - int64(s.Tick)*int64(time.Second))
}

// tally says what became of the ticks of a span.
type tally struct {
	// Missed ticks never started. Repeated counts each start of a tick after its first.
	Due, Missed, Repeated int64
	// Lateness is of each tick's first start.
	Lateness spread
}

// keptUp reports whether every tick started once, and before the next.
func (t tally) keptUp() bool { return t.Missed == 0 && t.Repeated == 0 && t.Lateness.Max < time.Second }

// tallyOf accounts for jobs 0 to jobs-1, each due on every tick of the span.
func tallyOf(starts []Start, jobs int, ticks span) tally {
	t := tally{Due: int64(jobs) * ticks.length()}
	first := make([]*Start, t.Due)
	for i := range starts {
		start := &starts[i]
		if int(start.Job) >= jobs || !ticks.contains(int64(start.Tick)) {
			continue
		}
		slot := &first[(int64(start.Tick)-ticks.From)*int64(jobs)+int64(start.Job)]
		if *slot != nil {
			t.Repeated++
		}
		if *slot == nil || start.At < (*slot).At {
			*slot = start
		}
	}
	delays := make([]time.Duration, 0, t.Due)
	for _, start := range first {
		if start != nil {
			delays = append(delays, start.lateness())
		}
	}
	t.Missed, t.Lateness = t.Due-int64(len(delays)), spreadOf(delays)
	return t
}

// startedBetween counts the starts that a cost paid for, whatever their ticks.
func startedBetween(starts []Start, from, to time.Time) (n int64) {
	for _, start := range starts {
		if from.UnixNano() <= start.At && start.At < to.UnixNano() {
			n++
		}
	}
	return n
}

// backlog says what became of ticks that may have started long after they were due.
type backlog struct {
	Due, Unstarted, Repeated int64
	// Gaps counts the unbroken stretches of unstarted ticks. Each needs at least one record.
	Gaps int64
	// OutOfOrder counts the starts that came after that of a later tick of their job.
	OutOfOrder int64
}

// backlogOf accounts for jobs that are each due on every tick of their own span. It sorts starts.
func backlogOf(starts []Start, jobs int, due func(job int) span) (b backlog) {
	slices.SortFunc(starts, func(x, y Start) int { return cmp.Or(cmp.Compare(x.Job, y.Job), cmp.Compare(x.At, y.At)) })
	for job := range jobs {
		ticks := due(job)
		started, latest := make([]bool, ticks.length()), int64(0)
		for ; len(starts) > 0 && int(starts[0].Job) == job; starts = starts[1:] {
			tick := int64(starts[0].Tick)
			if !ticks.contains(tick) {
				continue
			}
			if started[tick-ticks.From] {
				b.Repeated++
			} else if tick < latest {
				b.OutOfOrder++
			}
			started[tick-ticks.From], latest = true, max(latest, tick)
		}
		b.Due += ticks.length()
		for i := range started {
			if !started[i] {
				b.Unstarted++
				if i == 0 || started[i-1] {
					b.Gaps++
				}
			}
		}
	}
	return b
}
