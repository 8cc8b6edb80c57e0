package main

import (
	"context"
	"fmt"
	"time"
)

// idleSeries is the trials of one system with N daily jobs, none of them due.
type idleSeries struct {
	System system
	N      int
	Trials []idle
}

type idle struct {
	cost
	// Startup is from the launch of the processes until all have their jobs scheduled.
	// For jobkit it goes on until a triggered run has succeeded.
	Startup time.Duration
}

func (i idle) commandRate() float64 { return i.perSecond(i.Commands) }
func (i idle) startup() float64     { return i.Startup.Seconds() }
func (i idle) rss() float64         { return mebibytes(i.RSS) }

func (b *bench) idle(ctx context.Context, s system, n int) (idleSeries, error) {
	trials, err := repeat(b, fmt.Sprintf("%s, %s daily jobs", s, count(n)), func() (idle, error) {
		workload := Workload{Daily: n, DailyHour: (time.Now().UTC().Hour() + 12) % 24, Shards: 1}
		return onCluster(ctx, b, s, s.replicas(), workload, func(c *cluster) (result idle, err error) {
			if s == jobkitSystem {
				if err := c.runTriggered(ctx, 0); err != nil {
					return result, err
				}
			}
			result.Startup = time.Since(c.launched)
			if err := sleep(ctx, b.warmup); err != nil {
				return result, err
			}
			result.cost, err = c.measure(ctx, fmt.Sprintf("idle%d", n), func() error { return sleep(ctx, b.window) })
			return result, err
		})
	})
	return idleSeries{s, n, trials}, err
}
