package scenario

// These tests have a stand-in for a first-release peer, which only beats. Package compat runs the real one.

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/x/jobkit"
	"github.com/x/jobkit/internal/store"
	"github.com/x/jobkit/internal/testing/testcluster"
	"github.com/x/jobkit/registry"
)

// beat registers a peer that publishes no features, until the function that it returns is called.
func (o otherRelease) beat(name string) (leave func()) {
	ctx, stop := context.WithCancel(o.t.Context())
	entry := registry.Entry{ID: name, Every: beat, TTL: peerTTL, Info: `{"name":"` + name + `"}`}
	require.NoError(o.t, o.Registry.Beat(ctx, entry))
	var beating sync.WaitGroup
	beating.Go(func() {
		registry.Heartbeat(ctx, o.Registry, func() registry.Entry { return entry }, nil, func(time.Time, error) {})
	})
	return func() {
		stop()
		beating.Wait()
		require.NoError(o.t, o.Registry.Remove(o.t.Context(), name))
	}
}

func (o otherRelease) format() string { return o.get(store.Meta, store.FormatField) }

// rollbackWarnings counts the log lines that say that a rollback is now refused.
type rollbackWarnings struct {
	sync.Mutex
	count int
}

func (w *rollbackWarnings) Write(line []byte) (int, error) {
	w.Lock()
	defer w.Unlock()
	w.count += strings.Count(string(line), "a rollback to the first release of jobkit will be refused")
	return len(line), nil
}

func (w *rollbackWarnings) total() int {
	w.Lock()
	defer w.Unlock()
	return w.count
}

func countRollbackWarnings(t *testing.T, c *testcluster.Cluster) *rollbackWarnings {
	warnings := new(rollbackWarnings)
	c.Config.Logger = slog.New(slog.NewTextHandler(warnings, nil))
	c.Scheduler = operatorVia(t, c, delayCalls(0))
	return warnings
}

func TestCallThatNeedsSomethingNew(t *testing.T) {
	type call = func(*jobkit.Scheduler, context.Context) error
	override := func(o jobkit.Option) call {
		return func(s *jobkit.Scheduler, ctx context.Context) error { return s.Override(ctx, "job", o) }
	}
	for name, call := range map[string]call{
		"Hold": stoppers["Hold"].hold, "HoldApp": stoppers["HoldApp"].hold,
		"Uses": override(jobkit.Uses("db")), "Needs": override(jobkit.Needs("gpu")), "Except": override(jobkit.Except("2000-01-02")),
		"Between":          override(jobkit.Between(time.Time{}, epoch.Add(day))),
		"a large MaxQueue": override(jobkit.MaxQueue(5001)), "a spring: spec": override(jobkit.Cron("spring:0 0 9 1-7 * MON")),
		"Cordon":        func(s *jobkit.Scheduler, ctx context.Context) error { return s.Cordon(ctx, "a") },
		"OverrideLimit": func(s *jobkit.Scheduler, ctx context.Context) error { return s.OverrideLimit(ctx, "db", 2) },
		"StartPaused": func(s *jobkit.Scheduler, ctx context.Context) error {
			return s.Define(ctx, "tenant", "job", jobkit.StartPaused())
		},
		"DefinePipeline": func(s *jobkit.Scheduler, ctx context.Context) error {
			return s.DefinePipeline(ctx, "steps", []jobkit.Step{{Job: "job"}})
		},
		"Backfill": func(s *jobkit.Scheduler, ctx context.Context) error {
			_, err := s.Backfill(ctx, "job", epoch.Add(-day), epoch)
			return err
		},
	} {
		variant(t, name, func(t *testing.T, c *testcluster.Cluster, _ *journal) {
			old := asOtherRelease(t, c)
			warnings := countRollbackWarnings(t, c)
			c.Config.Mux.Limit("db", 1)
			c.Handle("job", succeed, jobkit.Cron("0 12 * * *"))
			leave := old.beat("old-1")
			c.Start("a")
			c.Job("job")
			assert.True(t, peerNamed(t, c, "old-1").Outdated)
			assert.ErrorContains(t, call(c.Scheduler, t.Context()), "needs a newer jobkit than these peers run: old-1;")
			assert.Equal(t, "1", old.format())
			assert.Equal(t, []string{"deploy"}, actionsOf(changesOf(t, c, jobkit.ChangeFilter{})))

			leave()
			require.NoError(t, call(c.Scheduler, t.Context()))
			assert.Equal(t, "2", old.format())
			aWhile()
			assert.Equal(t, 1, warnings.total())
		})
	}
}

