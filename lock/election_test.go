package lock_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/x/jobkit/lock"
)

const ttl = 2 * time.Second

// link is one peer's way to the lease.
type link struct {
	lock.Lease
	down, hung, repliesLost atomic.Bool
	bids                    atomic.Int32
}

var errNetwork = errors.New("network is down")

func (l *link) Acquire(ctx context.Context, token string, ttl time.Duration) (time.Duration, error) {
	l.bids.Add(1)
	if l.hung.Load() {
		time.Sleep(time.Minute) // deaf to ctx, as a read from Redis is
		return 0, errNetwork
	}
	if l.down.Load() {
		return 0, errNetwork
	}
	wait, err := l.Lease.Acquire(ctx, token, ttl)
	if l.repliesLost.Load() {
		return 0, errNetwork
	}
	return wait, err
}

func (l *link) Release(ctx context.Context, token string) error {
	if l.down.Load() {
		return errNetwork
	}
	return l.Lease.Release(ctx, token)
}

// contest records when each term starts and ends.
type contest struct {
	*testing.T
	lease lock.Lease
	began time.Time

	mu     sync.Mutex
	events []string
	tokens []string
}

func inContest(t *testing.T, story func(c *contest)) {
	synctest.Test(t, func(t *testing.T) { story(&contest{T: t, lease: lock.Memory(), began: time.Now()}) })
}

func (c *contest) note(event string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.events = append(c.events, fmt.Sprint(time.Since(c.began), " ", event))
}

func (c *contest) lead(ctx context.Context, token string) {
	name, _, _ := strings.Cut(token, ":")
	c.note(name + " leads")
	c.mu.Lock()
	c.tokens = append(c.tokens, token)
	c.mu.Unlock()
	<-ctx.Done()
	c.note(name + " stops")
}

// join runs e, with what it lacks filled in, until the test ends or stop is called.
func (c *contest) join(e lock.Election) (stop func()) {
	if e.Lease == nil {
		e.Lease = c.lease
	}
	if e.Lead == nil {
		e.Lead = c.lead
	}
	e.TTL = ttl
	ctx, cancel := context.WithCancel(context.WithoutCancel(c.Context()))
	var running sync.WaitGroup
	running.Go(func() { e.Run(ctx) })
	synctest.Wait()
	stop = func() {
		cancel()
		running.Wait()
	}
	c.Cleanup(stop)
	return stop
}

func (c *contest) expectAfter(d time.Duration, events ...string) {
	c.Helper()
	time.Sleep(d)
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	assert.ElementsMatch(c, events, c.events)
	c.events = nil
}

func TestLeaderStaysUntilItHandsOver(t *testing.T) {
	inContest(t, func(c *contest) {
		stop := c.join(lock.Election{Name: "a"})
		follower := &link{Lease: c.lease}
		c.join(lock.Election{Name: "b", Lease: follower})
		c.expectAfter(time.Minute+time.Millisecond, "0s a leads")
		assert.Equal(c, c.tokens[0], holder(c.T, c.lease))
		assert.LessOrEqual(c, follower.bids.Load(), int32(42), "a follower waits out the time that is left")
		stop()
		c.expectAfter(0, "1m0.001s a stops", "1m0.001s b leads")
	})
}

func TestCutOffLeaderStopsAsItsLeaseEnds(t *testing.T) {
	for name, fault := range map[string]func(*link){
		"calls fail": func(l *link) { l.down.Store(true) },
		"calls hang": func(l *link) { l.hung.Store(true) },
	} {
		t.Run(name, func(t *testing.T) {
			inContest(t, func(c *contest) {
				leader := &link{Lease: c.lease}
				c.join(lock.Election{Name: "a", Lease: leader})
				c.join(lock.Election{Name: "b"})
				c.expectAfter(1100*time.Millisecond, "0s a leads")
				fault(leader)
				c.expectAfter(2*time.Minute, "3s a stops", "3s b leads")
			})
		})
	}
}

