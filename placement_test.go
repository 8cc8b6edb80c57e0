package jobkit_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/x/jobkit"
	"github.com/x/jobkit/route"
	"github.com/x/jobkit/shard"
)

// routed is a job of one route, on the peers b, c and d. Each has four workers, so two tasks of one job fill it.
type routed struct {
	*cluster
	gate *gate
}

func withRoute(t *testing.T, strategy route.Strategy, test func(*testing.T, routed)) {
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		r := routed{c, newGate(t)}
		c.Config.Workers = 4
		for _, job := range []string{"job", "other"} {
			c.Handle(job, r.gate.handle, jobkit.Route(strategy), jobkit.OnOverlap(jobkit.OverlapAllow))
		}
		startKnown(c, "c", "d", "b")
		test(t, r)
	})
}

// sequence runs the job n times, one after another, and returns the peers chosen.
func (r routed) sequence(n int) (peers string) {
	for range n {
		r.Fire("job")
		call := r.gate.next()
		r.finish(call)
		peers += call.peer
	}
	return peers
}

func (r routed) finish(calls ...*call) {
	for _, call := range calls {
		call.end(nil)
		r.Ended(call.RunID())
	}
}

// occupy starts n tasks of a job on a peer, past the route.
func (r routed) occupy(job, peer string, n int) []*call {
	for range n {
		r.Fire(job, jobkit.WithPeer(peer))
	}
	return r.gate.take(n)
}

// fill leaves a peer no worker, without the job having been there.
func (r routed) fill(t *testing.T, peer string) []*call {
	var calls []*call
	for i := range 4 {
		name := fmt.Sprint("filler", i)
		require.NoError(t, r.Define(t.Context(), name, "other"))
		calls = append(calls, r.occupy(name, peer, 1)...)
	}
	return calls
}

func (r routed) requireWaitsFor(t *testing.T, peer string) {
	fillers := r.fill(t, peer)
	awaitReason(r.cluster, r.Fire("job"), "free worker")
	r.gate.requireIdle()
	r.finish(fillers[0])
	require.Equal(t, peer, r.gate.next().peer)
}

func TestRouteFirst(t *testing.T) {
	withRoute(t, route.First(), func(t *testing.T, r routed) {
		assert.Equal(t, "bbb", r.sequence(3))
		a := join(r.cluster, "a")[0]
		assert.Equal(t, "aa", r.sequence(2))
		require.NoError(t, a.Stop())
		r.requireWaitsFor(t, "b")
	})
}

func TestRouteLast(t *testing.T) {
	withRoute(t, route.Last(), func(t *testing.T, r routed) {
		assert.Equal(t, "ddd", r.sequence(3))
		r.requireWaitsFor(t, "d")
	})
}

func TestRouteConsistentHash(t *testing.T) {
	withRoute(t, route.ConsistentHash(), func(t *testing.T, r routed) {
		home := r.sequence(1)
		assert.Equal(t, strings.Repeat(home, 3), r.sequence(3))
		homes := func() (peers []string) {
			for i := range 12 {
				name := fmt.Sprint("tenant", i)
				require.NoError(t, r.Define(t.Context(), name, "probe", jobkit.Route(route.ConsistentHash())))
				peers = append(peers, r.Ended(r.Fire(name)).Tasks[0].Peer)
			}
			return peers
		}
		before := homes()
		assert.Subset(t, before, []string{"b", "c", "d"})
		a := join(r.cluster, "a")[0]
		after := homes()
		assert.Contains(t, after, "a")
		for i, peer := range after {
			assert.Contains(t, []string{"a", before[i]}, peer, "a job moves only to the new peer")
		}
		require.NoError(t, a.Stop())
		a = join(r.cluster, "a")[0]
		assert.Equal(t, after, homes(), "a restart keeps its place")
		require.NoError(t, a.Stop())
		r.requireWaitsFor(t, home)
	})
}

func TestRouteFailover(t *testing.T) {
	withRoute(t, route.Failover(), func(t *testing.T, r routed) {
		r.occupy("job", "b", 1)
		assert.Equal(t, "bb", r.sequence(2), "busy is not full")
		r.occupy("job", "b", 1)
		assert.Equal(t, "cc", r.sequence(2))
	})
}