func TestCallsThatAllMoveTheFormatAtOnceWarnOnce(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *testcluster.Cluster, _ *journal) {
		warnings := countRollbackWarnings(t, c)
		distant := operatorVia(t, c, delayCalls(time.Millisecond))
		c.Handle("job", succeed)
		c.Start("a")
		c.Job("job")
		var calls sync.WaitGroup
		for _, tenant := range []string{"x", "y", "z"} {
			calls.Go(func() { assert.NoError(t, distant.Define(t.Context(), tenant, "job", jobkit.StartPaused())) })
		}
		calls.Wait()
		assert.Equal(t, 1, warnings.total())
	})
}

func TestTheMoveToFormat2IsWarnedOfAgainOnceTheDataIsLost(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *testcluster.Cluster, _ *journal) {
		warnings, stored := countRollbackWarnings(t, c), asOtherRelease(t, c)
		require.NoError(t, c.HoldApp(t.Context()))
		stored.do(func(b *store.Batch) { b.DropTable(store.Meta) })
		require.NoError(t, c.ReleaseApp(t.Context()))
		require.NoError(t, c.HoldApp(t.Context()))
		assert.Equal(t, 2, warnings.total())
	})
}

func TestSplitNamesTheOldPeer(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *testcluster.Cluster, _ *journal) {
		old := asOtherRelease(t, c)
		c.Handle("job", func(_ context.Context, task *jobkit.Task) error {
			if task.ShardParam() != "" {
				return nil
			}
			return task.Split("a", "b")
		})
		leave := old.beat("old-1")
		c.Start("a")
		assert.Contains(t, c.Ended(c.Fire("job")).Reason, "old-1")
		assert.Equal(t, "1", old.format())
		leave()
		assert.Len(t, c.Ended(c.Fire("job")).Tasks, 3)
		assert.Equal(t, "2", old.format())
	})
}

// withOldTickets makes a leader write tickets as the first release does, without the fields that came later.
func withOldTickets(c *jobkit.Config) {
	const laterFields = "\x02\x08\x00\x02\x00\x00" // of an unsharded task
	rewriting(c, store.OpPut, func(key, arg string) string {
		if strings.HasPrefix(key, "tickets:") && strings.HasPrefix(arg, store.Offered) {
			return strings.TrimSuffix(arg, laterFields)
		}
		return arg
	})
}

// Such a leader would offer a defined job's tasks without a look at its handler's limit.
func TestGuardOldLeadersTicketForALimitedHandlerIsRefused(t *testing.T) {
	limited := func(m *jobkit.Mux) {
		m.Limit("db", 1)
		m.Handle("job", succeed, jobkit.Uses("db"))
	}
	for name, peer := range map[string]struct {
		canary, stableDeclaresIt bool
		calls                    int
	}{
		"by an ordinary peer":                      {},
		"by a canary whose limit counts":           {canary: true},
		"but not by a canary whose limit does not": {canary: true, stableDeclaresIt: true, calls: 1},
	} {
		variant(t, name, func(t *testing.T, c *testcluster.Cluster, j *journal) {
			if peer.stableDeclaresIt {
				c.Handle("job", succeed)
			}
			leader := c.StartWith("a", withOldTickets)
			c.StartWith("b", declaring(limited), func(c *jobkit.Config) { c.Canary = peer.canary })
			id := c.Fire("job", jobkit.WithPeer("b"))
			aWhile()
			assert.Len(t, j.all(), peer.calls)
			redeploy(t, c, leader)
			assert.Equal(t, []string{"b succeeded"}, attempts(c.Ended(id).Tasks[0]))
		})
	}
}

