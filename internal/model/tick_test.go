package model_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/x/jobkit/internal/model"
	"github.com/x/jobkit/internal/record"
	"github.com/x/jobkit/internal/store"
)

func TestSchedulesGiveTheirTicks(t *testing.T) {
	for name, tc := range map[string]struct {
		options []option
		ticks   []int64
	}{
		"none":      {nil, nil},
		"every":     {[]option{every(day)}, []int64{day, 2 * day, 3 * day}},
		"cron":      {[]option{cron("30 3 * * TUE,WED")}, []int64{day + 210*minute, 2*day + 210*minute}},
		"in a zone": {[]option{cron("0 9 * * TUE"), set(model.OptionZone, "Asia/Shanghai")}, []int64{day + hour}},
		"at":        {[]option{at(start + hour)}, []int64{hour}},
		"between":   {[]option{every(hour), between(start+2*hour, start+4*hour)}, []int64{2 * hour, 3 * hour}},
		"except":    {[]option{cron("0 6 * * *"), set(model.OptionExcept, []string{"2027-01-05"})}, []int64{6 * hour, 2*day + 6*hour}},
		"except, in the job's zone": {
			[]option{cron("0 1 * * *"), set(model.OptionZone, "Asia/Shanghai"), set(model.OptionExcept, []string{"2027-01-05", "2027-01-06"})},
			[]int64{2*day + 17*hour},
		},
		"a fixed delay, between": {[]option{fixedDelay(hour), between(start+90*minute, start+3*hour)}, []int64{90 * minute, 150 * minute}},
	} {
		t.Run(name, func(t *testing.T) {
			story(t, func(w *world) {
				w.declare("job", tc.options...)
				w.live(3 * day)
				assert.Equal(w, tc.ticks, w.ticks("job"))
				assert.Len(w, w.started, len(tc.ticks))
			})
		})
	}
}

func TestTickIsNotFiredBeforeTheStoresClockHasReachedIt(t *testing.T) {
	once(t, func(w *world) {
		w.declare("job", every(minute))
		w.now += minute
		c := w.decide()
		w.now--
		assert.Equal(w, store.Early, w.try(c).Status)
	})
}

func TestFixedDelayCountsFromTheEndOfTheLastRun(t *testing.T) {
	story(t, func(w *world) {
		w.declare("job", fixedDelay(minute))
		w.pass(10 * minute)
		w.expect("job", "r")
		w.finish("job", failed)
		w.pass(minute)
		assert.Equal(w, []int64{minute, 11 * minute}, w.ticks("job"))

		w.pause("job")
		w.resume("job")
		w.pass(5 * minute)
		w.expect("job", "fr")
		w.live(minute)
		assert.Equal(w, []int64{minute, 11 * minute, 17 * minute}, w.ticks("job"))
	})
}

func TestFixedDelayRepeatsNoTickWhenTheClockIsSetBackWhileItsRunWaits(t *testing.T) {
	story(t, func(w *world) {
		w.declare("job", fixedDelay(minute))
		w.trigger("job")
		w.pass(minute)
		w.expect("job", "rq")
		w.now -= minute
		w.live(minute + second)
		assert.Equal(w, []int64{minute, minute + 1}, w.scheduledTimes("job"))
	})
}

// queueATickBehind gives a job that ticks every minute some triggered runs, of which the first is running, and a tick behind them.
func (w *world) queueATickBehind(triggers int) {
	w.declare("job", every(minute))
	w.triggerMany("job", triggers, 0)
	w.pass(minute)
}

// scheduledTimes returns the times of a job's own ticks, from the start of the story.
func (w *world) scheduledTimes(job string) (times []int64) {
	for _, r := range w.runs(job) {
		if r.ScheduledByJob() {
			times = append(times, r.Scheduled-start)
		}
	}
	return times
}

