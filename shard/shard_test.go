package shard

import (
	"math"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func owners(total int, owns func(Shard) bool) []int {
	var indexes []int
	for index := range total {
		if owns(Shard{index, total}) {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

func TestEveryIDHasOneOwner(t *testing.T) {
	for id, want := range map[int64]int{0: 0, 1: 1, 7: 0, 13: 6, -1: 6, -7: 0, -8: 6, math.MaxInt64: 0, math.MinInt64: 6} {
		assert.Equal(t, []int{want}, owners(7, func(s Shard) bool { return s.Owns(id) }), id)
	}
}

// A change here moves users' keys between shards in the middle of a deploy.
func TestKeyHashIsPinned(t *testing.T) {
	for key, want := range map[string]int{
		"":       203,
		"a":      736,
		"user:1": 610,
		"user:2": 776,
		"User:1": 387,
		"用户42":   495,
	} {
		assert.Equal(t, []int{want}, owners(1000, func(s Shard) bool { return s.OwnsKey(key) }), key)
	}
}

func TestSimilarKeysSpreadEvenly(t *testing.T) {
	counts := make([]int, 4)
	for i := range 4000 {
		// These letters share their low bits, the weak case of plain FNV.
		key := []byte(strconv.FormatInt(int64(i), 4))
		for j, digit := range key {
			key[j] = "aeim"[digit-'0']
		}
		indexes := owners(4, func(s Shard) bool { return s.OwnsKey(string(key)) })
		require.Len(t, indexes, 1)
		counts[indexes[0]]++
	}
	assert.InDeltaSlice(t, []int{1000, 1000, 1000, 1000}, counts, 100)
}

func TestRangesTileTheWholeEvenly(t *testing.T) {
	bounds := []int64{math.MinInt64, math.MinInt64 + 1, -10, 0, 1, 3, 100_000, math.MaxInt64 - 1, math.MaxInt64}
	for i, lo := range bounds {
		for _, hi := range bounds[i:] {
			for _, total := range []int{1, 2, 3, 7, 100} {
				end, smallest, largest := lo, uint64(math.MaxUint64), uint64(0)
				for index := range total {
					from, to := Shard{index, total}.Range(lo, hi)
					require.Equal(t, end, from)
					require.LessOrEqual(t, from, to)
					size := uint64(to) - uint64(from)
					end, smallest, largest = to, min(smallest, size), max(largest, size)
				}
				require.Equal(t, hi, end)
				require.LessOrEqual(t, largest-smallest, uint64(1))
			}
		}
	}
}

func TestReversedRangeIsEmpty(t *testing.T) {
	from, to := Shard{0, 2}.Range(10, 0)
	assert.Equal(t, from, to)
}

func TestZeroShardOwnsEverything(t *testing.T) {
	var s Shard
	assert.True(t, s.Owns(-5))
	assert.True(t, s.OwnsKey("key"))
	from, to := s.Range(3, 9)
	assert.Equal(t, []int64{3, 9}, []int64{from, to})
	assert.Equal(t, "0/1", s.String())
}

func TestShardOutOfRangeOwnsNothing(t *testing.T) {
	for _, s := range []Shard{{3, 3}, {-1, 3}, {1, 0}} {
		for id := int64(-6); id < 6; id++ {
			assert.False(t, s.Owns(id) || s.OwnsKey(strconv.FormatInt(id, 10)), s)
		}
		from, to := s.Range(0, 100)
		assert.Equal(t, from, to, s)
	}
}

func TestOwnsKeyDoesNotAllocate(t *testing.T) {
	key := strconv.Quote("a key that is too long for a buffer on the stack")
	assert.Zero(t, testing.AllocsPerRun(100, func() { Shard{1, 3}.OwnsKey(key) }))
}

func TestPlace(t *testing.T) {
	for name, c := range map[string]struct {
		loads []Load
		want  int
	}{
		"fewest held before most free": {[]Load{{2, 100}, {1, 1}, {3, 100}}, 1},
		"most free among equals":       {[]Load{{1, 2}, {1, 3}, {1, 1}}, 1},
		"first among the same":         {[]Load{{2, 5}, {1, 5}, {1, 5}}, 1},
		"never a peer with no room":    {[]Load{{0, 0}, {0, -1}, {9, 1}}, 2},
	} {
		index, ok := Place(c.loads)
		assert.True(t, ok, name)
		assert.Equal(t, c.want, index, name)
	}
	for _, loads := range [][]Load{nil, {{0, 0}, {1, -1}}} {
		_, ok := Place(loads)
		assert.False(t, ok)
	}
}
