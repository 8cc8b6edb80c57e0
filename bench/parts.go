package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"
)

// The sizes at which the targets are set.
const (
	cpuJobs      = 3000
	latenessJobs = 1000
	idleJobs     = 100_000
	fewIdleJobs  = 10
	fanoutShards = 10_000
	fanoutPeers  = 50
	scriptJobs   = 10_000
	memoryJobs   = 10_000
	memoryRun    = 10 * time.Minute
)

// part measures one target. It replaces its own fields of the results, and so a ratio never spans two runs.
type part struct {
	name, about string
	optional    bool
	run         func(context.Context, *bench, *results) error
}

var parts = []part{
	{name: "cpu", about: "CPU per run at N = 3,000, with fresh and with full history", run: runCPU},
	{name: "capacity", about: "the highest N at which every tick starts once, and before the next", run: runCapacity},
	{name: "lateness", about: "lateness at N = 1,000", run: runLateness},
	{name: "lone", about: "lateness of a lone job, and from Trigger to the handler", run: runLone},
	{name: "idle", about: "100,000 daily jobs, none due", run: runIdle},
	{name: "shards", about: "10,000 shards on 50 peers, against a tenth of each", run: runShards},
	{name: "script", about: "the longest script at N = 10,000", run: runScript},
	{name: "overload", about: "twice the highest N, and then a quarter of that", run: runOverload},
	{name: "memory", about: "memory over ten minutes at N = 10,000", optional: true, run: runMemory},
}

func runCPU(ctx context.Context, b *bench, r *results) (err error) {
	n := cmp.Or(b.n, cpuJobs)
	if r.CPU, err = b.compare(ctx, n, false); err != nil || b.fullAfter == 0 || !slices.Contains(b.systems, jobkitSystem) {
		return err
	}
	full, err := b.series(ctx, jobkitSystem, n, true)
	r.CPU = slices.Insert(r.CPU, 1, full)
	return err
}

func runCapacity(ctx context.Context, b *bench, r *results) (err error) {
	r.Capacity, err = b.climb(ctx)
	return err
}

func runLateness(ctx context.Context, b *bench, r *results) (err error) {
	r.Lateness, err = b.compare(ctx, cmp.Or(b.n, latenessJobs), b.steady)
	return err
}

func runLone(ctx context.Context, b *bench, r *results) (err error) {
	if r.Lone, err = b.compare(ctx, 1, false); err != nil {
		return err
	}
	r.Trigger, err = b.triggerDelays(ctx)
	return err
}

func runIdle(ctx context.Context, b *bench, r *results) (err error) {
	if r.FewIdle, err = b.idle(ctx, jobkitSystem, fewIdleJobs); err != nil {
		return err
	}
	r.Idle = nil
	for _, s := range b.systems {
		one, err := b.idle(ctx, s, cmp.Or(b.n, idleJobs))
		if err != nil {
			return err
		}
		r.Idle = append(r.Idle, one)
	}
	return nil
}

func runShards(ctx context.Context, b *bench, r *results) (err error) {
	shards := cmp.Or(b.n, fanoutShards)
	if r.SmallFanout, err = b.fanout(ctx, max(shards/10, 1), max(b.peers/10, 1)); err != nil {
		return err
	}
	r.LargeFanout, err = b.fanout(ctx, shards, b.peers)
	return err
}

func runScript(ctx context.Context, b *bench, r *results) error {
	one, err := b.series(ctx, jobkitSystem, cmp.Or(b.n, scriptJobs), b.steady)
	r.Script = []series{one}
	return err
}

func runOverload(ctx context.Context, b *bench, r *results) (err error) {
	carried, _ := highest(r.Capacity, jobkitSystem)
	n := cmp.Or(b.n, 2*carried)
	if n == 0 {
		return errors.New("jobkit's highest N is not known: run capacity too, give its -json file, or set -n")
	}
	r.Overload, err = b.overload(ctx, n)
	return err
}

func runMemory(ctx context.Context, b *bench, r *results) (err error) {
	r.Memory, err = b.endure(ctx, cmp.Or(b.n, memoryJobs))
	return err
}
