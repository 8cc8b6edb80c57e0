package jobkit_test

import (
	"log/slog"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/x/jobkit"
)

func onEvent(fn func(jobkit.Event)) func(*jobkit.Config) {
	return func(c *jobkit.Config) { c.OnEvent = fn }
}

func TestEventsOfAReplicasLife(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, c *cluster) {
		var kinds []jobkit.EventKind
		log := captureLog(c, slog.LevelInfo)
		c.Handle("job", fail)
		replica := c.StartWith("a", onEvent(func(e jobkit.Event) { kinds = append(kinds, e.Kind) }))
		id := c.Ended(c.Fire("job")).ID
		c.Await("the failure is logged", func() bool { return log.has("run-failed") })
		require.NoError(t, replica.Stop())
		assert.ElementsMatch(t, []jobkit.EventKind{
			jobkit.EventPeerJoined, jobkit.EventLeaderElected, jobkit.EventRunFailed, jobkit.EventLeaderResigned, jobkit.EventPeerLeft,
		}, kinds)
		assert.Contains(t, log.String(), `level=ERROR msg="jobkit: run-failed" app=test replica=a job=job run=`+string(id)+" detail=boom")
	})
}

func TestEventsOfACrash(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *cluster) {
		g := newGate(t)
		c.Handle("job", g.handle, jobkit.AtMostOnce())
		b := c.Start("a", "b")[1]
		id := c.Fire("job", jobkit.WithPeer("b"))
		g.next()
		b.Crash()
		assert.Contains(t, c.Ended(id).Reason, "AtMostOnce")
		assert.Equal(t, id, awaitEvent(c, jobkit.EventRunFailed).RunID)
		assert.Equal(t, id, awaitEvent(c, jobkit.EventTaskLost).RunID)
		for _, kind := range []jobkit.EventKind{jobkit.EventPeerUnreachable, jobkit.EventPeerLost, jobkit.EventTaskLost} {
			assert.Equal(t, "b", awaitEvent(c, kind).Peer)
			assert.Len(t, c.Events(kind), 1)
		}
	})
}

func TestASlowCallbackOnlyLosesEvents(t *testing.T) {
	const failures = 1100
	inFakeTime(t, func(t *testing.T, c *cluster) {
		var delivered atomic.Int64
		release := make(chan struct{})
		c.Handle("job", fail, jobkit.OnOverlap(jobkit.OverlapAllow))
		replica := c.StartWith("a", onEvent(func(jobkit.Event) {
			<-release
			delivered.Add(1)
		}))
		for range failures {
			c.Fire("job")
		}
		c.Await("all have failed", func() bool { return statsOf(t, c).Ended[jobkit.StateFailed] == failures })
		time.Sleep(time.Second)
		stats, err := replica.Stats(t.Context())
		require.NoError(t, err)
		assert.EqualValues(t, failures+1-1024, stats.DroppedEvents, "the callback holds peer-joined, and leader-elected waits too")
		assert.NoError(t, replica.Check())
		assert.NoError(t, replica.Stop())
		close(release)
		c.Await("the rest are delivered", func() bool { return delivered.Load() == 1+1024 })
	})
}

func TestACallbackThatNeverReturnsNormallyGetsEveryEvent(t *testing.T) {
	for name, leave := range map[string]func(){"panic": func() { panic("糟糕") }, "goexit": runtime.Goexit} {
		t.Run(name, func(t *testing.T) {
			inFakeTime(t, func(t *testing.T, c *cluster) {
				var calls atomic.Int64
				log := captureLog(c, slog.LevelError)
				c.Handle("job", fail)
				c.StartWith("a", onEvent(func(jobkit.Event) {
					calls.Add(1)
					leave()
				}))
				c.Ended(c.Fire("job"))
				c.Await("three events are delivered", func() bool { return calls.Load() == 3 })
				assert.Equal(t, name == "panic", log.has("OnEvent panicked"))
			})
		})
	}
}
