package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/x/jobkit"
)

// grace is how long after a window its last ticks may still start, as late and not as missed.
const grace = time.Second

// load is one window of N jobs that are all due on every second.
type load struct {
	tally
	cost
	// Runs counts the starts that the cost paid for.
	Runs int64
	// Trimmed says that jobkit had begun to trim its history by the end of the window.
	Trimmed bool
}

func (l load) perRun(total float64) float64 { return total / float64(l.Runs) }
func (l load) cpuPerRun() float64           { return l.perRun(micros(l.ReplicaCPU + l.RedisCPU)) }
func (l load) p50() float64                 { return millis(l.Lateness.P50) }
func (l load) p99() float64                 { return millis(l.Lateness.P99) }

// series is the trials of one system at one N.
type series struct {
	System system
	N      int
	// Full says that the windows began once jobkit's history should have been full.
	Full   bool
	Trials []load
}

// keptUp reports whether most of the trials did.
func (s series) keptUp() bool {
	kept := 0
	for _, trial := range s.Trials {
		if trial.keptUp() {
			kept++
		}
	}
	return 2*kept > len(s.Trials)
}

func (s series) name() string {
	if s.Full {
		return string(s.System) + ", full history"
	}
	return string(s.System)
}

// seriesKey lets parts share the series that they have in common.
type seriesKey struct {
	system system
	n      int
	full   bool
}

// series measures a system at one N, unless this run already has.
func (b *bench) series(ctx context.Context, s system, n int, full bool) (series, error) {
	key := seriesKey{s, n, full && s == jobkitSystem}
	if known, ok := b.measured[key]; ok {
		return known, nil
	}
	result := series{System: s, N: n, Full: key.full}
	var err error
	result.Trials, err = repeat(b, fmt.Sprintf("%s, N = %s", result.name(), count(n)), func() (load, error) {
		return onCluster(ctx, b, s, s.replicas(), Workload{EverySecond: n}, func(c *cluster) (load, error) {
			if key.full {
				return c.load(ctx, fmt.Sprintf("n%d-full", n), b.fullAfter, b.fullWindow)
			}
			return c.load(ctx, fmt.Sprintf("n%d", n), b.warmup, b.window)
		})
	})
	b.measured[key] = result
	return result, err
}

func (c *cluster) load(ctx context.Context, label string, warmup, window time.Duration) (l load, err error) {
	from := time.Now().Add(warmup).Unix() + 1
	ticks := span{from, from + int64(window/time.Second)}
	if err := sleepUntilBefore(ctx, ticks.From); err != nil {
		return l, err
	}
	if l.cost, err = c.measure(ctx, label, func() error { return sleepUntilBefore(ctx, ticks.To) }); err != nil {
		return l, err
	}
	if c.system == jobkitSystem {
		if l.Trimmed, err = c.trimmed(ctx, ticks.From-int64(warmup/time.Second)); err != nil {
			return l, err
		}
	}
	return c.account(ctx, l, ticks)
}

// account completes a load whose window has just ended.
func (c *cluster) account(ctx context.Context, l load, ticks span) (load, error) {
	if err := sleep(ctx, grace); err != nil {
		return l, err
	}
	starts, err := c.starts(ctx)
	if err != nil {
		return l, err
	}
	if len(starts) == 0 {
		return l, errors.New("no handler started at all; -v shows the replicas' logs")
	}
	l.tally, l.Runs = tallyOf(starts, c.workload.EverySecond, ticks), startedBetween(starts, l.From, l.To)
	c.progress("  %s of %s ticks missed, %s repeated; late by %s at p99; %s of CPU a run",
		count(l.Missed), count(l.Due), count(l.Repeated), inMillis(l.p99()), inMicros(l.cpuPerRun()))
	return l, nil
}

// trimmed reports whether the first job has lost the records of the ticks up to an early one.
func (c *cluster) trimmed(ctx context.Context, early int64) (bool, error) {
	oldest := early
	for run, err := range c.operator.Runs(ctx, jobkit.RunFilter{Job: jobName(0)}) {
		if err != nil {
			return false, err
		}
		oldest = run.ScheduledAt.Unix()
	}
	return oldest > early, nil
}

// compare measures every chosen system at one N.
func (b *bench) compare(ctx context.Context, n int, full bool) (all []series, err error) {
	for _, s := range b.systems {
		one, err := b.series(ctx, s, n, full)
		if err != nil {
			return nil, err
		}
		all = append(all, one)
	}
	return all, nil
}

// climb takes every chosen system up the ladder, as far as the first step at which it does not keep up.
func (b *bench) climb(ctx context.Context) (steps []series, err error) {
	for _, s := range b.systems {
		for _, n := range b.ladder {
			step, err := b.series(ctx, s, n, b.steady)
			if err != nil {
				return nil, err
			}
			steps = append(steps, step)
			if !step.keptUp() {
				break
			}
		}
	}
	return steps, nil
}

// highest returns the last N at which a system kept up, and whether the ladder ended before it failed.
func highest(steps []series, s system) (n int, topped bool) {
	for _, step := range steps {
		if step.System == s {
			if topped = step.keptUp(); topped {
				n = step.N
			}
		}
	}
	return n, topped
}

// find returns a system's last series, which has no trials if the system was not measured.
func find(all []series, s system) (found series) {
	for _, one := range all {
		if one.System == s {
			found = one
		}
	}
	return found
}