func TestRouteBusyover(t *testing.T) {
	withRoute(t, route.Busyover(), func(t *testing.T, r routed) {
		r.occupy("other", "b", 1)
		assert.Equal(t, "bb", r.sequence(2), "another job does not make it busy")
		r.occupy("job", "b", 1)
		assert.Equal(t, "cc", r.sequence(2))
		r.occupy("job", "c", 1)
		last := r.occupy("job", "d", 1)
		awaitReason(r.cluster, r.Fire("job"), "free worker")
		r.finish(last...)
		assert.Equal(t, "d", r.gate.next().peer)
	})
}

func TestRouteLeastActive(t *testing.T) {
	withRoute(t, route.LeastActive(), func(t *testing.T, r routed) {
		r.occupy("other", "b", 1)
		r.occupy("other", "d", 1)
		assert.Equal(t, "ccc", r.sequence(3))
	})
}

func TestRouteRoundRobin(t *testing.T) {
	withRoute(t, route.RoundRobin(), func(t *testing.T, r routed) {
		load := r.occupy("other", "b", 1)
		assert.Contains(t, "bcdbcdbc", r.sequence(6), "load does not matter")
		r.finish(load...)
		r.absence(t)
		assert.Contains(t, "bcdbcdbc", r.sequence(6), "a peer that was full is owed nothing")
	})
}

// absence has b miss the turns of two rounds.
func (r routed) absence(t *testing.T) {
	fillers := r.fill(t, "b")
	assert.NotContains(t, r.sequence(4), "b")
	r.finish(fillers...)
}

func TestRouteLFU(t *testing.T) {
	withRoute(t, route.LFU(), func(t *testing.T, r routed) {
		r.sequence(3)
		r.absence(t)
		assert.Equal(t, "bb", r.sequence(2), "it catches up")
	})
}

func TestRouteLRU(t *testing.T) {
	withRoute(t, route.LRU(), func(t *testing.T, r routed) {
		r.sequence(3)
		r.absence(t)
		round := r.sequence(3)
		assert.Contains(t, []string{"bcd", "bdc"}, round, "it goes first, and once")
		join(r.cluster, "cc")
		assert.Equal(t, "cc"+round, r.sequence(4), "a new peer goes first, whatever its place by name")
	})
}

func TestRouteRandom(t *testing.T) {
	withRoute(t, route.Random(), func(t *testing.T, r routed) {
		// Fair dice fail this about once in ten billion times.
		peers := r.sequence(60)
		assert.Equal(t, []byte("bcd"), slices.Compact(slices.Sorted(slices.Values([]byte(peers)))))
		assert.Regexp(t, "bb|cc|dd", peers, "it takes no turns")
	})
}

func TestAQueuedRunIsRoutedWhenItIsReleased(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		g := newGate(t)
		c.Handle("job", g.handle, jobkit.Route(route.First()))
		startKnown(c, "b")
		c.Fire("job")
		first := g.next()
		awaitReason(c, c.Fire("job"), "earlier run")
		join(c, "a")
		first.end(nil)
		assert.Equal(t, "a", g.next().peer)
	})
}

func TestBroadcastIsOneRunWithAFrozenTotal(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		g := newGate(t)
		c.Handle("job", g.handle, jobkit.Broadcast())
		startKnown(c, "a", "b", "c")
		c.StartWith("without", func(config *jobkit.Config) { config.Mux = jobkit.NewMux() })
		id := c.Fire("job")
		calls := g.take(3)
		assert.ElementsMatch(t, []string{"a", "b", "c"}, peersOf(calls))
		assert.ElementsMatch(t, []shard.Shard{{Index: 0, Total: 3}, {Index: 1, Total: 3}, {Index: 2, Total: 3}}, pluck(calls, (*call).Shard))

		join(c, "d")
		calls[0].end(nil)
		calls[1].end(errBoom)
		c.Await("a shard has failed", func() bool { return c.Record(id).Tasks[calls[1].Shard().Index].State == jobkit.StateFailed })
		assert.Equal(t, jobkit.StateRunning, c.Record(id).State, "the other shards run to their end")
		calls[2].end(nil)
		run := c.Ended(id)
		assert.Equal(t, jobkit.StateFailed, run.State)
		assert.Equal(t, 3, run.Shards)
		assert.Equal(t, fmt.Sprintf("1 of 3 shards failed; shard %d: boom", calls[1].Shard().Index), run.Reason)

		c.Fire("job")
		assert.ElementsMatch(t, []string{"a", "b", "c", "d"}, peersOf(g.take(4)))
	})
}

