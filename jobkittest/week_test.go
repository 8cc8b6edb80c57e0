package jobkittest_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/x/jobkit"
	"github.com/x/jobkit/jobkittest"
)

func TestNightlyJobOverAWeek(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // the clock starts at 2000-01-01 00:00 UTC
		starts := make(chan time.Time, 100)
		mux := jobkit.NewMux()
		mux.Handle("report", func(context.Context, *jobkit.Task) error {
			starts <- time.Now().UTC()
			return nil
		}, jobkit.Cron("0 3 * * *"))
		cluster := jobkittest.Start(t, jobkit.Config{Mux: mux, Heartbeat: 10 * time.Minute}, "a", "b", "c")

		time.Sleep(3 * 24 * time.Hour)
		cluster.Crash("a") // the leader
		time.Sleep(4 * 24 * time.Hour)

		if assert.Len(t, starts, 7) {
			for day := 1; day <= 7; day++ {
				assert.Equal(t, time.Date(2000, 1, day, 3, 0, 0, 0, time.UTC), <-starts)
			}
		}
	})
}
