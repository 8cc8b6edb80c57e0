package xxljob

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"
)

var errBusy = errors.New("it is running this job already")

// start sends a new execution, which is then the cursor's.
//
// The order is what keeps a task from starting twice, since an executor runs whatever it is sent.
// The cursor names the execution before Redis has a record of it, and the record is there before it is sent.
// So a later attempt that finds no record knows that nothing was sent, and one that finds it never sends again.
func (t *attempt) start(ctx context.Context) error {
	for e := (executor{}); ; {
		// A task that another has beaten to its executor waits for that one, since some routes count every choice. Only BUSYOVER looks for another.
		var err error
		if e.Address == "" || t.job.Route == routeBusyover {
			e.Address, err = t.choose(ctx)
		}
		if err == nil {
			e, err = t.awaitExecutor(ctx, e.Address)
		}
		if err != nil {
			return err
		}
		x := execution{e, t.job.id(t.task.Job()), newLogID(), time.Now().UnixMilli(), t.task.RunID()}
		t.cursor = cursor{Execution: x, Moves: t.cursor.Moves}
		if deadline, ok := ctx.Deadline(); ok {
			t.cursor.Deadline = deadline.UnixMilli()
		}
		if err := t.save(ctx); err != nil || ctx.Err() != nil {
			return errors.Join(err, context.Cause(ctx))
		}
		reserved, err := persist(t.cleanUp, t, func() (bool, error) { return t.admin.store.reserve(t.cleanUp, x) })
		if err != nil {
			return err
		}
		if reserved {
			return t.send(ctx, x)
		}
	}
}

// awaitExecutor waits until the chosen executor runs nothing of this job. It returns another if a broadcast's shard had to move.
func (t *attempt) awaitExecutor(ctx context.Context, address string) (_ executor, err error) {
	for began, told := time.Now(), false; err == nil; {
		e := executor{t.job.Group, address}
		switch err = t.checkFree(ctx, e); {
		case err == nil:
			return e, nil
		case errors.Is(err, errBusy):
			// An executor can be busy for a moment after its last callback, which is not worth a line.
			if waited := time.Since(began); !told && waited >= t.admin.pollInterval() {
				t.task.Logger().Info("waiting for the executor, which runs one execution of a job at a time", "executor", address)
				told = true
			}
			err = sleep(ctx, t.pause(began))
		case t.home != "" && ctx.Err() == nil:
			// A shard that has not started can move freely.
			fault := fmt.Errorf("executor %s: %w", address, err)
			if address, err = t.choose(ctx); address == e.Address {
				err = fault
			}
		default:
			err = fmt.Errorf("executor %s: %w", address, err)
		}
	}
	return executor{}, err
}

// checkFree returns nil if the executor can start the job now. It asks the executor
// as well as the slot, because of executions that another admin started.
func (t *attempt) checkFree(ctx context.Context, e executor) error {
	at := slot{e.Address, t.job.id(t.task.Job())}
	var killErr error
	free, err := persist(ctx, t, func() (bool, error) {
		free, err := t.admin.vacate(ctx, at)
		if errors.Is(err, errKill) {
			killErr, err = err, nil
		}
		return free, err
	})
	if err != nil || killErr != nil {
		return errors.Join(err, killErr)
	}
	now, err := t.admin.client.activity(ctx, e, at.jobID)
	if err == nil && (now == busy || !free) {
		return errBusy
	}
	return err
}

// send leaves an outcome in the record if the executor has surely not taken the execution.
func (t *attempt) send(ctx context.Context, x execution) error {
	request := runRequest{
		JobID: x.JobID, LogID: x.LogID, LogDateTime: x.Started,
		Handler: t.job.Handler, Params: t.task.Params(),
		GlueType: t.job.GlueType, GlueSource: t.job.Source, GlueUpdateTime: t.job.version(),
		BroadcastIndex: t.shard.Index, BroadcastTotal: t.shard.Total,
		// jobkit has applied the overlap policy. Any other strategy would let one shard end another.
		BlockStrategy: "SERIAL_EXECUTION",
	}
	if deadline, ok := ctx.Deadline(); ok {
		// The executor's own timer ends the job even if no replica is there to kill it.
		// The Node executor's overflows, and fires at once, from 2^31 ms.
		if seconds := math.Ceil(time.Until(deadline).Seconds()); seconds < math.MaxInt32/1000 {
			request.TimeoutSeconds = max(int32(seconds), 1)
		}
	}
	t.task.Logger().Info("starting the execution", "executor", x.Address, "logId", x.LogID)
	switch err := t.admin.client.run(t.cleanUp, x.executor, request); {
	case errors.Is(err, errUnreachable) && t.home != "":
		return t.end(t.cleanUp, x, outcome{lost, err.Error()})
	case errors.Is(err, errUnreachable), errors.Is(err, errRefused):
		return t.end(t.cleanUp, x, outcome{failed, err.Error()})
	case err != nil:
		t.task.Logger().Warn("the executor may or may not have taken the job, so it is not sent again", "error", err)
	}
	return nil
}

// pause grows with the time since something began, so that what ends soon is noticed soon.
func (t *attempt) pause(began time.Time) time.Duration {
	return min(max(time.Since(began)/4, 10*time.Millisecond), t.admin.pollInterval())
}
