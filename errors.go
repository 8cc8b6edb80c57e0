package jobkit

import (
	"github.com/x/jobkit/internal/ledger"
	"github.com/x/jobkit/internal/worker"
)

// Errors of a [Scheduler]'s operations, to test with [errors.Is].
var (
	// ErrNotFound says that there is no such job, run or shard.
	ErrNotFound = ledger.ErrNotFound
	// ErrInvalid says that the request itself was refused, so repeating it cannot help.
	ErrInvalid = ledger.ErrInvalid
)

// What [context.Cause] gives a handler whose context has ended.
var (
	// ErrCanceled says that the run was canceled, replaced, or its job removed.
	ErrCanceled = worker.ErrCanceled
	// ErrTimeout says that the job's [Timeout] has passed.
	ErrTimeout = worker.ErrTimeout
	// ErrShutdown says that this replica is stopping. The task goes on elsewhere, from its checkpoint.
	ErrShutdown = worker.ErrShutdown
	// ErrLost says that the task is no longer this replica's, or is about to be taken from it.
	ErrLost = worker.ErrLost
)

// Permanent marks an error, so that the task fails without a retry. It returns nil for nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return worker.Permanent(err)
}
