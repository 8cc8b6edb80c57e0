package jobkit_test

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/x/jobkit"
	"github.com/x/jobkit/internal/driver"
)

func statsOf(t *testing.T, c *cluster) jobkit.Stats {
	stats, err := c.Stats(t.Context())
	require.NoError(t, err)
	return stats
}

func TestRetentionByCount(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		ctx := t.Context()
		c.Config.Retention.Runs = 5
		c.Handle("job", obey, jobkit.OnOverlap(jobkit.OverlapAllow))
		c.Start("a")
		failure := c.Ended(c.Fire("job", jobkit.WithParams("fail"))).ID
		open := c.Fire("job", jobkit.WithPeer("absent"))
		require.NoError(t, c.Override(ctx, "job", jobkit.Every(10*time.Millisecond)))
		c.Await("it has ticked", func() bool { return statsOf(t, c).Ended[jobkit.StateSucceeded] >= 20 })
		require.NoError(t, c.Pause(ctx, "job"))
		c.Await("its ticks have ended", func() bool { return c.Job("job").OpenRuns == 1 })
		c.Await("it is trimmed", func() bool { return len(c.History("job")) == 2+5 })
		assert.Equal(t, []jobkit.RunID{failure, open}, idsOf(c.History("job"))[:2])
		assert.Equal(t, idsOf(c.History("job")), idsOf(c.History("")))
		assert.GreaterOrEqual(t, statsOf(t, c).Ended[jobkit.StateSucceeded], int64(20), "trimming lowers no count")
	})
}

func TestDefaultRetention(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *cluster) {
		c.Handle("job", succeed, jobkit.Every(time.Second))
		c.Start("a")
		time.Sleep(5 * time.Minute)
		assert.InDelta(t, 105, len(c.History("job")), 6)
		assert.Len(t, c.Job("job").Recent, 20)
	})
}

func TestAKeyIsFreeOnceItsRunIsTrimmed(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *cluster) {
		c.Config.Retention.Runs = 1
		c.Handle("job", func(_ context.Context, t *jobkit.Task) error {
			t.Logger().Info(t.Params())
			return nil
		}, jobkit.Shards(2))
		c.Start("a")
		id := c.Ended(c.Fire("job", jobkit.WithKey("key"), jobkit.WithParams("first"))).ID
		c.Ended(c.Fire("job"))
		c.Await("it is trimmed", func() bool { return len(c.History("job")) == 1 })
		assert.ErrorIs(t, errorOf(c.Wait(t.Context(), id)), jobkit.ErrNotFound)

		require.Equal(t, id, c.Fire("job", jobkit.WithKey("key"), jobkit.WithParams("second")))
		assert.Equal(t, outcomes{jobkit.OutcomeSucceeded}, outcomesOf(c.Ended(id).Tasks[0]))
		assert.Equal(t, []string{"second"}, textsOf(logOf(t, c, id, 0)))
	})
}

func TestRetentionByAge(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		c.Config.Retention.Age = time.Second
		c.Handle("job", obey)
		c.Start("a")
		want := []jobkit.RunID{c.Fire("job", jobkit.WithTime(time.Now().Add(time.Hour)))}
		for _, params := range []string{"fail", ""} {
			c.Ended(c.Fire("job", jobkit.WithParams(params)))
			want = append(want, c.Ended(c.Fire("job", jobkit.WithParams(params))).ID)
		}
		c.Await("it is trimmed", func() bool { return len(c.History("job")) <= len(want) })
		assert.Equal(t, want, idsOf(c.History("job")))
	})
}

func TestADormantJobGoesWithItsHistory(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *cluster) {
		slowBeats(c)
		c.Config.Retention.Age = 24 * time.Hour
		c.Handle("job", succeed)
		replica := c.Start("a")[0]
		require.NoError(t, c.Define(t.Context(), "defined", "job"))
		c.Ended(c.Fire("job"))
		redeploy(t, c, replica, func() {})
		time.Sleep(23 * time.Hour)
		assert.True(t, c.Job("job").Dormant)
		assert.Len(t, c.History("job"), 1)
		time.Sleep(2 * time.Hour)
		assert.Equal(t, []string{"defined"}, jobNames(t, c, jobkit.JobFilter{}))
		assert.Empty(t, c.History(""))
		assert.Zero(t, statsOf(t, c).Bytes)
	})
}

func TestRetentionByBytes(t *testing.T) {
	const limit = 64 << 10
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		c.Config.Retention.Bytes = limit
		c.Handle("job", func(_ context.Context, t *jobkit.Task) error {
			t.Logger().Info(t.Params())
			return nil
		})
		c.Start("a")
		var ids []jobkit.RunID
		for range 30 {
			ids = append(ids, c.Fire("job", jobkit.WithParams(strings.Repeat("x", 4<<10))))
		}
		c.Ended(ids[len(ids)-1])
		c.Await("it is trimmed", func() bool { return statsOf(t, c).Bytes <= limit })
		kept := idsOf(c.History("job"))
		assert.InDelta(t, 6.5, len(kept), 1, "each run has 4 KiB of params and as much log")
		assert.Equal(t, ids[len(ids)-len(kept):], kept)
	})
}

