package jobkit_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/x/jobkit"
)

func TestWithParams(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		g := newGate(t)
		c.Handle("job", g.handle, jobkit.Params("declared"), jobkit.OnOverlap(jobkit.OverlapAllow))
		c.Start("a")
		for _, params := range []string{"", " 上海\n\x00", strings.Repeat("x", 64<<10)} {
			id := c.Fire("job", jobkit.WithParams(params))
			assert.Equal(t, params, g.next().Params())
			assert.Equal(t, params, c.Record(id).Params)
		}
		c.Fire("job", jobkit.TriggerOption{})
		assert.Equal(t, "declared", g.next().Params())
	})
}

func TestBadTriggerOptionsStoreNothing(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *cluster) {
		require.NoError(t, c.Define(t.Context(), "job", "handler"))
		for want, opt := range map[string]jobkit.TriggerOption{
			"limit is 65536":    jobkit.WithParams(strings.Repeat("x", 64<<10+1)),
			"limit is 1024":     jobkit.WithKey(strings.Repeat("x", 1025)),
			"WithKey is empty":  jobkit.WithKey(" "),
			"WithPeer is empty": jobkit.WithPeer(""),
			"after 1970":        jobkit.WithTime(time.Time{}),
			"year 10000":        jobkit.WithTime(time.Unix(time.Now().UnixMilli(), 0)),
		} {
			id, err := c.Trigger(t.Context(), "job", opt)
			assert.ErrorIs(t, err, jobkit.ErrInvalid)
			assert.ErrorContains(t, err, want)
			assert.Empty(t, id)
		}
		assert.Empty(t, c.History("job"))
	})
}

func TestAFutureRunWaitsWithoutHoldingTheSlot(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *cluster) {
		slowBeats(c)
		c.Handle("job", succeed, jobkit.OnOverlap(jobkit.OverlapSkip))
		a := c.Start("a")[0]
		tomorrow := time.Now().Add(24*time.Hour + 1500*time.Microsecond)
		id := c.Fire("job", jobkit.WithTime(tomorrow))
		assert.Zero(t, awaitReason(c, id, "waiting for its time, 2000-01-02").Shards)
		assert.Equal(t, jobkit.StateSucceeded, c.Ended(c.Fire("job")).State)
		require.NoError(t, a.Stop())
		c.Start("a")
		time.Sleep(25 * time.Hour)
		run := c.Ended(id)
		assert.WithinRange(t, run.ScheduledAt, tomorrow, tomorrow.Add(time.Millisecond))
		assert.Equal(t, run.ScheduledAt, run.Tasks[0].Attempts[0].StartedAt)
	})
}

func TestWithPeer(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		g := newGate(t)
		c.Handle("job", g.handle, jobkit.Shards(3))
		c.Handle("broadcast", g.handle, jobkit.Broadcast())
		c.Start("a", "b")
		awaitReason(c, c.Fire("job", jobkit.WithPeer("c")), `a live peer named "c"`)
		assert.Contains(t, c.Job("job").Problem, "waiting for a live peer")
		awaitReason(c, c.Fire("job"), "earlier run")
		c.Start("c")
		assert.Equal(t, []string{"c", "c", "c"}, peersOf(g.take(3)))

		c.Fire("broadcast", jobkit.WithPeer("b"))
		call := g.next()
		assert.Equal(t, "b", call.peer)
		assert.Equal(t, 1, call.Shard().Total)
	})
}

func TestWithKeyMakesOneRun(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		c.Handle("job", succeed, jobkit.OnOverlap(jobkit.OverlapAllow))
		c.Handle("other", succeed)
		replicas := c.Start("a", "b")
		ids := make([]jobkit.RunID, 8)
		var callers sync.WaitGroup
		for i := range ids {
			callers.Go(func() {
				var err error
				ids[i], err = replicas[i%2].Trigger(t.Context(), "job", jobkit.WithKey("订单@1#2"))
				assert.NoError(t, err)
			})
		}
		callers.Wait()
		require.Len(t, slices.Compact(ids), 1)
		run := c.Ended(ids[0])
		assert.Equal(t, run.ID, c.Fire("job", jobkit.WithKey(" 订单@1#2\n"), jobkit.WithParams("ignored")))
		assert.Equal(t, []jobkit.RunInfo{run}, c.History("job"))
		assert.NotEqual(t, run.ID, c.Fire("job", jobkit.WithKey("订单@1#3")))
		assert.NotEqual(t, run.ID, c.Fire("other", jobkit.WithKey("订单@1#2")))
	})
}

func TestWaitEndsWithItsContext(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		require.NoError(t, c.Define(t.Context(), "job", "handler"))
		id := c.Fire("job")
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		assert.ErrorIs(t, errorOf(c.Wait(ctx, id)), context.DeadlineExceeded)
	})
}

func TestCancel(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		ctx, g := t.Context(), newDeafGate(t)
		c.Handle("job", g.handle, jobkit.Retries(3))
		c.Start("a", "b")
		running := c.Fire("job", jobkit.WithPeer("b"))
		call := g.next()
		queued, future := c.Fire("job"), c.Fire("job", jobkit.WithTime(time.Now().Add(time.Hour)))
		for _, id := range []jobkit.RunID{future, queued, running, running} {
			require.NoError(t, c.Cancel(ctx, id, jobkit.CancelOption{}))
			assert.Equal(t, jobkit.StateCanceled, c.Record(id).State)
		}
		assert.ErrorIs(t, call.cause(t), jobkit.ErrCanceled)
		last := c.Fire("job")
		requireWaitsForReturn(t, c, g, call, last)
		assert.Equal(t, outcomes{jobkit.OutcomeCanceled}, outcomesOf(c.Record(running).Tasks[0]))
		assert.Empty(t, c.Events(jobkit.EventRunFailed))

		require.NoError(t, c.Cancel(ctx, last, jobkit.Force()))
		assert.Equal(t, jobkit.StateSucceeded, c.Record(last).State)
	})
}

