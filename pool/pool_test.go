package pool

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func sleep(d time.Duration) func() { return func() { time.Sleep(d) } }

// synctest.Test fails if a goroutine is left, so these tests also show that an idle pool has none.
func TestFullPoolRefusesUntilACallEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := New(2), time.Now()
		require.True(t, p.TryGo(sleep(time.Second)))
		require.True(t, p.TryGo(sleep(time.Minute)))
		assert.False(t, p.TryGo(func() { t.Error("a refused call ran") }))

		time.Sleep(2 * time.Second)
		assert.True(t, p.TryGo(sleep(time.Second)))
		p.Wait()
		assert.Equal(t, time.Minute, time.Since(began))
	})
}

func TestGoexitFreesTheSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New(1)
		for range 3 {
			require.True(t, p.TryGo(runtime.Goexit))
			p.Wait()
		}
	})
}

func TestConcurrentCallersStayWithinTheLimit(t *testing.T) {
	const size = 3
	p := New(size)
	var accepted, ran, running atomic.Int64
	var callers sync.WaitGroup
	call := func() {
		assert.LessOrEqual(t, running.Add(1), int64(size))
		runtime.Gosched()
		running.Add(-1)
		ran.Add(1)
	}
	for range 8 {
		callers.Go(func() {
			for range 500 {
				if p.TryGo(call) {
					accepted.Add(1)
				} else {
					p.Wait()
				}
			}
		})
	}
	callers.Wait()
	p.Wait()
	assert.Positive(t, ran.Load())
	assert.Equal(t, accepted.Load(), ran.Load())
}

func TestSizeBelowOnePanics(t *testing.T) {
	assert.PanicsWithValue(t, "pool: size is 0; it must be at least 1", func() { New(0) })
	assert.Panics(t, func() { NewPair(1, -1) })
}

func TestTryGoDoesNotAllocate(t *testing.T) {
	p := NewPair(1, 1)
	assert.Zero(t, testing.AllocsPerRun(1000, func() {
		p.TryGo("peer", func() {})
		p.Wait()
	}))
}

func BenchmarkTryGo(b *testing.B) {
	p := New(1000)
	b.ReportAllocs()
	for b.Loop() {
		for !p.TryGo(func() {}) {
			runtime.Gosched()
		}
	}
	p.Wait()
}
