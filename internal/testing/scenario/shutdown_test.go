package scenario

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/x/jobkit"
	"github.com/x/jobkit/internal/testing/testcluster"
	"github.com/x/jobkit/route"
)

// afterDrain is how much longer than DrainTimeout Run may take, as Config says.
const afterDrain = 8 * sec

func TestStoppingLeaderResignsRefusesTasksAndLetsHandlersFinish(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *testcluster.Cluster, j *journal) {
		longJob(c, work(10*sec))
		c.Handle("often", succeed, jobkit.Every(sec), jobkit.Route(route.Last()))
		b := c.Start("b", "a")[0]
		until(3*sec - ms)
		require.NoError(t, b.Stop())
		assert.Equal(t, 11*sec, now(), "Run returns as the handler does")
		until(11 * sec)

		assert.Equal(t, []string{"b succeeded"}, attempts(longRun(t, c).Tasks[0]))
		assert.Equal(t, jobkit.StateSucceeded, longRun(t, c).State)
		assert.Equal(t, series(3*sec, 11*sec, sec), j.of("often").on("a").starts())
		assert.Equal(t, map[string]string{"a": ""}, problems(t, c))
		assert.Empty(t, c.Events(jobkit.EventPeerLost))
		assert.Empty(t, c.Events(jobkit.EventPeerUnreachable))
	})
}

// saveOnShutdown checkpoints only once it is canceled, and then returns nil. It succeeds on its fourth attempt.
func saveOnShutdown(ctx context.Context, t *jobkit.Task) error {
	if t.Attempt() == 4 {
		return nil
	}
	<-ctx.Done()
	return t.Checkpoint(ctx, t.Cursor()+testcluster.PeerOf(ctx))
}

func TestHandlerIsHandedBackWithItsCheckpointAndNoRetrySpent(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *testcluster.Cluster, j *journal) {
		c.Config.DrainTimeout = 10 * ms
		c.Handle("job", saveOnShutdown)
		holder := c.Start("a")[0]
		id := c.Fire("job")
		for i, name := range []string{"b", "c", "d"} {
			c.Await("it runs", func() bool { return len(j.all()) == i+1 })
			next := c.Start(name)[0]
			require.NoError(t, holder.Stop())
			holder = next
		}

		run := c.Ended(id)
		assert.Equal(t, jobkit.StateSucceeded, run.State)
		assert.Equal(t, []string{"a handed-back", "b handed-back", "c handed-back", "d succeeded"}, attempts(run.Tasks[0]))
		assert.Equal(t, []string{"", "a", "ab", "abc"}, j.all().cursors())
		assert.Equal(t, []error{jobkit.ErrShutdown, jobkit.ErrShutdown, jobkit.ErrShutdown, nil}, j.all().causes())
		assert.Empty(t, c.Events(jobkit.EventTaskLost))
	})
}

func TestLastReplicasSettleTheirRunsAsTheyLeave(t *testing.T) {
	for name, peers := range map[string][]string{"one": {"a"}, "three at once": {"a", "b", "c"}} {
		variant(t, name, func(t *testing.T, c *testcluster.Cluster, j *journal) {
			start := jobkit.At(epoch.Add(sec))
			c.Handle("short", work(5*sec), start, jobkit.Broadcast(), jobkit.Then("child"))
			c.Handle("child", succeed)
			c.Handle("long", countTo(30), start, jobkit.Broadcast())
			replicas := c.Start(peers...)
			until(2500 * ms)
			var stopping sync.WaitGroup
			took := make([]time.Duration, len(replicas))
			for i, r := range replicas {
				stopping.Go(func() {
					assert.NoError(t, r.Stop())
					took[i] = now() - 2500*ms
				})
			}
			stopping.Wait()

			// All of them write the same job as they leave. Only the third can lose that race twice, and then it pauses for 2 ms.
			slices.Sort(took)
			assert.Subset(t, []time.Duration{drainTimeout}, took[:min(len(took), 2)])
			assert.Subset(t, []time.Duration{drainTimeout, drainTimeout + 2*ms}, took)
			assert.Empty(t, problems(t, c))
			assert.Equal(t, []jobkit.State{jobkit.StateSucceeded}, states(c.History("short")))
			assert.Equal(t, []jobkit.State{jobkit.StateQueued}, states(c.History("child")))
			for i, task := range longRun(t, c).Tasks {
				assert.Equal(t, jobkit.StateQueued, task.State)
				assert.Equal(t, []string{peers[i] + " handed-back"}, attempts(task))
			}

			until(day)
			c.Start("next")
			until(day + 9*sec)
			assert.Equal(t, jobkit.StateSucceeded, longRun(t, c).State)
			assert.Equal(t, map[string]int{"21": len(peers)}, tally(j.of("long").on("next").cursors()))
			assert.Equal(t, map[string]int{"long": len(peers), "child": 1}, perJob(j.all().on("next")))
		})
	}
}

func TestDeafHandlerIsLostWithItsPeerAndDoesNotHoldUpRun(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *testcluster.Cluster, j *journal) {
		longJob(c, deaf(t, time.Minute))
		b := c.Start("a", "b")[1]
		until(2 * sec)
		require.NoError(t, b.Stop())
		left := now()
		assertBetween(t, 2*sec+drainTimeout, left, 2*sec+drainTimeout+afterDrain)
		until(2 * time.Minute)

		assert.Equal(t, []time.Duration{sec, left}, j.all().starts())
		assert.Equal(t, []string{"b lost", "a succeeded"}, attempts(longRun(t, c).Tasks[0]))
		require.Len(t, c.Events(jobkit.EventPeerLeft), 1)
		assert.Contains(t, c.Events(jobkit.EventPeerLeft)[0].Message, "ignored their canceled context")
	})
}

func TestShutdownDuringAnOutageOfTheStore(t *testing.T) {
	play := func(c *testcluster.Cluster) *testcluster.Replica {
		longJob(c, work(5*sec))
		b := c.Start("a", "b")[1]
		until(2500 * ms)
		b.InterceptCalls(failCalls)
		return b
	}
	variant(t, "one that ends in time loses nothing", func(t *testing.T, c *testcluster.Cluster, _ *journal) {
		b := play(c)
		time.AfterFunc(10*sec, func() { b.InterceptCalls(nil) })
		require.NoError(t, b.Stop())
		until(20 * sec)
		assert.Equal(t, []string{"b succeeded"}, attempts(longRun(t, c).Tasks[0]))
	})
	variant(t, "a longer one is reported in bounded time", func(t *testing.T, c *testcluster.Cluster, _ *journal) {
		assert.ErrorContains(t, play(c).Stop(), "may run again")
		assertBetween(t, 2500*ms+drainTimeout, now(), 2500*ms+drainTimeout+afterDrain)
		until(now() + crashNoticed + 5*sec)
		assert.Equal(t, []string{"b lost", "a succeeded"}, attempts(longRun(t, c).Tasks[0]))
	})
}
