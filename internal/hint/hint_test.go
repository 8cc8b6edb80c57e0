package hint

import (
	"context"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/x/jobkit/internal/testing/redistest"
)

// patience is too short for the call that answers a ping to pass for a message.
const patience = pingAfter - time.Second

func TestRaisesCountAsOne(t *testing.T) {
	s := NewSignal()
	assert.False(t, s.Take())
	s.Raise()
	s.Raise()
	assert.True(t, s.Take())
	assert.False(t, s.Take())
}

func TestSleep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		wake, began := NewSignal(), time.Now()
		time.AfterFunc(3*time.Second, wake.Raise)

		assert.True(t, Sleep(ctx, time.Second, nil))
		assert.Equal(t, time.Second, time.Since(began))
		assert.True(t, Sleep(ctx, time.Hour, wake))
		assert.Equal(t, 3*time.Second, time.Since(began))
		assert.False(t, Sleep(ctx, time.Hour, wake))
		assert.Equal(t, time.Minute, time.Since(began))
		wake.Raise()
		assert.False(t, Sleep(ctx, 0, wake), "the end of the context outranks the rest")
	})
}

func TestTopicCallsEachSubscriberUntilItLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var topic Topic
		var staying, leaving atomic.Int32
		topic.Publish()
		ctx, leave := context.WithCancel(t.Context())
		go topic.Subscribe(t.Context(), func() { staying.Add(1) })
		go topic.Subscribe(ctx, func() { leaving.Add(1) })
		synctest.Wait()
		topic.Publish()
		leave()
		synctest.Wait()
		topic.Publish()
		assert.EqualValues(t, 3, staying.Load())
		assert.EqualValues(t, 2, leaving.Load())
	})
}

func subscribe(t *testing.T, c redis.UniversalClient) (called Signal, stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	called = NewSignal()
	var subscriber sync.WaitGroup
	subscriber.Go(func() { Subscribe(ctx, c, "news", called.Raise) })
	stop = func() {
		cancel()
		subscriber.Wait()
	}
	t.Cleanup(stop)
	return called, stop
}

func await(t *testing.T, called Signal, when string) {
	t.Helper()
	require.Eventually(t, called.Take, patience, time.Millisecond, "no call %s", when)
}

func TestSubscribeOutlivesOutages(t *testing.T) {
	server := redistest.Start(t)
	proxy, publisher := redistest.StartProxy(t, server), server.Client(t)
	proxy.Cut()
	called, stop := subscribe(t, proxy.Client(t))
	for range 2 {
		time.Sleep(50 * time.Millisecond)
		assert.False(t, called.Take())
		proxy.Heal()
		await(t, called, "on connecting")
		require.EqualValues(t, 1, publisher.Publish(t.Context(), "news", "").Val())
		await(t, called, "for a message")
		proxy.Cut()
	}
	stop()
}

func TestSubscribeEndsThoughRedisIsFrozen(t *testing.T) {
	server := redistest.Start(t)
	c := server.Client(t)
	called, stop := subscribe(t, c)
	await(t, called, "on connecting")
	server.Freeze(t)
	began := time.Now()
	stop()
	assert.Less(t, time.Since(began), patience/2, "it must not wait for the read to time out")
	server.Thaw(t)
	assert.Eventually(t, func() bool { return c.PubSubNumSub(t.Context(), "news").Val()["news"] == 0 }, patience, time.Millisecond)
}

func TestSubscriptionLeavesAServerThatIsSilent(t *testing.T) {
	t.Parallel()
	first, second := redistest.Start(t), redistest.Start(t)
	var primary atomic.Pointer[redistest.Server]
	primary.Store(first)
	c := redis.NewClient(&redis.Options{Dialer: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", primary.Load().Addr)
	}})
	t.Cleanup(func() { _ = c.Close() })
	called, _ := subscribe(t, c)
	await(t, called, "on connecting")
	first.Freeze(t)
	primary.Store(second)
	require.Eventually(t, called.Take, 3*pingAfter, 10*time.Millisecond)
	require.EqualValues(t, 1, second.Client(t).Publish(t.Context(), "news", "").Val())
}

func TestIdleSubscriptionStaysConnected(t *testing.T) {
	t.Parallel()
	c := redistest.Start(t).Client(t)
	called, _ := subscribe(t, c)
	await(t, called, "on connecting")
	var stats string
	require.Eventually(t, func() bool {
		stats = c.Info(t.Context(), "commandstats").Val()
		return strings.Contains(stats, "cmdstat_ping:")
	}, 3*pingAfter, 100*time.Millisecond)
	assert.Contains(t, stats, "cmdstat_subscribe:calls=1,")
	assert.Never(t, called.Take, 100*time.Millisecond, 10*time.Millisecond, "the answer to a ping is no hint")
	require.NoError(t, c.Publish(t.Context(), "news", "").Err())
	await(t, called, "for a message")
}

func TestManyCanSleepForNoTimeAtOnceInFakeTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sleepers sync.WaitGroup
		for range 8 {
			sleepers.Go(func() {
				for range 20_000 {
					assert.True(t, Sleep(t.Context(), 0, nil))
				}
			})
		}
		sleepers.Wait()
	})
}
