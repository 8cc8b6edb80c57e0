package worker

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/x/jobkit/internal/ledger"
)

// Task is one attempt. The root package's Task has this type underneath, so no field may be exported.
type Task struct {
	assignment ledger.Assignment
	run        string
	shard      int
	// worker is nil for a task that a test made.
	worker *Worker
	ctx    context.Context
	cancel context.CancelCauseFunc

	host       *slog.Logger
	loggerOnce sync.Once
	logger     *slog.Logger

	// mu is the worker's, and guards the rest.
	mu     *sync.Mutex
	report ledger.Report
	// lines are not sent yet, and cost lineBytes.
	lines     []ledger.LogLine
	lineBytes int64
	// cause and why say why the context was canceled.
	cause error
	why   string
	// queued says that the finish loop will look at it, and notify that the leader is to hear of that.
	queued, notify        bool
	returned, revoked     bool
	stuckTimer, lazyTimer *time.Timer
	// saved is closed once the checkpoints made so far are stored, or the ticket is gone.
	saved chan struct{}
	// patience is how long its last report may go unread before it is sent again.
	patience time.Duration
}

func newTask(ticket string, a ledger.Assignment, host *slog.Logger, mu *sync.Mutex) *Task {
	t := &Task{assignment: a, host: host, mu: mu, report: ledger.Report{Ticket: ticket, LogEnd: a.LogEnd}}
	t.report.LogBytes = min(a.LogEnd, a.LogLimit)
	t.run, t.shard = ledger.SplitTicket(ticket)
	return t
}

// NewLoneTask returns a task that belongs to no worker, for testing a handler.
func NewLoneTask(run string, shard int, a ledger.Assignment, host *slog.Logger) *Task {
	t := newTask("", a, host, new(sync.Mutex))
	t.run, t.shard = run, shard
	return t
}

// Assignment returns what the leader said of the attempt. It must not be changed.
func (t *Task) Assignment() *ledger.Assignment { return &t.assignment }

// Run returns the ID of the task's run.
func (t *Task) Run() string { return t.run }

// Shard returns the task's index.
func (t *Task) Shard() int { return t.shard }

// Ledger returns nil for a lone task.
func (t *Task) Ledger() *ledger.Ledger {
	if t.worker == nil {
		return nil
	}
	return t.worker.Ledger
}

// Report returns what the handler has said so far, with the cursor that it started from if it has set none.
func (t *Task) Report() ledger.Report {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.report
	if !r.Checkpointed {
		r.Cursor = t.assignment.Cursor
	}
	return r
}

// SetResult sets what is stored when the handler returns.
func (t *Task) SetResult(result string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.returned {
		t.report.Result = ledger.Cut(result, ledger.MaxResultBytes)
	}
}

// Progress is stored within a moment, and never waits.
func (t *Task) Progress(done, total int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.returned {
		t.report.Done, t.report.Size = done, total
		t.sendSoon()
	}
}

// checkpointGrace is how long a checkpoint is still waited for after its context has ended.
const checkpointGrace = 2 * time.Second

var errReturned = errors.New("jobkit: Checkpoint was called after the handler returned")

// Checkpoint returns once the cursor is stored.
func (t *Task) Checkpoint(ctx context.Context, cursor string) error {
	if err := ledger.CheckSize("jobkit: the cursor", cursor, ledger.MaxCursorBytes); err != nil {
		return Permanent(err)
	}
	saved, err := t.setCursor(cursor)
	if saved == nil {
		return err
	}
	select {
	case <-saved:
	case <-ctx.Done():
		select {
		case <-saved:
		case <-time.After(checkpointGrace):
			return context.Cause(ctx)
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.revoked {
		return ErrLost
	}
	return nil
}

func (t *Task) setCursor(cursor string) (saved <-chan struct{}, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.revoked:
		return nil, ErrLost
	case t.returned:
		return nil, errReturned
	}
	t.report.Checkpointed, t.report.Cursor = true, cursor
	if t.saved == nil && t.worker != nil {
		t.saved = make(chan struct{})
		t.send(false)
	}
	return t.saved, nil
}

// release wakes the checkpoints that the finish loop has not taken on.
func (t *Task) release() {
	if t.saved != nil {
		close(t.saved)
		t.saved = nil
	}
}
