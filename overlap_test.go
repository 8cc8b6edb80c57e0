package jobkit_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/x/jobkit"
)

// sources are the ways in which a run of "job" comes about.
var sources = map[string]func(*testing.T, *cluster) jobkit.RunID{
	"trigger": func(_ *testing.T, c *cluster) jobkit.RunID { return c.Fire("job") },
	"child":   func(_ *testing.T, c *cluster) jobkit.RunID { return c.Ended(c.Fire("parent")).Children[0] },
	"tick": func(t *testing.T, c *cluster) jobkit.RunID {
		require.NoError(t, c.Override(t.Context(), "job", jobkit.At(time.Now().Add(20*time.Millisecond))))
		c.Await("the tick has a run", func() bool { return len(c.History("job")) == 2 })
		return c.History("job")[1].ID
	},
}

// meet has a second run, from each source in turn, meet a first whose handler ignores its context.
func meet(t *testing.T, policy jobkit.OverlapPolicy, test func(t *testing.T, c *cluster, g *gate, first *call, second jobkit.RunID)) {
	for name, source := range sources {
		t.Run(name, func(t *testing.T) {
			onBothDrivers(t, func(t *testing.T, c *cluster) {
				g := newDeafGate(t)
				c.Handle("job", g.handle, jobkit.OnOverlap(policy))
				c.Handle("parent", succeed, jobkit.Then("job"))
				c.Start("a", "b")
				c.Fire("job")
				first := g.next()
				test(t, c, g, first, source(t, c))
			})
		})
	}
}

func requireWaitsForReturn(t *testing.T, c *cluster, g *gate, first *call, second jobkit.RunID) {
	t.Helper()
	require.Equal(t, jobkit.StateQueued, awaitReason(c, second, "waiting for an earlier run").State)
	g.requireIdle()
	first.end(nil)
	next := g.next()
	require.Equal(t, second, next.RunID())
	next.end(nil)
	run := c.Ended(second)
	require.Equal(t, jobkit.StateSucceeded, run.State)
	require.Empty(t, run.Reason)
}

func TestOverlapQueue(t *testing.T) {
	meet(t, jobkit.OverlapQueue, func(t *testing.T, c *cluster, g *gate, first *call, second jobkit.RunID) {
		requireWaitsForReturn(t, c, g, first, second)
		assert.Equal(t, jobkit.StateSucceeded, c.Record(first.RunID()).State)
	})
}

func TestOverlapSkip(t *testing.T) {
	meet(t, jobkit.OverlapSkip, func(t *testing.T, c *cluster, g *gate, first *call, second jobkit.RunID) {
		run := c.Ended(second)
		assert.Equal(t, jobkit.StateSkipped, run.State)
		assert.Contains(t, run.Reason, string(first.RunID()))
		assert.Equal(t, second, awaitEvent(c, jobkit.EventRunSkipped).RunID)
		assert.NoError(t, first.ctx.Err())
		g.requireIdle()
	})
}

func TestOverlapReplace(t *testing.T) {
	meet(t, jobkit.OverlapReplace, func(t *testing.T, c *cluster, g *gate, first *call, second jobkit.RunID) {
		assert.ErrorIs(t, first.cause(t), jobkit.ErrCanceled)
		requireWaitsForReturn(t, c, g, first, second)
		run := c.Record(first.RunID())
		assert.Equal(t, jobkit.StateCanceled, run.State)
		assert.Equal(t, "replaced by run "+string(second), run.Reason)
	})
}

func TestOverlapAllow(t *testing.T) {
	meet(t, jobkit.OverlapAllow, func(t *testing.T, _ *cluster, g *gate, first *call, second jobkit.RunID) {
		assert.Equal(t, second, g.next().RunID())
		assert.NoError(t, first.ctx.Err())
	})
}

func TestARetriedRunWaitsUnlessOverlapIsAllowed(t *testing.T) {
	for _, policy := range []jobkit.OverlapPolicy{jobkit.OverlapQueue, jobkit.OverlapSkip, jobkit.OverlapReplace, jobkit.OverlapAllow} {
		t.Run(string(policy), func(t *testing.T) {
			onBothDrivers(t, func(t *testing.T, c *cluster) {
				g := newGate(t)
				c.Handle("job", g.handle, jobkit.OnOverlap(policy))
				c.Start("a", "b")
				failed := c.Fire("job")
				g.next().end(errBoom)
				c.Ended(failed)
				c.Fire("job")
				running := g.next()
				require.NoError(t, c.Retry(t.Context(), failed))
				if policy == jobkit.OverlapAllow {
					assert.Equal(t, failed, g.next().RunID())
				} else {
					requireWaitsForReturn(t, c, g, running, failed)
				}
			})
		})
	}
}

func TestARunInBackoffKeepsItsSlot(t *testing.T) {
	for policy, want := range map[jobkit.OverlapPolicy][]jobkit.State{
		jobkit.OverlapQueue:   {jobkit.StateRunning, jobkit.StateQueued},
		jobkit.OverlapSkip:    {jobkit.StateRunning, jobkit.StateSkipped},
		jobkit.OverlapReplace: {jobkit.StateCanceled, jobkit.StateSucceeded},
		jobkit.OverlapAllow:   {jobkit.StateRunning, jobkit.StateSucceeded},
	} {
		t.Run(string(policy), func(t *testing.T) {
			inFakeTime(t, func(t *testing.T, c *cluster) {
				c.Handle("job", obey, jobkit.OnOverlap(policy), jobkit.Retries(1), jobkit.Backoff(time.Hour, time.Hour))
				c.Start("a")
				awaitReason(c, c.Fire("job", jobkit.WithParams("fail")), "waiting to retry")
				c.Fire("job")
				time.Sleep(10 * time.Second)
				assert.Equal(t, want, statesOf(c.History("job")))
			})
		})
	}
}

func TestOnlyTheLatestReplacementRuns(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		g := newDeafGate(t)
		c.Handle("job", g.handle, jobkit.OnOverlap(jobkit.OverlapReplace))
		c.Start("a")
		c.Fire("job")
		first := g.next()
		second, third := c.Fire("job"), c.Fire("job")
		assert.Equal(t, jobkit.StateCanceled, c.Ended(second).State)
		requireWaitsForReturn(t, c, g, first, third)
	})
}

func TestMaxQueue(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		g := newGate(t)
		c.Handle("default", g.handle)
		c.Handle("two", g.handle, jobkit.MaxQueue(2))
		c.Handle("none", g.handle, jobkit.MaxQueue(0))
		c.Start("a")
		for job, waiting := range map[string]int{"default": 100, "two": 2, "none": 0} {
			var ids []jobkit.RunID
			for range 1 + waiting {
				ids = append(ids, c.Fire(job))
			}
			overflow := c.Ended(c.Fire(job))
			assert.Equal(t, jobkit.StateSkipped, overflow.State)
			assert.Contains(t, overflow.Reason, "MaxQueue")
			assert.Equal(t, len(ids), c.Job(job).OpenRuns)
			for _, id := range ids {
				call := g.next()
				require.Equal(t, id, call.RunID(), "in order")
				call.end(nil)
			}
		}
	})
}

func TestTheNextQueuedRunStartsAtOnce(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *cluster) {
		g := newGate(t)
		c.Handle("job", g.handle)
		c.Start("a", "b")
		c.Fire("job")
		c.Fire("job")
		first := g.next()
		time.Sleep(1234 * time.Millisecond)
		ended := time.Now()
		first.end(nil)
		g.next()
		assert.Zero(t, time.Since(ended))
	})
}
