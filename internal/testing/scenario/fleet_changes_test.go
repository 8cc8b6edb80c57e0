package scenario

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/x/jobkit"
	"github.com/x/jobkit/internal/driver"
	"github.com/x/jobkit/internal/store"
	"github.com/x/jobkit/internal/testing/testcluster"
)

func TestChangeLogHasEveryOperationWithItsActor(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *testcluster.Cluster, _ *journal) {
		c.Config.Mux.Limit("db", 1)
		c.Handle("job", succeed, jobkit.Needs("nobody"), jobkit.Cron("0 0 1 1 *"))
		c.Start("a", "b")
		c.Job("job")
		ctx := jobkit.WithActor(t.Context(), " 王芳 ", "ticket <42>\n")
		id, err := c.Trigger(ctx, "job")
		require.NoError(t, err)
		require.NoError(t, errors.Join(c.Cancel(ctx, id), c.Retry(ctx, id)))
		_, err = c.Backfill(ctx, "job", time.Now().AddDate(-2, 0, 0), time.Now())
		require.NoError(t, err)
		_, err = c.CancelQueued(ctx, "job")
		require.NoError(t, errors.Join(err,
			c.Pause(ctx, "job"), c.Resume(ctx, "job"), c.Hold(ctx, "job"), c.Release(ctx, "job"),
			c.Override(ctx, "job", jobkit.Retries(3)), c.Override(ctx, "job"), c.Define(ctx, "tenant", "job"), c.Remove(ctx, "tenant"),
			c.HoldApp(ctx), c.ReleaseApp(ctx), c.OverrideLimit(ctx, "db", 4), c.Cordon(ctx, "b"), c.Uncordon(ctx, "b"),
		))

		changes := changesOf(t, c, jobkit.ChangeFilter{})
		assert.Equal(t, []string{
			"deploy job", "trigger job", "cancel job", "retry job", "backfill job", "cancel-queued job", "pause job", "resume job", "hold job", "release job",
			"override job", "override job", "define tenant", "remove tenant", "hold-app ", "release-app ", "limit db", "cordon b", "uncordon b",
		}, each(changes, func(c jobkit.Change) string { return fmt.Sprint(c.Action, " ", c.Job, c.Subject) }))
		for _, change := range changes[1:] {
			assert.Equal(t, [2]string{"王芳", "ticket <42>"}, [2]string{change.Actor, change.Note}, change.Action)
			assert.WithinDuration(t, time.Now(), change.At, 5*time.Minute)
		}
		assert.Equal(t, []jobkit.RunID{id, id, id}, each(changes[1:4], func(c jobkit.Change) jobkit.RunID { return c.Run }))
		assert.Equal(t, []string{"retries = 3", "retries cleared"}, each(changes[10:12], func(c jobkit.Change) string { return c.Detail }))
	})
}

func TestChangeLogLeavesOutWhatChangedNothing(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *testcluster.Cluster, _ *journal) {
		ctx := t.Context()
		c.Config.Mux.Limit("db", 1)
		c.Handle("job", succeed)
		replica := c.StartWith("a")
		c.Ended(c.Fire("job"))
		for range 2 {
			require.NoError(t, errors.Join(c.Pause(ctx, "job"), c.Hold(ctx, "job"), c.HoldApp(ctx), c.OverrideLimit(ctx, "db", 2),
				c.Override(ctx, "job", jobkit.Retries(1)), c.Define(ctx, "tenant", "job", jobkit.Retries(1))))
			_, err := c.Trigger(jobkit.WithActor(ctx, "ops", ""), "job", jobkit.WithKey("once"))
			require.NoError(t, err)
		}
		require.Error(t, c.Override(ctx, "job", jobkit.Retries(-1)))
		redeploy(t, c, replica)
		aWhile()
		assert.Equal(t, []string{"deploy", "pause", "hold", "hold-app", "limit", "override", "define", "trigger"}, actionsOf(changesOf(t, c, jobkit.ChangeFilter{})))
	})
}

func TestChangeLogSaysWhatADeployChanged(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *testcluster.Cluster, _ *journal) {
		c.StartWith("leader")
		builds := []*testcluster.Replica{c.StartWith("v1", build([]string{"job"}, jobkit.Cron("0 2 * * *"), jobkit.Retries(1), jobkit.Params("secret 1")))}
		aWhile()
		builds = append(builds, c.StartWith("v2", build([]string{"job"}, jobkit.Cron("0 3 * * *"), jobkit.Params("secret 2"))))
		aWhile()
		for _, r := range builds {
			require.NoError(t, r.Stop())
			aWhile()
		}
		c.StartWith("v2", build([]string{"job"}, jobkit.Cron("0 3 * * *"), jobkit.Params("secret 2")))
		aWhile()
		assert.Equal(t, []string{
			"first declared", "params set; retries cleared; schedule = cron 0 3 * * *", "no live peer declares it any more", "a live peer declares it",
		}, each(changesOf(t, c, jobkit.ChangeFilter{Job: "job"}), func(c jobkit.Change) string { return c.Detail }))
	})
}

func TestChangeIsLoggedInTheWriteThatMakesIt(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *testcluster.Cluster, _ *journal) {
		c.Handle("job", succeed)
		c.Start("a")
		c.Job("job")
		// This operator's host dies just after its first write, which the client has sent twice.
		dead := false
		operator := operatorVia(t, c, func(ctx context.Context, call driver.Call, do func(context.Context) error) error {
			if !dead && !doing(store.OpPut, "jobs")(call) {
				return do(ctx)
			}
			if !dead {
				dead = true
				require.NoError(t, errors.Join(do(ctx), do(ctx)))
			}
			return errDown
		})
		require.Error(t, operator.Pause(t.Context(), "job"))
		assert.True(t, c.Job("job").Paused)
		assert.Equal(t, []string{"deploy", "pause"}, actionsOf(changesOf(t, c, jobkit.ChangeFilter{})))
	})
}

