package jobkit_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"strconv"
	"time"

	"github.com/x/jobkit"
)

// start runs one replica in memory until stop is called. A service passes jobkit.Redis(client) instead.
func start(c jobkit.Config) (s *jobkit.Scheduler, stop func()) {
	c.App, c.Driver, c.Logger = "example", jobkit.Memory(), slog.New(slog.DiscardHandler)
	s = must(jobkit.New(c))
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- s.Run(ctx) }()
	return s, func() {
		cancel()
		check(<-done)
	}
}

// runNow triggers a job and waits for its run to end.
func runNow(s *jobkit.Scheduler, job string, opts ...jobkit.TriggerOption) jobkit.RunInfo {
	ctx := context.Background()
	return must(s.Wait(ctx, must(s.Trigger(ctx, job, opts...))))
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Every replica of a service declares the same jobs and calls Run. Each tick runs on one of them.
func Example() {
	ctx, stop := context.WithCancel(context.Background()) // in a service, signal.NotifyContext
	defer stop()

	mux := jobkit.NewMux()
	mux.Handle("greet", func(_ context.Context, t *jobkit.Task) error {
		fmt.Println("hello,", t.Params())
		stop()
		return nil
	}, jobkit.FixedDelay(50*time.Millisecond), jobkit.Params("world"))

	err := jobkit.Run(ctx, jobkit.Config{App: "example", Driver: jobkit.Memory(), Mux: mux, Logger: slog.New(slog.DiscardHandler)})
	fmt.Println("stopped:", err)
	// Output:
	// hello, world
	// stopped: <nil>
}

func ExampleNextTimes() {
	after := time.Date(2027, time.January, 1, 0, 0, 0, 0, time.UTC)
	// 18:00 on the last working day of each month.
	for _, tick := range must(jobkit.NextTimes("CRON_TZ=Asia/Shanghai 0 0 18 LW * ?", after, 3)) {
		fmt.Println(tick.Format("Mon 2 Jan 15:04 -0700"))
	}
	// Output:
	// Fri 29 Jan 18:00 +0800
	// Fri 26 Feb 18:00 +0800
	// Wed 31 Mar 18:00 +0800
}

func ExampleShards() {
	mux := jobkit.NewMux()
	mux.Handle("reindex", func(_ context.Context, t *jobkit.Task) error {
		lo, hi := t.Shard().Range(0, 900) // every shard must pass the same bounds
		t.SetResult(fmt.Sprintf("users %d to %d", lo, hi-1))
		return nil
	}, jobkit.Shards(3))
	s, stop := start(jobkit.Config{Mux: mux})
	defer stop()

	for _, task := range runNow(s, "reindex").Tasks {
		fmt.Println(task.Shard.Index, task.Result)
	}
	// Output:
	// 0 users 0 to 299
	// 1 users 300 to 599
	// 2 users 600 to 899
}

func ExampleThen() {
	mux, reported := jobkit.NewMux(), make(chan struct{})
	mux.Handle("count", func(_ context.Context, t *jobkit.Task) error {
		t.SetResult(strconv.Itoa(len(t.ShardParam())))
		return nil
	}, jobkit.ShardParams("asia", "europe"), jobkit.Then("report"))
	mux.Handle("report", func(ctx context.Context, t *jobkit.Task) error {
		defer close(reported)
		parent, err := t.Parent(ctx)
		for _, task := range parent.Tasks {
			fmt.Println(task.ShardParam, task.Result)
		}
		return err
	})
	s, stop := start(jobkit.Config{Mux: mux})
	defer stop()

	runNow(s, "count")
	<-reported
	// Output:
	// asia 4
	// europe 6
}

func ExampleRetries() {
	mux := jobkit.NewMux()
	mux.Handle("charge", func(_ context.Context, t *jobkit.Task) error {
		if t.Attempt() == 1 {
			return errors.New("the bank is busy")
		}
		return jobkit.Permanent(errors.New("the card has expired"))
	}, jobkit.Retries(5), jobkit.Backoff(time.Millisecond, time.Second))
	s, stop := start(jobkit.Config{Mux: mux})
	defer stop()

	for _, attempt := range runNow(s, "charge").Tasks[0].Attempts {
		fmt.Println(attempt.Number, attempt.Outcome, attempt.Error)
	}
	// Output:
	// 1 failed the bank is busy
	// 2 failed the card has expired
}

func ExampleTimeout() {
	mux := jobkit.NewMux()
	mux.Handle("slow", func(ctx context.Context, _ *jobkit.Task) error {
		<-ctx.Done()
		return context.Cause(ctx)
	}, jobkit.Timeout(10*time.Millisecond))
	s, stop := start(jobkit.Config{Mux: mux})
	defer stop()

	run := runNow(s, "slow")
	fmt.Println(run.State, run.Reason)
	// Output: failed timed out after 10ms
}

func ExampleOnOverlap() {
	mux, finish := jobkit.NewMux(), make(chan struct{})
	mux.Handle("backup", func(context.Context, *jobkit.Task) error {
		<-finish
		return nil
	}, jobkit.OnOverlap(jobkit.OverlapSkip))
	s, stop := start(jobkit.Config{Mux: mux})
	defer stop()

	ctx := context.Background()
	first := must(s.Trigger(ctx, "backup"))
	fmt.Println("second:", runNow(s, "backup").State)
	close(finish)
	fmt.Println("first:", must(s.Wait(ctx, first)).State)
	// Output:
	// second: skipped
	// first: succeeded
}

// A later attempt, after an error, a deploy or a crash, goes on from the last checkpoint.
func ExampleTask_Checkpoint() {
	mux := jobkit.NewMux()
	mux.Handle("export", func(ctx context.Context, t *jobkit.Task) error {
		done, _ := strconv.Atoi(t.Cursor()) // 0 at first
		for page := done + 1; page <= 3; page++ {
			if page == 3 && t.Attempt() == 1 {
				return errors.New("connection reset")
			}
			fmt.Println("attempt", t.Attempt(), "exports page", page)
			if err := t.Checkpoint(ctx, strconv.Itoa(page)); err != nil {
				return err
			}
		}
		return nil
	}, jobkit.Retries(1), jobkit.Backoff(time.Millisecond, time.Second))
	s, stop := start(jobkit.Config{Mux: mux})
	defer stop()

	runNow(s, "export")
	// Output:
	// attempt 1 exports page 1
	// attempt 1 exports page 2
	// attempt 2 exports page 3
}

func ExampleTask_Bind() {
	mux := jobkit.NewMux()
	mux.Handle("purge", func(_ context.Context, t *jobkit.Task) error {
		var params struct{ Days int }
		if err := t.Bind(&params); err != nil {
			return err
		}
		fmt.Println("purging what is over", params.Days, "days old")
		return nil
	}, jobkit.Params(`{"days": 90}`))
	s, stop := start(jobkit.Config{Mux: mux})
	defer stop()

	runNow(s, "purge")
	runNow(s, "purge", jobkit.WithParams(`{"days": 7}`))
	// Output:
	// purging what is over 90 days old
	// purging what is over 7 days old
}

func ExampleMiddleware() {
	audit := func(next jobkit.HandlerFunc) jobkit.HandlerFunc {
		return func(ctx context.Context, t *jobkit.Task) error {
			err := next(ctx, t)
			fmt.Println(t.Job(), "returned", err)
			return err
		}
	}
	mux := jobkit.NewMux()
	mux.Handle("sync", func(context.Context, *jobkit.Task) error { return errors.New("no space left") })
	s, stop := start(jobkit.Config{Mux: mux, Middleware: []jobkit.Middleware{audit}})
	defer stop()

	runNow(s, "sync")
	// Output: sync returned no space left
}
