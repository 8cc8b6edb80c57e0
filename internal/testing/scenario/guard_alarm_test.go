package scenario

// The repair reads a run and what the run waits for in separate calls. These tests change the data between those calls,
// as a busy app does, and require that no loss is reported. Each meets the sample that is taken in the thirteenth second.

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/x/jobkit"
	"github.com/x/jobkit/internal/driver"
	"github.com/x/jobkit/internal/store"
	"github.com/x/jobkit/internal/testing/testcluster"
)

// inFormat2 is an option that the first release lacks, so it moves the app to format 2.
var inFormat2 = jobkit.MaxQueue(10_000)

// duringRepair passes the repair's calls of one kind through around, and counts them.
func duringRepair(kind callKind, around driver.Around) (driver.Around, *atomic.Int64) {
	calls := new(atomic.Int64)
	return func(ctx context.Context, call driver.Call, do func(context.Context) error) error {
		if !isRepair(ctx) || !kind(call) {
			return do(ctx)
		}
		calls.Add(1)
		return around(ctx, call, do)
	}, calls
}

// endingOnCue returns a handler that waits, and a function that lets one of its calls return the outcome and gives the leader time to record that.
func endingOnCue(outcome error) (handler jobkit.HandlerFunc, cue func()) {
	cues := make(chan struct{}, 100)
	handler = func(ctx context.Context, _ *jobkit.Task) error {
		select {
		case <-cues:
		case <-ctx.Done():
		}
		return outcome
	}
	return handler, func() {
		cues <- struct{}{}
		time.Sleep(100 * ms)
	}
}

func TestARunThatMovesOnDuringEachLookIsNotLost(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *testcluster.Cluster, _ *journal) {
		handler, endOneRun := endingOnCue(nil)
		c.Handle("job", handler, inFormat2)
		a := c.Start("a")[0]
		until(5 * sec)
		for range 12 {
			c.Fire("job")
			time.Sleep(10 * ms)
		}
		around, reads := duringRepair(doing(store.OpGetUpTo, "states"), func(ctx context.Context, _ driver.Call, do func(context.Context) error) error {
			// The next run is in the job's window already, so it takes two ends to start one from the line.
			endOneRun()
			endOneRun()
			return do(ctx)
		})
		a.InterceptCalls(around)
		until(20 * sec)

		assert.GreaterOrEqual(t, reads.Load(), int64(3), "the job is read for its indexes, and at each look")
		assert.Empty(t, lossesReported(c))
	})
}

func TestPlacesThatAreGivenBackDuringEachLookAreNotLost(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *testcluster.Cluster, _ *journal) {
		handler, failOnce := endingOnCue(errNo)
		c.Config.Mux.Limit("db", 1)
		c.Handle("job", handler, jobkit.Uses("db"), jobkit.Retries(5), jobkit.Backoff(sec, sec))
		a := c.Start("a")[0]
		until(5 * sec)
		c.Fire("job")
		around, reads := duringRepair(doing(store.OpGet, "places"), func(ctx context.Context, _ driver.Call, do func(context.Context) error) error {
			failOnce()
			defer time.Sleep(1500 * ms) // the next attempt starts meanwhile
			return do(ctx)
		})
		a.InterceptCalls(around)
		until(20 * sec)

		assert.GreaterOrEqual(t, reads.Load(), int64(2), "the places are read at each look")
		assert.Empty(t, lossesReported(c))
	})
}

func TestARunThatIsReplacedBetweenTwoLooksIsNotLost(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *testcluster.Cluster, _ *journal) {
		c.Handle("job", succeed, inFormat2)
		a := c.Start("a")[0]
		trigger := func(at time.Duration) {
			_, err := c.Trigger(t.Context(), "job", jobkit.WithKey("key"), jobkit.WithReplace(), jobkit.WithTime(epoch.Add(at)))
			assert.NoError(t, err)
		}
		until(10500 * ms)
		// The leader is slow to read its inbox at both looks, and catches up only for the moment when the repair reads it.
		notes := doing(store.OpNotes, store.InboxKey)
		first, second := newGate(t, notes), newGate(t, notes)
		var caughtUp atomic.Bool
		between, reads := duringRepair(notes, func(ctx context.Context, _ driver.Call, do func(context.Context) error) error {
			first.release()
			time.Sleep(2 * sec)
			caughtUp.Store(true)
			time.Sleep(sec)
			defer trigger(time.Hour)
			return do(ctx)
		})
		a.InterceptCalls(func(ctx context.Context, call driver.Call, do func(context.Context) error) error {
			switch {
			case isRepair(ctx):
				return between(ctx, call, do)
			case caughtUp.Load():
				return second.around(ctx, call, do)
			}
			return first.around(ctx, call, do)
		})
		trigger(2 * time.Hour)
		until(16500 * ms)
		second.open()

		require.EqualValues(t, 1, reads.Load())
		assert.Empty(t, lossesReported(c))
	})
}

func TestAJobThatIsRemovedAfterItsNameWasReadIsNotLost(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *testcluster.Cluster, _ *journal) {
		c.Handle("handler", deaf(t, time.Minute))
		a := c.Start("a")[0]
		c.Job("handler")
		require.NoError(t, c.Define(t.Context(), "defined", "handler"))
		c.Fire("defined") // the job's state is kept until this handler returns
		until(10 * sec)
		around, reads := duringRepair(doing(store.OpRange, "names"), func(ctx context.Context, _ driver.Call, do func(context.Context) error) error {
			defer func() { assert.NoError(t, c.Remove(t.Context(), "defined")) }()
			return do(ctx)
		})
		a.InterceptCalls(around)
		until(20 * sec)

		assert.EqualValues(t, 1, reads.Load())
		assert.Empty(t, lossesReported(c))
	})
}

func TestAJobsRecordLearnsOfADelayedRunThatWasReadBeforeItsNote(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *testcluster.Cluster, _ *journal) {
		c.Handle("job", work(time.Minute), inFormat2)
		c.Start("a")
		c.Fire("job") // while this runs, an earlier delayed run changes nothing else in the job's record
		until(10500 * ms)
		c.Fire("job", jobkit.WithTime(epoch.Add(11200*ms)))
		// An earlier run is stored only when both are due, so the leader reads the line as soon as it hears of a change.
		stored := newGate(t, doing(store.OpPost, store.InboxKey))
		operator := operatorVia(t, c, stored.around)
		result := inBackground(func() error {
			_, err := operator.Trigger(t.Context(), "job", jobkit.WithTime(epoch.Add(11*sec)))
			return err
		})
		until(11500 * ms)
		stored.open()
		require.NoError(t, result())
		until(13500 * ms)

		assert.Empty(t, lossesReported(c))
	})
}
