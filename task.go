package jobkit

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/x/jobkit/internal/ledger"
	"github.com/x/jobkit/internal/worker"
	"github.com/x/jobkit/shard"
)

// Task is one attempt at one shard of a run. Its methods are safe for concurrent use until the handler returns.
type Task worker.Task

func (t *Task) inner() *worker.Task            { return (*worker.Task)(t) }
func (t *Task) assignment() *ledger.Assignment { return t.inner().Assignment() }

// Job returns the job's name.
func (t *Task) Job() string { return ledger.JobOf(t.inner().Run()) }

// RunID returns the run's ID. With [Task.Shard] it is the same for every attempt, and so is the idempotency key.
func (t *Task) RunID() RunID { return RunID(t.inner().Run()) }

// ScheduledAt returns the tick, or the trigger's time, in UTC. Lateness, jitter and retries do not change it.
func (t *Task) ScheduledAt() time.Time { return timeOf(t.assignment().Scheduled) }

// Attempt counts the starts of this task, from 1.
func (t *Task) Attempt() int { return t.assignment().Attempt }

// Shard returns this task's part of the run. An unsharded run has shard 0 of 1.
func (t *Task) Shard() shard.Shard {
	return shard.Shard{Index: t.inner().Shard(), Total: t.assignment().Total}
}

// ShardParam returns this shard's value from [ShardParams], or "".
func (t *Task) ShardParam() string { return t.assignment().ShardParam }

// Params returns the run's params, from [WithParams] or else [Params].
func (t *Task) Params() string { return t.assignment().Params }

// Bind decodes Params as JSON into v, and leaves v alone if they are blank.
// Its error is [Permanent], since a retry gets the same params.
func (t *Task) Bind(v any) error {
	if strings.TrimSpace(t.Params()) == "" {
		return nil
	}
	if err := json.Unmarshal([]byte(t.Params()), v); err != nil {
		return Permanent(fmt.Errorf("jobkit: reading the params of job %q as JSON: %w", t.Job(), err))
	}
	return nil
}

// Logger returns a logger that writes to [Config.Logger] and to the task's stored log; see [Scheduler.Logs].
// Lines from Info up are stored, and lower ones if Config.Logger takes them. A stored line is cut at 8 KiB.
func (t *Task) Logger() *slog.Logger { return t.inner().Logger() }

// Progress shows how far the task is. It never waits, so it may be called for every item.
func (t *Task) Progress(done, total int64) { t.inner().Progress(done, total) }

// Cursor returns the latest checkpoint of this task, from this attempt or an earlier one, or "".
func (t *Task) Cursor() string { return t.inner().Report().Cursor }

// Checkpoint stores a cursor of up to 4 KiB for a later attempt to resume from.
// It waits out an outage of Redis, for as long as ctx lasts and two seconds more.
// So it also works after ctx is canceled, and a nil error is no sign to go on.
// It returns [ErrLost] if the task has been taken from this replica.
func (t *Task) Checkpoint(ctx context.Context, cursor string) error {
	return t.inner().Checkpoint(ctx, cursor)
}

// SetResult sets the text that is stored with the task when the handler returns. It is cut at 4 KiB.
func (t *Task) SetResult(s string) { t.inner().SetResult(s) }

// Parent returns the run whose [Then] started this one, with its shards' results.
// The error is [ErrNotFound] if there is none, or it has been trimmed.
func (t *Task) Parent(ctx context.Context) (RunInfo, error) {
	parent := t.assignment().Parent
	if parent == "" {
		return RunInfo{}, fmt.Errorf("the parent of run %q: %w; no Then started it", t.RunID(), ErrNotFound)
	}
	return getRun(ctx, t.inner().Ledger(), RunID(parent))
}

// timeOf gives the zero time for 0.
func timeOf(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms).UTC()
}