func TestChangeFilter(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *testcluster.Cluster, _ *journal) {
		ctx := t.Context()
		c.Handle("job", succeed)
		c.Handle("other", succeed)
		c.Start("a")
		for i, change := range []func(context.Context, string) error{c.Pause, c.Resume, c.Hold, c.Release} {
			until(time.Duration(i+1) * sec)
			require.NoError(t, errors.Join(change(ctx, "job"), change(ctx, "other")))
		}
		assert.Equal(t, []string{"resume", "hold"}, actionsOf(changesOf(t, c, jobkit.ChangeFilter{Job: " job\n", Since: epoch.Add(2 * sec), Until: epoch.Add(4 * sec)})))
		all := changesOf(t, c, jobkit.ChangeFilter{})
		assert.Equal(t, all[:5], changesOf(t, c, jobkit.ChangeFilter{After: all[5].Position}))
		assert.Empty(t, changesOf(t, c, jobkit.ChangeFilter{Job: "unknown"}))
	})
}

func TestPagesOfTheChangeLogLoseNoneOfTheChangesOfOneInstant(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *testcluster.Cluster, _ *journal) {
		for i := range 4 {
			operator, err := jobkit.New(c.Config)
			require.NoError(t, err)
			require.NoError(t, []func(context.Context) error{operator.HoldApp, operator.ReleaseApp}[i%2](jobkit.WithActor(t.Context(), fmt.Sprint(i), "")))
		}
		all := changesOf(t, c, jobkit.ChangeFilter{})
		require.Len(t, all, 4)
		require.Equal(t, all[0].At, all[3].At)
		for i := 1; i < len(all); i++ {
			assert.Equal(t, all[:i], changesOf(t, c, jobkit.ChangeFilter{After: all[i].Position}))
		}
	})
}

func TestChangeLogKeepsTheLatestTenThousand(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *testcluster.Cluster, _ *journal) {
		const kept, made = 10_000, 10_050
		for i := range made {
			ctx := jobkit.WithActor(t.Context(), fmt.Sprint(i), "")
			require.NoError(t, []func(context.Context) error{c.HoldApp, c.ReleaseApp}[i%2](ctx))
		}
		changes := changesOf(t, c, jobkit.ChangeFilter{})
		require.Len(t, changes, kept)
		assert.Equal(t, [2]string{fmt.Sprint(made - kept), fmt.Sprint(made - 1)}, [2]string{changes[0].Actor, changes[kept-1].Actor})
	})
}

// In each case the job was stopped over the night and is as usual again by the morning, under another leader.
func TestWhyDidItNotRunLastNight(t *testing.T) {
	type operation = func(*jobkit.Scheduler, context.Context) error
	override := func(opts ...jobkit.Option) operation {
		return func(s *jobkit.Scheduler, ctx context.Context) error { return s.Override(ctx, "job", opts...) }
	}
	for name, night := range map[string]struct {
		stop, restore  operation
		action, detail string
		// reason is that of the missed run, if the tick has a record.
		reason string
	}{
		"paused": {
			stop:    func(s *jobkit.Scheduler, ctx context.Context) error { return s.Pause(ctx, "job") },
			restore: func(s *jobkit.Scheduler, ctx context.Context) error { return s.Resume(ctx, "job") }, action: "pause",
		},
		"held":         {stop: stoppers["Hold"].hold, restore: stoppers["Hold"].release, action: "hold", reason: "the job was held"},
		"app held":     {stop: stoppers["HoldApp"].hold, restore: stoppers["HoldApp"].release, action: "hold-app", reason: "the app was held"},
		"another time": {stop: override(jobkit.Cron("0 23 * * *")), restore: override(), action: "override", detail: "schedule = cron 0 23 * * *"},
		"a day off":    {stop: override(jobkit.Except("2000-01-01")), restore: override(), action: "override", detail: "2000-01-01"},
	} {
		variant(t, name, func(t *testing.T, c *testcluster.Cluster, j *journal) {
			c.Config.Heartbeat, c.Config.LeaseTTL = 10*time.Minute, time.Hour
			c.Handle("job", succeed, jobkit.Cron("0 2 * * *"), jobkit.OnMisfire(jobkit.MisfireSkip))
			replica := c.StartWith("a")
			until(time.Hour)
			require.NoError(t, night.stop(c.Scheduler, jobkit.WithActor(t.Context(), "ana", "the database is moving")))
			until(3 * time.Hour)
			require.NoError(t, night.restore(c.Scheduler, t.Context()))
			until(4 * time.Hour)
			redeploy(t, c, replica)
			require.Empty(t, j.all())

			// The newest change before the tick is the answer.
			changes := changesOf(t, c, jobkit.ChangeFilter{Until: epoch.Add(2 * time.Hour)})
			last := changes[len(changes)-1]
			assert.Equal(t, [3]string{night.action, "ana", "the database is moving"}, [3]string{last.Action, last.Actor, last.Note})
			assert.Contains(t, last.Detail, night.detail)
			assert.Equal(t, epoch.Add(time.Hour), last.At)
			assert.Equal(t, night.reason != "", slices.ContainsFunc(c.History("job"), func(r jobkit.RunInfo) bool {
				return r.State == jobkit.StateMissed && assert.Contains(t, r.Reason, night.reason)
			}))
		})
	}
}
