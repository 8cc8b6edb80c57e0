package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/x/jobkit"
)

func TestSurgeSpecIsDueOnExactlyItsSpan(t *testing.T) {
	for _, seconds := range []int{1, 20, 60, 180} {
		for second := range 60 {
			earliest := time.Date(2030, 1, 1, 23, 58, second, 0, time.UTC)
			surge, spec := planSurge(earliest, time.Duration(seconds)*time.Second)
			ticks, err := jobkit.NextTimes(spec, earliest, seconds+1)
			require.NoError(t, err)
			assert.EqualValues(t, seconds, surge.length())
			assert.Equal(t, span{ticks[0].Unix(), ticks[seconds-1].Unix() + 1}, surge, spec)
			assert.Greater(t, ticks[seconds].Sub(ticks[seconds-1]), 45*time.Minute, spec)
		}
	}
}
