package schedule

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryIsAlignedToTheEpoch(t *testing.T) {
	for _, test := range []struct {
		every      time.Duration
		from, want string
	}{
		{10 * time.Millisecond, "2027-01-01T00:00:00.0199Z", "2027-01-01T00:00:00.02Z,2027-01-01T00:00:00.03Z"},
		{time.Hour, "2027-01-01T05:30:00+05:30", "2027-01-01T01:00:00Z,2027-01-01T02:00:00Z"},
		{7 * 24 * time.Hour, "2027-01-01T00:00:00Z", "2027-01-07T00:00:00Z,2027-01-14T00:00:00Z"},
		{7 * time.Second, "1969-12-31T23:59:59Z", "1970-01-01T00:00:00Z,1970-01-01T00:00:07Z"},
	} {
		assert.Equal(t, test.want, inUTC(nextTimes(Every(test.every), mustTime(t, test.from), 2)))
	}
}

func TestAtFiresOnceOnAWholeMillisecond(t *testing.T) {
	before := mustTime(t, "2027-01-01T00:00:00Z")
	assert.Equal(t, "2027-01-01T00:00:01Z", inUTC(nextTimes(At(before.Add(time.Second)), before, 5)))
	assert.Equal(t, "2027-01-01T00:00:00.001Z", inUTC(nextTimes(At(before.Add(1)), before, 5)))
	assert.Equal(t, "none", inUTC(nextTimes(At(before), before, 5)))
}

func TestBacklogBounds(t *testing.T) {
	from := mustTime(t, "2027-01-01T00:00:00.0004Z")
	for name, s := range map[string]Schedule{
		"Every":  Every(1500 * time.Millisecond),
		"@every": mustParse(t, "@every 70ms"),
		"cron":   mustParse(t, "*/7 * * * * *"),
		"At":     At(from.Add(time.Hour)),
	} {
		ticks := nextTimes(s, from, 12)
		require.NotEmpty(t, ticks)
		for i, tick := range ticks {
			for _, keep := range []int{-1, 0, 1, 5, 1 << 30} {
				for until, due := range map[time.Time][]time.Time{tick.Add(-1): ticks[:i], tick: ticks[:i+1]} {
					count, latest := s.Backlog(ticks[0], until, keep)
					assert.EqualValues(t, len(due), count, name)
					assert.Equal(t, inUTC(due[len(due)-min(max(keep, 0), len(due)):]), inUTC(latest), name)
				}
			}
		}
	}
}

// The values come from a separate implementation of the hash.
func TestJitterNeverChanges(t *testing.T) {
	tick := time.UnixMilli(1_800_000_000_000)
	assert.Equal(t, 58946*time.Millisecond, Jitter("report", tick, time.Minute))
	assert.Equal(t, 12791*time.Millisecond, Jitter("report", tick.Add(time.Second), time.Minute))
	assert.Equal(t, 520943*time.Millisecond, Jitter("对账", tick.In(mustZone(t, "Asia/Shanghai")), time.Hour))
	assert.Zero(t, testing.AllocsPerRun(10, func() { Jitter("report", tick, time.Minute) }))
}

func TestJitterSpreadsEvenlyBelowItsLimit(t *testing.T) {
	const limit = 10 * time.Millisecond
	overJobs, overTicks := map[time.Duration]int{}, map[time.Duration]int{}
	for i := range 10_000 {
		overJobs[Jitter("job-"+strconv.Itoa(i), time.Unix(0, 0), limit)]++
		overTicks[Jitter("job", time.Unix(int64(i)*60, 0), limit)]++
	}
	for _, counts := range []map[time.Duration]int{overJobs, overTicks} {
		assert.Len(t, counts, 10)
		for delay := time.Duration(0); delay < limit; delay += time.Millisecond {
			assert.InDelta(t, 1000, counts[delay], 120)
		}
	}
	for _, limit := range []time.Duration{-time.Second, 0, 1, time.Millisecond} {
		assert.Zero(t, Jitter("job", time.Unix(1, 0), limit))
	}
}
