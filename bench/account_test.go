package main

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const ms = time.Millisecond

func startOf(job int32, tick uint32, late time.Duration) Start {
	return Start{job, tick, time.Unix(int64(tick), 0).Add(late).UnixNano()}
}

func TestTallyCountsMissedAndRepeatedTicksApart(t *testing.T) {
	got := tallyOf([]Start{
		startOf(0, 9, ms), startOf(0, 12, ms), startOf(2, 10, ms), // outside the window or the jobs
		startOf(0, 10, 900*ms), startOf(0, 10, 2*ms), startOf(0, 10, 800*ms),
		startOf(1, 10, 4*ms),
		startOf(1, 11, 6*ms),
	}, 2, span{10, 12})
	assert.Equal(t, tally{Due: 4, Missed: 1, Repeated: 2, Lateness: spread{4 * ms, 6 * ms, 6 * ms}}, got)
}

func TestKeepingUpNeedsEveryTickOnceAndInItsSecond(t *testing.T) {
	keptUp := func(starts ...Start) bool { return tallyOf(starts, 1, span{10, 11}).keptUp() }
	assert.True(t, keptUp(startOf(0, 10, 999*ms)))
	assert.False(t, keptUp(startOf(0, 10, time.Second)))
	assert.False(t, keptUp(startOf(0, 10, ms), startOf(0, 10, ms)))
	assert.False(t, keptUp())
}

func TestPercentilesAreByNearestRank(t *testing.T) {
	var delays []time.Duration
	for i := 200; i > 0; i-- {
		delays = append(delays, time.Duration(i))
	}
	assert.Equal(t, spread{100, 198, 200}, spreadOf(delays))
	assert.Equal(t, spread{7, 7, 7}, spreadOf([]time.Duration{7}))
	assert.Equal(t, spread{}, spreadOf(nil))
}

func TestMedian(t *testing.T) {
	itself := func(v float64) float64 { return v }
	assert.Equal(t, 2.0, median([]float64{9, 1, 2}, itself))
	assert.Equal(t, 3.0, median([]float64{9, 1, 2, 4}, itself))
	assert.True(t, math.IsNaN(median(nil, itself)))
}

func TestCostIsSharedAmongTheStartsOfItsOwnTime(t *testing.T) {
	starts := []Start{startOf(0, 9, 0), startOf(0, 9, time.Second), startOf(0, 10, ms), startOf(0, 10, time.Second)}
	assert.EqualValues(t, 2, startedBetween(starts, time.Unix(10, 0), time.Unix(11, 0)))
}

func TestBacklogFindsGapsRepeatsAndDisorder(t *testing.T) {
	got := backlogOf([]Start{
		startOf(2, 10, 5*time.Second), startOf(2, 11, 0), startOf(2, 11, ms),
		startOf(0, 11, time.Minute), startOf(0, 14, time.Minute), startOf(0, 15, time.Minute),
	}, 3, func(job int) span { return []span{{10, 15}, {10, 12}, {10, 12}}[job] })
	assert.Equal(t, backlog{Due: 9, Unstarted: 5, Gaps: 3, Repeated: 1, OutOfOrder: 1}, got)
}

func TestAuditWantsAStartOrARecordButNotBoth(t *testing.T) {
	starts := []Start{startOf(0, 10, 0), startOf(0, 12, 0), startOf(1, 13, 0)}
	audited, unaccounted := audit(starts, map[int]map[int64]bool{0: {11: true, 12: true}}, func(int) span { return span{10, 14} })
	assert.EqualValues(t, 4, audited)
	assert.EqualValues(t, 2, unaccounted)
}
