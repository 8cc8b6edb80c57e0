package jobkit_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/x/jobkit"
	"github.com/x/jobkit/route"
)

func TestPauseOutlivesADeployAndMissesNothing(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *cluster) {
		ctx := t.Context()
		c.Handle("job", succeed, jobkit.Every(time.Minute))
		old := c.Start("a")[0]
		sleepUntil("00:01:30")
		require.NoError(t, c.Pause(ctx, "job"))
		require.NoError(t, c.Pause(ctx, "job"))
		assert.Zero(t, c.Job("job").Next)

		redeploy(t, c, old, func() { c.Handle("job", succeed, jobkit.Every(time.Minute), jobkit.Retries(1)) })
		sleepUntil("00:05:10")
		assert.True(t, c.Job("job").Paused)
		assert.Equal(t, jobkit.StateSucceeded, c.Ended(c.Fire("job")).State)
		require.NoError(t, c.Resume(ctx, "job"))
		require.NoError(t, c.Resume(ctx, "job"))
		sleepUntil("00:07:30")
		assert.Equal(t, []string{"00:01:00", "00:05:10", "00:06:00", "00:07:00"}, ticksOf(c, "job"))
	})
}

func TestPauseLetsOpenRunsGoOn(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		g := newGate(t)
		c.Handle("job", g.handle)
		c.Start("a")
		c.Fire("job")
		call, queued := g.next(), c.Fire("job")
		require.NoError(t, c.Pause(t.Context(), "job"))
		requireWaitsForReturn(t, c, g, call, queued)
	})
}

func TestADefinedJobLivesUntilItIsRemoved(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		ctx, g := t.Context(), newGate(t)
		c.Handle("handler", g.handle, jobkit.Params("not inherited"), jobkit.Shards(2))
		c.Start("a")
		require.NoError(t, c.Define(ctx, " 租户 1\n", " handler ", jobkit.Every(20*time.Millisecond)))
		call := g.next()
		assert.Equal(t, "租户 1", call.Job())
		assert.Empty(t, call.Params())
		assert.Equal(t, 1, call.Shard().Total)
		job := c.Job("租户 1")
		assert.True(t, job.Defined)
		assert.Equal(t, "handler", job.Handler)

		require.NoError(t, c.Define(ctx, "租户 1", "handler", jobkit.Params("new")))
		assert.Zero(t, c.Job("租户 1").Next)
		c.Fire("租户 1")
		require.NoError(t, c.Remove(ctx, "租户 1"))
		assert.ErrorIs(t, call.cause(t), jobkit.ErrCanceled)
		assert.Equal(t, "the job was removed", c.Record(call.RunID()).Reason)
		for _, run := range c.History("租户 1") {
			assert.NotEqual(t, jobkit.StateSucceeded, c.Ended(run.ID).State)
		}
		g.requireIdle()
		assert.Equal(t, []string{"handler"}, jobNames(t, c, jobkit.JobFilter{}))
		assert.ErrorIs(t, errorOf(c.Trigger(ctx, "租户 1")), jobkit.ErrNotFound)
		assert.ErrorIs(t, c.Retry(ctx, call.RunID()), jobkit.ErrNotFound)
	})
}

func TestADefinedJobWaitsForItsHandler(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		old := c.Start("a")[0]
		require.NoError(t, c.Define(t.Context(), "job", "later"))
		id := awaitReason(c, c.Fire("job"), `the handler "later"`).ID
		assert.Equal(t, `no live peer has the handler "later"`, c.Job("job").Problem)
		redeploy(t, c, old, func() { c.Handle("later", succeed) })
		assert.Equal(t, jobkit.StateSucceeded, c.Ended(id).State)
		assert.Empty(t, c.Job("job").Problem)
	})
}

func TestTheProblemOfAnIdleDefinedJobFollowsItsHandler(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *cluster) {
		replica := c.Start("a")[0]
		require.NoError(t, c.Define(t.Context(), "job", "later"))
		for _, declared := range []bool{true, false} {
			replica = redeploy(t, c, replica, func() {
				if declared {
					c.Handle("later", succeed)
				}
			})
			time.Sleep(10 * time.Second)
			assert.Equal(t, declared, c.Job("job").Problem == "")
		}
	})
}

func TestAJobFromCodeIsRemovedOnlyOnceDormant(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		ctx := t.Context()
		c.Handle("job", succeed, jobkit.Cron("@yearly"))
		replica := c.Start("a")[0]
		c.Job("job")
		for _, err := range []error{c.Remove(ctx, "job"), c.Define(ctx, "job", "other"), replica.Define(ctx, "job", "other")} {
			assert.ErrorIs(t, err, jobkit.ErrInvalid)
			assert.ErrorContains(t, err, "declared in code")
		}
		redeploy(t, c, replica, func() {})
		c.Await("it is dormant", func() bool { return c.Job("job").Dormant })
		assert.Zero(t, c.Job("job").Next)
		require.NoError(t, c.Remove(ctx, "job"))
		assert.Empty(t, jobNames(t, c, jobkit.JobFilter{}))
	})
}