func TestFixedDelayWaitsForATickFarBackInTheQueue(t *testing.T) {
	story(t, func(w *world) {
		w.queueATickBehind(50)
		require.NoError(w, w.override("job", fixedDelay(minute)))
		w.pass(4 * minute)
		w.live(minute)
		assert.Equal(w, []int64{minute, 6 * minute}, w.scheduledTimes("job"))
	})
}

func TestFixedDelayGoesOnWhenItsQueuedTickIsLost(t *testing.T) {
	const ahead, behind = 3, 5
	afterLoss := func(t *testing.T, lose func(*store.Batch)) *world {
		w := newWorld(t)
		w.app.Upgraded, w.forgetful = true, true
		w.queueATickBehind(ahead)
		w.triggerMany("job", behind, 0)
		require.NoError(w, w.override("job", fixedDelay(minute)))
		require.Zero(w, w.job("job").Next)
		var b store.Batch
		lose(&b)
		w.do(&b)
		return w
	}
	t.Run("its record", func(t *testing.T) {
		w := afterLoss(t, func(b *store.Batch) { b.Delete(record.Runs, model.TickID("job", start+minute)) })
		for range ahead {
			w.finish("job", succeeded)
		}
		assert.Equal(w, start+2*minute, w.job("job").Next, "while the runs behind it still wait")
	})
	t.Run("the queue's index", func(t *testing.T) {
		w := afterLoss(t, func(b *store.Batch) { b.DropIndex(record.Line("job", model.QueueLine)) })
		w.work()
		assert.Equal(w, start+2*minute, w.job("job").Next)
	})
}

func TestFixedDelayDoesNotWaitForABackfill(t *testing.T) {
	story(t, func(w *world) {
		w.declare("job", every(hour))
		_, err := w.backfill("job", start-9*hour, start)
		require.NoError(w, err)
		require.NoError(w, w.override("job", fixedDelay(minute)))
		w.pass(minute)
		w.finish("job", succeeded) // the backfill's first run
		w.finish("job", succeeded) // the tick, which goes before the rest
		w.pass(minute)
		assert.Equal(w, []int64{minute, 2 * minute}, w.scheduledTimes("job"))
	})
}

func TestMisfirePolicySettlesAnOutage(t *testing.T) {
	for name, tc := range map[string]struct {
		options []option
		states  string
		ticks   []int64
		missed  int64
		problem string
	}{
		"once":              {nil, "ms", []int64{hour, 5 * hour}, 4, ""},
		"skip":              {[]option{misfire(model.MisfireSkip)}, "m", []int64{hour}, 5, "its latest tick was missed"},
		"all":               {[]option{misfire(model.MisfireAll)}, "sssss", []int64{hour, 2 * hour, 3 * hour, 4 * hour, 5 * hour}, 0, ""},
		"all that can wait": {[]option{misfire(model.MisfireAll), maxQueue(2)}, "mss", []int64{hour, 4 * hour, 5 * hour}, 3, ""},
		"once, between":     {[]option{between(start+2*hour, start+5*hour)}, "ms", []int64{2 * hour, 4 * hour}, 2, ""},
	} {
		t.Run(name, func(t *testing.T) {
			story(t, func(w *world) {
				w.declare("job", append(tc.options, every(hour))...)
				w.outage(5*hour + 30*minute)
				w.work()
				w.expect("job", tc.states)
				assert.Equal(w, tc.ticks, w.ticks("job"))
				assert.Equal(w, tc.missed, w.runs("job")[0].MissedTicks)
				assert.Equal(w, tc.problem, w.job("job").Problem)
				for _, r := range w.runs("job") {
					assert.Equal(w, model.ByMisfire, r.Cause)
				}
			})
		})
	}
}

func TestTickThatIsOnlyALittleLateIsNoMisfire(t *testing.T) {
	story(t, func(w *world) {
		w.declare("job", every(hour), misfire(model.MisfireSkip))
		w.now += hour + minute - 1
		assert.Equal(w, (time.Minute - time.Millisecond).Milliseconds(), w.now-w.job("job").TickDueAt())
		w.work()
		w.outage(hour + 1)
		w.expect("job", "sm")
		assert.Equal(w, []model.EventKind{model.EventRunMissed}, w.eventKinds())
	})
}

