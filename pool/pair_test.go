package pool

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func callInTurn(t *testing.T, p *Pair, key string, calls int, each time.Duration) {
	t.Helper()
	for range calls {
		require.True(t, p.TryGo(key, sleep(each)))
		p.Wait()
	}
}

func TestKeyIsSlowAfterElevenCallsAboveHalfASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewPair(1, 1)
		callInTurn(t, p, "a", 20, 500*time.Millisecond)
		callInTurn(t, p, "a", 10, 501*time.Millisecond)
		assert.False(t, p.Slow("a"))
		callInTurn(t, p, "a", 1, 501*time.Millisecond)
		assert.True(t, p.Slow("a"))
		assert.False(t, p.Slow("b"))
	})
}

func TestSlowCallsSpreadOverMinutesDoNotAddUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewPair(1, 1)
		for range 50 {
			callInTurn(t, p, "a", 1, time.Second)
			require.False(t, p.Slow("a"))
			time.Sleep(6 * time.Second)
		}
	})
}

func TestKeyStaysSlowUntilItsCallsAgeOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewPair(1, 1)
		callInTurn(t, p, "a", 200, time.Second)
		// The eleventh latest call ended 10 s ago.
		time.Sleep(50*time.Second - time.Millisecond)
		assert.True(t, p.Slow("a"))
		time.Sleep(time.Millisecond)
		assert.False(t, p.Slow("a"))
	})
}

func TestSlowKeyCannotCrowdOutFastOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewPair(2, 1)
		callInTurn(t, p, "slow", 11, time.Second)
		began := time.Now()
		require.True(t, p.TryGo("slow", sleep(time.Hour)))
		assert.False(t, p.TryGo("slow", sleep(time.Hour)))
		assert.True(t, p.TryGo("fast", sleep(time.Millisecond)))
		assert.True(t, p.TryGo("fast", sleep(time.Millisecond)))
		assert.False(t, p.TryGo("fast", sleep(time.Millisecond)))
		p.Wait()
		assert.Equal(t, time.Hour, time.Since(began))
	})
}

func TestOnlyABoundedNumberOfSlowKeysIsRemembered(t *testing.T) {
	p := NewPair(1, 1)
	p.observe("fast", time.Millisecond)
	assert.Zero(t, p.history.Len())
	for i := range 2 * maxSlowKeys {
		p.observe(strconv.Itoa(i), time.Second)
	}
	assert.Equal(t, maxSlowKeys, p.history.Len())
}
