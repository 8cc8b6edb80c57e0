package main

import (
	"context"
	"time"
)

// footprintsPerRun is a multiple of three, since the verdict compares thirds.
const footprintsPerRun = 60

// endurance is one long run of jobkit, with its memory along the way.
type endurance struct {
	N          int
	Load       load
	Footprints []footprint
}

// thirds returns the peaks of the middle and the last third of the run.
func (e endurance) thirds() (middle, last footprint) {
	third := len(e.Footprints) / 3
	return peak(e.Footprints[third : 2*third]), peak(e.Footprints[2*third:])
}

func (b *bench) endure(ctx context.Context, n int) (endurance, error) {
	b.progress("jobkit, N = %s, for %v", count(n), b.memoryFor)
	return onCluster(ctx, b, jobkitSystem, jobkitSystem.replicas(), Workload{EverySecond: n}, func(c *cluster) (e endurance, err error) {
		e.N = n
		from := time.Now().Add(b.warmup).Unix() + 1
		ticks := span{from, from + int64(b.memoryFor/time.Second)}
		if err := sleepUntilBefore(ctx, ticks.From); err != nil {
			return e, err
		}
		e.Load.cost, err = c.measure(ctx, "memory", func() error {
			for i := range int64(footprintsPerRun) {
				if err := sleepUntilBefore(ctx, ticks.From+ticks.length()*(i+1)/footprintsPerRun); err != nil {
					return err
				}
				now, err := c.footprint(ctx)
				if err != nil {
					return err
				}
				if e.Footprints = append(e.Footprints, now); i%3 == 2 {
					b.progress("  %s", describeFootprint(now))
				}
			}
			return nil
		})
		if err != nil {
			return e, err
		}
		if e.Load.Trimmed, err = c.trimmed(ctx, ticks.From); err != nil {
			return e, err
		}
		e.Load, err = c.account(ctx, e.Load, ticks)
		return e, err
	})
}