func TestYearsOfMissedTicksTakeOneRecord(t *testing.T) {
	once(t, func(w *world) {
		w.declare("job", every(second))
		w.outage(1000 * day)
		w.expect("job", "mr")
		assert.Equal(w, 1000*day/second-1, w.runs("job")[0].MissedTicks)
	})
}

// startDelays lives through some minutes, and returns how long after its tick each run started.
func startDelays(w *world, minutes int64) map[int64]bool {
	w.live(minutes*minute + minute - 1)
	delays := map[int64]bool{}
	for i, r := range w.runs("job") {
		require.Equal(w, start+int64(i+1)*minute, r.Scheduled)
		delays[r.Started-r.Scheduled] = true
	}
	require.Len(w, w.started, int(minutes))
	return delays
}

func TestJitterDelaysTicksAndKeepsTheirTimes(t *testing.T) {
	story(t, func(w *world) {
		w.declare("job", every(minute), set(model.OptionJitter, 20*time.Second))
		delays := startDelays(w, 10)
		assert.Greater(w, len(delays), 5)
		for delay := range delays {
			assert.True(w, delay >= 0 && delay < 20*second, delay)
		}
	})
}

func TestJitterThatWouldBunchTicksIsTheSameForEach(t *testing.T) {
	story(t, func(w *world) {
		w.declare("job", every(minute), set(model.OptionJitter, 50*time.Second))
		delays := startDelays(w, 10)
		assert.Len(w, delays, 1)
		assert.NotContains(w, delays, int64(0))
	})
}

func TestNewScheduleFirstFiresWhatTheOldOneOwes(t *testing.T) {
	story(t, func(w *world) {
		w.declare("job", every(hour), set(model.OptionJitter, 20*time.Minute))
		w.pass(hour)
		w.expect("job", "")
		require.NoError(w, w.override("job", every(day)))
		w.expect("job", "q")
		w.live(day)
		assert.Equal(w, []int64{hour, day}, w.ticks("job"))
	})
}

func TestPauseForgetsTicksAndRecordsThoseThatWereDue(t *testing.T) {
	story(t, func(w *world) {
		w.declare("job", every(minute))
		w.now += 3 * minute
		w.pause("job")
		w.pause("job")
		w.live(hour)
		w.expect("job", "m")
		assert.Equal(w, "3 due ticks did not run: the job was paused before they had started", w.runs("job")[0].Reason)
		w.resume("job")
		assert.Empty(w, w.job("job").Problem)
		w.live(minute)
		assert.Equal(w, []int64{minute, 64 * minute}, w.ticks("job"))
		assert.Len(w, w.logged, 3, "the deploy, one pause and the resume")
	})
}

func TestNoTickFiresTwice(t *testing.T) {
	story(t, func(w *world) {
		require.NoError(w, w.define("job", "handler", at(start+minute)))
		w.declare("handler")
		w.live(2 * minute)
		require.NoError(w, w.override("job", every(day)))
		require.NoError(w, w.override("job"))
		require.NoError(w, w.remove("job"))
		require.NoError(w, w.define("job", "handler", at(start+minute)))
		w.live(hour)
		assert.Len(w, w.started, 1)
	})
}

func TestStartPausedCountsOnlyWhenTheJobIsFirstStored(t *testing.T) {
	story(t, func(w *world) {
		paused := set(model.OptionStartPaused, true)
		w.declare("new", every(minute), paused)
		w.declare("old", every(minute))
		w.declare("old", every(minute), paused)
		w.live(minute)
		w.expect("new", "")
		w.expect("old", "s")
		w.resume("new")
		w.declare("new", every(minute), paused, retries(1))
		w.live(minute)
		w.expect("new", "s")
	})
}
