package jobkittest_test

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/x/jobkit"
	"github.com/x/jobkit/jobkittest"
	"github.com/x/jobkit/shard"
)

func ExampleCall() {
	export := func(ctx context.Context, t *jobkit.Task) error {
		var params struct{ Users int64 }
		if err := t.Bind(&params); err != nil {
			return err
		}
		last, _ := strconv.ParseInt(t.Cursor(), 10, 64)
		for id := last + 1; id <= params.Users; id++ {
			if t.Shard().Owns(id) {
				t.Logger().Info("exported", "user", id)
				if err := t.Checkpoint(ctx, strconv.FormatInt(id, 10)); err != nil {
					return err
				}
			}
		}
		return nil
	}

	out := jobkittest.Call(context.Background(), export, jobkittest.Input{
		Shard:  shard.Shard{Index: 1, Total: 3},
		Params: `{"users": 12}`,
		Cursor: "4",
	})
	for _, line := range out.Logs {
		fmt.Println(line.Text)
	}
	fmt.Println("cursor:", out.Cursor, "error:", out.Err)
	// Output:
	// exported user=7
	// exported user=10
	// cursor: 10 error: <nil>
}

func ExampleCluster_Crash() {
	t := new(fakeT) // in a test, use its *testing.T
	defer t.end()

	halfway := make(chan struct{})
	mux := jobkit.NewMux()
	mux.Handle("export", func(ctx context.Context, task *jobkit.Task) error {
		if task.Cursor() != "" {
			task.SetResult("resumed from " + task.Cursor())
			return nil
		}
		if err := task.Checkpoint(ctx, "page 50"); err != nil {
			return err
		}
		close(halfway)
		<-ctx.Done()
		return context.Cause(ctx)
	})
	cluster := jobkittest.Start(t, jobkit.Config{Mux: mux, Heartbeat: 100 * time.Millisecond}, "a", "b")

	ctx := context.Background()
	id, err := cluster.Scheduler.Trigger(ctx, "export")
	if err != nil {
		t.Fatalf("%v", err)
	}
	<-halfway
	run, _ := cluster.Scheduler.GetRun(ctx, id)
	cluster.Crash(run.Tasks[0].Peer)

	run, _ = cluster.Scheduler.Wait(ctx, id)
	for _, attempt := range run.Tasks[0].Attempts {
		fmt.Println("attempt", attempt.Number, attempt.Outcome)
	}
	fmt.Println(run.Tasks[0].Result)
	// Output:
	// attempt 1 lost
	// attempt 2 succeeded
	// resumed from page 50
}
