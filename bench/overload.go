package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/x/jobkit"
)

const (
	// leaseKey holds a token that is new with each term, so it also shows a leader that lost the lease and won it again.
	leaseKey = "jobkit:{" + app + "}:lease"
	// auditedJobs have their records read while the surge lasts, before trimming takes them.
	auditedJobs = 40
	// calmSeconds is how long the app must be seen at rest, and then how long it must keep up.
	calmSeconds = 3
)

// overload is one surge of N jobs, after which a quarter of them go on.
type overload struct {
	N     int
	Surge time.Duration
	backlog
	cost
	LeaseChanges int
	// SkippedRuns and MissedRuns count records. One missed run stands for many ticks.
	SkippedRuns, MissedRuns int64
	// Audited ticks had to have started or be in a skipped or missed record. Unaccounted ones were neither, or both.
	Audited, Unaccounted int64
	LatestStart          time.Duration
	// Recovered says that it kept up again, and Recovery how long after the surge the last late tick started.
	Recovered  bool
	Recovery   time.Duration
	Footprints []footprint
}

// watch follows a cluster through an overload.
type watch struct {
	*cluster
	result overload
	lease  string
	// excused holds, for each audited job, the ticks that a record says did not run.
	excused map[int]map[int64]bool
}

func (b *bench) overload(ctx context.Context, n int) (overload, error) {
	// The surge is part of the declarations, so the time to start has to be guessed.
	startup := 2*time.Second + time.Duration(n)*100*time.Microsecond
	surge, spec := planSurge(time.Now().Add(startup+b.warmup), b.surge)
	b.progress("jobkit, N = %s for %d s, beginning in %d s", count(n), surge.length(), surge.From-time.Now().Unix())
	lasting := max(n/4, 1)
	workload := Workload{EverySecond: lasting, Surging: n - lasting, SurgeSpec: spec}
	return onCluster(ctx, b, jobkitSystem, jobkitSystem.replicas(), workload, func(c *cluster) (_ overload, err error) {
		if time.Now().Unix() >= surge.From {
			return overload{}, errors.New("the replicas were not ready when the surge began: raise -warmup")
		}
		w := &watch{cluster: c, result: overload{N: n, Surge: time.Duration(surge.length()) * time.Second}, excused: map[int]map[int64]bool{}}
		for _, job := range workload.sample(auditedJobs) {
			w.excused[job] = map[int64]bool{}
		}
		if err := sleepUntilBefore(ctx, surge.From); err != nil {
			return overload{}, err
		}
		if w.lease, err = c.redis.Get(ctx, leaseKey).Result(); err != nil {
			return overload{}, fmt.Errorf("read the lease before the surge: %w", err)
		}
		if w.result.cost, err = c.measure(ctx, "overload", func() error { return w.untilCalm(ctx, surge) }); err != nil {
			return overload{}, err
		}
		err = w.settle(ctx, surge)
		return w.result, err
	})
}

// untilCalm looks once a second, until the backlog has gone or there has been ample time for it to.
func (w *watch) untilCalm(ctx context.Context, surge span) error {
	giveUp := surge.To + 3*surge.length() + 60
	for calm, looks := 0, 1; calm < calmSeconds && time.Now().Unix() < giveUp; looks++ {
		if err := sleepUntilBefore(ctx, time.Now().Add(100*time.Millisecond).Unix()+1); err != nil {
			return err
		}
		stats, err := w.look(ctx)
		if err != nil {
			return err
		}
		if calm++; time.Now().Unix() < surge.To || stats.Lag > 0 || stats.OpenRuns > int64(w.workload.EverySecond) {
			calm = 0
		}
		if looks%5 == 0 {
			w.progress("  %v behind, %s runs open; %s", stats.Lag, count(stats.OpenRuns), describeFootprint(w.result.Footprints[looks-1]))
		}
	}
	return nil
}

func (w *watch) look(ctx context.Context) (jobkit.Stats, error) {
	lease, err := w.redis.Get(ctx, leaseKey).Result()
	if err != nil && !errors.Is(err, redis.Nil) {
		return jobkit.Stats{}, err
	}
	if lease != w.lease && w.lease != "" {
		w.result.LeaseChanges++
	}
	w.lease = lease
	now, err := w.footprint(ctx)
	if err != nil {
		return jobkit.Stats{}, err
	}
	w.result.Footprints = append(w.result.Footprints, now)
	stats, err := w.operator.Stats(ctx)
	skipped, missed := stats.Ended[jobkit.StateSkipped], stats.Ended[jobkit.StateMissed]
	if err != nil || skipped == w.result.SkippedRuns && missed == w.result.MissedRuns {
		return stats, err
	}
	w.result.SkippedRuns, w.result.MissedRuns = skipped, missed
	return stats, w.readExcuses(ctx)
}

func (w *watch) readExcuses(ctx context.Context) error {
	for job, ticks := range w.excused {
		for run, err := range w.operator.Runs(ctx, jobkit.RunFilter{Job: jobName(job), States: []jobkit.State{jobkit.StateSkipped, jobkit.StateMissed}}) {
			if err != nil {
				return err
			}
			for i := range max(run.Missed, 1) {
				ticks[run.ScheduledAt.Unix()+i] = true
			}
		}
	}
	return nil
}

// settle sees whether the lowered load is carried, and accounts for every tick since the surge began.
func (w *watch) settle(ctx context.Context, surge span) error {
	from := time.Now().Unix() + 1
	after := span{from, from + calmSeconds}
	if err := sleep(ctx, time.Until(time.Unix(after.To, 0))+grace); err != nil {
		return err
	}
	if _, err := w.look(ctx); err != nil {
		return err
	}
	starts, err := w.starts(ctx)
	if err != nil {
		return err
	}
	due := func(job int) span {
		if job < w.workload.EverySecond {
			return span{surge.From, after.To}
		}
		return surge
	}
	r := &w.result
	r.Recovered = tallyOf(starts, w.workload.EverySecond, after).keptUp()
	r.backlog = backlogOf(starts, r.N, due)
	r.Audited, r.Unaccounted = audit(starts, w.excused, due)
	for _, start := range starts {
		if due(int(start.Job)).contains(int64(start.Tick)) {
			r.LatestStart = max(r.LatestStart, start.lateness())
			if start.lateness() >= time.Second {
				r.Recovery = max(r.Recovery, time.Unix(0, start.At).Sub(time.Unix(surge.To, 0)))
			}
		}
	}
	return nil
}

// audit counts the due ticks of the jobs in excused, and those that did not either start or have an excuse.
func audit(starts []Start, excused map[int]map[int64]bool, due func(job int) span) (audited, unaccounted int64) {
	started := map[Start]bool{}
	for _, start := range starts {
		if _, ok := excused[int(start.Job)]; ok {
			started[Start{Job: start.Job, Tick: start.Tick}] = true
		}
	}
	for job, excuses := range excused {
		for tick := due(job).From; tick < due(job).To; tick++ {
			if audited++; started[Start{Job: int32(job), Tick: uint32(tick)}] == excuses[tick] {
				unaccounted++
			}
		}
	}
	return audited, unaccounted
}
