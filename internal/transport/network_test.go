package transport

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestInterceptCanRepeatARequestAndLoseTheReply(t *testing.T) {
	var peer inbox
	network, lost := NewNetwork(), errors.New("reply lost")
	addr, _ := network.Serve(testID, peer.handler())
	faulty := network.Via(func(_ context.Context, to string, deliver func() error) error {
		assert.Equal(t, addr, to)
		assert.NoError(t, errors.Join(deliver(), deliver()))
		return lost
	})
	require.ErrorIs(t, newClient(t, nil, faulty).Send(t.Context(), target(addr), Request{}), lost)
	assert.Len(t, peer.received(), 2)
	assert.NoError(t, newClient(t, nil, network).Send(t.Context(), target(addr), Request{}), "the plain view is unaffected")
}

func TestRequestCanArriveAfterItsSenderGaveUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var peer inbox
		slow := NewNetwork().ViaInbound(func(ctx context.Context, _ string, deliver func() error) error {
			time.AfterFunc(time.Minute, func() { assert.NoError(t, deliver()) })
			<-ctx.Done()
			return ctx.Err()
		})
		addr, _ := slow.Serve(testID, peer.handler())
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		tickets := []string{"a"}
		require.ErrorIs(t, newClient(t, nil, slow).Send(ctx, target(addr), Request{Tickets: tickets}), context.DeadlineExceeded)
		assert.Empty(t, peer.received())

		tickets[0] = "reused by the sender"
		time.Sleep(time.Minute)
		assert.Equal(t, []Request{{Tickets: []string{"a"}}}, peer.received())
	})
}

func TestViewsCompose(t *testing.T) {
	var passed []string
	note := func(name string) Intercept {
		return func(_ context.Context, _ string, deliver func() error) error {
			passed = append(passed, name)
			return deliver()
		}
	}
	network := NewNetwork()
	receiver := network.ViaInbound(note("in 1")).Via(note("receiver's out")).ViaInbound(note("in 2"))
	sender := network.Via(note("out 1")).ViaInbound(note("sender's in")).Via(note("out 2"))
	addr, _ := receiver.Serve(testID, new(inbox).handler())
	require.NoError(t, newClient(t, nil, sender).Send(t.Context(), target(addr), Request{}))
	assert.Equal(t, []string{"out 2", "out 1", "in 1", "in 2"}, passed)
}

func TestRequestHeldPastStopIsRefused(t *testing.T) {
	var peer inbox
	var addr string
	var stop func()
	network := NewNetwork().ViaInbound(func(_ context.Context, _ string, deliver func() error) error {
		stop()
		return deliver()
	})
	addr, stop = network.Serve(testID, peer.handler())
	require.ErrorIs(t, newClient(t, nil, network).Send(t.Context(), target(addr), Request{}), ErrRefused)
	assert.Empty(t, peer.received())
}

func TestStopWaitsForARunningHandler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, began := NewNetwork(), time.Now()
		addr, stop := network.Serve(testID, Handler(testID, testToken, func(Request) bool {
			time.Sleep(time.Second)
			return true
		}))
		c := newClient(t, nil, network)
		go func() { assert.NoError(t, c.Send(t.Context(), target(addr), Request{})) }()
		synctest.Wait()
		stop()
		assert.Equal(t, time.Second, time.Since(began))
	})
}

func TestOldStopLeavesAReplacementServing(t *testing.T) {
	var replacement inbox
	network := NewNetwork()
	addr, stopOld := network.Serve(testID, new(inbox).handler())
	network.Serve(testID, replacement.handler())
	stopOld()
	require.NoError(t, newClient(t, nil, network).Send(t.Context(), target(addr), Request{}))
	assert.Len(t, replacement.received(), 1)
}

func TestInProcessAddressNeedsANetwork(t *testing.T) {
	addr, _ := NewNetwork().Serve(testID, new(inbox).handler())
	requireInconclusive(t, newClient(t, nil, nil).Send(t.Context(), target(addr), Request{}), "no network")
}
