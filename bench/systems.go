package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"strconv"
	"time"

	"github.com/go-co-op/gocron/v2"
	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
	"github.com/robfig/cron/v3"

	"github.com/x/jobkit"
)

// system is a scheduler under test.
type system string

const (
	jobkitSystem system = "jobkit"
	gocronSystem system = "gocron"
	asynqSystem  system = "asynq"
	robfigSystem system = "robfig"
)

var allSystems = []system{jobkitSystem, gocronSystem, asynqSystem, robfigSystem}

// starters schedule a workload until the process exits.
var starters = map[system]func(Setup, *redis.Client, *recorder) error{
	jobkitSystem: startJobkit,
	gocronSystem: startGocron,
	asynqSystem:  startAsynq,
	robfigSystem: startRobfig,
}

// replicas is 1 for robfig/cron, which coordinates nothing and is only the floor.
func (s system) replicas() int {
	if s == robfigSystem {
		return 1
	}
	return 3
}

func startJobkit(setup Setup, client *redis.Client, rec *recorder) error {
	mux := jobkit.NewMux()
	for job, spec := range setup.specs() {
		mux.Handle(jobName(job), func(_ context.Context, t *jobkit.Task) error {
			rec.record(job, t.ScheduledAt().Unix())
			return nil
		}, jobkit.Cron(spec))
	}
	if setup.Shards > 0 {
		var placement jobkit.Option
		if setup.Shards > 1 {
			placement = jobkit.Shards(setup.Shards)
		}
		mux.Handle(triggeredJob, func(_ context.Context, t *jobkit.Task) error {
			number, err := strconv.ParseInt(t.Params(), 10, 64)
			rec.record(t.Shard().Index, number)
			return err
		}, placement)
	}
	scheduler, err := jobkit.New(jobkit.Config{App: app, Name: setup.Name, Driver: jobkit.Redis(client), Mux: mux})
	if err != nil {
		return err
	}
	go func() { log.Fatalf("%s stopped: %v", setup.Name, scheduler.Run(context.Background())) }()
	return nil
}

// expiringLocker never unlocks, since a replica that is a little late would then run the same tick again.
type expiringLocker struct{ locks *redsync.Redsync }

func (l expiringLocker) Lock(ctx context.Context, key string) (gocron.Lock, error) {
	// By default redsync gives up after a twentieth of the expiry, and would miss ticks in every burst.
	mutex := l.locks.NewMutex(key, redsync.WithExpiry(900*time.Millisecond), redsync.WithTimeoutFactor(1))
	return l, mutex.TryLockContext(ctx)
}

func (expiringLocker) Unlock(context.Context) error { return nil }

func startGocron(setup Setup, client *redis.Client, rec *recorder) error {
	locker := expiringLocker{redsync.New(goredis.NewPool(client))}
	scheduler, err := gocron.NewScheduler(gocron.WithLocation(time.UTC), gocron.WithDistributedLocker(locker))
	if err != nil {
		return err
	}
	for job, spec := range setup.specs() {
		task := gocron.NewTask(func() { rec.recordNow(job) })
		if _, err := scheduler.NewJob(gocron.CronJob(spec, true), task, gocron.WithName(jobName(job))); err != nil {
			return err
		}
	}
	scheduler.Start()
	return nil
}

// startAsynq enqueues each tick from every replica, under one task ID. It drives the
// client with robfig/cron, as asynq's Scheduler does, since that has no ID per tick.
func startAsynq(setup Setup, client *redis.Client, rec *recorder) error {
	server := asynq.NewServerFromRedisClient(client, asynq.Config{
		Concurrency:       100,
		TaskCheckInterval: 20 * time.Millisecond, // the default, a second, would be most of its lateness
		LogLevel:          asynq.ErrorLevel,
	})
	err := server.Start(asynq.HandlerFunc(func(_ context.Context, t *asynq.Task) error {
		rec.record(int(binary.BigEndian.Uint32(t.Payload())), int64(binary.BigEndian.Uint64(t.Payload()[4:])))
		return nil
	}))
	if err != nil {
		return err
	}
	queue := asynq.NewClientFromRedisClient(client)
	return startCron(setup, func(job int) {
		tick := time.Now().Unix()
		payload := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(nil, uint32(job)), uint64(tick))
		// Retention keeps the ID taken after the run, and is as long as jobkit's 100 runs a job.
		_, err := queue.Enqueue(asynq.NewTask("tick", payload), asynq.TaskID(fmt.Sprintf("%d@%d", job, tick)), asynq.Retention(100*time.Second))
		if err != nil && !errors.Is(err, asynq.ErrTaskIDConflict) {
			slog.Warn("asynq did not enqueue a tick", "job", job, "error", err)
		}
	})
}

func startRobfig(setup Setup, _ *redis.Client, rec *recorder) error {
	return startCron(setup, rec.recordNow)
}

func startCron(setup Setup, run func(job int)) error {
	scheduler := cron.New(cron.WithSeconds(), cron.WithLocation(time.UTC))
	for job, spec := range setup.specs() {
		if _, err := scheduler.AddFunc(spec, func() { run(job) }); err != nil {
			return err
		}
	}
	scheduler.Start()
	return nil
}
