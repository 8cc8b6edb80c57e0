package jobkit_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/x/jobkit"
)

// With a key, a trigger can be repeated safely.
func ExampleScheduler_Trigger() {
	mux := jobkit.NewMux()
	mux.Handle("invoice", func(_ context.Context, t *jobkit.Task) error {
		fmt.Println("invoicing", t.ScheduledAt().Format("January 2006"))
		return nil
	})
	s, stop := start(jobkit.Config{Mux: mux})
	defer stop()

	ctx, march := context.Background(), time.Date(2024, time.March, 1, 0, 0, 0, 0, time.UTC)
	first := must(s.Trigger(ctx, "invoice", jobkit.WithTime(march), jobkit.WithKey("2024-03")))
	again := must(s.Trigger(ctx, "invoice", jobkit.WithTime(march), jobkit.WithKey("2024-03")))
	fmt.Println(must(s.Wait(ctx, first)).State, first == again)
	// Output:
	// invoicing March 2024
	// succeeded true
}

func ExampleScheduler_Cancel() {
	mux, started, cause := jobkit.NewMux(), make(chan struct{}), make(chan error)
	mux.Handle("crawl", func(ctx context.Context, _ *jobkit.Task) error {
		close(started)
		<-ctx.Done()
		cause <- context.Cause(ctx)
		return nil
	})
	s, stop := start(jobkit.Config{Mux: mux})
	defer stop()

	ctx := context.Background()
	id := must(s.Trigger(ctx, "crawl"))
	<-started
	check(s.Cancel(ctx, id))
	fmt.Println(must(s.GetRun(ctx, id)).State)
	fmt.Println(<-cause)
	// Output:
	// canceled
	// jobkit: the run was canceled
}

func ExampleScheduler_Retry() {
	mux := jobkit.NewMux()
	mux.Handle("settle", func(_ context.Context, t *jobkit.Task) error {
		if t.ShardParam() == "europe" && t.Attempt() == 1 {
			return errors.New("the database is down")
		}
		return nil
	}, jobkit.ShardParams("asia", "europe"))
	s, stop := start(jobkit.Config{Mux: mux})
	defer stop()

	ctx, run := context.Background(), runNow(s, "settle")
	fmt.Println(run.Reason)
	check(s.Retry(ctx, run.ID))
	for _, task := range must(s.Wait(ctx, run.ID)).Tasks {
		fmt.Println(task.ShardParam, task.State, "at attempt", len(task.Attempts))
	}
	// Output:
	// 1 of 2 shards failed; shard 1: the database is down
	// asia succeeded at attempt 1
	// europe succeeded at attempt 2
}

// One handler serves a job for each tenant.
func ExampleScheduler_Define() {
	mux := jobkit.NewMux()
	mux.Handle("digest", func(_ context.Context, t *jobkit.Task) error {
		fmt.Println(t.Job(), "mails", t.Params())
		return nil
	})
	s, stop := start(jobkit.Config{Mux: mux})
	defer stop()

	ctx := context.Background()
	check(s.Define(ctx, "digest/acme", "digest", jobkit.Cron("0 8 1 JAN *"), jobkit.In("Europe/Paris"), jobkit.Params("ops@acme.example")))
	runNow(s, "digest/acme")
	check(s.Remove(ctx, "digest/acme"))
	// Output: digest/acme mails ops@acme.example
}

func ExampleScheduler_Override() {
	mux := jobkit.NewMux()
	mux.Handle("sync", func(context.Context, *jobkit.Task) error { return nil }, jobkit.Cron("0 3 * * *"))
	s, stop := start(jobkit.Config{Mux: mux})
	defer stop()

	ctx := context.Background()
	check(s.Override(ctx, "sync", jobkit.Cron("30 4 * * *")))
	job := must(s.GetJob(ctx, "sync"))
	fmt.Println(job.Options.Cron, job.Overridden)

	check(s.Override(ctx, "sync"))
	job = must(s.GetJob(ctx, "sync"))
	fmt.Println(job.Options.Cron, job.Overridden)
	// Output:
	// 30 4 * * * [schedule]
	// 0 3 * * * []
}

// Find the failed runs, and read their logs.
func ExampleScheduler_Runs() {
	mux := jobkit.NewMux()
	mux.Handle("import", func(_ context.Context, t *jobkit.Task) error {
		t.Logger().Info("reading", "file", t.Params())
		if t.Params() == "b.csv" {
			return errors.New("line 7 has no ID")
		}
		return nil
	})
	s, stop := start(jobkit.Config{Mux: mux})
	defer stop()
	runNow(s, "import", jobkit.WithParams("a.csv"))
	runNow(s, "import", jobkit.WithParams("b.csv"))

	ctx := context.Background()
	for run, err := range s.Runs(ctx, jobkit.RunFilter{Job: "import", States: []jobkit.State{jobkit.StateFailed}}) {
		check(err)
		fmt.Println(run.State, run.Reason)
		for line, err := range s.Logs(ctx, run.ID, 0, 0) {
			check(err)
			fmt.Println(line.Level, line.Text)
		}
	}
	// Output:
	// failed line 7 has no ID
	// INFO reading file=b.csv
}

func ExampleEvent() {
	mux, alarms := jobkit.NewMux(), make(chan string, 1)
	mux.Handle("backup", func(context.Context, *jobkit.Task) error { return errors.New("no space left") })
	s, stop := start(jobkit.Config{Mux: mux, OnEvent: func(e jobkit.Event) {
		if e.Kind == jobkit.EventRunFailed {
			alarms <- e.Job + " failed: " + e.Message
		}
	}})
	defer stop()

	runNow(s, "backup")
	fmt.Println(<-alarms)
	// Output: backup failed: no space left
}
