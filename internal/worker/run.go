package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/x/jobkit/internal/ledger"
)

// The causes of a handler's context ending.
var (
	ErrCanceled = errors.New("jobkit: the run was canceled")
	ErrTimeout  = errors.New("jobkit: the attempt timed out")
	ErrShutdown = errors.New("jobkit: the replica is shutting down")
	ErrLost     = errors.New("jobkit: this replica no longer owns the task")
)

// PermanentError marks a failure that is not retried.
type PermanentError struct{ error }

// Permanent wraps an error that is not nil.
func Permanent(err error) error { return PermanentError{err} }

func (e PermanentError) Unwrap() error { return e.error }

// stuckAfter is how long a handler may outlast its context before it is reported.
const stuckAfter = 5 * time.Second

// start calls a task's handler. The caller holds w.mu.
func (w *Worker) start(ticket string, a ledger.Assignment, now int64) {
	t := newTask(ticket, a, w.Log, &w.mu)
	t.worker, t.report.Started = w, now
	t.ctx, t.cancel = context.WithCancelCause(w.base)
	w.tasks[ticket] = t
	w.running++
	w.starting.Add(1)
	go w.run(t)
}

func (w *Worker) run(t *Task) {
	if w.starting.Add(-1) == 0 {
		w.finishWake.Raise()
	}
	ctx := t.ctx
	if t.assignment.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, t.assignment.Timeout, ErrTimeout)
		defer cancel()
		defer context.AfterFunc(ctx, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			t.noteTimeout(ctx)
		})()
	}
	failure, permanent := "the handler called runtime.Goexit", false
	defer func() {
		if p := recover(); p != nil {
			failure = fmt.Sprintf("panic: %v\n\n%s", p, debug.Stack())
		}
		w.returned(ctx, t, failure, permanent)
	}()
	// Error and Unwrap are the user's code too, so they are called where a panic is caught.
	if err := w.Handle(ctx, t); err != nil {
		_, permanent = errors.AsType[PermanentError](err)
		failure = cmp.Or(err.Error(), "the handler returned an error with no text")
	} else {
		failure = ""
	}
}

// noteTimeout goes by the deadline, which the handler's own I/O may meet before the context does.
func (t *Task) noteTimeout(ctx context.Context) {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		t.stop(ErrTimeout, fmt.Sprint("timed out after ", t.assignment.Timeout))
	}
}

// stop cancels the handler's context. The first cause decides the outcome. The caller holds the mutex.
func (t *Task) stop(cause error, why string) {
	if t.returned || t.cause != nil {
		return
	}
	t.cause, t.why = cause, why
	if !errors.Is(cause, ErrTimeout) { // the deadline does that itself, and gives DeadlineExceeded
		t.cancel(cause)
	}
	if errors.Is(cause, ErrShutdown) {
		return // it is handed back only if it returns
	}
	t.report.Outcome, t.report.Error = outcomeOf(cause), why
	t.send(true)
	t.stuckTimer = time.AfterFunc(stuckAfter, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if !t.returned {
			t.report.Stuck = true
			t.send(true)
		}
	})
}

func outcomeOf(cause error) ledger.Outcome {
	switch {
	case errors.Is(cause, ErrTimeout):
		return ledger.AttemptTimedOut
	case errors.Is(cause, ErrCanceled):
		return ledger.AttemptCanceled
	case errors.Is(cause, ErrShutdown):
		return ledger.AttemptHandedBack
	}
	return ledger.AttemptLost
}

// returned frees the worker and queues the last report. failure is "" if the handler returned nil.
func (w *Worker) returned(ctx context.Context, t *Task, failure string, permanent bool) {
	now := w.now()
	w.mu.Lock()
	defer w.mu.Unlock()
	t.noteTimeout(ctx)
	r := &t.report
	switch {
	case t.cause != nil:
		// Even if the handler returned nil: half a shard is never a success.
		r.Outcome, r.Error = outcomeOf(t.cause), t.why
		if failure != "" && failure != t.cause.Error() && failure != fmt.Sprint(ctx.Err()) {
			r.Error += ": " + failure
		}
	case failure != "":
		r.Outcome, r.Error, r.Permanent = ledger.AttemptFailed, failure, permanent
	default:
		r.Outcome = ledger.AttemptSucceeded
	}
	r.Error, r.Ended, r.Stuck = ledger.Cut(r.Error, ledger.MaxErrorBytes), max(now, r.Started), false
	t.returned = true
	t.cancel(nil)
	for _, timer := range [...]*time.Timer{t.stuckTimer, t.lazyTimer} {
		if timer != nil {
			timer.Stop()
		}
	}
	if t.revoked {
		w.revoked--
	}
	if w.running--; len(w.offered) > 0 {
		w.claimWake.Raise()
	}
	t.send(true)
}
