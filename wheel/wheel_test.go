package wheel

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const ms = time.Millisecond

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func drain[T any](w *Wheel[T], now time.Time) []T {
	var due []T
	for v, ok := w.Pop(now); ok; v, ok = w.Pop(now) {
		due = append(due, v)
	}
	return due
}

func TestEntryIsDueAtItsInstantAndNotBefore(t *testing.T) {
	const year = 365 * 24 * time.Hour
	for _, delay := range []time.Duration{-year, -ms, 0, 1, 1500 * time.Microsecond, 63 * ms, 64 * ms, 4096 * ms, time.Hour, 200 * year} {
		w, at := New[string](start), start.Add(delay)
		w.Add(at, "v")
		next, ok := w.Next()
		require.True(t, ok)
		assert.Equal(t, at, next)
		assert.Empty(t, drain(w, at.Add(-1)), delay)
		assert.Equal(t, []string{"v"}, drain(w, at), delay)
		_, ok = w.Next()
		assert.False(t, ok)
	}
}

func TestOneMillisecondIsFirstInFirstOutAcrossCascades(t *testing.T) {
	w, at := New[string](start), start.Add(time.Hour)
	w.Add(at.Add(900*time.Microsecond), "a")
	w.Add(at.Add(-time.Second), "turns the wheel")
	require.Len(t, drain(w, at.Add(-time.Second)), 1)
	w.Add(at, "b")
	w.Add(at.Add(-ms), "turns it again")
	require.Len(t, drain(w, at.Add(-ms)), 1)
	w.Add(at.Add(time.Microsecond), "c")
	assert.Equal(t, []string{"a", "b", "c"}, drain(w, at.Add(ms)))
}

func TestClockJumpingBackReleasesNothingEarly(t *testing.T) {
	w, later := New[string](start), start.AddDate(0, 0, 30)
	w.Add(later, "due in the jump")
	w.Add(later.Add(ms), "after the jump")
	require.Equal(t, []string{"due in the jump"}, drain(w, later))

	w.Add(start.Add(2*time.Second), "second")
	w.Add(start.Add(time.Second), "first")
	assert.Empty(t, drain(w, start))
	assert.Equal(t, []string{"first", "second"}, drain(w, start.Add(time.Minute)))
	assert.Equal(t, 1, w.Len())
}

func TestEmptyWheelFollowsTheClockBack(t *testing.T) {
	w := New[int](start.AddDate(1, 0, 0))
	require.Empty(t, drain(w, start))
	w.Add(start.Add(time.Second), 1)
	assert.Empty(t, w.overdue.items)
}

func TestExtremeTimesKeepTheirOrder(t *testing.T) {
	times := []time.Time{time.Unix(-1<<60, 0), {}, time.UnixMilli(-1), time.UnixMilli(0), start, start.AddDate(8000, 0, 0), time.Unix(1<<60, 0)}
	for _, hand := range times {
		w := New[int](hand)
		for i, at := range slices.Backward(times) {
			w.Add(at, i)
		}
		for i, at := range times {
			assert.Equal(t, []int{i}, drain(w, at))
		}
	}
}

func TestAgreesWithASortedList(t *testing.T) {
	type item struct {
		at time.Time
		id int
	}
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		// From nanoseconds up to a bound between milliseconds and years; one in five is negative.
		offset := func() time.Duration {
			span := int64(1) << (18 + random.IntN(5+int(seed)%36))
			return time.Duration(random.Int64N(span) - span/5)
		}
		w, now := New[int](start), start
		var want []item
		for id := range 2000 {
			switch choice := random.IntN(10); {
			case choice < 4:
				at := now.Add(offset())
				w.Add(at, id)
				index := len(want)
				for index > 0 && want[index-1].at.UnixMilli() > at.UnixMilli() {
					index--
				}
				want = slices.Insert(want, index, item{at, id})
			case choice < 5:
				now = now.Add(offset())
			default:
				got, ok := w.Pop(now)
				require.Equal(t, len(want) > 0 && !want[0].at.After(now), ok, "seed %d", seed)
				if ok {
					require.Equal(t, want[0].id, got, "seed %d", seed)
					want = want[1:]
				}
			}
			require.Equal(t, len(want), w.Len(), "seed %d", seed)
			if next, _ := w.Next(); len(want) > 0 {
				require.True(t, want[0].at.Equal(next), "seed %d", seed)
			}
		}
	}
}

func TestPoppedValueIsNotKeptAlive(t *testing.T) {
	w := New[*int](start)
	w.Add(start, new(int))
	require.Len(t, drain(w, start), 1)
	assert.Nil(t, w.entries[0].value)
}

func TestSteadyUseDoesNotAllocate(t *testing.T) {
	w, now := New[int](start), start
	assert.Zero(t, testing.AllocsPerRun(1, func() {
		for i := range 1000 {
			w.Add(now.Add(time.Duration(i-100)*ms), i)
		}
		now = now.Add(time.Second)
		for w.Len() > 0 {
			w.Pop(now)
		}
	}))
}

// BenchmarkAddPop holds 5 s of ticks at 100,000 a second.
func BenchmarkAddPop(b *testing.B) {
	const waiting, gap = 500_000, 10 * time.Microsecond
	w, now := New[int](start), start
	for i := range waiting {
		w.Add(now.Add(time.Duration(i)*gap), i)
	}
	b.ReportAllocs()
	for b.Loop() {
		w.Pop(now)
		w.Add(now.Add(waiting*gap), 0)
		now = now.Add(gap)
	}
}