func TestStats(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		ctx, g := t.Context(), newGate(t)
		type counts = map[jobkit.State]int64
		c.Handle("job", obey)
		c.Handle("slow", g.handle, jobkit.MaxQueue(1))
		replica := c.Start("a")[0]
		c.Ended(c.Fire("job"))
		failure := c.Ended(c.Fire("job", jobkit.WithParams("fail"))).ID
		require.NoError(t, c.Retry(ctx, failure))
		c.Ended(failure)
		c.Fire("slow")
		queued := c.Fire("slow")
		c.Ended(c.Fire("slow"))
		assert.EqualValues(t, 2, statsOf(t, c).OpenRuns)
		require.NoError(t, c.Cancel(ctx, queued))

		stats := statsOf(t, c)
		want := counts{jobkit.StateSucceeded: 1, jobkit.StateFailed: 2, jobkit.StateSkipped: 1, jobkit.StateCanceled: 1}
		split := counts{}
		for _, minute := range stats.Minutes {
			assert.Zero(t, minute.Start.Second())
			for state, n := range minute.Ended {
				split[state] += n
			}
		}
		assert.Equal(t, want, split)
		want[jobkit.StateMissed] = 0
		assert.Equal(t, want, stats.Ended)
		assert.EqualValues(t, 1, stats.OpenRuns)
		assert.Equal(t, "test", stats.App)
		assert.Positive(t, stats.Bytes)

		same, err := replica.Stats(ctx)
		require.NoError(t, err)
		same.Now = stats.Now
		assert.Equal(t, stats, same)
	})
}

func TestStatsKeepADayOfMinutes(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *cluster) {
		slowBeats(c)
		c.Handle("job", succeed, jobkit.Cron("@hourly"))
		c.Start("a")
		time.Sleep(30*time.Hour + 30*time.Minute)
		stats := statsOf(t, c)
		assert.EqualValues(t, 30, stats.Ended[jobkit.StateSucceeded])
		require.Len(t, stats.Minutes, 24)
		assert.Equal(t, at("07:00:00"), stats.Minutes[0].Start)
	})
}

func TestARetriedTickCanBeWaitedFor(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *cluster) {
		g := newGate(t)
		c.Config.Retention.Runs = 10
		c.Handle("job", func(ctx context.Context, t *jobkit.Task) error {
			if t.ScheduledAt().Equal(at("00:00:00").Add(50 * time.Millisecond)) {
				return g.handle(ctx, t)
			}
			return nil
		}, jobkit.Every(50*time.Millisecond), jobkit.OnOverlap(jobkit.OverlapAllow))
		c.Start("a")
		id := g.next().RunID()
		require.NoError(t, c.Cancel(t.Context(), id))
		require.NoError(t, c.Retry(t.Context(), id))
		call := g.next()
		time.Sleep(5 * time.Second)
		call.end(nil)
		time.Sleep(3 * time.Second)
		run, err := c.Wait(t.Context(), id)
		require.NoError(t, err)
		assert.Equal(t, jobkit.StateSucceeded, run.State)
		c.Await("it is trimmed", func() bool { return errorOf(c.GetRun(t.Context(), id)) != nil })
	})
}

func TestALongRunIsKeptForItsAgeAfterItEnds(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *cluster) {
		slowBeats(c)
		g := newGate(t)
		c.Config.Retention.Age = 2 * time.Hour
		c.Handle("job", g.handle)
		c.Start("a")
		id := c.Fire("job")
		time.Sleep(5 * time.Hour)
		require.NoError(t, c.Cancel(t.Context(), id))
		time.Sleep(time.Hour)
		assert.Len(t, c.History("job"), 1)
		time.Sleep(2 * time.Hour)
		assert.Empty(t, c.History("job"))
	})
}

func TestStatsShowHowFarTheLeaderIsBehind(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *cluster) {
		c.Config.LeaseTTL, c.Config.Heartbeat = time.Minute, 5*time.Second
		for i := range 2000 {
			c.Handle(strconv.Itoa(i), succeed, jobkit.At(at("00:00:30")))
		}
		replica := c.Start("a")[0]
		sleepUntil("00:00:29")
		assert.Zero(t, statsOf(t, c).Lag)
		replica.InterceptCalls(func(ctx context.Context, _ driver.Call, do func(context.Context) error) error {
			time.Sleep(time.Second)
			return do(ctx)
		})
		c.Await("it is behind", func() bool { return statsOf(t, c).Lag > 0 })
		replica.InterceptCalls(nil)
		c.Await("it has caught up", func() bool { return statsOf(t, c).Lag == 0 })
	})
}
