package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/x/jobkit"
)

const (
	triggersPerTrial = 200
	// triggerGap lets the app come to rest, so that each trigger has to wake it.
	triggerGap      = 15 * time.Millisecond
	fanoutsPerTrial = 3
)

// runTriggered starts the numbered run of the triggeredJob, and returns once it has succeeded.
// It waits on the counters, since Wait would add the reading of every task to the cost.
func (c *cluster) runTriggered(ctx context.Context, number int64) error {
	if _, err := c.operator.Trigger(ctx, triggeredJob, jobkit.WithParams(strconv.FormatInt(number, 10))); err != nil {
		return err
	}
	if err := sleep(ctx, triggerGap); err != nil {
		return err
	}
	return await(ctx, "a triggered run to succeed", func() (bool, error) {
		stats, err := c.operator.Stats(ctx)
		return stats.Ended[jobkit.StateSucceeded] > number, err
	})
}

// triggeredStarts returns the starts of the first runs, and fails unless each shard of each started once.
func (c *cluster) triggeredStarts(ctx context.Context, runs int64) ([]Start, error) {
	starts, err := c.starts(ctx)
	if err != nil {
		return nil, err
	}
	if t := tallyOf(starts, c.workload.Shards, span{0, runs}); t.Missed > 0 || t.Repeated > 0 {
		return nil, fmt.Errorf("of %d triggered tasks, %d never started and %d started twice", t.Due, t.Missed, t.Repeated)
	}
	return starts, nil
}

// triggerDelays measures from the call of Trigger, in a process that is no replica, to the start of the handler.
func (b *bench) triggerDelays(ctx context.Context) ([]spread, error) {
	return repeat(b, "jobkit, Trigger to handler", func() (spread, error) {
		return onCluster(ctx, b, jobkitSystem, jobkitSystem.replicas(), Workload{Shards: 1}, func(c *cluster) (spread, error) {
			if err := sleep(ctx, b.warmup); err != nil {
				return spread{}, err
			}
			var called [triggersPerTrial]time.Time
			_, err := c.measure(ctx, "trigger", func() error {
				for i := range called {
					called[i] = time.Now()
					if err := c.runTriggered(ctx, int64(i)); err != nil {
						return err
					}
				}
				return nil
			})
			if err != nil {
				return spread{}, err
			}
			starts, err := c.triggeredStarts(ctx, triggersPerTrial)
			delays := make([]time.Duration, len(starts))
			for i, start := range starts {
				delays[i] = time.Unix(0, start.At).Sub(called[start.Tick])
			}
			return spreadOf(delays), err
		})
	})
}

// fanout is the trials of one size of sharded run. Each cost is that of fanoutsPerTrial runs.
type fanout struct {
	Shards, Peers int
	Trials        []cost
}

func (f fanout) perTask(total func(cost) float64) float64 {
	return median(f.Trials, total) / float64(fanoutsPerTrial*f.Shards)
}

func (f fanout) cpuPerTask() float64 {
	return f.perTask(func(c cost) float64 { return micros(c.ReplicaCPU + c.RedisCPU) })
}

func (b *bench) fanout(ctx context.Context, shards, peers int) (fanout, error) {
	trials, err := repeat(b, fmt.Sprintf("jobkit, %s shards on %d peers", count(shards), peers), func() (cost, error) {
		return onCluster(ctx, b, jobkitSystem, peers, Workload{Shards: shards}, func(c *cluster) (cost, error) {
			// The leader has to see every peer, and run 0 opens its connections to them.
			if err := sleep(ctx, b.warmup); err != nil {
				return cost{}, err
			}
			if err := c.runTriggered(ctx, 0); err != nil {
				return cost{}, err
			}
			used, err := c.measure(ctx, fmt.Sprintf("shards%d", shards), func() error {
				for run := range int64(fanoutsPerTrial) {
					if err := c.runTriggered(ctx, 1+run); err != nil {
						return err
					}
				}
				return nil
			})
			if err != nil {
				return cost{}, err
			}
			_, err = c.triggeredStarts(ctx, 1+fanoutsPerTrial)
			return used, err
		})
	})
	return fanout{shards, peers, trials}, err
}