func TestShortOutageKeepsTheTerm(t *testing.T) {
	inContest(t, func(c *contest) {
		leader := &link{Lease: c.lease}
		c.join(lock.Election{Name: "a", Lease: leader})
		leader.down.Store(true)
		c.expectAfter(1400*time.Millisecond, "0s a leads")
		leader.down.Store(false)
		c.expectAfter(time.Minute)
	})
}

func TestLeaderStopsOnFindingAnotherHolder(t *testing.T) {
	inContest(t, func(c *contest) {
		c.join(lock.Election{Name: "a"})
		require.NoError(c, c.lease.Release(c.Context(), holder(c.T, c.lease)))
		acquire(c.T, c.lease, "usurper", 10*time.Second)
		c.expectAfter(time.Minute, "0s a leads", "500ms a stops", "10s a leads")
		assert.NotEqual(c, c.tokens[0], c.tokens[1], "each term has its own token")
	})
}

func TestUnhealthyLeaderGivesWay(t *testing.T) {
	inContest(t, func(c *contest) {
		c.join(lock.Election{Name: "a", Healthy: func() bool { return time.Since(c.began) < 5*time.Second }})
		c.join(lock.Election{Name: "b"})
		c.expectAfter(time.Minute, "0s a leads", "5s a stops", "5s b leads")
	})
}

func TestReturningEndsTheTerm(t *testing.T) {
	inContest(t, func(c *contest) {
		c.join(lock.Election{Name: "a", Lead: func(context.Context, string) { time.Sleep(700 * time.Millisecond) }})
		c.join(lock.Election{Name: "b"})
		c.expectAfter(time.Minute, "700ms b leads")
	})
}

func TestRunResignsFirstAndThenWaitsForLead(t *testing.T) {
	inContest(t, func(c *contest) {
		stop := c.join(lock.Election{Name: "a", Lead: func(context.Context, string) { time.Sleep(time.Minute) }})
		c.join(lock.Election{Name: "b"})
		stop()
		c.note("a returns")
		c.expectAfter(0, "0s b leads", "1m0s a returns")
	})
}

func TestBidWithALostReply(t *testing.T) {
	bid := func(c *contest) (peer *link, stop func()) {
		peer = &link{Lease: c.lease}
		peer.repliesLost.Store(true)
		stop = c.join(lock.Election{Name: "a", Lease: peer})
		require.NotEmpty(c, holder(c.T, c.lease))
		return peer, stop
	}
	t.Run("wins on the next try", func(t *testing.T) {
		inContest(t, func(c *contest) {
			peer, _ := bid(c)
			peer.repliesLost.Store(false)
			c.expectAfter(time.Minute, "500ms a leads")
		})
	})
	t.Run("is withdrawn on stopping", func(t *testing.T) {
		inContest(t, func(c *contest) {
			_, stop := bid(c)
			stop()
			assert.Empty(c, holder(c.T, c.lease))
		})
	})
}

// lateLease answers its first bid only after the lease has run out.
type lateLease struct {
	lock.Lease
	once sync.Once
}

func (l *lateLease) Acquire(ctx context.Context, token string, ttl time.Duration) (time.Duration, error) {
	defer l.once.Do(func() { time.Sleep(2 * ttl) })
	return l.Lease.Acquire(ctx, token, ttl)
}

func TestStaleWinStartsNoTerm(t *testing.T) {
	inContest(t, func(c *contest) {
		c.join(lock.Election{Name: "a", Lease: &lateLease{Lease: c.lease}})
		c.join(lock.Election{Name: "b"})
		c.expectAfter(time.Minute, "2s b leads")
	})
}

func TestElectionNeedsATTL(t *testing.T) {
	assert.PanicsWithValue(t, "lock: Election.TTL must be positive", func() { lock.Election{Lease: lock.Memory()}.Run(t.Context()) })
}