func TestNewDeclarationWaitsForOldPeersAndThenCatchesUp(t *testing.T) {
	every, all := jobkit.Every(10*sec), jobkit.OnMisfire(jobkit.MisfireAll)
	with := func(o jobkit.Option) func(*jobkit.Mux) {
		return func(m *jobkit.Mux) { m.Handle("job", succeed, every, all, o) }
	}
	for name, declare := range map[string]func(*jobkit.Mux){
		"Uses": with(jobkit.Uses("db")), "Needs": with(jobkit.Needs("gpu")),
		"Except": with(jobkit.Except("2000-01-02")), "Between": with(jobkit.Between(time.Time{}, epoch.Add(day))),
		"Pipeline": func(m *jobkit.Mux) {
			m.Handle("step", succeed)
			m.Pipeline("job", []jobkit.Step{{Job: "step"}}, every, all)
		},
	} {
		variant(t, name, func(t *testing.T, c *testcluster.Cluster, j *journal) {
			old := asOtherRelease(t, c)
			warnings := countRollbackWarnings(t, c)
			c.Config.MisfireAfter = 5 * sec
			c.Config.Mux.Limit("db", 1)
			c.Handle("plain", succeed, every)
			declare(c.Config.Mux)
			leave := old.beat("old-1")
			c.StartWith("a", tagged("gpu"))
			until(25 * sec)
			triggered := c.Fire("job")
			aWhile()
			assert.Equal(t, j.of("plain"), j.all())
			assert.Len(t, j.all(), 3)
			assert.Contains(t, c.Job("job").Problem, "old-1")
			assert.Contains(t, c.Record(triggered).Reason, "old-1")
			assert.Equal(t, "1", old.format())

			leave()
			aWhile()
			assert.Equal(t, []jobkit.State{jobkit.StateSucceeded, jobkit.StateSucceeded, jobkit.StateSucceeded, jobkit.StateSucceeded}, states(c.History("job")))
			assert.Empty(t, c.Job("job").Problem)
			assert.Equal(t, "2", old.format())
			assert.Equal(t, 1, warnings.total())
		})
	}
}

// The first release keeps a job's cursor when only its dates change, whether it leads during the deploy or after a rollback.
func TestCursorIgnoresDatesUntilTheOldPeersHaveGone(t *testing.T) {
	for name, schedule := range map[string]jobkit.Option{"Every": jobkit.Every(10 * sec), "FixedDelay": jobkit.FixedDelay(10 * sec)} {
		variant(t, name, func(t *testing.T, c *testcluster.Cluster, j *journal) {
			c.Handle("job", succeed, schedule, jobkit.Between(epoch.Add(30*sec), time.Time{}))
			c.Handle("paused", succeed, schedule, jobkit.Except("2000-01-01"))
			leave := asOtherRelease(t, c).beat("old-1")
			c.Start("a")
			assert.WithinDuration(t, epoch.Add(10*sec), c.Job("job").Next, sec)
			until(15 * sec)
			require.NoError(t, c.Pause(t.Context(), "paused"))
			leave()
			until(35 * sec)
			assert.Equal(t, []time.Duration{30 * sec}, j.all().ticks())
			assert.Empty(t, c.History("paused"), "it was owed no tick")
		})
	}
}

func TestWhatTheFirstReleaseCanIgnoreKeepsItsFormat(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *testcluster.Cluster, _ *journal) {
		ctx := jobkit.WithActor(t.Context(), "ana", "")
		c.Config.Mux.Limit("unused", 1)
		c.Handle("job", succeed, jobkit.Every(sec), jobkit.Description("Sends mail"), jobkit.AlertAfter(sec), jobkit.Uses(), jobkit.Needs())
		c.StartWith("a", tagged("gpu"))
		c.StartWith("b", neverLeads)
		c.StartWith("c", asCanary)
		c.Job("job")
		require.NoError(t, c.Override(ctx, "job", jobkit.MaxQueue(5000), jobkit.Except()))
		require.NoError(t, c.Release(ctx, "job"))
		require.NoError(t, c.ReleaseApp(ctx))
		require.NoError(t, c.Uncordon(ctx, "b"))
		require.NoError(t, c.OverrideLimit(ctx, "unused", 0))
		require.NoError(t, c.Pause(ctx, "job"))
		aWhile()
		assert.Equal(t, "1", asOtherRelease(t, c).format())
	})
}

// A canary must be cheap to take back, so its options alone never end the chance of a rollback for a job that others declare.
func TestCanarysOptionsThatDoNotCountKeepTheFormat(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *testcluster.Cluster, _ *journal) {
		c.StartWith("a", build([]string{"job"}))
		c.StartWith("canary", build([]string{"job"}, jobkit.Needs("gpu")), asCanary)
		assertAllSucceed(t, c, c.Fire("job", jobkit.WithPeer("canary")))
		assert.Equal(t, "1", asOtherRelease(t, c).format())
	})
}
