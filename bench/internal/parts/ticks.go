package parts

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/x/jobkit/bench/internal/account"
	"github.com/x/jobkit/bench/internal/cluster"
	"github.com/x/jobkit/bench/internal/replica"
	"github.com/x/jobkit/bench/internal/report"
)

// load is one window of N jobs that are all due on every second.
type load struct {
	account.Tally
	cluster.Cost
	// runs counts the starts that the cost paid for.
	runs int64
}

func (l load) perRun(total int64) float64 { return float64(total) / float64(l.runs) }
func (l load) cpuPerRun() float64         { return l.perRun(int64(l.CPU())) }
func (l load) p99() float64               { return float64(l.Lateness.P99) }

// loadKey lets parts share the trials that they have in common.
type loadKey struct {
	system   replica.System
	n, trial int
}

// load measures a system with n every-second jobs and a fresh history, unless this run already has.
func (b *Bench) load(ctx context.Context, key loadKey, profile string) (load, bool) {
	l, ok := b.loads[key]
	if ok {
		return l, true
	}
	ok = b.try(ctx, report.Count(key.n)+" every-second jobs", cluster.Spec{System: key.system, Workload: replica.Ticking(key.n)}, func(t trial) (err error) {
		l, err = t.measureTicks(ctx, profile, b.Warmup, b.Window)
		return err
	})
	if ok {
		b.loads[key] = l
	}
	return l, ok
}

// compare measures systems with n every-second jobs.
func (b *Bench) compare(ctx context.Context, systems []replica.System, n int, profile string) map[replica.System][]load {
	return b.takeTurns(systems, func(s replica.System, trial int) (load, bool) { return b.load(ctx, loadKey{s, n, trial}, profile) })
}

// takeTurns makes the trials of systems in turn, so that a slow minute of the machine falls on all of them.
// Only jobkit and gocron have several trials, since the ratio between those is the one that is quoted.
func (b *Bench) takeTurns(systems []replica.System, measure func(s replica.System, trial int) (load, bool)) map[replica.System][]load {
	trials := map[replica.System][]load{}
	for i := range b.Trials {
		for _, s := range systems {
			if i > 0 && !s.IsJobkit() && s != replica.Gocron {
				continue
			}
			if l, ok := measure(s, i); ok {
				trials[s] = append(trials[s], l)
			}
		}
	}
	return trials
}

// secondsAfter returns the ticks of a window that begins after a warm-up.
func secondsAfter(warmup, window time.Duration) account.Span {
	from := time.Now().Add(warmup).Unix() + 1
	return account.Span{From: from, To: from + int64(window/time.Second)}
}

// measureTicks measures a window of a workload from [replica.Ticking].
func (t trial) measureTicks(ctx context.Context, profile string, warmup, window time.Duration) (load, error) {
	ticks := secondsAfter(warmup, window)
	if err := cluster.SleepUntilBefore(ctx, ticks.From); err != nil {
		return load{}, err
	}
	cost, err := t.Measure(ctx, profile, func() error { return cluster.SleepUntilBefore(ctx, ticks.To) })
	if err != nil {
		return load{}, err
	}
	return t.accountFor(ctx, cost, ticks)
}

// accountFor completes a load whose window has just ended.
func (t trial) accountFor(ctx context.Context, cost cluster.Cost, ticks account.Span) (load, error) {
	tally, starts, err := tallyTicks(ctx, t.Starts, t.Workload.Groups[0].Jobs, ticks, time.Second)
	if err != nil {
		return load{}, err
	}
	if len(starts) == 0 {
		return load{}, errors.New("no handler started at all; -v shows the replicas' logs")
	}
	// To fall behind is a result, but jobkit promises never to repeat a tick or to start one early.
	if t.System.IsJobkit() && tally.Repeated+tally.Early > 0 {
		t.check(tally.Err())
	}
	l := load{tally, cost, account.Between(starts, cost.From, cost.To)}
	t.Progress("  %s of %s ticks missed, %s repeated; late by %s at p99 and %s at most; %s of CPU a run",
		report.Count(l.Missed), report.Count(l.Due), report.Count(l.Repeated), report.Time(l.p99()), report.Time(l.Lateness.Max), report.Time(l.cpuPerRun()))
	return l, nil
}

// tallyTicks waits for the end of a span, and accounts for its ticks. If some have yet to start, they get a grace period.
func tallyTicks(ctx context.Context, read func(context.Context) ([]account.Start, error), jobs int, ticks account.Span, grace time.Duration) (account.Tally, []account.Start, error) {
	if err := cluster.SleepUntilBefore(ctx, ticks.To); err != nil {
		return account.Tally{}, nil, err
	}
	for graced := false; ; graced = true {
		starts, err := read(ctx)
		tally := account.Ticks(jobs, ticks).Tally(starts)
		if err != nil || tally.Missed == 0 || graced {
			return tally, starts, err
		}
		if err := cluster.Sleep(ctx, grace); err != nil {
			return tally, starts, err
		}
	}
}

// lateGrace is for ticks that are expected to be late, and must all start.
const lateGrace = 5 * time.Second

// bystanderHeader heads a column of what [trial.bystander] returns.
const bystanderHeader = "the other job's latest tick"

// bystander checks the bystander's ticks between two times, and says how late the latest was.
func (t trial) bystander(ctx context.Context, from, to time.Time) string {
	ticks := account.Span{From: from.Unix() + 1, To: max(to.Unix(), from.Unix()+1) + 1}
	tally, _, err := tallyTicks(ctx, t.BystanderStarts, 1, ticks, lateGrace)
	if err = errors.Join(err, tally.Err()); err != nil {
		t.check(fmt.Errorf("the other job: %w", err))
		return "**failed**"
	}
	return report.Time(tally.Lateness.Max)
}

var tickHeader = []string{"ticks", "missed", "repeated", "late p50", "p99", "max"}

// tickCells has the sums of the trials' ticks, and the medians of their lateness.
func tickCells(trials ...load) []string {
	var sum account.Tally
	for _, l := range trials {
		sum.Due, sum.Missed, sum.Repeated = sum.Due+l.Due, sum.Missed+l.Missed, sum.Repeated+l.Repeated
	}
	return []string{
		report.Count(sum.Due), report.Count(sum.Missed), report.Count(sum.Repeated),
		report.Time(account.Median(trials, func(l load) float64 { return float64(l.Lateness.P50) })),
		report.Time(account.Median(trials, load.p99)),
		report.Time(account.Median(trials, func(l load) float64 { return float64(l.Lateness.Max) })),
	}
}

// against divides the median of another system's trials by that of these. With several
// trials on both sides, it adds the lowest and the highest ratio of a trial to its counterpart.
func against(ours, theirs []load, figure func(load) float64) string {
	text := report.Times(account.Median(theirs, figure) / account.Median(ours, figure))
	if len(ours) < 2 || len(ours) != len(theirs) {
		return text
	}
	ratios := make([]float64, len(ours))
	for i := range ours {
		ratios[i] = figure(theirs[i]) / figure(ours[i])
	}
	return fmt.Sprintf("%s (%s to %s)", text, report.Times(slices.Min(ratios)), report.Times(slices.Max(ratios)))
}

// bar is a system's bar in the chart.
func bar(s replica.System, value float64, text string) report.Bar {
	return report.Bar{Name: s.Title(), Value: value, Text: text, Ours: s == replica.Jobkit}
}
