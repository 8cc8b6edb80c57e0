package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestCPUTargetIsJudgedOnlyOnWhatWasMeasured(t *testing.T) {
	costing := func(s system, n int, cpu time.Duration, missed int64) series {
		return series{System: s, N: n, Trials: []load{{tally: tally{Missed: missed}, cost: cost{ReplicaCPU: cpu / 2, RedisCPU: cpu / 2}, Runs: 1}}}
	}
	judged := func(all ...series) verdict { return cpuTargets(results{CPU: all})[0].verdict }
	gocron := costing(gocronSystem, cpuJobs, 80*ms, 0)
	assert.Equal(t, met, judged(costing(jobkitSystem, cpuJobs, 10*ms, 0), gocron))
	assert.Equal(t, notMet, judged(costing(jobkitSystem, cpuJobs, 11*ms, 0), gocron))
	assert.Equal(t, notMet, judged(costing(jobkitSystem, cpuJobs, ms, 1), gocron))
	assert.Equal(t, otherSize, judged(costing(jobkitSystem, 10, ms, 0), gocron))
	assert.Equal(t, incomplete, judged(costing(jobkitSystem, cpuJobs, ms, 0)))
}

func TestCapacityTargetNeedsALadderThatSettlesIt(t *testing.T) {
	passed := func(s system, n int) series { return series{System: s, N: n, Trials: []load{{}}} }
	failed := func(s system, n int) series {
		return series{System: s, N: n, Trials: []load{{tally: tally{Missed: 1}}}}
	}
	judged := func(steps ...series) verdict { return capacityTargets(results{Capacity: steps})[0].verdict }
	assert.Equal(t, met, judged(passed(jobkitSystem, 100), passed(gocronSystem, 10), failed(gocronSystem, 20)))
	assert.Equal(t, notMet, judged(passed(jobkitSystem, 50), failed(jobkitSystem, 100), passed(gocronSystem, 10), failed(gocronSystem, 20)))
	assert.Equal(t, incomplete, judged(passed(jobkitSystem, 50), passed(gocronSystem, 10), failed(gocronSystem, 20)))
	assert.Equal(t, met, judged(passed(jobkitSystem, 100), failed(gocronSystem, 10)))
	assert.Equal(t, incomplete, judged(passed(jobkitSystem, 50), failed(jobkitSystem, 100), failed(gocronSystem, 10)))
	assert.Equal(t, incomplete, judged(passed(jobkitSystem, 100), passed(gocronSystem, 10)))
	assert.Equal(t, incomplete, judged(passed(jobkitSystem, 100)))
}

func TestOverloadNeedsRecordsForWhatDidNotStart(t *testing.T) {
	lost := backlog{Unstarted: 5, Gaps: 2}
	assert.True(t, overload{backlog: lost, SkippedRuns: 5}.accounted())
	assert.True(t, overload{backlog: lost, MissedRuns: 2}.accounted())
	assert.False(t, overload{backlog: lost, SkippedRuns: 4}.accounted())
	assert.False(t, overload{backlog: lost, MissedRuns: 1}.accounted())
	assert.False(t, overload{backlog: lost, MissedRuns: 2, Unaccounted: 1}.accounted())
}
