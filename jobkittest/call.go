package jobkittest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"time"

	"github.com/x/jobkit"
	"github.com/x/jobkit/internal/ledger"
	"github.com/x/jobkit/internal/worker"
	"github.com/x/jobkit/shard"
)

// Input is what the handler's [jobkit.Task] says in a [Call]. The zero Input is the first attempt at an unsharded run.
type Input struct {
	// Job is "test" by default.
	Job string
	// ScheduledAt is now by default. The run's ID derives from it and from Job.
	ScheduledAt time.Time
	// Attempt is 1 by default.
	Attempt int
	// Shard is 0 of 1 by default.
	Shard              shard.Shard
	ShardParam, Params string
	// Cursor is the checkpoint that an earlier attempt left.
	Cursor string
}

// Output is what a handler did in a [Call].
type Output struct {
	// Err is what it returned, and Permanent says that [jobkit.Permanent] marked it.
	Err       error
	Permanent bool
	// Result is the text of its last SetResult.
	Result string
	// Cursor is its last checkpoint, or else Input.Cursor.
	Cursor string
	// Done and Total are its last Progress.
	Done, Total int64
	// Logs are its lines from Info up, as [jobkit.Scheduler.Logs] would list them.
	Logs []jobkit.LogLine
}

// Call runs a handler once, on the caller's goroutine and with no scheduler, so a panic
// reaches the test and the task has no parent. To try a shutdown, cancel ctx with the cause
// [jobkit.ErrShutdown]. Call panics for an Input that no scheduler would give.
func Call(ctx context.Context, fn jobkit.HandlerFunc, in Input) Output {
	task, err := newTask(in)
	if err != nil {
		panic("jobkittest: " + err.Error())
	}
	err = fn(ctx, (*jobkit.Task)(task))
	_, permanent := errors.AsType[worker.PermanentError](err)
	report := task.Report()
	out := Output{Err: err, Permanent: permanent, Result: report.Result, Cursor: report.Cursor, Done: report.Done, Total: report.Size}
	for _, line := range task.Lines() {
		out.Logs = append(out.Logs, jobkit.LogLine{
			Time: time.UnixMilli(line.Time).UTC(), Level: slog.Level(line.Level), Attempt: line.Attempt, Text: line.Text, Offset: line.End,
		})
	}
	return out
}

func newTask(in Input) (*worker.Task, error) {
	job, nameErr := ledger.CleanName("Input.Job", cmp.Or(strings.TrimSpace(in.Job), "test"))
	if in.ScheduledAt.IsZero() {
		in.ScheduledAt = time.Now()
	}
	a := ledger.Assignment{
		Scheduled: in.ScheduledAt.UnixMilli(), Attempt: cmp.Or(in.Attempt, 1), Total: cmp.Or(in.Shard.Total, 1),
		Params: in.Params, ShardParam: in.ShardParam, Cursor: in.Cursor, LogLimit: math.MaxInt64,
	}
	errs := []error{
		nameErr,
		ledger.CheckSize("Input.Params", in.Params, ledger.MaxParamsBytes),
		ledger.CheckSize("Input.Cursor", in.Cursor, ledger.MaxCursorBytes),
	}
	if in.Shard.Index < 0 || in.Shard.Index >= a.Total {
		errs = append(errs, fmt.Errorf("Input.Shard has Index %d and Total %d: Index must be from 0 to Total-1", in.Shard.Index, in.Shard.Total))
	}
	if a.Attempt < 1 {
		errs = append(errs, fmt.Errorf("Input.Attempt is %d: attempts count from 1", a.Attempt))
	}
	run := fmt.Sprintf("%s@%d", job, a.Scheduled)
	return worker.NewLoneTask(run, in.Shard.Index, a, slog.New(slog.DiscardHandler)), errors.Join(errs...)
}
