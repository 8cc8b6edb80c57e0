package parts

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/x/jobkit"
	"github.com/x/jobkit/bench/internal/account"
	"github.com/x/jobkit/bench/internal/cluster"
	"github.com/x/jobkit/bench/internal/replica"
	"github.com/x/jobkit/bench/internal/report"
)

const (
	cpuJobs = 3000
	// keptRuns is the default of Retention.Runs. A job is trimmed whenever a tenth as many have ended.
	keptRuns = 100
	// trimPeriod is the time in which each every-second job is trimmed once.
	trimPeriod = keptRuns / 10 * time.Second
)

func (b *Bench) cpu(ctx context.Context) {
	n := b.size(cpuJobs)
	add := b.costTable(n, "fresh")
	trials := b.compare(ctx, b.Systems, n, "steady")
	for _, s := range b.Systems {
		if len(trials[s]) > 0 {
			add(s, trials[s], trials[replica.Gocron])
		}
	}
}

func (b *Bench) history(ctx context.Context) {
	n := b.size(cpuJobs)
	add := b.costTable(n, "full")
	gocron := b.compare(ctx, b.among(replica.Gocron), n, "")[replica.Gocron]
	systems := b.among(replica.Jobkit, replica.First)
	trials := b.takeTurns(systems, func(s replica.System, _ int) (load, bool) { return b.loadWithFullHistory(ctx, s, n) })
	for _, s := range systems {
		if len(trials[s]) > 0 {
			add(s, trials[s], gocron)
		}
	}
}

func (b *Bench) loadWithFullHistory(ctx context.Context, s replica.System, n int) (l load, ok bool) {
	// The history is filled at the highest rate that jobkit can reach, which saves over a minute.
	filling := replica.Workload{Groups: []replica.Group{{Jobs: n, FixedDelay: 10 * time.Millisecond}}}
	ok = b.try(ctx, report.Count(n)+" every-second jobs with a full history", cluster.Spec{System: s, Workload: filling}, func(t trial) (err error) {
		if err := t.fillHistory(ctx, n); err != nil {
			return err
		}
		if err := t.Deploy(ctx, replica.Ticking(n)); err != nil {
			return err
		}
		if l, err = t.measureTicks(ctx, "steady-full-history", b.Warmup, trimPeriod); err != nil {
			return err
		}
		_, most, err := t.historyLengths(ctx)
		if most > keptRuns+keptRuns/5 {
			t.check(fmt.Errorf("trimming fell behind, so its cost is not all counted: a job has %d runs", most))
		}
		return err
	})
	return l, ok
}

func (t trial) fillHistory(ctx context.Context, jobs int) error {
	for runs := keptRuns; runs < 3*keptRuns; runs += keptRuns / 20 {
		if err := t.AwaitSuccesses(ctx, jobs*runs); err != nil {
			return err
		}
		if least, _, err := t.historyLengths(ctx); err != nil || least >= keptRuns {
			return err
		}
	}
	return fmt.Errorf("some jobs never came to have %d runs", keptRuns)
}

// historyLengths returns the fewest and the most runs that any of a sample of the jobs has.
func (t trial) historyLengths(ctx context.Context) (least, most int, err error) {
	var lengths []int
	for _, job := range t.Workload.Sample(20) {
		n := 0
		for _, err := range t.Operator.Runs(ctx, jobkit.RunFilter{Job: replica.JobName(job)}) {
			if n++; err != nil {
				return 0, 0, err
			}
		}
		lengths = append(lengths, n)
	}
	return slices.Min(lengths), slices.Max(lengths), nil
}

// costTable begins the table for one state of history. Each of its rows is also a bar of the chart.
func (b *Bench) costTable(n int, history string) func(s replica.System, trials, gocron []load) {
	row := b.table(fmt.Sprintf("Cost of a run, with %s jobs due on every second and a %s history", report.Count(n), history),
		"system", "CPU", "replicas' part", "Redis's part", "gocron's CPU ÷ this", "commands", "round trips", "largest replica", "Redis's memory", scriptsHeader, "ticks missed")
	b.cpuPanel.Title, b.cpuPanel.Better = "CPU for a run, replicas plus Redis, at "+report.Count(n)+" runs a second", "lower"
	return func(s replica.System, trials, gocron []load) {
		median := func(figure func(load) int64) float64 {
			return account.Median(trials, func(l load) float64 { return float64(figure(l)) })
		}
		perRun := func(figure func(load) int64) float64 {
			return account.Median(trials, func(l load) float64 { return l.perRun(figure(l)) })
		}
		var missed int64
		for _, l := range trials {
			missed += l.Missed
		}
		cpu, ratio := account.Median(trials, load.cpuPerRun), ""
		if s != replica.Gocron {
			ratio = against(trials, gocron, load.cpuPerRun)
		}
		row(s.Title(), report.Time(cpu),
			report.Time(perRun(func(l load) int64 { return int64(l.ReplicaCPU) })), report.Time(perRun(func(l load) int64 { return int64(l.RedisCPU) })), ratio,
			report.Figure(perRun(func(l load) int64 { return l.Commands }), ""), report.Figure(perRun(func(l load) int64 { return l.RoundTrips }), ""),
			report.Mebibytes(median(func(l load) int64 { return l.RSS })), report.Mebibytes(median(func(l load) int64 { return l.RedisMemory })),
			scripts(cluster.Scripts{
				Longest: time.Duration(median(func(l load) int64 { return int64(l.Scripts.Longest) })),
				Usual:   time.Duration(median(func(l load) int64 { return int64(l.Scripts.Usual) })),
			}),
			report.Count(missed))

		switch drawn := bar(s, cpu, report.Time(cpu)); {
		case drawn.Text == report.NotMeasured:
		case history == "fresh":
			b.cpuPanel.Bars = append(b.cpuPanel.Bars, drawn)
		case s == replica.Jobkit:
			drawn.Name += ", full history"
			b.cpuPanel.Bars = slices.Insert(b.cpuPanel.Bars, min(1, len(b.cpuPanel.Bars)), drawn)
		}
	}
}