func TestShardsSpreadEvenly(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		g := newGate(t)
		c.Handle("job", g.handle, jobkit.Shards(6))
		startKnown(c, "a", "b", "c")
		c.Fire("job")
		calls := g.take(6)
		assert.ElementsMatch(t, []string{"a", "a", "b", "b", "c", "c"}, peersOf(calls))
		assert.ElementsMatch(t, []int{0, 1, 2, 3, 4, 5}, pluck(calls, func(c *call) int { return c.Shard().Index }))
	})
}

func TestShardParams(t *testing.T) {
	values := []string{"华东", "", "twice", "twice", strings.Repeat("x", 4096)}
	params := strings.Repeat("p", 64<<10)
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		g := newGate(t)
		c.Handle("job", g.handle, jobkit.ShardParams(values...), jobkit.Params(params))
		c.Start("a", "b")
		id := c.Fire("job")
		for _, call := range g.take(len(values)) {
			assert.Equal(t, values[call.Shard().Index], call.ShardParam())
			assert.Equal(t, params, call.Params())
			call.end(nil)
		}
		assert.Equal(t, values, pluck(c.Ended(id).Tasks, func(t jobkit.TaskInfo) string { return t.ShardParam }))
	})
}

func TestTheMostShardsAllRunOnce(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *cluster) {
		c.Handle("job", succeed, jobkit.Shards(10_000))
		c.Start("a", "b")
		run, err := c.Wait(t.Context(), c.Fire("job"))
		require.NoError(t, err)
		assert.Equal(t, jobkit.StateSucceeded, run.State)
		assert.Equal(t, slices.Repeat([]int{1}, 10_000), pluck(run.Tasks, func(t jobkit.TaskInfo) int { return len(t.Attempts) }))
	})
}

func TestMaxParallelHoldsAcrossPeersAndRuns(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		g := newGate(t)
		c.Handle("job", g.handle, jobkit.Shards(3), jobkit.MaxParallel(2), jobkit.OnOverlap(jobkit.OverlapAllow))
		c.Start("a", "b", "c")
		first, second := c.Fire("job"), c.Fire("job")
		running := g.take(2)
		for range 4 {
			awaitReason(c, second, "MaxParallel is 2")
			g.requireIdle()
			running[0].end(nil)
			running = append(running[1:], g.next())
		}
		running[0].end(nil)
		running[1].end(nil)
		assert.Equal(t, jobkit.StateSucceeded, c.Ended(first).State)
		assert.Equal(t, jobkit.StateSucceeded, c.Ended(second).State)
	})
}

func TestOneJobTakesHalfTheWorkers(t *testing.T) {
	for workers, half := range map[int]int{1: 1, 4: 2, 5: 3} {
		t.Run(fmt.Sprint(workers), func(t *testing.T) {
			inFakeTime(t, func(t *testing.T, c *cluster) {
				g := newGate(t)
				c.Config.Workers = workers
				for _, job := range []string{"one", "two", "three"} {
					c.Handle(job, g.handle, jobkit.Shards(10))
				}
				c.Start("a")
				for _, step := range []struct {
					job    string
					starts int
				}{{"one", half}, {"two", workers - half}, {"three", 0}} {
					awaitReason(c, c.Fire(step.job), "free worker")
					time.Sleep(5 * time.Second)
					g.take(step.starts)
					g.requireIdle()
				}
			})
		})
	}
}