func TestForceFreesTheSlot(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		g := newDeafGate(t)
		c.Handle("job", g.handle)
		c.Start("a")
		first, second := c.Fire("job"), c.Fire("job")
		stuck := g.next()
		require.NoError(t, c.Cancel(t.Context(), first, jobkit.Force()))
		assert.Equal(t, second, g.next().RunID())
		assert.ErrorIs(t, stuck.cause(t), jobkit.ErrCanceled)
		run := c.Record(first)
		assert.Equal(t, jobkit.StateCanceled, run.State)
		assert.Equal(t, outcomes{jobkit.OutcomeCanceled}, outcomesOf(run.Tasks[0]))
	})
}

func TestCancelReachesTheHandlerAtOnce(t *testing.T) {
	for name, opt := range map[string]jobkit.CancelOption{"plain": {}, "force": jobkit.Force()} {
		t.Run(name, func(t *testing.T) {
			inFakeTime(t, func(t *testing.T, c *cluster) {
				g := newGate(t)
				c.Handle("job", g.handle)
				c.Start("a", "b")
				id := c.Fire("job", jobkit.WithPeer("b"))
				call := g.next()
				time.Sleep(1234 * time.Millisecond)
				asked := time.Now()
				require.NoError(t, c.Cancel(t.Context(), id, opt))
				assert.ErrorIs(t, call.cause(t), jobkit.ErrCanceled)
				assert.Zero(t, time.Since(asked))
			})
		})
	}
}

func TestRetryRunsOnlyWhatDidNotSucceed(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		ctx := t.Context()
		c.Handle("job", func(ctx context.Context, t *jobkit.Task) error {
			if t.Shard().Index == 0 || t.Cursor() == "xxx" {
				return nil
			}
			_ = t.Checkpoint(ctx, t.Cursor()+"x") // the cursor is checked below
			return errBoom
		}, jobkit.Shards(2), jobkit.Retries(1), jobkit.Backoff(0, 0))
		c.Start("a", "b")
		id := c.Fire("job")
		failed, err := c.Wait(ctx, id)
		require.NoError(t, err)
		require.Equal(t, jobkit.StateFailed, failed.State)

		require.NoError(t, c.Override(ctx, "job", jobkit.Shards(5)))
		require.NoError(t, c.Retry(ctx, id))
		run, err := c.Wait(ctx, id)
		require.NoError(t, err)
		const good, bad = jobkit.OutcomeSucceeded, jobkit.OutcomeFailed
		assert.Equal(t, []outcomes{{good}, {bad, bad, bad, good}}, pluck(run.Tasks, outcomesOf))
		assert.Equal(t, "xxx", run.Tasks[1].Cursor)
		assert.Equal(t, jobkit.StateSucceeded, run.State)
		assert.Equal(t, failed.ScheduledAt, run.ScheduledAt)
		assert.Empty(t, run.Reason)
		assert.Empty(t, c.Job("job").Problem)
		assert.ErrorIs(t, c.Retry(ctx, id), jobkit.ErrInvalid)
	})
}

func TestRetryOfSkippedAndOpenRuns(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		g := newGate(t)
		c.Handle("job", g.handle, jobkit.OnOverlap(jobkit.OverlapSkip), jobkit.Params("declared"))
		c.Start("a")
		open := c.Fire("job")
		call := g.next()
		assert.ErrorContains(t, c.Retry(t.Context(), open), "has not ended")
		skipped := c.Ended(c.Fire("job")).ID
		require.NoError(t, c.Retry(t.Context(), skipped))
		requireWaitsForReturn(t, c, g, call, skipped)
		assert.Equal(t, "declared", c.Record(skipped).Params)
	})
}

func TestRetryWaitsForTheCanceledHandler(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		g := newDeafGate(t)
		c.Handle("job", g.handle)
		c.Start("a", "b")
		id := c.Fire("job")
		first := g.next()
		require.NoError(t, c.Cancel(t.Context(), id))
		require.NoError(t, c.Retry(t.Context(), id))
		assert.ErrorIs(t, first.cause(t), jobkit.ErrCanceled)
		awaitReason(c, id, "handler of the last attempt")
		g.requireIdle()
		first.end(nil)
		g.next().end(nil)
		assert.Equal(t, outcomes{jobkit.OutcomeCanceled, jobkit.OutcomeSucceeded}, outcomesOf(c.Ended(id).Tasks[0]))
	})
}

func TestARetriedFutureRunStillWaitsForItsTime(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *cluster) {
		c.Handle("job", succeed)
		c.Start("a")
		id := c.Fire("job", jobkit.WithTime(at("00:01:00")))
		awaitReason(c, id, "waiting for its time")
		require.NoError(t, c.Cancel(t.Context(), id))
		require.NoError(t, c.Retry(t.Context(), id))
		time.Sleep(10 * time.Second)
		assert.Contains(t, c.Record(id).Reason, "waiting for its time")
		assert.Equal(t, at("00:01:00"), c.Ended(id).StartedAt)
	})
}