func TestOverrideReplacesEachKindOfOption(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		ctx := t.Context()
		c.Handle("job", succeed, jobkit.Cron("@yearly"), jobkit.ShardParams("x", "y"), jobkit.Timeout(time.Hour), jobkit.Params("code"), jobkit.Retries(2))
		old := c.Start("a")[0]
		require.NoError(t, old.Override(ctx, "job", jobkit.FixedDelay(time.Hour), jobkit.Route(route.Last()), jobkit.Timeout(0), jobkit.Params("")))
		job := c.Job("job")
		assert.Equal(t, []string{"params", "placement", "schedule", "timeout"}, job.Overridden)
		want := jobkit.JobOptions{
			FixedDelay: time.Hour, Route: route.Last(), Retries: 2,
			Zone: "UTC", Misfire: jobkit.MisfireOnce, Overlap: jobkit.OverlapQueue, MaxQueue: 100, BackoffMin: time.Second, BackoffMax: time.Minute,
		}
		assert.Equal(t, want, job.Options)
		assert.Equal(t, 1, c.Ended(c.Fire("job")).Shards)

		redeploy(t, c, old, func() { c.Handle("job", succeed, jobkit.Shards(3), jobkit.Params("v2")) })
		want.Retries = 0
		c.Await("the deploy is applied", func() bool { return c.Job("job").Options.Retries == 0 })
		assert.Equal(t, want, c.Job("job").Options)

		require.NoError(t, c.Override(ctx, "job", jobkit.Shards(2)))
		run := c.Ended(c.Fire("job"))
		assert.Equal(t, 2, run.Shards)
		assert.Equal(t, "v2", run.Params, "it replaces the last override")
		require.NoError(t, c.Override(ctx, "job"))
		assert.Empty(t, c.Job("job").Overridden)
		assert.Equal(t, 3, c.Ended(c.Fire("job")).Shards)
	})
}

func TestOperatingWithNoReplicaRunning(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		ctx := t.Context()
		c.Handle("job", succeed, jobkit.Every(10*time.Millisecond))
		client := newScheduler(t, c.Config)
		assert.ErrorIs(t, errorOf(c.Trigger(ctx, "job")), jobkit.ErrNotFound, "this client does not declare it")
		kept, err := client.Trigger(ctx, "job")
		require.NoError(t, err)
		assert.Contains(t, c.Record(kept).Reason, "no replica running")
		canceled, retried := c.Fire("job"), c.Fire("job")
		require.NoError(t, c.Define(ctx, "defined", "job"))
		require.NoError(t, c.Define(ctx, "removed", "job"))
		defined, orphan := c.Fire("defined"), c.Fire("removed")
		for _, err := range []error{
			c.Cancel(ctx, canceled), c.Cancel(ctx, retried), c.Retry(ctx, retried),
			c.Pause(ctx, "job"), c.Override(ctx, "job", jobkit.Shards(2)), c.Remove(ctx, "removed"),
		} {
			require.NoError(t, err)
		}

		c.Start("a")
		for _, id := range []jobkit.RunID{kept, retried, defined} {
			assert.Equal(t, jobkit.StateSucceeded, c.Ended(id).State)
		}
		assert.Len(t, c.Record(retried).Tasks, 2)
		assert.Contains(t, c.Ended(orphan).Reason, "removed")
		assert.Equal(t, jobkit.StateCanceled, c.Record(canceled).State)
		assert.Len(t, c.History("job"), 3, "a paused job has no ticks")
		assert.False(t, c.Job("job").Dormant)
		stats, err := c.Stats(ctx)
		require.NoError(t, err)
		assert.Zero(t, stats.OpenRuns)
	})
}

func TestOperatingOnABusyJob(t *testing.T) {
	const interval = 10 * time.Millisecond
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		ctx := t.Context()
		var starts atomic.Int64
		c.Config.Retention.Runs = 100_000
		c.Handle("job", func(context.Context, *jobkit.Task) error {
			starts.Add(1)
			return nil
		}, jobkit.Every(interval), jobkit.OnOverlap(jobkit.OverlapAllow))
		c.Start("a", "b")
		ticking := func() {
			from := starts.Load()
			c.Await("it ticks", func() bool { return starts.Load() > from+1 })
		}
		for i := range 5 {
			ticking()
			require.NoError(t, c.Override(ctx, "job", jobkit.Retries(i)))
			assert.Equal(t, i, c.Job("job").Options.Retries)
			id := c.Fire("job", jobkit.WithPeer("absent"))
			require.NoError(t, c.Cancel(ctx, id))
			require.NoError(t, c.Retry(ctx, id))
			require.NoError(t, c.Cancel(ctx, id, jobkit.Force()))
		}
		require.NoError(t, c.Pause(ctx, "job"))
		c.Await("its runs have ended", func() bool { return c.Job("job").OpenRuns == 0 })
		ticks := map[time.Time]bool{}
		var first time.Time
		for _, run := range c.History("job") {
			if run.Cause == jobkit.CauseTick {
				require.Equal(t, jobkit.StateSucceeded, run.State)
				if ticks[run.ScheduledAt] = true; first.IsZero() || run.ScheduledAt.Before(first) {
					first = run.ScheduledAt
				}
			}
		}
		assert.Len(t, ticks, int(starts.Load()))
		for i := range len(ticks) {
			require.True(t, ticks[first.Add(time.Duration(i)*interval)], "tick %d has no run", i)
		}
		require.NoError(t, c.Resume(ctx, "job"))
		ticking()
	})
}
